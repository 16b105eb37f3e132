//! TIFF. Of several pages, the first is read.

mod directory;
mod jpeg_chunks;
mod orientation;

use sourcebook_core::{DType, Result};
use tiff::decoder::Limits;
use tiff::tags::{CompressionMethod, PhotometricInterpretation as Photometric, SampleFormat, Tag};

use self::directory::{Directory, failed, unsupported};
use super::canvas::{Canvas, broken};
use super::raster::{Colours, Raster, Stored, unpack};
use crate::geometry::Size;

const MAX_CHANNELS: u16 = 8;
/// A tile may be wider than a small image, but its padding has to be decoded too.
const MAX_TILE_OVERHANG: u32 = 4096;
/// The value of `ExtraSamples` for alpha by which the colours were multiplied.
const ASSOCIATED_ALPHA: u16 = 1;

pub(super) fn read(bytes: &[u8], canvas: Canvas<'_>) -> Result<Raster> {
    let mut directory = Directory::open(bytes)?;
    let (width, height) = directory.decoder.dimensions().map_err(failed)?;
    let size = Size { height, width };
    canvas.check(size)?;
    if directory.decoder.chunk_dimensions().0 > width.saturating_add(MAX_TILE_OVERHANG) {
        return Err(broken("TIFF", "its tiles are far wider than the image"));
    }
    if directory.number(Tag::FillOrder, 1)? != 1 {
        return Err(unsupported("a reversed order of bits (FillOrder 2)"));
    }

    let bits = directory.number(Tag::BitsPerSample, 1)? as u8;
    let mut raster = describe(&mut directory, size, bits)?;
    let max_pixels = canvas.max_pixels;
    let values = canvas.take(size, raster.stored.pixel_bytes())?;
    match CompressionMethod::from_u16_exhaustive(directory.number(Tag::Compression, 1)?) {
        CompressionMethod::ModernJPEG => {
            jpeg_chunks::read(&mut directory, &raster.stored, max_pixels, values)?;
        }
        _ if directory.photometric()? == Photometric::YCbCr => {
            return Err(unsupported("YCbCr colour without JPEG compression"));
        }
        _ => read_values(&mut directory, &raster.stored, values)?,
    }
    if directory.photometric()? == Photometric::WhiteIsZero {
        values.iter_mut().for_each(|byte| *byte = !*byte);
    }
    if bits < 8 {
        unpack(values, size, bits);
    }
    orientation::apply(directory.number(Tag::Orientation, 1)?, &mut raster.stored, values);
    Ok(raster)
}

fn describe(directory: &mut Directory<'_>, size: Size, bits: u8) -> Result<Raster> {
    let channels = directory.number(Tag::SamplesPerPixel, 1)?;
    if channels > MAX_CHANNELS {
        return Err(unsupported(format!("a pixel of {channels} channels")));
    }
    let format = SampleFormat::from_u16_exhaustive(directory.number(Tag::SampleFormat, 1)?);
    let dtype = match (format, bits) {
        (SampleFormat::Uint, 1 | 2 | 4) if channels == 1 => DType::UInt8,
        (SampleFormat::Uint, 8) => DType::UInt8,
        (SampleFormat::Uint, 16) => DType::UInt16,
        (SampleFormat::Uint, 32) => DType::UInt32,
        (SampleFormat::Int, 8) => DType::Int8,
        (SampleFormat::Int, 16) => DType::Int16,
        (SampleFormat::Int, 32) => DType::Int32,
        (SampleFormat::IEEEFP, 32) => DType::Float32,
        _ => return Err(unsupported(format!("a {bits}-bit sample of the format {format:?}"))),
    };
    let is_premultiplied = directory.number(Tag::ExtraSamples, 0)? == ASSOCIATED_ALPHA;
    let is_bytes = dtype == DType::UInt8;
    let colours = match (directory.photometric()?, channels) {
        (Photometric::BlackIsZero, 1 | 2) => Colours::grey_of_depth(bits),
        (Photometric::WhiteIsZero, 1) if is_bytes => Colours::grey_of_depth(bits),
        (Photometric::RGBPalette, 1 | 2) if is_bytes => palette(directory)?,
        (Photometric::RGB, 4..) if is_premultiplied => Colours::Premultiplied,
        (Photometric::RGB, 3..) | (Photometric::YCbCr, 3) => Colours::Rgb,
        (Photometric::CMYK, 4..) => Colours::Cmyk,
        (other, _) => {
            return Err(unsupported(format!("{other:?} colour in {channels} channels of {dtype}")));
        }
    };
    Ok(Raster::new(size, channels.into(), dtype, colours))
}

/// The colour map has all the reds, then the greens and then the blues, in 16 bits each.
fn palette(directory: &mut Directory<'_>) -> Result<Colours> {
    let map: Vec<u16> = directory.numbers(Tag::ColorMap)?;
    let entries = map.len() / 3;
    if entries == 0 {
        return Err(broken("TIFF", "its palette is missing"));
    }
    let entry = |index| [0, 1, 2].map(|channel| (map[channel * entries + index] >> 8) as u8);
    Ok(Colours::palette((0..entries).map(entry)))
}

/// Decompresses every channel, and interleaves them if each has a plane of its own.
fn read_values(directory: &mut Directory<'_>, stored: &Stored, values: &mut [u8]) -> Result<()> {
    // The decoder refuses palettes, and drops some extra channels before it undoes the predictor.
    // Of a grey image it gives all channels as they are stored.
    let relabelled = directory.relabelled_as_grey()?;
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = relabelled.len();
    let mut decoder = Directory::open(&relabelled)?.decoder.with_limits(limits);
    if decoder.image_buffer_layout().map_err(failed)?.planes == 1 {
        return decoder.read_image_bytes(values).map_err(failed);
    }
    let mut planes = vec![0; values.len()];
    decoder.read_image_bytes(&mut planes).map_err(failed)?;
    let value_bytes = stored.dtype.size();
    for (channel, plane) in planes.chunks_exact(values.len() / stored.channels).enumerate() {
        let slots = values.chunks_exact_mut(value_bytes).skip(channel).step_by(stored.channels);
        for (slot, value) in slots.zip(plane.chunks_exact(value_bytes)) {
            slot.copy_from_slice(value);
        }
    }
    Ok(())
}
