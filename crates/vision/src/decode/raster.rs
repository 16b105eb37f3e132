//! An image's stored values, and their conversion to 8-bit RGB.

use sourcebook_core::{DType, Error, Result};

use crate::geometry::Size;

/// Describes values of shape `(H, W, channels)`, in C order and native byte order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stored {
    pub(crate) size: Size,
    pub(crate) channels: usize,
    pub(crate) dtype: DType,
}

impl Stored {
    pub(crate) fn pixel_bytes(&self) -> usize {
        self.channels * self.dtype.size()
    }
}

/// What a pixel's first channels mean. Any further ones, such as alpha, are dropped.
pub(super) enum Colours {
    Grey,
    Rgb,
    /// RGB that was multiplied by the fourth channel.
    Premultiplied,
    Cmyk,
    Palette(Box<[[u8; 3]; 256]>),
}

impl Colours {
    /// Grey or RGB, either of which may have alpha.
    pub(super) fn of_channels(channels: usize) -> Self {
        if channels < 3 { Self::Grey } else { Self::Rgb }
    }

    /// An index past the last entry is black.
    pub(super) fn palette(entries: impl IntoIterator<Item = [u8; 3]>) -> Self {
        let mut palette = Box::new([[0; 3]; 256]);
        palette.iter_mut().zip(entries).for_each(|(slot, entry)| *slot = entry);
        Self::Palette(palette)
    }

    /// Grey in which the greatest value of this many bits is white.
    pub(super) fn grey_of_depth(bits: u8) -> Self {
        if bits >= 8 {
            return Self::Grey;
        }
        let white = (1 << bits) - 1;
        Self::palette((0..=white).map(|level: u8| [level * (255 / white); 3]))
    }
}

pub(super) struct Raster {
    pub(super) stored: Stored,
    pub(super) colours: Colours,
}

impl Raster {
    pub(super) fn new(size: Size, channels: usize, dtype: DType, colours: Colours) -> Self {
        Self { stored: Stored { size, channels, dtype }, colours }
    }

    /// Converts in place. The buffer must have room for both forms.
    pub(super) fn convert_to_rgb(&self, buffer: &mut [u8]) -> Result<()> {
        let count = self.stored.size.area();
        let channels = self.stored.channels;
        match &self.stored.dtype {
            DType::UInt8 => {}
            DType::UInt16 => narrow(buffer, count * channels, |value| (value >> 8) as u8),
            other => {
                return Err(Error::invalid_data(format!(
                    "the image holds {other} values, which have no fixed range from black to white"
                )));
            }
        }
        match &self.colours {
            Colours::Rgb if channels == 3 => {}
            Colours::Rgb => map_pixels(buffer, count, channels, |rgb| rgb),
            Colours::Grey => map_pixels(buffer, count, channels, |[grey]| [grey; 3]),
            Colours::Premultiplied => map_pixels(buffer, count, channels, divide_by_alpha),
            Colours::Cmyk => map_pixels(buffer, count, channels, cmyk_to_rgb),
            Colours::Palette(palette) => {
                map_pixels(buffer, count, channels, |[index]| palette[usize::from(index)]);
            }
        }
        Ok(())
    }
}

/// Replaces each pixel with the colour of its first `N` channels.
fn map_pixels<const N: usize>(
    buffer: &mut [u8],
    count: usize,
    channels: usize,
    colour: impl Fn([u8; N]) -> [u8; 3],
) {
    let convert = |at: usize| {
        let stored = &buffer[at * channels..][..N];
        let rgb = colour(std::array::from_fn(|channel| stored[channel]));
        buffer[at * 3..][..3].copy_from_slice(&rgb);
    };
    // Pixels that grow are converted from the end, so that none is overwritten before it is read.
    match channels < 3 {
        true => (0..count).rev().for_each(convert),
        false => (0..count).for_each(convert),
    }
}

fn divide_by_alpha([red, green, blue, alpha]: [u8; 4]) -> [u8; 3] {
    let divided = |value: u8| (u32::from(value) * 255).checked_div(alpha.into()).unwrap_or(0);
    [red, green, blue].map(|value| divided(value).min(255) as u8)
}

fn cmyk_to_rgb([cyan, magenta, yellow, black]: [u8; 4]) -> [u8; 3] {
    let light = u32::from(255 - black);
    [cyan, magenta, yellow].map(|ink| (light - (u32::from(ink) * light + 127) / 255) as u8)
}

/// Turns the first `count` values of 16 bits into bytes, in place.
pub(super) fn narrow(buffer: &mut [u8], count: usize, to_byte: impl Fn(u16) -> u8) {
    for at in 0..count {
        buffer[at] = to_byte(u16::from_ne_bytes([buffer[2 * at], buffer[2 * at + 1]]));
    }
}

/// Gives each value of 1, 2 or 4 bits a byte of its own, in place. Packed rows start on a byte.
pub(super) fn unpack(buffer: &mut [u8], size: Size, bits: u8) {
    let width = size.width as usize;
    let bits = usize::from(bits);
    let row_bytes = (width * bits).div_ceil(8);
    for row in (0..size.height as usize).rev() {
        for column in (0..width).rev() {
            let bit = column * bits;
            let byte = buffer[row * row_bytes + bit / 8];
            buffer[row * width + column] = (byte << (bit % 8)) >> (8 - bits);
        }
    }
}
