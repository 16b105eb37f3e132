use std::io::IsTerminal;

use serde_json::{Value, json};
use sourcebook::plot::{Curve, Figure, HeatMap, HeatMapAxis, Plot};
use sourcebook::{Slice, Source};

use crate::args::{PlotOptions, SelectionArgs};
use crate::output::{Outcome, Output, note};
use crate::progress::Progress;

/// Fewer than in a file, so that a sheet fits the screen.
const IMAGES_IN_A_TERMINAL: usize = 12;

pub(super) fn run(
    source: &Source,
    slice: Option<Slice>,
    part: &SelectionArgs,
    options: PlotOptions,
    output: &mut Output,
) -> Outcome {
    let PlotOptions { to, x, log, overlay, heat_map, images, title, size } = options;
    let is_sheet = !heat_map && source.has_samples() && x.is_none() && part.columns.is_none();
    let images = images.or((is_sheet && to.is_none()).then_some(IMAGES_IN_A_TERMINAL));
    let plot = Plot::new(source).selection(part.selection(source)?).log(log).overlay(overlay);
    let plot = title.into_iter().fold(x.into_iter().fold(plot, Plot::x), Plot::title);
    let plot = images.into_iter().fold(plot, Plot::images);
    let plot = slice.into_iter().fold(plot, Plot::slice);
    let plot = if heat_map { plot.heat_map(true) } else { plot };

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
    let terminal = terminal_size::terminal_size_of(&stdout).map(|(w, h)| (w.0.into(), h.0.into()));
    let (width, height) = size.or(terminal).unwrap_or((80, 24));
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    figure.to_text(width as usize, height as usize, stdout.is_terminal() && !is_plain)
}

fn heat_map_json(map: &HeatMap) -> Value {
    let axis = |axis: &HeatMapAxis| {
        let mut json = json!({
            "name": axis.name(),
            "indices": axis.indices(),
            "values_per_cell": axis.values_per_cell(),
        });
        if let Some(coordinates) = axis.coordinates() {
            json["coordinates"] = coordinates.into();
            json["units"] = axis.units().into();
        }
        json
    };
    // NaN becomes null, and the infinities are spelled as in `head --json`.
    let number = |value: f64| match value {
        f64::INFINITY => json!("Infinity"),
        f64::NEG_INFINITY => json!("-Infinity"),
        _ => json!(value),
    };
    let rows = map.values().into_iter().map(|row| Value::from_iter(row.into_iter().map(number)));
    let mut json = json!({"y": axis(map.y()), "x": axis(map.x()), "not_drawn": map.not_drawn()});
    json["values"] = rows.collect();
    json
}

fn as_json(figure: &Figure) -> Value {
    if let Some(map) = figure.heat_map() {
        return Value::from_iter([("heat_map", heat_map_json(map))]);
    }
    let curve = |curve: &Curve| json!({"name": curve.name, "points": curve.points, "not_drawn": curve.not_drawn});
    let image = |(row, class)| json!({"row": row, "class": class});
    match figure.x_name() {
        Some(x) => json!({"x": x, "curves": Value::from_iter(figure.curves().iter().map(curve))}),
        None => json!({"images": Value::from_iter(figure.images().into_iter().map(image))}),
    }
}
