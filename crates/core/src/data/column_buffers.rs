//! Columns that a driver fills in place, and that Arrow then takes over.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray};
use arrow_buffer::{OffsetBuffer, ScalarBuffer};
use arrow_schema::FieldRef;

use super::columns::{described, fit, packed_column};
use super::memory::Buffer;
use super::{byte_len, unpadded};
use crate::{DType, Field, Result};

const ALIGNMENT: usize = 64;

/// Room for the values of some fields, each field's packed together, for a driver that can pick
/// columns out of its records itself.
///
/// All lie in one allocation, which is large enough for huge pages where a single column is not.
/// The columns are those that [`Array::to_batch`](crate::Array::to_batch) makes of the same values.
pub struct ColumnBuffers {
    memory: Buffer,
    slots: Vec<Slot>,
    rows: usize,
}

struct Slot {
    field: Field,
    values: Range<usize>,
    /// Room for Arrow's offsets, if the values are padded strings.
    offsets: Option<Range<usize>>,
}

impl ColumnBuffers {
    /// Zeros for `rows` values of each field. The fields' offsets do not matter.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) or [`TooLarge`](crate::ErrorKind::TooLarge) if the
    /// columns would not fit.
    pub fn new(fields: Vec<Field>, rows: usize) -> Result<Self> {
        let mut end = 0usize;
        let mut reserve = |len: usize| {
            let start = end.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
            end = start.saturating_add(len);
            start..end
        };
        let slot = |field: Field| {
            let count = rows.saturating_mul(field.count());
            let values = reserve(byte_len(&field.dtype, &[count])?);
            let has_offsets = matches!(field.dtype, DType::Bytes(1..));
            let offsets = has_offsets.then(|| fit(values.len()).map(|_| reserve(4 * (count + 1))));
            Ok(Slot { field, values, offsets: offsets.transpose()? })
        };
        let slots = fields.into_iter().map(slot).collect::<Result<_>>()?;
        Ok(Self { memory: Buffer::zeroed(end)?, slots, rows })
    }

    /// The values of the field at a position, to be filled in this machine's byte order.
    pub fn column_mut(&mut self, index: usize) -> &mut [u8] {
        &mut self.memory[self.slots[index].values.clone()]
    }

    /// The columns. Numbers and bytes are not copied.
    ///
    /// # Errors
    ///
    /// Those of [`Array::to_batch`](crate::Array::to_batch).
    pub fn finish(mut self) -> Result<Vec<(FieldRef, ArrayRef)>> {
        for Slot { field, values, offsets } in &mut self.slots {
            if let Some(offsets) = offsets {
                let (before, offsets) = self.memory[..offsets.end].split_at_mut(offsets.start);
                let len = remove_padding(
                    &mut before[values.clone()],
                    field.dtype.size(),
                    bytemuck::cast_slice_mut(offsets),
                );
                values.end = values.start + len;
            }
        }
        let memory = arrow_buffer::Buffer::from(bytes::Bytes::from_owner(self.memory));
        let part = |range: &Range<usize>| memory.slice_with_length(range.start, range.len());
        let column = |Slot { field, values, offsets }: &Slot| {
            let (column, array) = match offsets {
                Some(offsets) => {
                    let offsets = OffsetBuffer::new(ScalarBuffer::from(part(offsets)));
                    described(
                        field,
                        Arc::new(BinaryArray::try_new(offsets, part(values), None)?),
                        self.rows,
                    )?
                }
                None => packed_column(field, &part(values), self.rows)?,
            };
            Ok((Arc::new(column), array))
        };
        self.slots.iter().map(column).collect()
    }
}

/// Moves strings of `width` bytes together, notes where each ends, and gives where the last one does.
fn remove_padding(values: &mut [u8], width: usize, offsets: &mut [i32]) -> usize {
    let mut end = 0;
    let ends = offsets[1..].iter_mut().zip((0..).step_by(width));
    if width == 8 {
        // One word, whose leading zeros are the padding.
        for (offset, start) in ends {
            let word: [u8; 8] = bytemuck::pod_read_unaligned(&values[start..][..8]);
            values[end..][..8].copy_from_slice(&word);
            end += 8 - u64::from_le_bytes(word).leading_zeros() as usize / 8;
            *offset = end as i32;
        }
        return end;
    }
    for (offset, start) in ends {
        let len = unpadded(&values[start..][..width]).len();
        values.copy_within(start..start + len, end);
        end += len;
        *offset = end as i32;
    }
    end
}
