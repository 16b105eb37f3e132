//! Labels the rows of a slice with their numbers in the original source.

use super::Chart;
use crate::indices::Indices;
use crate::scale;

impl Chart {
    /// Moves every point from its row in the slice to its index in the original. The chart's x axis
    /// must count rows from zero.
    pub(super) fn use_original_rows(&mut self, indices: &Indices) {
        let original = |row: f64| indices.get(row as usize).map(|index| index as f64);
        let points = self.curves.iter().flat_map(|curve| &curve.points).map(|point| point.0);
        let marks = self.curves.iter().flat_map(|curve| &curve.marks).copied();
        let ends = self.x.bounds.into_iter().flat_map(|(first, last)| [first, last]);
        let mut rows = Vec::from_iter(points.chain(marks).chain(ends));
        rows.sort_by(f64::total_cmp);
        rows.dedup();

        // A line needs its points in order, which a list of indices need not be.
        let found: Option<Vec<f64>> = rows.into_iter().map(original).collect();
        let is_in_order = |xs: &Vec<f64>| xs.is_sorted_by(f64::lt) || xs.is_sorted_by(f64::gt);
        let Some(found) = found.filter(is_in_order) else {
            self.x.name = "row of the slice".to_owned();
            return;
        };
        for curve in &mut self.curves {
            let xs = curve.points.iter_mut().map(|point| &mut point.0).chain(&mut curve.marks);
            xs.for_each(|x| *x = original(*x).unwrap_or(*x));
            if found.first() > found.last() {
                curve.points.reverse();
                curve.marks.reverse();
            }
        }
        self.x.bounds = scale::bounds(found.into_iter());
        if indices.dimension().is_some() || indices.original_axis() > 0 {
            self.x.name = indices.name();
        }
    }
}
