//! PNG. Of an animation, the first frame is read.

use std::io::Cursor;

use png::{ColorType, Decoder};
use sourcebook_core::{DType, Result};

use super::canvas::{Canvas, broken};
use super::raster::{Colours, Raster, unpack};
use crate::geometry::Size;

pub(super) fn read(bytes: &[u8], canvas: Canvas<'_>) -> Result<Raster> {
    let failed = |error| broken("PNG", error);
    let mut decoder = Decoder::new(Cursor::new(bytes));
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let (width, height) = decoder.read_header_info().map_err(failed)?.size();
    let size = Size { height, width };
    canvas.check(size)?;

    let mut reader = decoder.read_info().map_err(failed)?;
    let info = reader.info();
    let bits = info.bit_depth as u8;
    let colours = match (info.color_type, &info.palette) {
        (ColorType::Indexed, Some(palette)) => Colours::palette(palette.as_chunks().0.to_vec()),
        (ColorType::Indexed, None) => return Err(broken("PNG", "its palette is missing")),
        (ColorType::Grayscale | ColorType::GrayscaleAlpha, _) => Colours::grey_of_depth(bits),
        (ColorType::Rgb | ColorType::Rgba, _) => Colours::Rgb,
    };
    let dtype = if bits == 16 { DType::UInt16 } else { DType::UInt8 };
    let raster = Raster::new(size, info.color_type.samples(), dtype, colours);

    let values = canvas.take(size, raster.stored.pixel_bytes())?;
    let frame = reader.next_frame(values).map_err(failed)?;
    if (frame.width, frame.height) != (width, height) {
        return Err(broken("PNG", "its first frame does not fill it"));
    }
    if bits < 8 {
        unpack(values, size, bits);
    } else if bits == 16 {
        for value in values.as_chunks_mut().0 {
            *value = u16::from_be_bytes(*value).to_ne_bytes();
        }
    }
    Ok(raster)
}
