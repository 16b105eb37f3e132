//! All that reaches stdout and stderr, with control characters escaped.

use std::fmt::Write as _;
use std::io::{self, BufWriter, Stdout, Write};

use serde_json::Value;
pub(crate) use sourcebook::text::escape_controls as escape;
use sourcebook::text::replace_controls;

pub(crate) enum Failure {
    /// The reader has gone, as `head` does when it has enough.
    ClosedPipe,
    Error(sourcebook::Error),
}

impl From<sourcebook::Error> for Failure {
    fn from(error: sourcebook::Error) -> Self {
        Self::Error(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Error(sourcebook::Error::from(error).at("standard output")),
        }
    }
}

pub(crate) type Outcome = Result<(), Failure>;

pub(crate) struct Output {
    stdout: BufWriter<Stdout>,
    pub(crate) wants_json: bool,
}

impl Output {
    pub(crate) fn new(wants_json: bool) -> Self {
        Self { stdout: BufWriter::new(io::stdout()), wants_json }
    }

    /// Prints a line that holds no unescaped text from data.
    pub(crate) fn line(&mut self, text: &str) -> Outcome {
        Ok(writeln!(self.stdout, "{}", text.trim_end())?)
    }

    pub(crate) fn json(&mut self, value: &Value) -> Outcome {
        self.json_text(&format!("{value:#}"))
    }

    /// JSON escapes only the first 32 control characters, and terminals obey more.
    pub(crate) fn json_text(&mut self, text: &str) -> Outcome {
        self.line(&replace_controls(text, |c, out| match c {
            '\n' => out.write_char(c),
            _ => write!(out, "\\u{:04x}", u32::from(c)),
        }))
    }

    pub(crate) fn finish(&mut self) -> Outcome {
        Ok(self.stdout.flush()?)
    }
}

/// Prints a line to stderr.
pub(crate) fn note(text: &str) {
    let start = if crate::progress::is_drawn() { "\r\x1b[K" } else { "" };
    let _ = writeln!(io::stderr(), "{start}{}", escape(text));
}
