//! numcodecs' filters that compute with numbers. They round exactly as NumPy does.

use half::f16;
use sourcebook_core::{Error, Result};

use crate::buffer::{Limits, Scratch};
use crate::numbers::NumberType;

/// Numbers are converted this many at a time, in an array that stays in the L1 cache.
const STEP: usize = 1024;

/// What was done to the numbers, besides changing their type.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    /// Nothing that can be undone.
    Cast,
    /// Each but the first became its difference from the one before.
    Delta,
    /// The offset was subtracted, and the result was multiplied by the scale.
    Scale {
        /// The factor.
        scale: f64,
        /// The number that is stored as zero.
        offset: f64,
    },
}

/// A filter from numbers of one type to as many of another.
#[derive(Clone, Debug)]
pub struct NumberFilter {
    /// What the filter did.
    pub operation: Operation,
    /// The type that it was given.
    pub decoded: NumberType,
    /// The type that it gave.
    pub encoded: NumberType,
}

impl NumberFilter {
    pub(crate) fn encoded_len(&self, len: usize) -> usize {
        (len / self.decoded.size()).saturating_mul(self.encoded.size())
    }

    pub(crate) fn decode(&self, input: &[u8], limits: Limits, out: &mut Scratch) -> Result<usize> {
        let Self { operation, decoded, encoded } = self;
        if !input.len().is_multiple_of(encoded.size()) {
            return Err(Error::invalid_data("its data ends within a number"));
        }
        let len = limits.check(input.len() / encoded.size() * decoded.size())?;
        let outputs = out.take(len)?.chunks_mut(STEP * decoded.size());
        let steps = input.chunks(STEP * encoded.size()).zip(outputs);
        if decoded.is_float() || encoded.is_float() || matches!(operation, Operation::Scale { .. })
        {
            let mut values = [0.0; STEP];
            // Adding anything to a negative zero leaves it as it is.
            let mut sum = -0.0;
            for (input, output) in steps {
                let values = &mut values[..input.len() / encoded.size()];
                encoded.load_floats(input, values);
                self.undo_on_floats(values, &mut sum);
                decoded.store_floats(values, output);
            }
            return Ok(len);
        }
        let mut values = [0; STEP];
        let mut sum = 0i64;
        for (input, output) in steps {
            let values = &mut values[..input.len() / encoded.size()];
            encoded.load_integers(input, values);
            if matches!(operation, Operation::Delta) {
                for value in values.iter_mut() {
                    sum = sum.wrapping_add(*value);
                    *value = sum;
                }
            }
            decoded.store_integers(values, output);
        }
        Ok(len)
    }

    fn undo_on_floats(&self, values: &mut [f64], sum: &mut f64) {
        match self.operation {
            Operation::Cast => {}
            Operation::Delta => {
                let size = self.decoded.float_size().max(self.encoded.float_size());
                for value in values {
                    *sum = rounded(*sum + *value, size);
                    *value = *sum;
                }
            }
            Operation::Scale { scale, offset } => {
                let size = if self.encoded.is_float() { self.encoded.size() } else { 8 };
                let scale = rounded(scale, size);
                let offset = rounded(offset, size);
                for value in values {
                    *value = rounded(rounded(*value / scale, size) + offset, size);
                }
            }
        }
    }
}

/// The nearest float of `size` bytes.
fn rounded(value: f64, size: usize) -> f64 {
    match size {
        2 => f16::from_f64(value).to_f64(),
        4 => f64::from(value as f32),
        _ => value,
    }
}
