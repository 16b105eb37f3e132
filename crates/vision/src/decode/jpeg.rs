//! JPEG, which can be decoded in part or at a reduced scale.

use sourcebook_core::{DType, Error, Result};
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale, ScanlineReadStatus};

use super::canvas::{Canvas, Purpose, broken, cut_short};
use super::needs::{Decoded, Needs};
use super::raster::{Colours, Raster};
use crate::geometry::Size;

/// Decoding at half the size is slower than at the full size, whose code uses SIMD.
const REDUCTIONS: [(u32, JpegScale); 2] = [(8, JpegScale::Eighth), (4, JpegScale::Quarter)];
/// A smaller image costs little, so all of it is checked for damage.
const MIN_PIXELS_TO_STOP_EARLY: usize = 1 << 17;
const END_MARKER: [u8; 2] = [0xFF, 0xD9];

/// A JPEG whose headers have been read.
pub(super) struct Jpeg<'a> {
    decoder: JpegDecoder<ZCursor<&'a [u8]>>,
    pub(super) size: Size,
    has_end_marker: bool,
}

impl<'a> Jpeg<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self> {
        let options = DecoderOptions::default()
            .set_max_width(u16::MAX.into())
            .set_max_height(u16::MAX.into())
            .jpeg_set_out_colorspace(ColorSpace::RGB);
        // Cameras leave stray bytes between headers, which do no harm. But only strict mode tells
        // of a damaged scan, where the other fills in grey.
        let mut decoder =
            JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
        decoder.decode_headers().map_err(failed)?;
        decoder.set_options(options.set_strict_mode(true));
        let (width, height) = decoder.dimensions().unwrap_or_default();
        let size = Size { height: height as u32, width: width as u32 };
        Ok(Self { decoder, size, has_end_marker: bytes.ends_with(&END_MARKER) })
    }

    pub(super) fn stored_colour_space(&self) -> ColorSpace {
        self.decoder.input_colorspace().unwrap_or(ColorSpace::Unknown)
    }

    pub(super) fn read(mut self, canvas: Canvas<'_>) -> Result<Raster> {
        let is_grey = self.stored_colour_space() == ColorSpace::Luma;
        let mut channels = 3;
        if is_grey && canvas.purpose == Purpose::StoredValues {
            channels = 1;
            let options = self.decoder.options().jpeg_set_out_colorspace(ColorSpace::Luma);
            self.decoder.set_options(options);
        }
        let pixels = self.take_whole(canvas, channels)?;
        self.decoder.decode_into(pixels).map_err(failed)?;
        Ok(Raster::new(self.size, channels, DType::UInt8, Colours::of_channels(channels)))
    }

    /// Decodes to RGB, with as little work as `needs` allows.
    pub(super) fn read_needed(
        mut self,
        canvas: Canvas<'_>,
        needs: impl FnOnce(Size) -> Needs,
    ) -> Result<Decoded> {
        let size = self.size;
        canvas.check(size)?;
        let needs = needs(size);
        let allowed = REDUCTIONS.into_iter().find(|(factor, _)| *factor <= needs.reduction);
        // A lossless JPEG has no reduced size.
        if let Some((reduction, scale)) = allowed
            && self.decoder.scaled_dimensions(scale).is_some()
        {
            self.require_bytes(3)?;
            let pixels = canvas.take(size.reduced(reduction), 3)?;
            self.decoder.decode_scaled_into(scale, pixels).map_err(failed)?;
            return Ok(Decoded { size, reduction });
        }

        let pixels = self.take_whole(canvas, 3)?;
        if needs.rows < size.height && self.can_stop_early() {
            self.read_first_rows(&mut pixels[..needs.rows as usize * size.width as usize * 3])?;
        } else {
            self.decoder.decode_into(pixels).map_err(failed)?;
        }
        Ok(Decoded { size, reduction: 1 })
    }

    /// A file that may be cut short is read to its end, so that the error does not depend on the
    /// crop. A progressive file has a part of every row in each of its scans.
    fn can_stop_early(&self) -> bool {
        self.has_end_marker
            && self.size.area() >= MIN_PIXELS_TO_STOP_EARLY
            && self.decoder.buffers_all_coefficients() == Some(false)
            && self.decoder.info().is_some_and(|info| !info.sof.is_lossless())
    }

    fn read_first_rows(&mut self, mut pixels: &mut [u8]) -> Result<()> {
        let row_bytes = self.size.width as usize * 3;
        let mut scanlines = self.decoder.scanline_output();
        while !pixels.is_empty() {
            match scanlines.read_scanlines(pixels, row_bytes).map_err(failed)? {
                ScanlineReadStatus::RowsProcessed { rows: rows @ 1.. } => {
                    pixels = &mut pixels[rows * row_bytes..];
                }
                _ => return Err(cut_short("JPEG")),
            }
        }
        Ok(())
    }

    fn take_whole<'c>(&self, canvas: Canvas<'c>, channels: usize) -> Result<&'c mut [u8]> {
        let pixels = canvas.take(self.size, channels)?;
        self.require_bytes(channels).map(|()| pixels)
    }

    fn require_bytes(&self, channels: usize) -> Result<()> {
        match self.decoder.output_buffer_size() == Some(self.size.area() * channels) {
            true => Ok(()),
            false => Err(broken("JPEG", "its samples are not 8-bit grey, colour or CMYK")),
        }
    }
}

fn failed(error: DecodeErrors) -> Error {
    match error.is_recoverable_eof() {
        true => cut_short("JPEG"),
        false => broken("JPEG", error),
    }
}
