//! The mean, extremes and spread of an array, in one pass over its memory.

use crate::Value;

/// Each block is summed and then centred while it is in the nearest cache. Summing squares instead
/// would lose the spread of values that lie far from zero.
const BLOCK: usize = 1024;
/// Independent sums, which the compiler keeps in vector registers.
const LANES: usize = 8;

pub(crate) struct Summary {
    count: f64,
    sum: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
    min: f64,
    max: f64,
}

impl Summary {
    pub(crate) fn of(value: &Value<'_>) -> Self {
        let mut summary =
            Self { count: 0.0, sum: 0.0, squares: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };
        if let Value::Singles(array) = value
            && let Some(numbers) = array.as_slice_memory_order()
        {
            summary.add(numbers);
        } else if let Value::Doubles(array) = value
            && let Some(numbers) = array.as_slice_memory_order()
        {
            summary.add(numbers);
        } else {
            let mut block = Vec::with_capacity(BLOCK);
            value.for_each(&mut |number| {
                block.push(number);
                if block.len() == BLOCK {
                    summary.add(&block);
                    block.clear();
                }
            });
            summary.add(&block);
        }
        summary
    }

    /// The mean, the least, the greatest, and the population's standard deviation.
    pub(crate) fn finish(&self) -> [f64; 4] {
        [self.sum / self.count, self.min, self.max, (self.squares / self.count).sqrt()]
    }

    fn add<T: Copy + Into<f64> + PartialOrd>(&mut self, numbers: &[T]) {
        for block in numbers.chunks(BLOCK) {
            let count = block.len() as f64;
            let sum = sum_of(block, |number| number);
            let mean = sum / count;
            self.squares += sum_of(block, |number| (number - mean) * (number - mean));
            // This is the pairwise update of Chan, Golub and LeVeque for merging two variances.
            if self.count > 0.0 {
                let step = mean - self.sum / self.count;
                self.squares += step * step * self.count * count / (self.count + count);
            }
            self.count += count;
            self.sum += sum;

            let least = extreme(block, |a, b| a < b);
            let greatest = extreme(block, |a, b| a > b);
            // As in NumPy, one NaN makes the extremes NaN too.
            if self.min.is_nan()
                || (sum.is_nan() && block.iter().any(|number| (*number).into().is_nan()))
            {
                self.min = f64::NAN;
                self.max = f64::NAN;
            } else {
                self.min = self.min.min(least);
                self.max = self.max.max(greatest);
            }
        }
    }
}

fn sum_of<T: Copy + Into<f64>>(block: &[T], term: impl Fn(f64) -> f64) -> f64 {
    let (rows, rest) = block.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for row in rows {
        sums = std::array::from_fn(|lane| sums[lane] + term(row[lane].into()));
    }
    sums.into_iter().chain(rest.iter().map(|number| term((*number).into()))).sum()
}

fn extreme<T: Copy + Into<f64>>(block: &[T], beats: impl Fn(T, T) -> bool) -> f64 {
    let better = |best: T, other: T| if beats(best, other) { best } else { other };
    let (rows, rest) = block.as_chunks::<{ 2 * LANES }>();
    let mut bests = [block[0]; 2 * LANES];
    for row in rows {
        bests = std::array::from_fn(|lane| better(bests[lane], row[lane]));
    }
    bests.iter().chain(rest).copied().fold(block[0], better).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summarise(numbers: &[f64]) -> [f64; 4] {
        Summary::of(&numbers.into()).finish()
    }

    #[test]
    fn a_large_offset_costs_no_precision() {
        let numbers = Vec::from_iter((0..5000).map(|at| 1e9 + f64::from(at % 2)));
        assert_eq!(summarise(&numbers), [1e9 + 0.5, 1e9, 1e9 + 1.0, 0.5]);
    }

    #[test]
    fn nan_and_infinity_spread_as_in_numpy() {
        for at in [0, 17, 1024, 2999] {
            let mut numbers = vec![1.0; 3000];
            numbers[at] = f64::NAN;
            assert!(summarise(&numbers).iter().all(|figure| figure.is_nan()));
            numbers[at] = f64::INFINITY;
            let [mean, min, max, spread] = summarise(&numbers);
            assert!([mean, min, max] == [f64::INFINITY, 1.0, f64::INFINITY] && spread.is_nan());
        }
    }
}
