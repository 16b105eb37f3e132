//! Which part of an image is taken, by torchvision's rules.

use std::fmt;

use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_loader::internal::Random;

const RANDOM_ATTEMPTS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub(crate) height: u32,
    pub(crate) width: u32,
}

impl Size {
    pub(crate) fn area(self) -> usize {
        (self.height as usize).saturating_mul(self.width as usize)
    }

    pub(crate) fn require_at_most(self, max_pixels: u64, what: &str) -> Result<()> {
        if self.area() as u64 <= max_pixels {
            return Ok(());
        }
        let cause = format!("{what} is {self}, past the limit of {max_pixels} pixels (max_pixels)");
        Err(Error::new(ErrorKind::TooLarge, cause))
    }

    pub(crate) fn holds(self, other: Self) -> bool {
        other.height <= self.height && other.width <= self.width
    }

    /// The size at which each pixel stands for a square of `factor` pixels on a side.
    pub(crate) fn reduced(self, factor: u32) -> Self {
        Self { height: self.height.div_ceil(factor), width: self.width.div_ceil(factor) }
    }

    /// The same proportions with this shorter side. The longer one is truncated.
    pub(crate) fn with_shorter_side(self, side: u32) -> Self {
        let shorter = u64::from(self.height.min(self.width));
        let scaled =
            |len| u32::try_from(u64::from(len) * u64::from(side) / shorter).unwrap_or(u32::MAX);
        Self { height: scaled(self.height), width: scaled(self.width) }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} wide and {} high", self.width, self.height)
    }
}

/// A rectangle of whole pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub(crate) top: u32,
    pub(crate) left: u32,
    pub(crate) size: Size,
}

impl Window {
    /// The middle of `whole`, which holds `size`. Half a pixel rounds to even.
    pub(crate) fn centred(size: Size, whole: Size) -> Self {
        let half = |spare: u32| (f64::from(spare) / 2.0).round_ties_even() as u32;
        Self { top: half(whole.height - size.height), left: half(whole.width - size.width), size }
    }

    /// The pixels that cover this window in an image that is [reduced](Size::reduced).
    pub(crate) fn reduced(self, factor: u32) -> Self {
        let top = self.top / factor;
        let left = self.left / factor;
        let height = (self.top + self.size.height).div_ceil(factor) - top;
        let width = (self.left + self.size.width).div_ceil(factor) - left;
        Self { top, left, size: Size { height, width } }
    }

    /// A random part, whose share of the area lies in `scale`, and its width by height in `ratio`.
    pub(crate) fn random(
        whole: Size,
        scale: (f64, f64),
        ratio: (f64, f64),
        random: &mut Random,
    ) -> Self {
        let pixels = |len: f64| len.round_ties_even() as u32;
        for _ in 0..RANDOM_ATTEMPTS {
            let area = whole.area() as f64 * random.between(scale.0, scale.1);
            let aspect = random.between(ratio.0.ln(), ratio.1.ln()).exp();
            let size = Size {
                height: pixels((area / aspect).sqrt()),
                width: pixels((area * aspect).sqrt()),
            };
            if size.area() > 0 && whole.holds(size) {
                let top = random.up_to(whole.height - size.height);
                return Self { top, left: random.up_to(whole.width - size.width), size };
            }
        }
        let height = f64::from(whole.height);
        let width = f64::from(whole.width);
        let size = Size {
            height: pixels(width / ratio.0).clamp(1, whole.height),
            width: pixels(height * ratio.1).clamp(1, whole.width),
        };
        Self { top: (whole.height - size.height) / 2, left: (whole.width - size.width) / 2, size }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn size(height: u32, width: u32) -> Size {
        Size { height, width }
    }

    #[test]
    fn the_longer_side_is_truncated_and_offsets_round_to_even() {
        assert_eq!(size(375, 500).with_shorter_side(256), size(256, 341));
        assert_eq!(size(500, 333).with_shorter_side(256), size(384, 256));
        let left = |width| Window::centred(size(224, 224), size(256, width)).left;
        assert_eq!([left(341), left(343)], [58, 60]);
    }

    #[test]
    fn random_windows_keep_to_their_ranges() {
        let draw = |whole, seed| {
            Window::random(whole, (0.08, 1.0), (0.75, 4.0 / 3.0), &mut Random::of(&[seed]))
        };
        for seed in 0..2000 {
            let Window { top, left, size: part } = draw(size(375, 500), seed);
            assert!(top + part.height <= 375 && left + part.width <= 500);
            assert!((0.078..=1.0).contains(&(part.area() as f64 / 187_500.0)));
            assert!((0.74..1.35).contains(&(f64::from(part.width) / f64::from(part.height))));
        }
        assert_eq!(draw(size(3, 1000), 0), Window { top: 0, left: 498, size: size(3, 4) });
        assert_eq!(draw(size(1, 1), 0).size, size(1, 1));
    }
}
