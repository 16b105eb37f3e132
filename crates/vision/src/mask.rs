//! Gives a mask its image's geometry, by nearest neighbour.

use sourcebook_core::{Array, DType, Result};

use crate::decode::Stored;
use crate::render::Framing;

/// The result has the shape `(H, W)`, or `(H, W, C)` if the mask has several channels.
pub(crate) fn render(values: &[u8], stored: &Stored, framing: &Framing) -> Result<Array> {
    let Framing { part, resized, crop, flipped, .. } = framing;
    let nearest = if stored.dtype == DType::UInt16 { by_product } else { by_sum };
    let rows = nearest(part.size.height, resized.height, crop.top + crop.size.height);
    let mut columns = nearest(part.size.width, resized.width, crop.left + crop.size.width);
    let rows = &rows[crop.top as usize..];
    let columns = &mut columns[crop.left as usize..];
    if *flipped {
        columns.reverse();
    }

    let mut shape = vec![rows.len(), columns.len()];
    shape.extend((stored.channels > 1).then_some(stored.channels));
    let mut mask = Array::zeros(stored.dtype.clone(), &shape)?;
    let size = stored.pixel_bytes();
    for (row, out) in rows.iter().zip(mask.as_bytes_mut().chunks_exact_mut(columns.len() * size)) {
        let first = (part.top as usize + row) * stored.size.width as usize + part.left as usize;
        let line = &values[first * size..];
        if size == 1 {
            out.iter_mut().zip(&*columns).for_each(|(out, column)| *out = line[*column]);
        } else {
            for (out, column) in out.chunks_exact_mut(size).zip(&*columns) {
                out.copy_from_slice(&line[column * size..][..size]);
            }
        }
    }
    Ok(mask)
}

/// The source pixel under the centre of each of the first `count` pixels, on an axis that is resized.
///
/// A centre can lie exactly between two pixels, where rounding errors decide. Pillow adds the step up,
/// so this does too.
fn by_sum(from: u32, to: u32, count: u32) -> Vec<usize> {
    let step = f64::from(from) / f64::from(to);
    let centres = std::iter::successors(Some(step * 0.5), |centre| Some(centre + step));
    centres.take(count as usize).map(|centre| (centre as u32).min(from - 1) as usize).collect()
}

/// As [`by_sum`], in the way that Pillow has for 16-bit images.
fn by_product(from: u32, to: u32, count: u32) -> Vec<usize> {
    let step = f64::from(from) / f64::from(to);
    let centres = (0..count).map(|at| (f64::from(at) + 0.5) * step);
    centres.map(|centre| (centre as u32).min(from - 1) as usize).collect()
}
