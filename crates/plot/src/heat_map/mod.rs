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
use crate::labels::with_units;
use crate::scale::{Scale, Unit};
use crate::text::{counted, grouped};

/// A 2-D array, reduced to no more cells than its picture has pixels.
#[derive(Clone, Debug)]
pub struct HeatMap {
    /// The rows and the columns.
    axes: [HeatMapAxis; 2],
    /// Whether the first row is drawn at the bottom, so that north is up.
    is_flipped: bool,
    cells: Cells,
    unit: Unit,
    /// The units that a dataset's variable states, such as `K`.
    units: Option<String>,
    /// The least and the greatest of the array's values that have a place on the colour bar.
    bounds: Option<(f64, f64)>,
    /// How many values there are of each kind in [`OffScale::ALL`].
    off_scale: [usize; 3],
}

impl HeatMap {
    /// The first axis, which runs down from the top. A latitude that starts in the south runs up.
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
        with_units(&format!("{rows} × {columns} values, {extremes}"), self.units.as_deref())
    }

    /// The value at a point of a drawing of this size, whose rows count from the top.
    fn value_at(&self, cells: &Cells, size: [usize; 2], [row, column]: [usize; 2]) -> f64 {
        cells.stretched(size, [if self.is_flipped { size[0] - 1 - row } else { row }, column])
    }

    /// How far down a row of the array is drawn, from 0 at the top to 1 at the bottom.
    fn y_place(&self, cells: &Cells, position: usize) -> f32 {
        let place = cells.place(0, position);
        if self.is_flipped { 1.0 - place } else { place }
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
