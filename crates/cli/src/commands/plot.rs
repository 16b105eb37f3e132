use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use sourcebook::Source;
use sourcebook::plot::{Curve, Figure, Plot};

use crate::args::Part;
use crate::output::{Outcome, Output, note};
use crate::progress::Progress;

/// Fewer than in a file, so that a sheet fits the screen.
const IMAGES_IN_A_TERMINAL: usize = 12;

#[derive(Args)]
pub(crate) struct Options {
    /// The file to write: .svg or .png [default: the terminal]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// The column for the x axis, or `row` [default: the index, if it is in order]
    #[arg(short, long, value_name = "COLUMN")]
    x: Option<String>,
    /// Make the y axis logarithmic
    #[arg(long)]
    log: bool,
    /// Draw all curves in one panel
    #[arg(long)]
    overlay: bool,
    /// How many images [default: 24, or 12 in the terminal]
    #[arg(short = 'n', value_name = "N")]
    images: Option<usize>,
    /// The title [default: the source's own, or its name]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The size in pixels, or in the terminal's characters
    #[arg(long, value_name = "WxH", value_parser = size)]
    size: Option<(u32, u32)>,
}

fn size(text: &str) -> Result<(u32, u32), &'static str> {
    let sides = text.split_once(['x', 'X']).and_then(|(w, h)| w.parse().ok().zip(h.parse().ok()));
    sides.ok_or("expected WIDTHxHEIGHT, such as 1200x800")
}

pub(super) fn run(source: &Source, part: &Part, options: Options, output: &mut Output) -> Outcome {
    let Options { to, x, log, overlay, images, title, size } = options;
    let is_sheet = source.has_samples() && x.is_none() && part.columns.is_none();
    let images = images.or((is_sheet && to.is_none()).then_some(IMAGES_IN_A_TERMINAL));
    let plot = Plot::new(source).selection(part.selection(source)?).log(log).overlay(overlay);
    let plot = title.into_iter().fold(x.into_iter().fold(plot, Plot::x), Plot::title);
    let plot = images.into_iter().fold(plot, Plot::images);

    let progress = Progress::start("Plotting");
    let figure = match &to {
        Some(to) => size.into_iter().fold(plot, |plot, (w, h)| plot.size(w, h)).to_file(to)?,
        None => plot.draw()?,
    };
    drop(progress);

    figure.notes().iter().for_each(|text| note(&format!("note: {text}")));
    match to {
        _ if output.wants_json => output.json_text(&as_json(&figure).to_string()),
        Some(_) => Ok(()),
        None => output.line(&as_text(&figure, size)),
    }
}

fn as_text(figure: &Figure, size: Option<(u32, u32)>) -> String {
    let stdout = std::io::stdout();
    let own = terminal_size::terminal_size_of(&stdout).map(|(w, h)| (w.0.into(), h.0.into()));
    let (width, height) = size.or(own).unwrap_or((80, 24));
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    figure.to_text(width as usize, height as usize, stdout.is_terminal() && !is_plain)
}

fn as_json(figure: &Figure) -> Value {
    let curve =
        |it: &Curve| json!({"name": it.name, "points": it.points, "not_drawn": it.not_drawn});
    let image = |(row, class)| json!({"row": row, "class": class});
    match figure.x_name() {
        Some(x) => json!({"x": x, "curves": Value::from_iter(figure.curves().iter().map(curve))}),
        None => json!({"images": Value::from_iter(figure.images().into_iter().map(image))}),
    }
}
