//! A 2-D array as a heat map with a colour bar.

mod axis;
mod cells;
mod colours;
mod picture;
mod read;
mod terminal;

pub use self::axis::HeatMapAxis;
use self::cells::Cells;
use self::colours::OffScale;
pub(crate) use self::read::read;
use crate::scale::{Scale, Unit};
use crate::text::{counted, grouped};

/// A 2-D array, reduced to no more cells than its picture has pixels.
#[derive(Clone, Debug)]
pub struct HeatMap {
    /// The rows and the columns.
    axes: [HeatMapAxis; 2],
    cells: Cells,
    unit: Unit,
    /// The least and the greatest of the array's values that have a place on the colour bar.
    bounds: Option<(f64, f64)>,
    /// How many values there are of each kind in [`OffScale::ALL`].
    off_scale: [usize; 3],
}

impl HeatMap {
    /// The first axis, which runs down from the top.
    pub fn y(&self) -> &HeatMapAxis {
        &self.axes[0]
    }

    /// The second axis, which runs to the right.
    pub fn x(&self) -> &HeatMapAxis {
        &self.axes[1]
    }

    /// The cells, row by row. Each is the mean of the values that it covers, leaving out NaN, as
    /// `numpy.nanmean` does. A time is in seconds since 1970, and a duration in seconds.
    pub fn values(&self) -> Vec<Vec<f64>> {
        let [rows, columns] = self.cells.shape();
        let mut values = self.cells.values();
        (0..rows).map(|_| values.by_ref().take(columns).collect()).collect()
    }

    /// How many of the array's values have no place on the colour bar: NaN, infinity, and on a
    /// logarithmic scale zero or less.
    pub fn not_drawn(&self) -> usize {
        self.off_scale.iter().sum()
    }

    /// The array's shape and its extremes, which the means of large cells would hide.
    fn summary(&self) -> String {
        let [rows, columns] = self.cells.array_shape.map(grouped);
        let extremes = self.bounds.map_or("none to draw".to_owned(), |bounds| {
            let [least, most] = Scale::new(bounds, self.unit).end_labels();
            format!("min {least}, max {most}")
        });
        format!("{rows} × {columns} values, {extremes}")
    }

    /// Each kind of value that is off the colour bar and occurs, with its label.
    fn legend(&self) -> impl Iterator<Item = (OffScale, String)> {
        let found = OffScale::ALL.into_iter().zip(self.off_scale).filter(|(_, count)| *count > 0);
        found.map(|(kind, count)| {
            (kind, format!("{} {}", counted(count, "value"), kind.name(self.unit)))
        })
    }
}

/// Tells the reader that the cells are means, if they are.
fn reduction_note(cells: &Cells) -> Option<String> {
    let [rows, columns] = cells.block.map(grouped);
    (cells.block != [1, 1]).then(|| format!("each cell is the mean of {rows} × {columns} values"))
}
