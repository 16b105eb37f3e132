//! Undoes the bit shuffle, which Blosc and the bitshuffle library share.

use crate::shuffle::interleave;

/// Bit-shuffled data has a plane for each bit, of as many elements as make whole bytes. The rest
/// follows unchanged. `input` is overwritten.
pub(crate) fn unshuffle_bits(input: &mut [u8], element_size: usize, out: &mut [u8]) {
    let count = input.len() / element_size / 8 * 8;
    let (bits, rest) = input.split_at_mut(count * element_size);
    let (elements, out_rest) = out.split_at_mut(count * element_size);
    out_rest.copy_from_slice(rest);
    if count == 0 {
        return;
    }
    for (planes, work) in bits.chunks_exact_mut(count).zip(elements.chunks_exact_mut(count)) {
        merge(planes, work);
    }
    interleave(bits, count, element_size, elements);
}

/// Replaces eight planes of bits with one of bytes, in which the first plane's bits are the least
/// significant. `work` has the same length.
fn merge(planes: &mut [u8], work: &mut [u8]) {
    // The high bytes of small numbers are all zero, in either form.
    if planes.chunks(256).all(|run| run.iter().fold(0, |any, byte| any | byte) == 0) {
        return;
    }
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code, reason = "the compiler does not find these instructions by itself")]
    if planes.len().is_multiple_of(sse2::STEP) {
        // SAFETY: every x86-64 processor has SSE2, which is all that the function needs.
        unsafe { sse2::merge(planes, work) };
        return planes.copy_from_slice(work);
    }
    interleave(planes, planes.len() / 8, 8, work);
    for (bytes, square) in planes.as_chunks_mut().0.iter_mut().zip(work.as_chunks().0) {
        *bytes = transpose_bits(u64::from_le_bytes(*square)).to_le_bytes();
    }
}

/// Transposes 8 by 8 bits, by swapping the corners of ever larger squares.
fn transpose_bits(mut square: u64) -> u64 {
    for (shift, mask) in
        [(7, 0x00AA_00AA_00AA_00AA), (14, 0x0000_CCCC_0000_CCCC), (28, 0xF0F0_F0F0)]
    {
        let differing = (square ^ square >> shift) & mask;
        square ^= differing ^ differing << shift;
    }
    square
}

/// Transposes sixteen squares at once, each of which has one byte in each of eight registers.
#[cfg(target_arch = "x86_64")]
mod sse2 {
    use std::arch::x86_64::*;

    pub(super) const STEP: usize = 8 * 16;

    #[target_feature(enable = "sse2")]
    pub(super) fn merge(planes: &[u8], out: &mut [u8]) {
        let len = planes.len() / 8;
        for (step, out) in out.as_chunks_mut::<STEP>().0.iter_mut().enumerate() {
            let mut rows = [_mm_setzero_si128(); 8];
            for (plane, row) in rows.iter_mut().enumerate() {
                *row = bytemuck::pod_read_unaligned(&planes[plane * len + 16 * step..][..16]);
            }
            swap_corners::<1>(&mut rows, 0x55);
            swap_corners::<2>(&mut rows, 0x33);
            swap_corners::<4>(&mut rows, 0x0F);
            // Three rounds of interleaving bring the bytes of each square together.
            for _ in 0..3 {
                let before = rows;
                for pair in 0..4 {
                    rows[2 * pair] = _mm_unpacklo_epi8(before[pair], before[pair + 4]);
                    rows[2 * pair + 1] = _mm_unpackhi_epi8(before[pair], before[pair + 4]);
                }
            }
            *out = bytemuck::cast(rows);
        }
    }

    #[inline]
    #[target_feature(enable = "sse2")]
    fn swap_corners<const SIDE: i32>(rows: &mut [__m128i; 8], mask: i8) {
        let side = SIDE as usize;
        for pair in 0..4 {
            let upper = pair / side * 2 * side + pair % side;
            let differing = _mm_xor_si128(_mm_srli_epi64::<SIDE>(rows[upper]), rows[upper + side]);
            let differing = _mm_and_si128(differing, _mm_set1_epi8(mask));
            rows[upper] = _mm_xor_si128(rows[upper], _mm_slli_epi64::<SIDE>(differing));
            rows[upper + side] = _mm_xor_si128(rows[upper + side], differing);
        }
    }
}
