//! The byte shuffle, which makes numbers easier to compress.
//!
//! Shuffled data holds every element's first byte, then every second byte, and so on. Each of these
//! runs is a *plane*: the elements `a0 a1`, `b0 b1` and `c0 c1` become the planes `a0 b0 c0` and
//! `a1 b1 c1`. So a shuffle transposes a matrix of bytes, and one field of a record can be read from
//! its own planes without touching the others.

use sourcebook_core::plugin::copy_strided;

/// Elements are rebuilt this many at a time, in arrays that stay in the L1 cache.
const STEP: usize = 512;

/// Replaces the contents of `out` with every element's first byte, then every second byte, and so on. Bytes
/// that make no whole element follow unchanged.
pub fn shuffle(input: &[u8], width: usize, out: &mut Vec<u8>) {
    out.clear();
    out.extend_from_slice(input);
    if width <= 1 {
        return;
    }
    let count = input.len() / width;
    // Eight bytes of eight elements make a square, whose transpose is eight bytes of eight planes.
    // An element's last word may reach into the next element, and those bytes are dropped.
    let reach = width.next_multiple_of(8) - width;
    let in_squares = (input.len().saturating_sub(reach) / width).min(count) / 8 * 8;
    for first in (0..in_squares).step_by(8) {
        let elements = &input[first * width..][..8 * width + reach];
        for byte in (0..width).step_by(8) {
            let rows = std::array::from_fn(|row| {
                u64::from_le(bytemuck::pod_read_unaligned(&elements[row * width + byte..][..8]))
            });
            for (plane, bytes) in (byte..width).zip(transpose_bytes(rows)) {
                out[plane * count + first..][..8].copy_from_slice(&bytes.to_le_bytes());
            }
        }
    }
    for index in in_squares..count {
        (0..width).for_each(|plane| out[plane * count + index] = input[index * width + plane]);
    }
}

/// Transposes 8 by 8 bytes, by swapping the corners of ever larger squares.
fn transpose_bytes(mut rows: [u64; 8]) -> [u64; 8] {
    for (side, mask) in [(1, 0x00FF_00FF_00FF_00FF), (2, 0x0000_FFFF_0000_FFFF), (4, 0xFFFF_FFFF)] {
        for upper in 0..8 {
            if upper & side == 0 {
                let differing = (rows[upper] >> (8 * side) ^ rows[upper + side]) & mask;
                rows[upper] ^= differing << (8 * side);
                rows[upper + side] ^= differing;
            }
        }
    }
    rows
}

/// Undoes [`shuffle`] into a buffer of the same length.
pub fn unshuffle(input: &[u8], element_size: usize, out: &mut [u8]) {
    let count = input.len().checked_div(element_size).unwrap_or(0);
    let (elements, rest) = out.split_at_mut(count * element_size);
    rest.copy_from_slice(&input[count * element_size..]);
    interleave(input, count, element_size, elements);
}

/// Fills `out` with elements of `width` bytes, from planes that start `stride` bytes apart.
///
/// An element is rebuilt in words of 8, 4, 2 or 1 bytes, the widest that fit first.
pub fn interleave(planes: &[u8], stride: usize, width: usize, out: &mut [u8]) {
    if out.is_empty() {
        return;
    }
    let mut work = [0; 12 * STEP];
    let mut part = [0; 8 * STEP];
    for (step, out) in out.chunks_mut(STEP * width).enumerate() {
        let planes = &planes[step * STEP..];
        let count = out.len() / width;
        let mut done = 0;
        if matches!(width, 1 | 2 | 4 | 8) {
            interleave_word(planes, stride, width, out, &mut work);
            continue;
        }
        while done < width {
            let word = 1 << (width - done).ilog2().min(3);
            interleave_word(
                &planes[done * stride..],
                stride,
                word,
                &mut part[..count * word],
                &mut work,
            );
            copy_strided(&[count], word, (&part, &[word]), (&mut out[done..], &[width]));
            done += word;
        }
    }
}

/// Interleaves planes in pairs, then those pairs in pairs, and so on up to the width of the word.
/// Each of these steps compiles to a vector instruction.
fn interleave_word(planes: &[u8], stride: usize, width: usize, out: &mut [u8], work: &mut [u8]) {
    let count = out.len() / width;
    if width == 1 {
        return out.copy_from_slice(&planes[..count]);
    } else if width == 2 {
        return zip::<u8>(&planes[..count], &planes[stride..][..count], out);
    }
    let (halves, work) = work.split_at_mut(out.len());
    let (low, high) = halves.split_at_mut(out.len() / 2);
    interleave_word(planes, stride, width / 2, low, work);
    interleave_word(&planes[width / 2 * stride..], stride, width / 2, high, work);
    if width == 4 { zip::<u16>(low, high, out) } else { zip::<u32>(low, high, out) }
}

#[inline(never)]
fn zip<T: bytemuck::Pod>(low: &[u8], high: &[u8], out: &mut [u8]) {
    let size = size_of::<T>();
    let pairs = low.chunks_exact(size).zip(high.chunks_exact(size));
    for (out, (low, high)) in out.chunks_exact_mut(2 * size).zip(pairs) {
        let pair: [T; 2] = [bytemuck::pod_read_unaligned(low), bytemuck::pod_read_unaligned(high)];
        out[..size].copy_from_slice(bytemuck::bytes_of(&pair[0]));
        out[size..].copy_from_slice(bytemuck::bytes_of(&pair[1]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_and_count_is_unshuffled() {
        for (width, count) in
            (1..20).flat_map(|width| [0, 1, 511, 512, 1100].map(|count| (width, count)))
        {
            let elements = Vec::from_iter((0..width * count).map(|at| (at * 7 % 251) as u8));
            let planes = Vec::from_iter(
                (0..elements.len()).map(|at| elements[at % count * width + at / count]),
            );
            let mut found = vec![0; elements.len()];
            unshuffle(&planes, width, &mut found);
            assert_eq!(found, elements);
        }
    }

    #[test]
    fn every_width_and_length_is_shuffled() {
        for (width, len) in
            (1..20).flat_map(|width| (0..400).step_by(7).map(move |len| (width, len)))
        {
            let input = Vec::from_iter((0..len).map(|at| (at * 7 % 251) as u8));
            let count = len / width;
            let from = |at| if at < count * width { at % count * width + at / count } else { at };
            let mut found = Vec::new();
            shuffle(&input, width, &mut found);
            assert_eq!(found, Vec::from_iter((0..len).map(|at| input[from(at)])));
        }
    }
}
