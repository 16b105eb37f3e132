//! Shuffled data holds every element's first byte, then every second byte, and so on: one *plane*
//! for each byte of an element.

use sourcebook_core::plugin::copy_strided;

/// Elements are woven this many at a time, in arrays that stay in the nearest cache.
const STEP: usize = 512;

/// Bytes that make no whole element follow the planes unchanged.
pub(crate) fn unshuffle(input: &[u8], element_size: usize, out: &mut [u8]) {
    let count = input.len().checked_div(element_size).unwrap_or(0);
    let (elements, rest) = out.split_at_mut(count * element_size);
    rest.copy_from_slice(&input[count * element_size..]);
    weave(input, count, element_size, elements);
}

/// Fills `out` with elements of `width` bytes, from planes that start `stride` bytes apart.
pub(crate) fn weave(planes: &[u8], stride: usize, width: usize, out: &mut [u8]) {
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
            weave_word(planes, stride, width, out, &mut work);
            continue;
        }
        while done < width {
            let word = 1 << (width - done).ilog2().min(3);
            weave_word(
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

/// Zips planes two by two, and the results again, since that is what vector instructions do.
fn weave_word(planes: &[u8], stride: usize, width: usize, out: &mut [u8], work: &mut [u8]) {
    let count = out.len() / width;
    if width == 1 {
        return out.copy_from_slice(&planes[..count]);
    } else if width == 2 {
        return zip::<u8>(&planes[..count], &planes[stride..][..count], out);
    }
    let (halves, work) = work.split_at_mut(out.len());
    let (low, high) = halves.split_at_mut(out.len() / 2);
    weave_word(planes, stride, width / 2, low, work);
    weave_word(&planes[width / 2 * stride..], stride, width / 2, high, work);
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

/// Bit-shuffled data has a plane for each bit, of as many elements as make whole bytes. The rest
/// follows unchanged. `input` is used up.
pub(super) fn unshuffle_bits(input: &mut [u8], element_size: usize, out: &mut [u8]) {
    let count = input.len() / element_size / 8 * 8;
    let (bits, rest) = input.split_at_mut(count * element_size);
    let (elements, out_rest) = out.split_at_mut(count * element_size);
    out_rest.copy_from_slice(rest);
    if count == 0 {
        return;
    }
    for (plane, woven) in bits.chunks_exact_mut(count).zip(elements.chunks_exact_mut(count)) {
        weave(plane, count / 8, 8, woven);
        for (bytes, square) in plane.as_chunks_mut().0.iter_mut().zip(woven.as_chunks().0) {
            *bytes = transposed(u64::from_le_bytes(*square)).to_le_bytes();
        }
    }
    weave(bits, count, element_size, elements);
}

/// Mirrors 8 by 8 bits, by swapping the corners of ever larger squares.
fn transposed(mut square: u64) -> u64 {
    for (shift, mask) in
        [(7, 0x00AA_00AA_00AA_00AA), (14, 0x0000_CCCC_0000_CCCC), (28, 0xF0F0_F0F0)]
    {
        let differing = (square ^ square >> shift) & mask;
        square ^= differing ^ differing << shift;
    }
    square
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_and_count_is_woven_back() {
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
}
