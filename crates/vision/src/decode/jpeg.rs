//! JPEG.

use sourcebook_core::{DType, Error, Result};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::canvas::{Canvas, Purpose, broken, cut_short};
use super::raster::{Colours, Raster};
use crate::geometry::Size;

/// A JPEG whose headers have been read.
pub(super) struct Jpeg<'a> {
    decoder: JpegDecoder<ZCursor<&'a [u8]>>,
    pub(super) size: Size,
}

pub(super) fn read(bytes: &[u8], canvas: Canvas<'_>) -> Result<Raster> {
    Jpeg::open(bytes)?.read(canvas)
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
        Ok(Self { decoder, size: Size { height: height as u32, width: width as u32 } })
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
        let pixels = canvas.take(self.size, channels)?;
        if self.decoder.output_buffer_size() != Some(pixels.len()) {
            return Err(broken("JPEG", "its samples are not 8-bit grey, colour or CMYK"));
        }
        self.decoder.decode_into(pixels).map_err(failed)?;
        Ok(Raster::new(self.size, channels, DType::UInt8, Colours::of_channels(channels)))
    }
}

fn failed(error: DecodeErrors) -> Error {
    match error.is_recoverable_eof() {
        true => cut_short("JPEG"),
        false => broken("JPEG", error),
    }
}
