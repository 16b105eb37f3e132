//! What the decoders share: the memory that they fill, and the form of their errors.

use std::fmt::Display;

use sourcebook_core::{Error, Result};

use crate::geometry::Size;

/// What the caller wants of an image. It matters only where a decoder can give one or the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Colours,
    StoredValues,
}

/// Memory that is handed out only once the image's size is known to be allowed.
pub(super) struct Canvas<'a> {
    buffer: &'a mut Vec<u8>,
    pub(super) max_pixels: u64,
    pub(super) purpose: Purpose,
}

impl<'a> Canvas<'a> {
    pub(super) fn new(buffer: &'a mut Vec<u8>, max_pixels: u64, purpose: Purpose) -> Self {
        Self { buffer, max_pixels, purpose }
    }

    pub(super) fn check(&self, size: Size) -> Result<()> {
        size.require_at_most(self.max_pixels, "the image")?;
        if size.area() == 0 {
            return Err(Error::invalid_data("the image states no width or no height"));
        }
        Ok(())
    }

    /// Room for an image. The buffer behind it is large enough for a conversion to RGB in place.
    pub(super) fn take(self, size: Size, pixel_bytes: usize) -> Result<&'a mut [u8]> {
        self.check(size)?;
        let room = at_least(self.buffer, size.area().saturating_mul(pixel_bytes.max(3)));
        Ok(&mut room[..size.area() * pixel_bytes])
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

pub(super) fn broken(format: &str, cause: impl Display) -> Error {
    let cause = cause.to_string();
    let cause = cause.trim().trim_matches('"');
    Error::invalid_data(format!("the {format} image cannot be decoded: {cause}"))
}

pub(super) fn cut_short(format: &str) -> Error {
    broken(format, "it is cut short")
}
