//! Decodes an image, whose format is recognised from its first bytes.
//!
//! Each format's module gives a [`Raster`], which holds the values as the file stores them. A mask
//! keeps those. Any other image becomes 8-bit RGB, with the colours of Pillow's `convert("RGB")`.

mod bitmaps;
mod canvas;
mod gif;
mod jpeg;
mod needs;
mod png;
mod raster;
mod tiff;
mod webp;

use sourcebook_core::plugin::guarded;
use sourcebook_core::{Error, Result};

pub(crate) use self::canvas::at_least;
use self::canvas::{Canvas, Purpose};
use self::jpeg::Jpeg;
pub(crate) use self::needs::{Decoded, Needs};
use self::raster::Raster;
pub(crate) use self::raster::Stored;
use crate::geometry::Size;

/// Decodes to 8-bit RGB at the start of `pixels`, which grows as needed. `needs` is asked how much
/// of an image of a given size is used, if the format can gain from that.
pub(crate) fn decode(
    bytes: &[u8],
    max_pixels: u64,
    pixels: &mut Vec<u8>,
    needs: impl FnOnce(Size) -> Needs,
) -> Result<Decoded> {
    let canvas = Canvas::new(pixels, max_pixels, Purpose::Colours);
    if let [0xFF, 0xD8, ..] = bytes {
        return guarded(|| Jpeg::open(bytes)?.read_needed(canvas, needs));
    }
    let raster = read(bytes, canvas)?;
    raster.convert_to_rgb(pixels)?;
    Ok(Decoded { size: raster.stored.size, reduction: 1 })
}

/// Decodes the values that the file stores, such as palette indices, to the start of `values`.
pub(crate) fn decode_stored(bytes: &[u8], max_pixels: u64, values: &mut Vec<u8>) -> Result<Stored> {
    Ok(read(bytes, Canvas::new(values, max_pixels, Purpose::StoredValues))?.stored)
}

fn read(bytes: &[u8], canvas: Canvas<'_>) -> Result<Raster> {
    guarded(|| match bytes {
        [0xFF, 0xD8, ..] => Jpeg::open(bytes)?.read(canvas),
        [0x89, b'P', b'N', b'G', ..] => png::read(bytes, canvas),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => {
            webp::read(bytes, canvas)
        }
        [b'G', b'I', b'F', b'8', ..] => gif::read(bytes, canvas),
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => tiff::read(bytes, canvas),
        [b'B', b'M', ..] => bitmaps::read_bmp(bytes, canvas),
        [b'P', b'1'..=b'6', ..] => bitmaps::read_netpbm(bytes, canvas),
        [] => Err(Error::invalid_data("the image is empty")),
        _ => Err(Error::invalid_data(format!(
            "not a JPEG, PNG, WebP, GIF, TIFF, BMP or PPM image: it starts with \"{}\"",
            bytes[..bytes.len().min(8)].escape_ascii()
        ))),
    })
}
