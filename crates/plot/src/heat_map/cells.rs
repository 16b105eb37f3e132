//! Reduces a 2-D array of any size to a small grid of means, in one pass and fixed memory.

use crate::scale::bounds;

/// Each cell covers a block of the array. All blocks have the same shape, except at the far edges.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cells {
    /// The array's shape.
    pub(super) array_shape: [usize; 2],
    /// How many of the array's rows and columns one cell covers.
    pub(super) block: [usize; 2],
    /// The cells, in C order.
    means: Vec<Mean>,
}

/// The mean of some values, as `numpy.nanmean` gives it: NaN is left out, and an infinity is not.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Mean {
    value: f64,
    count: usize,
}

impl Mean {
    fn of(values: &[f64]) -> Self {
        let present = || values.iter().copied().filter(|value| !value.is_nan());
        let Some((least, most)) = bounds(present()) else { return Self::default() };
        let count = present().count();
        // Each value is divided first, so that the sum cannot overflow. Clamping undoes rounding,
        // which would otherwise give a constant array several colours.
        let value: f64 = present().map(|value| value / count as f64).sum();
        Self { value: value.clamp(least, most), count }
    }

    fn merge(&mut self, other: Self) {
        if self.count == 0 {
            *self = other;
        } else if other.count > 0 {
            let count = self.count + other.count;
            let share = |part: Self| part.value * (part.count as f64 / count as f64);
            let value = share(*self) + share(other);
            if !value.is_nan() {
                self.value = value.clamp(self.value.min(other.value), self.value.max(other.value));
            } else {
                self.value = f64::NAN;
            }
            self.count = count;
        }
    }

    fn get(self) -> f64 {
        if self.count == 0 { f64::NAN } else { self.value }
    }
}

impl Cells {
    /// Empty cells for an array that has values, with at most `limit` rows and columns of them.
    pub(super) fn new(array_shape: [usize; 2], limit: [usize; 2]) -> Self {
        let block = [0, 1].map(|axis| array_shape[axis].div_ceil(limit[axis]));
        Self::with_block(array_shape, block)
    }

    fn with_block(array_shape: [usize; 2], block: [usize; 2]) -> Self {
        let mut cells = Self { array_shape, block, means: Vec::new() };
        cells.means = vec![Mean::default(); cells.shape().iter().product()];
        cells
    }

    /// The number of rows and columns of cells.
    pub(super) fn shape(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.array_shape[axis].div_ceil(self.block[axis]))
    }

    /// Adds values that follow each other in C order, starting at the array's element `first`.
    pub(super) fn add(&mut self, first: usize, mut values: &[f64]) {
        let width = self.array_shape[1];
        let mut element = first;
        while !values.is_empty() {
            let column = element % width;
            let room = (self.block[1] - column % self.block[1]).min(width - column);
            let (run, rest) = values.split_at(room.min(values.len()));
            let cell = self.cell_at(element / width, column);
            self.means[cell].merge(Mean::of(run));
            element += run.len();
            values = rest;
        }
    }

    /// The same array in at most `limit` rows and columns of cells.
    pub(super) fn coarsened(&self, limit: [usize; 2]) -> Self {
        let shape = self.shape();
        let block = [0, 1].map(|axis| self.block[axis] * shape[axis].div_ceil(limit[axis]));
        let mut coarse = Self::with_block(self.array_shape, block);
        for (cell, mean) in self.means.iter().enumerate() {
            let row = cell / shape[1] * self.block[0];
            let column = cell % shape[1] * self.block[1];
            let target = coarse.cell_at(row, column);
            coarse.means[target].merge(*mean);
        }
        coarse
    }

    /// The value of each cell, in C order.
    pub(super) fn values(&self) -> impl Iterator<Item = f64> {
        self.means.iter().map(|mean| mean.get())
    }

    /// The value at one point of a picture of `size` rows and columns, over which the cells are
    /// stretched. The picture must have at least as many of each as there are cells.
    pub(super) fn stretched(&self, size: [usize; 2], point: [usize; 2]) -> f64 {
        let shape = self.shape();
        let [row, column] =
            [0, 1].map(|axis| (2 * point[axis] + 1) * shape[axis] / (2 * size[axis]));
        self.means[row * shape[1] + column].get()
    }

    /// Where the middle of one of the array's rows (axis 0) or columns lies in such a picture, from 0 to 1.
    pub(super) fn place(&self, axis: usize, position: usize) -> f32 {
        let covered = self.shape()[axis] as f64 * self.block[axis] as f64;
        ((position as f64 + 0.5) / covered) as f32
    }

    fn cell_at(&self, row: usize, column: usize) -> usize {
        row / self.block[0] * self.shape()[1] + column / self.block[1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_averaged_however_the_values_arrive() {
        let values = Vec::from_iter((0..15).map(f64::from));
        for step in [1, 4, 15] {
            let mut cells = Cells::new([3, 5], [2, 3]);
            for (number, run) in values.chunks(step).enumerate() {
                cells.add(number * step, run);
            }
            let errors = cells.values().zip([3.0, 5.0, 6.5, 10.5, 12.5, 14.0]).map(|(a, b)| a - b);
            assert!(errors.map(f64::abs).sum::<f64>() < 1e-12);
            assert!((cells.coarsened([1, 1]).stretched([4, 4], [3, 3]) - 7.0).abs() < 1e-12);
        }
    }

    #[test]
    fn nan_is_left_out_and_no_sum_overflows() {
        let mean = |values: [f64; 3]| {
            [[1, 3], [3, 1]].map(|shape| {
                let mut cells = Cells::new(shape, [1, 1]);
                cells.add(0, &values);
                cells.stretched([1, 1], [0, 0])
            })
        };
        assert_eq!(mean([f64::MAX; 3]), [f64::MAX; 2]);
        assert_eq!(mean([0.1; 3]), [0.1; 2]);
        assert_eq!(mean([f64::NAN, 1.0, 2.0]), [1.5; 2]);
        assert_eq!(mean([1.0, f64::INFINITY, f64::NAN]), [f64::INFINITY; 2]);
        assert!(mean([f64::NAN; 3]).iter().all(|mean| mean.is_nan()));
        assert!(mean([f64::INFINITY, f64::NEG_INFINITY, 1.0]).iter().all(|mean| mean.is_nan()));
    }
}
