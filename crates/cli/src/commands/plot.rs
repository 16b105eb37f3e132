use std::io::IsTerminal;

use serde_json::{Value, json};
use sourcebook::plot::{Curve, Figure, HeatMap, HeatMapAxis, Plot};
use sourcebook::{Index, Result, Slice, Source};

use crate::args::{PlotOptions, SelectionArgs, Target};
use crate::datasets::is_dataset_driver;
use crate::opener::Opener;
use crate::output::{Outcome, Output, note};
use crate::progress::Progress;

/// Fewer than in a file, so that a sheet fits the screen.
const IMAGES_IN_A_TERMINAL: usize = 12;

/// Opens each entry of each file. The files of a glob are one source if no entry is named, or if they make
/// a labelled dataset.
pub(super) fn open_all(
    target: &Target,
    compared: &[String],
    part: &SelectionArgs,
    opener: &Opener<'_>,
) -> Result<Vec<Source>> {
    let Some(first) = &target.entry else { return Ok(vec![target.open_for(opener, part)?]) };
    let args = opener.registry.args(&opener.config(&target.path))?;
    let is_dataset = target.driver_name(opener).as_deref().is_some_and(is_dataset_driver);
    let paths = match args.locations() {
        Ok(files @ [_, _, ..]) if !is_dataset => {
            files.iter().map(|file| file.to_full_text()).collect()
        }
        // Opening the path reports whatever is wrong with it.
        _ => vec![target.path.clone()],
    };
    let mut sources = Vec::new();
    for path in &paths {
        for entry in std::iter::once(first).chain(compared) {
            let one = Target { path: path.clone(), entry: Some(entry.clone()), ..target.clone() };
            sources.push(one.open_for(opener, part)?);
        }
    }
    Ok(sources)
}

/// A plot of the part of each source that the flags select.
fn select(sources: &[Source], part: &SelectionArgs) -> Result<Plot> {
    let mut part = part.clone();
    // The sources share one selection, but only a slice can count from the end of each.
    if let (Some((start, end)), [_, _, ..], None) = (part.rows, sources, &part.slice)
        && [start, end].iter().flatten().any(|bound| *bound < 0)
    {
        let rows = Index::from(start.unwrap_or(0)..end.unwrap_or(i64::MAX));
        part.slice = Some(Slice::from([rows]));
        part.rows = None;
    }
    let (first, rest) = part.before_slice(sources[0].clone())?;
    let mut plot = Plot::new(&first).selection(rest.selection(&first)?);
    for other in &sources[1..] {
        plot = plot.compare(&part.before_slice(other.clone())?.0);
    }
    Ok(part.slice.into_iter().fold(plot, Plot::slice))
}

pub(super) fn run(
    sources: &[Source],
    part: &SelectionArgs,
    options: PlotOptions,
    output: &mut Output,
) -> Outcome {
    let PlotOptions { to, x, by, smooth, log, overlay, heat_map, images, title, size } = options;
    let asks_for_curves = x.is_some() || by.is_some() || smooth.is_some() || part.columns.is_some();
    // A table that has images among its columns can have curves too.
    let shows_images =
        |source: &Source| source.is_sample_archive() || (source.has_samples() && !log && !overlay);
    let is_sheet = !heat_map && !asks_for_curves && matches!(sources, [only] if shows_images(only));
    let images = images.or((is_sheet && to.is_none()).then_some(IMAGES_IN_A_TERMINAL));
    let plot = select(sources, part)?.log(log).overlay(overlay);
    let plot = smooth.into_iter().fold(by.into_iter().fold(plot, Plot::by), Plot::smooth);
    let plot = title.into_iter().fold(x.into_iter().fold(plot, Plot::x), Plot::title);
    let plot = images.into_iter().fold(plot, Plot::images);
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
    let curve = |curve: &Curve| {
        let mut json =
            json!({"name": curve.name, "points": curve.points, "not_drawn": curve.not_drawn});
        if let Some(group) = &curve.group {
            json["column"] = curve.column.as_str().into();
            json["group"] = group.as_str().into();
        }
        json
    };
    let image = |(row, class)| json!({"row": row, "class": class});
    match figure.x_name() {
        Some(x) => json!({"x": x, "curves": Value::from_iter(figure.curves().iter().map(curve))}),
        None => json!({"images": Value::from_iter(figure.images().into_iter().map(image))}),
    }
}
