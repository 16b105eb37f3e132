//! The Fletcher-32 checksum.

use sourcebook_core::{Error, Result};

pub(crate) const FLETCHER32_BYTES: usize = 4;
/// The sums of this many words fit 32 bits.
const WORDS_PER_RUN: usize = 360;

/// Fletcher-32 as HDF5 and numcodecs compute it: over big-endian words, with a zero after an odd byte.
pub fn fletcher32(data: &[u8]) -> u32 {
    let fold_carry = |sum: u32| (sum & 0xFFFF) + (sum >> 16);
    let (words, odd_byte) = data.as_chunks::<2>();
    let last_word = odd_byte.first().map(|byte| [*byte, 0]);
    let mut sum = 0;
    let mut sum_of_sums = 0;
    for run in words.chunks(WORDS_PER_RUN).chain(last_word.as_slice().chunks(1)) {
        for word in run {
            sum += u32::from(u16::from_be_bytes(*word));
            sum_of_sums = u32::wrapping_add(sum_of_sums, sum);
        }
        sum = fold_carry(sum);
        sum_of_sums = fold_carry(sum_of_sums);
    }
    fold_carry(sum_of_sums) << 16 | fold_carry(sum)
}

/// Verifies the checksum at the end of a chunk, and returns the length of the data before it.
pub(crate) fn verify_fletcher32(chunk: &[u8]) -> Result<usize> {
    let verified = chunk.split_last_chunk::<FLETCHER32_BYTES>().filter(|(data, stored)| {
        // HDF5 before 1.6.3 swapped the bytes of each half.
        let [a, b, c, d] = fletcher32(data).to_le_bytes();
        **stored == [a, b, c, d] || **stored == [b, a, d, c]
    });
    let (data, _) =
        verified.ok_or_else(|| Error::invalid_data("its Fletcher-32 checksum does not match"))?;
    Ok(data.len())
}
