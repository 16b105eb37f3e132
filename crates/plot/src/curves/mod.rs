//! A table's curves: choosing columns, reading them once, and laying them out.

mod axis;
mod choice;
mod coordinate;
mod curve;
mod picture;
mod sliced_rows;
mod terminal;
mod thin;

use std::ops::Range;

use sourcebook_core::Result;

use self::axis::{Axis, Tracer};
use self::choice::Choice;
pub use self::curve::Curve;
use crate::colour::Rgb;
use crate::indices::Indices;
use crate::labels::{Labels, with_units};
use crate::scale::{self, Scale};
use crate::scene::DEFAULT_WIDTH;
use crate::settings::Settings;
use crate::text::counted;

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
}

pub(crate) fn read(settings: &Settings, notes: &mut Vec<String>) -> Result<Chart> {
    if settings.images.is_some() {
        return Err(settings.refuse("a number of images applies only to a contact sheet"));
    }
    let choice = Choice::new(settings)?;
    // The ranges' width doubles as x grows, so at least half of them are in use: one for each pixel.
    let ranges = 2 * settings.size.map_or(0, |size| size.0).max(DEFAULT_WIDTH);
    let mut tracer = Tracer::new(&choice, settings.first_row(), ranges, settings.log);
    for block in settings.source.stream_rows(&choice.selection)? {
        block?.data.into_table()?.batches().iter().try_for_each(|batch| tracer.add(batch))?;
    }
    let rows = tracer.rows();
    let (x, curves) = tracer.finish(notes);
    if rows == 0 {
        notes.push("there are no rows to draw".into());
    }
    let mut chart = Chart { x, curves, rows, log: settings.log, overlay: settings.overlay };
    let indices = Indices::new(settings.source.schema(), &settings.selection, 0, rows);
    if chart.x.is_row_number
        && settings.x.is_none()
        && indices.dimension().is_some()
        && let Some(labels) = Labels::read(settings, &indices, notes)?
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

impl Chart {
    /// The curves of each panel, by their positions.
    fn panels(&self) -> Vec<Range<usize>> {
        let each = if self.overlay { self.curves.len().max(1) } else { 1 };
        (0..self.curves.len()).step_by(each).map(|first| first..first + each).collect()
    }

    fn x_scale(&self) -> Option<Scale> {
        Some(Scale::new(self.x.bounds?, self.x.unit))
    }

    fn y_scale(&self, panel: Range<usize>) -> Option<Scale> {
        let bounds = scale::bounds(self.curves[panel].iter().flat_map(Curve::values))?;
        Some(Scale::new(bounds, if self.log { scale::Unit::Log } else { scale::Unit::Number }))
    }

    fn caption(&self) -> String {
        format!("{} ({})", self.x.name, counted(self.rows, "row"))
    }

    /// What the marks under a curve stand for, if it has any.
    fn undrawn(&self, curve: &Curve) -> Option<String> {
        let kinds = if self.log { "NaN, infinite or ≤ 0" } else { "NaN or infinite" };
        (curve.not_drawn > 0).then(|| format!("× {} {kinds}", counted(curve.not_drawn, "value")))
    }
}

fn colour_of(curve: usize) -> Rgb {
    PALETTE[curve % PALETTE.len()]
}
