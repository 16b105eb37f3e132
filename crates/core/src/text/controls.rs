//! Users' text stays text, wherever it is shown.

use std::fmt::Write;

/// Text that a terminal shows, on one line, and does not obey.
pub fn escape_controls(text: &str) -> String {
    replace_controls(text, |c, out| match c {
        '\n' | '\r' | '\t' => write!(out, "{}", c.escape_default()),
        ..='\x7F' => write!(out, "\\x{:02x}", u32::from(c)),
        _ => write!(out, "\\u{:04x}", u32::from(c)),
    })
}

/// The text, with what `replace` writes in place of each character that a terminal would obey.
pub fn replace_controls(
    text: &str,
    replace: impl Fn(char, &mut String) -> std::fmt::Result,
) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        // Line separators and the marks that reverse the direction of text count too.
        let is_control =
            c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        let _ = if is_control { replace(c, &mut out) } else { out.write_char(c) };
    }
    out
}
