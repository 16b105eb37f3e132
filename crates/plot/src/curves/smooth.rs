//! A running mean, in constant time for each row.

use crate::column::Values;

/// The mean of each row and the rows before it, in a window of fixed length.
///
/// Subtracting the value that leaves the window would keep the rounding error of a huge spike for
/// ever. The rows are therefore cut into blocks of the window's length, and a window is the end of
/// the previous block together with the start of the current one.
pub(super) struct RunningMean {
    window: usize,
    current: Vec<Sum>,
    current_total: Sum,
    /// For each row of the previous block, the sum from that row to the block's end.
    previous: Vec<Sum>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    total: f64,
    count: u32,
}

impl Sum {
    fn plus(self, other: Self) -> Self {
        Self { total: self.total + other.total, count: self.count + other.count }
    }
}

impl RunningMean {
    pub(super) fn new(window: usize) -> Self {
        Self { window, current: Vec::new(), current_total: Sum::default(), previous: Vec::new() }
    }

    /// Replaces the next values with their means. One that is missing or not finite stays as it
    /// is, so that it is still marked, and counts towards no mean.
    pub(super) fn apply(&mut self, values: &mut Values) {
        for value in &mut values.numbers {
            if value.is_finite() {
                let sum = self.push(Sum { total: *value, count: 1 });
                *value = sum.total / f64::from(sum.count);
            } else {
                self.push(Sum::default());
            }
        }
    }

    /// Adds a row, and gives the sum of the window that ends with it.
    fn push(&mut self, row: Sum) -> Sum {
        if self.current.len() == self.window {
            std::mem::swap(&mut self.current, &mut self.previous);
            self.current.clear();
            self.current_total = Sum::default();
            for at in (1..self.window).rev() {
                self.previous[at - 1] = self.previous[at - 1].plus(self.previous[at]);
            }
        }
        self.current.push(row);
        self.current_total = self.current_total.plus(row);
        let earlier = self.previous.get(self.current.len()).copied().unwrap_or_default();
        earlier.plus(self.current_total)
    }
}
