//! One axis of a heat map, which is labelled with its coordinate or with the indices of the original array.

use unicode_width::UnicodeWidthStr;

use crate::indices::Indices;
use crate::labels::Labels;
use crate::scale::{Scale, Unit};

/// Of a longer coordinate, only a sample is measured.
const MAX_MEASURED_LABELS: usize = 4096;

/// The rows or the columns of a [`HeatMap`](crate::HeatMap).
#[derive(Clone, Debug)]
pub struct HeatMapAxis {
    pub(super) name: String,
    pub(super) indices: Indices,
    pub(super) labels: Option<Labels>,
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

    /// For each cell along this axis, the coordinate of the first value that it covers, if the array is a
    /// dataset's variable with a coordinate of numbers or times. A time is in seconds since 1970.
    pub fn coordinates(&self) -> Option<Vec<f64>> {
        Some(self.labels.as_ref()?.numbers()?.iter().copied().step_by(self.block).collect())
    }

    /// The units of the coordinate, if it states them.
    pub fn units(&self) -> Option<&str> {
        self.labels.as_ref()?.units.as_deref()
    }

    /// How many values each cell covers along this axis. The last cell may cover fewer.
    pub fn values_per_cell(&self) -> usize {
        self.block
    }

    /// The name, with the units of the coordinate.
    pub(super) fn title(&self) -> String {
        self.labels.as_ref().map_or_else(|| self.name.clone(), Labels::title)
    }

    fn label(&self, position: usize) -> String {
        match &self.labels {
            Some(labels) => labels.label(position),
            None => self.indices.at(position).to_string(),
        }
    }

    /// The longest label that a tick can have.
    pub(super) fn widest_label(&self) -> String {
        let last = self.indices.len - 1;
        let Some(labels) = &self.labels else {
            return self.indices().into_iter().fold(self.indices.at(last), usize::max).to_string();
        };
        let sample = (0..last).step_by(last / MAX_MEASURED_LABELS + 1).chain([last]);
        sample.map(|at| labels.label(at)).max_by_key(|label| label.width()).unwrap_or_default()
    }

    /// Positions along the axis and their labels, at least `spacing` apart on a line of this length.
    ///
    /// The ticks lie at round coordinates if there are such, or at round indices if the indices are
    /// multiples of one step, or else at round positions. A label is always the value at its position.
    pub(super) fn ticks(&self, length: f32, spacing: f32) -> Vec<(usize, String)> {
        // The first and the last position lie half a step within the ends of the line.
        let span = length * (self.indices.len - 1) as f32 / self.indices.len as f32;
        let round = self.labels.as_ref().and_then(|labels| labels.round_positions(span, spacing));
        let positions = round.unwrap_or_else(|| self.round_indices(span, spacing));
        positions.into_iter().map(|at| (at, self.label(at))).collect()
    }

    fn round_indices(&self, span: f32, spacing: f32) -> Vec<usize> {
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
        let ticks = scale.ticks_fitting(span, spacing, |_| 0.0).into_iter();
        let mut positions =
            Vec::from_iter(ticks.map(|tick| ((tick.0 - origin).abs() as usize).min(last)));
        positions.sort_unstable();
        positions
    }
}
