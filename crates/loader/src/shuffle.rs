//! A shuffle that is computed rather than stored, so it takes no memory and can start anywhere.
//!
//! It is a small block cipher on row numbers. A Feistel network splits a number into two halves,
//! and in each round XORs one half with a keyed hash of the other and swaps them. Each round can be
//! undone, so the network permutes all numbers of that many bits, whatever the hash is. That range
//! may be larger than `len`, so a result past the end is encrypted again until it falls within
//! `len` (cycle walking). This still gives a permutation, since following a cycle from a valid row
//! must come back to a valid row.
//!
//! Users resume runs by seed and epoch, so the order must never change between releases.

use crate::random::Random;

const ROUNDS: usize = 8;
/// A Feistel network mixes poorly on very few bits.
const LEAST_HALF_BITS: u32 = 4;

/// A permutation of `0..len`, which the keys decide.
pub(crate) struct Shuffle {
    len: u64,
    half_bits: u32,
    keys: [u64; ROUNDS],
}

impl Shuffle {
    pub(crate) fn new(len: usize, mut random: Random) -> Self {
        let half_bits = (usize::BITS - len.leading_zeros()).div_ceil(2).max(LEAST_HALF_BITS);
        Self { len: len as u64, half_bits, keys: std::array::from_fn(|_| random.next()) }
    }

    /// The row at a position, which is less than `len`.
    pub(crate) fn at(&self, position: usize) -> usize {
        let mask = (1 << self.half_bits) - 1;
        let mut value = position as u64;
        loop {
            let mut high = value >> self.half_bits;
            let mut low = value & mask;
            for key in self.keys {
                (high, low) = (low, high ^ (Random::of(&[key ^ low]).next() & mask));
            }
            value = high << self.half_bits | low;
            if value < self.len {
                return value as usize;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shuffled(len: usize, seed: u64) -> Vec<usize> {
        let shuffle = Shuffle::new(len, Random::of(&[seed]));
        (0..len).map(|position| shuffle.at(position)).collect()
    }

    #[test]
    fn every_row_comes_once() {
        for len in [0, 1, 2, 3, 255, 256, 257, 1023, 1024, 5000] {
            let mut rows = shuffled(len, len as u64);
            rows.sort_unstable();
            assert_eq!(rows, Vec::from_iter(0..len));
        }
    }

    #[test]
    fn every_row_is_as_likely_in_every_place() {
        let mut counts = [[0.0f64; 30]; 30];
        let trials = 1500;
        for seed in 0..trials {
            for (position, row) in shuffled(30, seed).into_iter().enumerate() {
                counts[position][row] += 1.0;
            }
        }
        let expected = trials as f64 / 30.0;
        let chi_squared: f64 =
            counts.as_flattened().iter().map(|count| (count - expected).powi(2) / expected).sum();
        // A fair shuffle gives 870, with a standard deviation of about 42.
        assert!((700.0..1040.0).contains(&chi_squared), "{chi_squared}");
    }
}
