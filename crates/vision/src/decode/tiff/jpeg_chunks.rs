//! A TIFF whose strips or tiles are JPEG images.
//!
//! The `tiff` crate can decode these too, but it fills in a damaged one with grey, leaves YCbCr
//! unconverted, and knows nothing of `max_pixels`.

use sourcebook_core::{DType, Result};
use tiff::decoder::ChunkType;
use tiff::tags::{PhotometricInterpretation as Photometric, Tag};
use zune_jpeg::zune_core::colorspace::ColorSpace;

use super::directory::{Directory, unsupported};
use crate::decode::canvas::{Canvas, Purpose, broken, cut_short};
use crate::decode::jpeg::Jpeg;
use crate::decode::raster::Stored;

/// The length of the markers that start and end a JPEG stream.
const MARKER_BYTES: usize = 2;

pub(super) fn read(
    directory: &mut Directory<'_>,
    stored: &Stored,
    max_pixels: u64,
    values: &mut [u8],
) -> Result<()> {
    let colour_space = colour_space(directory, stored)?;
    let [offsets, lengths] = match directory.decoder.get_chunk_type() {
        ChunkType::Strip => [Tag::StripOffsets, Tag::StripByteCounts],
        ChunkType::Tile => [Tag::TileOffsets, Tag::TileByteCounts],
    };
    let offsets: Vec<usize> = directory.numbers(offsets)?;
    let lengths: Vec<usize> = directory.numbers(lengths)?;
    let tables: Vec<u8> = directory.numbers(Tag::JPEGTables)?;
    let (chunk_width, chunk_height) = directory.decoder.chunk_dimensions();
    let chunks_across = stored.size.width.div_ceil(chunk_width);
    let row_bytes = stored.size.width as usize * stored.channels;

    let mut decoded = Vec::new();
    for ((offset, length), index) in offsets.into_iter().zip(lengths).zip(0..) {
        let chunk = directory.bytes.get(offset..offset.saturating_add(length));
        let stream = with_tables(&tables, chunk.ok_or_else(|| cut_short("TIFF"))?);
        let jpeg = Jpeg::open(&stream)?;
        let (width, height) = directory.decoder.chunk_data_dimensions(index);
        let fits = (width..=chunk_width).contains(&jpeg.size.width)
            && (height..=chunk_height).contains(&jpeg.size.height);
        if !fits || jpeg.stored_colour_space() != colour_space {
            return Err(broken("TIFF", "the JPEG data in it does not match its tags"));
        }
        let decoded_row_bytes = jpeg.size.width as usize * stored.channels;
        jpeg.read(Canvas::new(&mut decoded, max_pixels, Purpose::StoredValues))?;

        let top = (index / chunks_across * chunk_height) as usize;
        let left = (index % chunks_across * chunk_width) as usize * stored.channels;
        let len = width as usize * stored.channels;
        let rows = values.chunks_exact_mut(row_bytes).skip(top).take(height as usize);
        for (row, decoded_row) in rows.zip(decoded.chunks_exact(decoded_row_bytes)) {
            row[left..][..len].copy_from_slice(&decoded_row[..len]);
        }
    }
    Ok(())
}

/// The colour space that the tags require of each JPEG.
fn colour_space(directory: &mut Directory<'_>, stored: &Stored) -> Result<ColorSpace> {
    let is_planar = directory.number(Tag::PlanarConfiguration, 1)? != 1 && stored.channels > 1;
    let is_bytes = stored.dtype == DType::UInt8 && directory.number(Tag::BitsPerSample, 1)? == 8;
    let colour_space = match (directory.photometric()?, stored.channels) {
        (Photometric::BlackIsZero | Photometric::WhiteIsZero, 1) => Some(ColorSpace::Luma),
        (Photometric::RGB, 3) => Some(ColorSpace::RGB),
        (Photometric::YCbCr, 3) => Some(ColorSpace::YCbCr),
        _ => None,
    };
    colour_space.filter(|_| is_bytes && !is_planar).ok_or_else(|| {
        unsupported("JPEG compression of anything but interleaved 8-bit grey, RGB or YCbCr")
    })
}

/// The tables that all chunks share are a stream of their own, which is joined to the chunk's.
fn with_tables(tables: &[u8], chunk: &[u8]) -> Vec<u8> {
    match (tables.split_last_chunk::<MARKER_BYTES>(), chunk.split_first_chunk::<MARKER_BYTES>()) {
        (Some((tables, _)), Some((_, chunk))) => [tables, chunk].concat(),
        _ => chunk.to_vec(),
    }
}
