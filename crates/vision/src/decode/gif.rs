//! GIF. Of an animation, the first frame is read.

use sourcebook_core::{DType, Result};

use super::canvas::{Canvas, broken};
use super::raster::{Colours, Raster};
use crate::geometry::Size;

pub(super) fn read(bytes: &[u8], canvas: Canvas<'_>) -> Result<Raster> {
    let failed = |error| broken("GIF", error);
    let mut decoder = gif::Decoder::new(bytes).map_err(failed)?;
    let frame = decoder.next_frame_info().map_err(failed)?;
    let frame = frame.ok_or_else(|| broken("GIF", "it has no frame"))?.clone();
    if frame.width == 0 || frame.height == 0 {
        return Err(broken("GIF", "its first frame is empty"));
    }
    // As in Pillow, the image grows to hold a frame that reaches past its edge.
    let size = Size {
        height: (u32::from(frame.top) + u32::from(frame.height)).max(decoder.height().into()),
        width: (u32::from(frame.left) + u32::from(frame.width)).max(decoder.width().into()),
    };
    let indices = canvas.take(size, 1)?;

    let frame_width = usize::from(frame.width);
    let mut frame_indices = vec![0; frame_width * usize::from(frame.height)];
    decoder.read_into_buffer(&mut frame_indices).map_err(failed)?;
    indices.fill(frame.transparent.unwrap_or(0));
    let rows = indices.chunks_exact_mut(size.width as usize).skip(frame.top.into());
    for (row, frame_row) in rows.zip(frame_indices.chunks_exact(frame_width)) {
        row[frame.left.into()..][..frame_width].copy_from_slice(frame_row);
    }
    let palette = decoder.palette().map_err(failed)?.as_chunks().0;
    Ok(Raster::new(size, 1, DType::UInt8, Colours::palette(palette.iter().copied())))
}
