//! Converts one file's stored elements into those of an [`Output`].

use sourcebook_core::plugin::parallel;
use sourcebook_core::{DType, Error, Result, TimeBase};

use super::clock::{MICROSECOND, MILLISECOND, SECOND};
use super::coding::Coding;
use super::number::{Number, is_real, read_floats, write_floats};
use super::output::{Output, Target};

/// How many elements one thread converts at a time.
const PIECE: usize = 1 << 19;
/// How many elements go through the processor's first cache together.
const BLOCK: usize = 1024;
const NOT_A_TIME: i64 = i64::MIN;

impl Output {
    /// Whether the stored bytes are the result already.
    pub(crate) fn is_stored_as(&self, dtype: &DType, coding: &Coding) -> bool {
        match self.target {
            Target::Stored => *dtype == self.dtype,
            Target::Unpacked => {
                !coding.packing.gives_floats() && coding.packing.unpacked_type(dtype) == self.dtype
            }
            _ => false,
        }
    }

    /// Fills `out` with as many elements as `stored` has, on all cores.
    pub(crate) fn convert(
        &self,
        dtype: &DType,
        coding: &Coding,
        stored: &[u8],
        out: &mut [u8],
    ) -> Result<()> {
        if stored.is_empty() {
            out.fill(0);
            return Ok(());
        }
        let inputs = stored.chunks(PIECE.saturating_mul(dtype.size()));
        let outputs = out.chunks_mut(PIECE.saturating_mul(self.dtype.size()));
        let convert = |(stored, out)| self.convert_piece(dtype, coding, stored, out);
        parallel::map(inputs.zip(outputs), convert).map(drop)
    }

    fn convert_piece(
        &self,
        dtype: &DType,
        coding: &Coding,
        stored: &[u8],
        out: &mut [u8],
    ) -> Result<()> {
        let packing = &coding.packing;
        if self.target == Target::Unpacked && packing.gives_floats() {
            let mut block = [0.0; BLOCK];
            let outputs = out.chunks_mut(BLOCK * self.dtype.size());
            for (stored, out) in stored.chunks(BLOCK * dtype.size()).zip(outputs) {
                let values = &mut block[..stored.len() / dtype.size()];
                read_floats(packing.viewed.as_ref().unwrap_or(dtype), stored, values);
                packing.unpack_floats(values);
                write_floats(values, &self.dtype, out);
            }
            return Ok(());
        }
        let slots = out.chunks_exact_mut(self.dtype.size());
        for (element, slot) in stored.chunks_exact(dtype.size()).zip(slots) {
            let number = || packing.unpack(dtype, element);
            let time = || coding.time.clock()?.time_of(number());
            match self.target {
                // Only text differs in its type without being a number, and it is padded.
                _ if !is_real(dtype) => {
                    let (text, padding) = slot.split_at_mut(element.len());
                    text.copy_from_slice(element);
                    padding.fill(0);
                }
                Target::Stored => Number::read(dtype, element).write(&self.dtype, slot),
                Target::Unpacked => number().write(&self.dtype, slot),
                Target::Booleans => slot[0] = u8::from(number() != Number::Integer(0)),
                Target::Times => {
                    let count =
                        time().map_or(Some(NOT_A_TIME), |time| count_of(time / self.step()));
                    slot.copy_from_slice(
                        &count.ok_or_else(|| self.overflow(number()))?.to_ne_bytes(),
                    );
                }
                Target::Rebased(clock) => match time().map(|time| clock.number_of(time)) {
                    Some(Number::Integer(count))
                        if self.dtype == DType::Int64 && count_of(count).is_none() =>
                    {
                        return Err(self.overflow(number()));
                    }
                    Some(count) => count.write(&self.dtype, slot),
                    None if self.dtype == DType::Int64 => {
                        slot.copy_from_slice(&NOT_A_TIME.to_ne_bytes())
                    }
                    None => Number::Float(f64::NAN).write(&self.dtype, slot),
                },
            }
        }
        Ok(())
    }

    /// The nanoseconds in one step of a type of times.
    fn step(&self) -> i128 {
        match &self.dtype {
            DType::TimeDelta(unit) if unit.base() == TimeBase::Second => SECOND,
            DType::TimeDelta(unit) if unit.base() == TimeBase::Millisecond => MILLISECOND,
            DType::TimeDelta(unit) if unit.base() == TimeBase::Microsecond => MICROSECOND,
            _ => 1,
        }
    }

    fn overflow(&self, number: Number) -> Error {
        Error::invalid_data(format!(
            "the time {:e} is beyond the range of {}; set `decode_times: false` to get the numbers",
            number.to_f64(),
            self.dtype
        ))
    }
}

fn count_of(count: i128) -> Option<i64> {
    i64::try_from(count).ok().filter(|count| *count != NOT_A_TIME)
}
