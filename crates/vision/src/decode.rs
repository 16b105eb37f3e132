//! From encoded bytes to 8-bit RGB, with the colours of Pillow's `convert("RGB")`.

use std::fmt::Display;
use std::io::Cursor;

use sourcebook_core::plugin::guarded;
use sourcebook_core::{Error, ErrorKind, Result};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::geometry::Size;

/// Decodes into the start of `pixels`, which grows as needed. The format is told by the first bytes.
pub(crate) fn decode(bytes: &[u8], max_pixels: u64, pixels: &mut Vec<u8>) -> Result<Size> {
    let canvas = Canvas { pixels, max_pixels };
    guarded(|| match bytes {
        [0xFF, 0xD8, ..] => jpeg(bytes, canvas),
        [0x89, b'P', b'N', b'G', ..] => png(bytes, canvas),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => webp(bytes, canvas),
        [] => Err(Error::invalid_data("the image is empty")),
        _ => Err(Error::invalid_data(format!(
            "not a JPEG, PNG or WebP image: it starts with \"{}\"",
            bytes[..bytes.len().min(8)].escape_ascii()
        ))),
    })
}

/// Memory that is handed out only once the image's size is known to be allowed.
struct Canvas<'a> {
    pixels: &'a mut Vec<u8>,
    max_pixels: u64,
}

impl<'a> Canvas<'a> {
    fn take(self, size: Size, channels: usize) -> Result<&'a mut [u8]> {
        size.require_at_most(self.max_pixels, "the image")?;
        if size.area() == 0 {
            return Err(Error::invalid_data("the image states no width or no height"));
        }
        Ok(at_least(self.pixels, size.area() * channels))
    }
}

/// The first `len` bytes of a buffer that is used again and again.
pub(crate) fn at_least(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        // Unlike `resize`, this touches no page that a cut file never fills.
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}

fn broken(format: &str, cause: impl Display) -> Error {
    let cause = cause.to_string();
    let cause = cause.trim().trim_matches('"');
    Error::new(ErrorKind::InvalidData, format!("the {format} image cannot be decoded: {cause}"))
}

fn jpeg(bytes: &[u8], canvas: Canvas<'_>) -> Result<Size> {
    let failed = |error: DecodeErrors| match error.is_recoverable_eof() {
        true => broken("JPEG", "it is cut short"),
        false => broken("JPEG", error),
    };
    let options = DecoderOptions::default()
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    // Cameras leave stray bytes between headers, which do no harm. But only strict mode tells of a
    // damaged scan, where the other fills in grey.
    let mut decoder =
        JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
    decoder.decode_headers().map_err(failed)?;
    decoder.set_options(options.set_strict_mode(true));
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let size = Size { height: height as u32, width: width as u32 };
    let pixels = canvas.take(size, 3)?;
    if decoder.output_buffer_size() != Some(pixels.len()) {
        return Err(broken("JPEG", "its samples are not 8-bit grey, colour or CMYK"));
    }
    decoder.decode_into(pixels).map_err(failed)?;
    Ok(size)
}

fn png(bytes: &[u8], canvas: Canvas<'_>) -> Result<Size> {
    let failed = |error| broken("PNG", error);
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let (width, height) = decoder.read_header_info().map_err(failed)?.size();
    let size = Size { height, width };
    size.require_at_most(canvas.max_pixels, "the image")?;
    let mut reader = decoder.read_info().map_err(failed)?;
    let channels = reader.output_color_type().0.samples();
    let pixels = canvas.take(size, channels.max(3))?;
    let frame = reader.next_frame(pixels).map_err(failed)?;
    if (frame.width, frame.height) != (width, height) {
        return Err(broken("PNG", "its first frame does not fill it"));
    }
    to_rgb(pixels, size.area(), channels);
    Ok(size)
}

fn webp(bytes: &[u8], canvas: Canvas<'_>) -> Result<Size> {
    let failed = |error| broken("WebP", error);
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(bytes)).map_err(failed)?;
    let (width, height) = decoder.dimensions();
    let size = Size { height, width };
    let channels = 3 + usize::from(decoder.has_alpha());
    let pixels = canvas.take(size, channels)?;
    // The lossy decoder would take the missing end of a file for zeros.
    let stated = u32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]);
    if ((bytes.len() - 8) as u64) < stated.into() {
        return Err(broken("WebP", "it is cut short"));
    }
    decoder.read_image(pixels).map_err(failed)?;
    to_rgb(pixels, size.area(), channels);
    Ok(size)
}

/// Repeats grey and drops alpha, in place.
fn to_rgb(pixels: &mut [u8], count: usize, channels: usize) {
    match channels {
        1 | 2 => {
            for at in (0..count).rev() {
                let grey = pixels[at * channels];
                pixels[at * 3..][..3].fill(grey);
            }
        }
        4 => (0..count).for_each(|at| pixels.copy_within(at * 4..at * 4 + 3, at * 3)),
        _ => {}
    }
}
