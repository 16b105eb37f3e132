//! BMP and the Netpbm formats (PBM, PGM and PPM), which the `image` crate decodes.

use std::io::{Cursor, ErrorKind};

use image::codecs::bmp::BmpDecoder;
use image::codecs::pnm::{PnmDecoder, PnmSubtype};
use image::{ColorType, ImageDecoder, ImageError};
use sourcebook_core::{DType, Error, Result};

use super::canvas::{Canvas, Purpose, broken, cut_short};
use super::raster::{Colours, Raster, narrow};
use crate::geometry::Size;

const BMP_FILE_HEADER_BYTES: usize = 14;
/// The size of OS/2's image header, after which a palette's entries have three bytes and not four.
const BMP_CORE_HEADER_BYTES: usize = 12;

pub(super) fn read_bmp(bytes: &[u8], canvas: Canvas<'_>) -> Result<Raster> {
    let open = |bytes| BmpDecoder::new(Cursor::new(bytes)).map_err(|error| failed("BMP", error));
    let decoder = open(bytes)?;
    if canvas.purpose == Purpose::Colours || decoder.get_palette().is_none() {
        return Ok(read("BMP", decoder, canvas)?.0);
    }
    // The decoder gives indices only for uncompressed files of 8 bits. With a palette in which
    // each colour is its own index, it gives them for all.
    let renumbered = with_indices_as_colours(bytes).ok_or_else(|| cut_short("BMP"))?;
    let (raster, values) = read("BMP", open(&renumbered)?, canvas)?;
    let size = raster.stored.size;
    (0..size.area()).for_each(|at| values[at] = values[at * raster.stored.channels]);
    Ok(Raster::new(size, 1, DType::UInt8, Colours::Grey))
}

fn with_indices_as_colours(bmp: &[u8]) -> Option<Vec<u8>> {
    let number = |at: usize| Some(u32::from_le_bytes(*bmp.get(at..)?.first_chunk()?) as usize);
    let pixels_start = number(10)?;
    let header_bytes = number(BMP_FILE_HEADER_BYTES)?;
    let entry_bytes = if header_bytes == BMP_CORE_HEADER_BYTES { 3 } else { 4 };
    let mut copy = bmp.to_vec();
    let palette = copy.get_mut(BMP_FILE_HEADER_BYTES + header_bytes..pixels_start)?;
    for (entry, index) in palette.chunks_exact_mut(entry_bytes).zip(0..=u8::MAX) {
        entry.fill(index);
    }
    Some(copy)
}

pub(super) fn read_netpbm(bytes: &[u8], canvas: Canvas<'_>) -> Result<Raster> {
    let decoder = PnmDecoder::new(bytes).map_err(|error| failed("Netpbm", error))?;
    let is_bilevel = matches!(decoder.subtype(), PnmSubtype::Bitmap(_));
    let purpose = canvas.purpose;
    let (mut raster, values) = read("Netpbm", decoder, canvas)?;
    if is_bilevel {
        values.iter_mut().for_each(|value| *value = u8::from(*value != 0));
        raster.colours = Colours::grey_of_depth(1);
    }
    // Pillow rounds 16-bit colour in this format, whereas it keeps the high byte in the others.
    let is_deep_colour = raster.stored.dtype == DType::UInt16 && raster.stored.channels == 3;
    if is_deep_colour && purpose == Purpose::Colours {
        narrow(values, values.len() / 2, |value| ((u32::from(value) + 128) / 257) as u8);
        raster.stored.dtype = DType::UInt8;
    }
    Ok(raster)
}

fn read<'a>(
    format: &str,
    decoder: impl ImageDecoder,
    canvas: Canvas<'a>,
) -> Result<(Raster, &'a mut [u8])> {
    let (width, height) = decoder.dimensions();
    let size = Size { height, width };
    let channels = decoder.color_type().channel_count().into();
    let dtype = match decoder.color_type() {
        ColorType::L16 | ColorType::Rgb16 => DType::UInt16,
        _ => DType::UInt8,
    };
    let raster = Raster::new(size, channels, dtype, Colours::of_channels(channels));
    let values = canvas.take(size, raster.stored.pixel_bytes())?;
    decoder.read_image(values).map_err(|error| failed(format, error))?;
    Ok((raster, values))
}

fn failed(format: &str, error: ImageError) -> Error {
    match error {
        ImageError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => cut_short(format),
        other => broken(format, other),
    }
}
