//! A table's curves: choosing columns, reading them once, and laying them out.

mod axis;
mod choice;
mod coordinate;
mod curve;
mod group_key;
mod groups;
mod limits;
mod picture;
mod runs;
mod sliced_rows;
mod smooth;
mod span;
mod terminal;
mod thin;
mod tracer;

use std::collections::HashSet;
use std::ops::Range;

use sourcebook_core::Result;

use self::axis::shared_axis;
pub use self::curve::Curve;
use self::limits::MAX_SMOOTHED_ROWS;
use self::runs::Trace;
use self::tracer::Axis;
use crate::colour::Rgb;
use crate::indices::Indices;
use crate::labels::{Labels, with_units};
use crate::scale::{self, Scale};
use crate::settings::Settings;
use crate::text::{counted, grouped};

/// These colours stay distinct under the common kinds of colour blindness. Red is kept for
/// [`WARNING`].
const PALETTE: [Rgb; 8] = [
    [0x00, 0x72, 0xB2],
    [0xE6, 0x9F, 0x00],
    [0x00, 0x9E, 0x73],
    [0xCC, 0x79, 0xA7],
    [0x56, 0xB4, 0xE9],
    [0x8C, 0x56, 0x1B],
    [0x78, 0x5E, 0xF0],
    [0x77, 0x77, 0x77],
];
const WARNING: Rgb = [0xD0, 0x1C, 0x1C];

#[derive(Debug)]
pub(crate) struct Chart {
    pub(crate) x: Axis,
    pub(crate) curves: Vec<Curve>,
    rows: usize,
    log: bool,
    overlay: bool,
    smooth: Option<usize>,
}

pub(crate) fn read(settings: &Settings, notes: &mut Vec<String>) -> Result<Chart> {
    if settings.images.is_some() {
        return Err(settings.refuse("a number of images applies only to a contact sheet"));
    }
    if settings.smooth.is_some_and(|rows| !(1..=MAX_SMOOTHED_ROWS).contains(&rows)) {
        let most = grouped(MAX_SMOOTHED_ROWS);
        return Err(settings.refuse(format!("smooth must be from 1 to {most} rows")));
    }
    let traces = runs::trace(settings, notes)?;
    let x = shared_axis(&Vec::from_iter(traces.iter().map(|trace| &trace.tracer)), notes);
    let is_alone = traces.len() == 1;
    let charts = traces.into_iter().map(|trace| Chart::of(trace, x.as_deref(), is_alone, notes));
    let chart = Chart::merged(charts.collect::<Result<_>>()?);
    if chart.rows == 0 {
        notes.push("there are no rows to draw".into());
    }
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    Ok(chart)
}

impl Chart {
    /// Only a trace that `is_alone` gets its coordinate, since another's may have other units.
    fn of(
        Trace { label, settings, tracer }: Trace,
        x: Option<&str>,
        is_alone: bool,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let rows = tracer.rows();
        let (x, mut curves) = tracer.finish(x, notes);
        for (at, curve) in curves.iter_mut().enumerate() {
            curve.colour = PALETTE[at % PALETTE.len()];
            label.iter().for_each(|label| curve.put_in_group(label));
        }
        let Settings { log, overlay, smooth, .. } = settings;
        let mut chart = Self { x, curves, rows, log, overlay, smooth };
        if let Some(column) = settings.by.as_ref().filter(|_| chart.x.is_row_number) {
            chart.x.name = format!("row within each {column}");
            return Ok(chart);
        }
        let indices = Indices::new(settings.source.schema(), &settings.selection, 0, rows);
        if is_alone
            && chart.x.is_row_number
            && settings.x.is_none()
            && indices.dimension().is_some()
            && let Some(labels) = Labels::read(&settings, &indices, notes)?
        {
            chart.use_coordinate(&labels, settings.first_row());
            if let ([only], Some(name), Some([_])) =
                (&mut chart.curves[..], settings.variable_name(), settings.source.schema().shape())
            {
                only.name = with_units(name, settings.units());
            }
        }
        if settings.slice.is_some() && chart.x.is_row_number {
            chart.use_original_rows(&indices);
        }
        Ok(chart)
    }

    /// One chart of all the runs, of which there is at least one. A run has the same colour in
    /// every panel.
    fn merged(mut runs: Vec<Self>) -> Self {
        if !runs[0].is_comparison() {
            return runs.swap_remove(0);
        }
        let mut curves = Vec::new();
        for (at, run) in runs.iter_mut().enumerate() {
            run.curves.iter_mut().for_each(|curve| curve.colour = distinct_colour(at));
            curves.append(&mut run.curves);
        }
        let columns = Vec::from_iter(curves.iter().map(|curve| curve.column.clone()));
        curves.sort_by_key(|curve| columns.iter().position(|column| *column == curve.column));

        let ends =
            runs.iter().filter_map(|run| run.x.bounds).flat_map(|(least, most)| [least, most]);
        let bounds = scale::bounds(ends);
        let rows = runs.iter().map(|run| run.rows).sum();
        let first = runs.swap_remove(0);
        if first.overlay {
            curves
                .iter_mut()
                .enumerate()
                .for_each(|(at, curve)| curve.colour = distinct_colour(at));
        }
        Self { x: Axis { bounds, ..first.x }, curves, rows, ..first }
    }

    fn is_comparison(&self) -> bool {
        self.curves.iter().any(|curve| curve.group.is_some())
    }

    /// The curves of each panel, by their positions.
    fn panels(&self) -> Vec<Range<usize>> {
        let share_a_panel =
            |a: &Curve, b: &Curve| self.overlay || (a.group.is_some() && a.column == b.column);
        let mut end = 0;
        let positions = |panel: &[Curve]| {
            end += panel.len();
            end - panel.len()..end
        };
        self.curves.chunk_by(share_a_panel).map(positions).collect()
    }

    fn x_scale(&self) -> Option<Scale> {
        Some(Scale::new(self.x.bounds?, self.x.unit))
    }

    fn y_scale(&self, panel: Range<usize>) -> Option<Scale> {
        let bounds = scale::bounds(self.curves[panel].iter().flat_map(Curve::values))?;
        Some(Scale::new(bounds, if self.log { scale::Unit::Log } else { scale::Unit::Number }))
    }

    fn caption(&self) -> String {
        let mean = self.smooth.map(|rows| format!(", running mean of {}", grouped(rows)));
        format!("{} ({}{})", self.x.name, counted(self.rows, "row"), mean.unwrap_or_default())
    }

    /// What the marks under a curve stand for, if it has any.
    fn undrawn(&self, curve: &Curve) -> Option<String> {
        let kinds = if self.log { "NaN, infinite or ≤ 0" } else { "NaN or infinite" };
        (curve.not_drawn > 0).then(|| format!("× {} {kinds}", counted(curve.not_drawn, "value")))
    }
}

/// The palette, and then a darker, a lighter and a much darker shade of each of its colours.
fn distinct_colour(position: usize) -> Rgb {
    PALETTE[position % PALETTE.len()].map(|value| match position / PALETTE.len() % 4 {
        0 => value,
        1 => value / 3 * 2,
        2 => value / 2 + 128,
        _ => value / 3,
    })
}
