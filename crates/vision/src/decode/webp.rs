//! WebP. Of an animation, the first frame is read.

use std::io::Cursor;

use sourcebook_core::{DType, Result};

use super::canvas::{Canvas, broken, cut_short};
use super::raster::{Colours, Raster};
use crate::geometry::Size;

pub(super) fn read(bytes: &[u8], canvas: Canvas<'_>) -> Result<Raster> {
    let failed = |error| broken("WebP", error);
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(bytes)).map_err(failed)?;
    let (width, height) = decoder.dimensions();
    let size = Size { height, width };
    let channels = 3 + usize::from(decoder.has_alpha());
    let pixels = canvas.take(size, channels)?;
    // The lossy decoder would take the missing end of a file for zeros.
    let stated = u32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]);
    if ((bytes.len() - 8) as u64) < stated.into() {
        return Err(cut_short("WebP"));
    }
    decoder.read_image(pixels).map_err(failed)?;
    Ok(Raster::new(size, channels, DType::UInt8, Colours::Rgb))
}
