//! One axis of a heat map, which is labelled with the indices of the original array.

use crate::indices::Indices;
use crate::scale::{Scale, Unit};

/// The rows or the columns of a [`HeatMap`](crate::HeatMap).
#[derive(Clone, Debug)]
pub struct HeatMapAxis {
    pub(super) name: String,
    pub(super) indices: Indices,
    /// How many of the indices each cell covers.
    pub(super) block: usize,
}

impl HeatMapAxis {
    /// The name of the array's dimension if it has one, or else a name such as `axis 1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// For each cell along this axis, the first index of the original array that it covers.
    pub fn indices(&self) -> Vec<usize> {
        let firsts = (0..self.indices.len).step_by(self.block);
        firsts.map(|position| self.indices.at(position)).collect()
    }

    /// How many values each cell covers along this axis. The last cell may cover fewer.
    pub fn values_per_cell(&self) -> usize {
        self.block
    }

    /// The longest label that a cell or the far end can have.
    pub(super) fn widest_label(&self) -> String {
        let last = self.indices.at(self.indices.len - 1);
        self.indices().into_iter().fold(last, usize::max).to_string()
    }

    /// Positions along the axis and their labels, at least `spacing` apart on a line of this length.
    ///
    /// The ticks lie at round indices if the indices are multiples of one step, and else at round
    /// positions. Either way, a label is the index at its position.
    pub(super) fn ticks(&self, length: f32, spacing: f32) -> Vec<(usize, String)> {
        let last = self.indices.len - 1;
        let [first, second, final_index] =
            [0, last.min(1), last].map(|at| self.indices.at(at) as f64);
        let step = second - first;
        let is_regular =
            step != 0.0 && first % step == 0.0 && first + step * last as f64 == final_index;
        let origin = if is_regular { first / step.abs() } else { 0.0 };
        let direction = if is_regular { step.signum() } else { 1.0 };
        let end = origin + direction * last as f64;
        let scale = Scale::new((origin.min(end), origin.max(end)), Unit::Integer);
        // The first and the last position lie half a step within the ends of the line.
        let span = length * last as f32 / self.indices.len as f32;
        let ticks = scale.ticks_fitting(span, spacing, |_| 0.0).into_iter();
        let mut positions =
            Vec::from_iter(ticks.map(|tick| ((tick.0 - origin).abs() as usize).min(last)));
        positions.sort_unstable();
        positions.into_iter().map(|at| (at, self.indices.at(at).to_string())).collect()
    }
}
