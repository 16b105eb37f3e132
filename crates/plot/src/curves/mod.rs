//! A table's curves: choosing columns, reading them once, and laying them out.

mod axis;
mod choice;
mod column;
mod layout;
mod scale;
mod terminal;
mod thin;
mod time;

use std::ops::Range;

use sourcebook_core::Result;

use self::axis::{Axis, Tracer};
use self::choice::Choice;
use self::scale::Scale;
use crate::scene::Rgb;
use crate::text::counted;
use crate::{DEFAULT_WIDTH, Plot};

/// They stay apart for the common kinds of colour blindness. Red is kept for [`FAULT`].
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
const FAULT: Rgb = [0xD0, 0x1C, 0x1C];

/// One column, thinned to the first, least, greatest and last value of each narrow range of x.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Curve {
    /// The column's name.
    pub name: String,
    /// `(x, y)` in order of x, where a time is in seconds since 1970. A y of NaN is a gap in the line.
    pub points: Vec<(f64, f64)>,
    /// How many values cannot be drawn: NaN, infinity, and on a logarithmic axis zero or less.
    pub not_drawn: usize,
    /// An x in each range that has such a value.
    marks: Vec<f64>,
}

impl Curve {
    fn values(&self) -> impl DoubleEndedIterator<Item = f64> + Clone {
        self.points.iter().map(|point| point.1).filter(|y| !y.is_nan())
    }

    /// The runs of points between gaps.
    fn runs(&self) -> impl Iterator<Item = &[(f64, f64)]> {
        self.points.split(|point| point.1.is_nan()).filter(|run| !run.is_empty())
    }

    fn summary(&self) -> String {
        let (Some((least, most)), Some(last)) =
            (scale::bounds(self.values()), self.values().next_back())
        else {
            return "no value to draw".into();
        };
        let [least, most, last] = [least, most, last].map(scale::brief);
        format!("min {least}, max {most}, last {last}")
    }
}

#[derive(Debug)]
pub(crate) struct Chart {
    pub(crate) x: Axis,
    pub(crate) curves: Vec<Curve>,
    rows: usize,
    log: bool,
    overlay: bool,
}

pub(crate) fn read(plot: &Plot, notes: &mut Vec<String>) -> Result<Chart> {
    if plot.images.is_some() {
        return Err(plot.refuse("a number of images applies only to a contact sheet"));
    }
    let choice = Choice::new(plot)?;
    // The ranges' width doubles as x grows, so at least half of them are in use: one for each pixel.
    let ranges = 2 * plot.size.map_or(0, |size| size.0).max(DEFAULT_WIDTH);
    let mut tracer = Tracer::new(&choice, plot.first_row(), ranges, plot.log);
    for block in plot.source.stream_rows(&choice.selection)? {
        block?.data.into_table()?.batches().iter().try_for_each(|batch| tracer.add(batch))?;
    }
    let rows = tracer.rows();
    let (x, curves) = tracer.finish(notes);
    if rows == 0 {
        notes.push("there are no rows to draw".into());
    }
    Ok(Chart { x, curves, rows, log: plot.log, overlay: plot.overlay })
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
    fn faults(&self, curve: &Curve) -> Option<String> {
        let kinds = if self.log { "NaN, infinite or ≤ 0" } else { "NaN or infinite" };
        (curve.not_drawn > 0).then(|| format!("× {} {kinds}", counted(curve.not_drawn, "value")))
    }
}

fn colour_of(curve: usize) -> Rgb {
    PALETTE[curve % PALETTE.len()]
}
