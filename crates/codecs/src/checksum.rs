//! Checksums of 32 bits.

use sourcebook_core::{Error, Result};

pub(crate) const CHECKSUM_BYTES: usize = 4;
/// The sums of this many words fit 32 bits.
const WORDS_PER_RUN: usize = 360;

/// A checksum that is stored in little-endian order, before or after its data.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Checksum {
    /// The CRC-32 of zlib.
    Crc32,
    /// Castagnoli's CRC-32.
    Crc32c,
    /// Adler-32.
    Adler32,
    /// Jenkins' lookup3, with a seed of zero.
    Lookup3,
}

impl Checksum {
    /// Verifies a chunk's checksum, and returns the data without it.
    pub(crate) fn verify(self, chunk: &[u8], is_at_start: bool) -> Result<&[u8]> {
        let (name, compute): (&str, fn(&[u8]) -> u32) = match self {
            Self::Crc32 => ("CRC-32", libdeflater::crc32),
            Self::Crc32c => ("CRC-32C", crc_fast::crc32_iscsi),
            Self::Adler32 => ("Adler-32", libdeflater::adler32),
            Self::Lookup3 => ("lookup3", hdf5_reader::checksum::jenkins_lookup3),
        };
        let parts = match is_at_start {
            true => chunk.split_first_chunk().map(|(stored, data)| (data, stored)),
            false => chunk.split_last_chunk(),
        };
        let verified = parts.filter(|(data, stored)| compute(data) == u32::from_le_bytes(**stored));
        let mismatch = || Error::invalid_data(format!("its {name} checksum does not match"));
        verified.map(|(data, _)| data).ok_or_else(mismatch)
    }
}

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
    let verified = chunk.split_last_chunk::<CHECKSUM_BYTES>().filter(|(data, stored)| {
        // HDF5 before 1.6.3 swapped the bytes of each half.
        let [a, b, c, d] = fletcher32(data).to_le_bytes();
        **stored == [a, b, c, d] || **stored == [b, a, d, c]
    });
    let (data, _) =
        verified.ok_or_else(|| Error::invalid_data("its Fletcher-32 checksum does not match"))?;
    Ok(data.len())
}
