use sourcebook_core::{Array, DType, Error, Result};
use sourcebook_loader::internal::Random;

use crate::geometry::{Size, Window};
use crate::interpolation::Interpolation;
use crate::render::{Framing, Normalization, Renderer};

const DEFAULT_MAX_PIXELS: u64 = 1 << 27;

#[derive(Clone, Copy, Debug)]
enum Resize {
    ShorterSide(u32),
    To(Size),
}

/// What becomes of an encoded image. By default it is only decoded, to `u8` of shape `(H, W, 3)`.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// let encoded = catalog.open("shapes")?.sample(0)?.bytes;
/// let pixels = sourcebook_vision::Transform::new().resize(16).crop(16).apply(&encoded)?;
/// assert_eq!(pixels.shape(), [16, 16, 3]);
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Transform {
    resize: Option<Resize>,
    crop: Option<Size>,
    train: bool,
    scale: (f64, f64),
    ratio: (f64, f64),
    flip: f64,
    draft: bool,
    pub(crate) interpolation: Interpolation,
    pub(crate) normalize: Option<Normalization>,
    pub(crate) max_pixels: u64,
}

impl Default for Transform {
    fn default() -> Self {
        Self {
            resize: None,
            crop: None,
            train: false,
            scale: (0.08, 1.0),
            ratio: (3.0 / 4.0, 4.0 / 3.0),
            flip: 0.5,
            draft: false,
            interpolation: Interpolation::default(),
            normalize: None,
            max_pixels: DEFAULT_MAX_PIXELS,
        }
    }
}

impl Transform {
    /// The means of ImageNet's channels, for [`normalize`](Self::normalize).
    pub const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
    /// The standard deviations of ImageNet's channels.
    pub const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];

    /// A transform that only decodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Resizes the shorter side to this, and keeps the proportions.
    pub fn resize(self, shorter_side: u32) -> Self {
        Self { resize: Some(Resize::ShorterSide(shorter_side)), ..self }
    }

    /// Resizes to exactly this, whatever the proportions.
    pub fn resize_to(self, height: u32, width: u32) -> Self {
        Self { resize: Some(Resize::To(Size { height, width })), ..self }
    }

    /// Takes a square from the centre, after any resizing. A smaller image is an error.
    pub fn crop(self, side: u32) -> Self {
        self.crop_to(side, side)
    }

    /// As [`crop`](Self::crop), for any rectangle.
    pub fn crop_to(self, height: u32, width: u32) -> Self {
        Self { crop: Some(Size { height, width }), ..self }
    }

    /// Takes a random part instead, resizes it to the crop's size, and flips it at random.
    /// [`resize`](Self::resize) then plays no part.
    pub fn train(self, train: bool) -> Self {
        Self { train, ..self }
    }

    /// In training, the least and the greatest share of the area to take: 0.08 and 1 by default.
    pub fn scale(self, least: f64, greatest: f64) -> Self {
        Self { scale: (least, greatest), ..self }
    }

    /// In training, the least and the greatest width by height to take: 3/4 and 4/3 by default.
    pub fn ratio(self, least: f64, greatest: f64) -> Self {
        Self { ratio: (least, greatest), ..self }
    }

    /// In training, the chance that left and right are swapped: 0.5 by default.
    pub fn flip(self, chance: f64) -> Self {
        Self { flip: chance, ..self }
    }

    /// Chooses the filter for resizing.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { interpolation, ..self }
    }

    /// Decodes a JPEG at a quarter or an eighth of its size, if it is to be shrunk at least that
    /// much anyway, or else only down to the crop's last row. This is faster, but it changes the
    /// pixels slightly, and damage may go unnoticed.
    pub fn draft(self, draft: bool) -> Self {
        Self { draft, ..self }
    }

    /// Gives `f32` of shape `(3, H, W)`, as `(value / 255 - mean) / std`.
    pub fn normalize(self, mean: [f32; 3], std: [f32; 3]) -> Self {
        Self { normalize: Some((mean, std)), ..self }
    }

    /// Refuses an image of more pixels before it is decoded. The default is 2²⁷, about 134 million.
    pub fn max_pixels(self, max_pixels: u64) -> Self {
        Self { max_pixels, ..self }
    }

    /// Decodes and transforms one image.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if a setting is out of range,
    /// [`InvalidData`](sourcebook_core::ErrorKind::InvalidData) if the image is damaged or in an unknown
    /// format, and [`TooLarge`](sourcebook_core::ErrorKind::TooLarge) if it has too many pixels.
    pub fn apply(&self, encoded: &[u8]) -> Result<Array> {
        self.apply_seeded(encoded, 0)
    }

    /// As [`apply`](Self::apply), with a seed for the choices of [`train`](Self::train).
    ///
    /// # Errors
    ///
    /// Those of [`apply`](Self::apply).
    pub fn apply_seeded(&self, encoded: &[u8], seed: u64) -> Result<Array> {
        self.validate()?;
        let mut renderer = Renderer::default();
        let framing = self.decode(&mut renderer, encoded, Random::of(&[seed]))?;
        let mut pixels = self.allocate(&[], framing.crop.size)?;
        renderer.render(&framing, self.interpolation, self.normalize, pixels.as_bytes_mut())?;
        Ok(pixels)
    }

    /// Checks the settings, as every use of the transform does.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if one is out of range, or if
    /// they do not fit together.
    pub fn validate(&self) -> Result<()> {
        let require = |holds: bool, cause: &str| match holds {
            true => Ok(()),
            false => Err(Error::invalid_argument(cause)),
        };
        let is_range = |(least, greatest): (f64, f64)| {
            0.0 < least && least <= greatest && greatest.is_finite()
        };
        require(is_range(self.scale) && self.scale.1 <= 1.0, "scale must rise, from above 0 to 1")?;
        require(is_range(self.ratio), "ratio must rise, from above 0")?;
        require((0.0..=1.0).contains(&self.flip), "flip must be a chance, from 0 to 1")?;
        require(!self.train || self.crop.is_some(), "train needs crop, the size of its result")?;
        let (mean, std) = self.normalize.unwrap_or(([0.0; 3], [1.0; 3]));
        require(
            mean.iter().all(|mean| mean.is_finite()) && std.iter().all(|std| std.is_normal()),
            "normalize needs finite means, and finite deviations that are not 0",
        )?;

        let least_resized = self.resize.filter(|_| !self.train).map(|resize| match resize {
            Resize::ShorterSide(side) => Size { height: side, width: side },
            Resize::To(size) => size,
        });
        for (name, size) in [("resize", least_resized), ("crop", self.crop)] {
            let Some(size) = size else { continue };
            require(size.area() > 0, &format!("{name} must be 1 or more"))?;
            size.require_at_most(self.max_pixels, name).map_err(Error::invalid_argument)?;
        }
        let can_fit = match (self.resize, self.crop) {
            (Some(Resize::ShorterSide(side)), Some(crop)) => crop.height.min(crop.width) <= side,
            (Some(Resize::To(size)), Some(crop)) => size.holds(crop),
            _ => true,
        };
        require(can_fit || self.train, "crop is larger than resize")
    }

    /// The size of every result, if it does not depend on the image.
    pub(crate) fn fixed_size(&self) -> Option<Size> {
        match self.resize {
            Some(Resize::To(size)) => self.crop.or(Some(size)),
            _ => self.crop,
        }
    }

    /// Decodes an image into the renderer, and decides what to take of it.
    pub(crate) fn decode(
        &self,
        renderer: &mut Renderer,
        encoded: &[u8],
        random: Random,
    ) -> Result<Framing> {
        renderer
            .decode(encoded, self.max_pixels, self.draft, |size| self.frame(size, random.clone()))
    }

    /// Decides what to take of an image of this size.
    pub(crate) fn frame(&self, image: Size, mut random: Random) -> Result<Framing> {
        if let Some(size) = self.crop.filter(|_| self.train) {
            let part = Window::random(image, self.scale, self.ratio, &mut random);
            let flipped = random.between(0.0, 1.0) < self.flip;
            let crop = Window::centred(size, size);
            return Ok(Framing { image, part, resized: size, crop, flipped });
        }
        let resized = match self.resize {
            Some(Resize::ShorterSide(side)) => image.with_shorter_side(side),
            Some(Resize::To(size)) => size,
            None => image,
        };
        let size = self.crop.unwrap_or(resized);
        size.require_at_most(self.max_pixels, "the resized image")?;
        if !resized.holds(size) {
            return Err(Error::invalid_argument(format!(
                "the image is {resized}, too small for a crop that is {size}; set resize to enlarge it"
            )));
        }
        let part = Window::centred(image, image);
        let crop = Window::centred(size, resized);
        Ok(Framing { image, part, resized, crop, flipped: false })
    }

    /// Room for results of one size, with `leading` axes before their own.
    pub(crate) fn allocate(&self, leading: &[usize], size: Size) -> Result<Array> {
        let height = size.height as usize;
        let width = size.width as usize;
        match self.normalize {
            Some(_) => Array::zeros(DType::Float32, &[leading, &[3, height, width]].concat()),
            None => Array::zeros(DType::UInt8, &[leading, &[height, width, 3]].concat()),
        }
    }
}
