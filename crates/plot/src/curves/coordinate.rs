//! Draws a dataset's variable against the coordinate of its first axis.

use super::Chart;
use crate::labels::Labels;
use crate::scale;

impl Chart {
    /// Moves every point from its row to that row's coordinate, unless the coordinate is not in order.
    /// The chart's x axis must count rows from `first_row`.
    pub(super) fn use_coordinate(&mut self, labels: &Labels, first_row: usize) {
        let Some(values) = labels.in_order() else { return };
        for curve in &mut self.curves {
            let xs = curve.points.iter_mut().map(|point| &mut point.0).chain(&mut curve.marks);
            xs.for_each(|x| *x = values[*x as usize - first_row]);
            if values.first() > values.last() {
                curve.points.reverse();
                curve.marks.reverse();
            }
        }
        self.x.bounds = scale::bounds(values.iter().copied());
        self.x.name = labels.title();
        self.x.unit = labels.unit();
        self.x.is_row_number = false;
    }
}
