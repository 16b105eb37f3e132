//! The shuffle filter.

/// Fills the empty `out` with every element's first byte, then every second byte, and so on. Bytes
/// that make no whole element follow unchanged.
pub(super) fn shuffle(input: &[u8], width: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(input);
    let count = input.len() / width;
    if width == 1 {
        return;
    }
    // Eight bytes of eight elements at a time, which may take in bytes of the next elements.
    let reach = width.next_multiple_of(8) - width;
    let squared = (input.len().saturating_sub(reach) / width).min(count) / 8 * 8;
    for first in (0..squared).step_by(8) {
        let elements = &input[first * width..][..8 * width + reach];
        for byte in (0..width).step_by(8) {
            let rows = std::array::from_fn(|row| {
                u64::from_le(bytemuck::pod_read_unaligned(&elements[row * width + byte..][..8]))
            });
            for (plane, bytes) in (byte..width).zip(transposed(rows)) {
                out[plane * count + first..][..8].copy_from_slice(&bytes.to_le_bytes());
            }
        }
    }
    for index in squared..count {
        (0..width).for_each(|plane| out[plane * count + index] = input[index * width + plane]);
    }
}

/// Mirrors 8 by 8 bytes, by swapping the corners of ever larger squares.
fn transposed(mut rows: [u64; 8]) -> [u64; 8] {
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

#[cfg(test)]
mod tests {
    use super::*;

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
