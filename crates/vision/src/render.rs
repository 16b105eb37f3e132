//! From a decoded image to its place in the result: crop, resize, flip and normalise.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use sourcebook_core::{Error, ErrorKind, Result};

use crate::decode::{Needs, at_least, decode};
use crate::geometry::{Size, Window};
use crate::interpolation::Interpolation;

/// A larger buffer was needed for a rare image, and is not worth keeping.
const KEPT_BYTES: usize = 64 << 20;

/// Each channel's mean and standard deviation.
pub(crate) type Normalization = ([f32; 3], [f32; 3]);

/// How an image becomes a result: `part` is cut out of it and scaled to the size `resized`, and
/// `crop` is cut out of that.
pub(crate) struct Framing {
    pub(crate) image: Size,
    pub(crate) part: Window,
    pub(crate) resized: Size,
    pub(crate) crop: Window,
    pub(crate) flipped: bool,
}

impl Framing {
    /// How much of the image the result is made from.
    fn needs(&self) -> Needs {
        let Self { part, resized, crop, .. } = self;
        let step = f64::from(part.size.height) / f64::from(resized.height);
        let end = f64::from(crop.top + crop.size.height) * step + filter_reach(step);
        let rows = part.top + (end.ceil() as u32).min(part.size.height);
        let shrinking = (part.size.height / resized.height).min(part.size.width / resized.width);
        Needs { rows, reduction: shrinking }
    }
}

/// How far from a pixel either filter takes in source pixels, if it lies `step` from the next.
fn filter_reach(step: f64) -> f64 {
    2.0 * step.max(1.0) + 1.0
}

/// One thread's working memory, which serves image after image.
#[derive(Default)]
pub(crate) struct Renderer {
    decoded: Vec<u8>,
    /// The factor by which `decoded` is smaller than the stored image, on each axis.
    reduction: u32,
    unnormalized: Vec<u8>,
    resampler: Resampler,
}

impl Renderer {
    /// Decodes an image, and gives the framing that `frame` has for its size. Only a draft leaves out
    /// what the framing does not need, since damage that garbles the crop may show only further down.
    pub(crate) fn decode(
        &mut self,
        encoded: &[u8],
        max_pixels: u64,
        is_draft: bool,
        frame: impl Fn(Size) -> Result<Framing>,
    ) -> Result<Framing> {
        // An image that cannot be framed is still decoded, so that damage is reported first.
        let needs = |size| match frame(size) {
            Ok(framing) if is_draft => framing.needs(),
            _ => Needs::EVERYTHING,
        };
        let decoded = decode(encoded, max_pixels, &mut self.decoded, needs)?;
        self.reduction = decoded.reduction;
        frame(decoded.size)
    }

    /// Writes the image that was just decoded into `out`, which has the size and type of one result.
    pub(crate) fn render(
        &mut self,
        framing: &Framing,
        interpolation: Interpolation,
        normalization: Option<Normalization>,
        out: &mut [u8],
    ) -> Result<()> {
        let size = framing.crop.size;
        let rgb = match normalization {
            Some(_) => at_least(&mut self.unnormalized, size.area() * 3),
            None => &mut *out,
        };
        let part = framing.part.reduced(self.reduction);
        let pixels = cut_out(&mut self.decoded, framing.image.reduced(self.reduction), part);
        self.resampler.resample(
            (pixels, part.size),
            self.reduction,
            framing,
            interpolation,
            rgb,
        )?;
        if framing.flipped {
            let rows = rgb.as_chunks_mut::<3>().0.chunks_exact_mut(size.width as usize);
            rows.for_each(<[_]>::reverse);
        }
        if let Some((mean, std)) = normalization {
            let planes = bytemuck::try_cast_slice_mut(out).map_err(internal)?;
            normalize(&self.unnormalized[..size.area() * 3], mean, std, planes);
        }
        if self.decoded.len() > KEPT_BYTES {
            *self = Self::default();
        }
        Ok(())
    }
}

/// Moves a window to the start, so that the filter takes in nothing from beyond its edges.
fn cut_out(pixels: &mut [u8], image: Size, part: Window) -> &[u8] {
    if part.size != image {
        let len = part.size.width as usize * 3;
        for row in 0..part.size.height as usize {
            let start = ((part.top as usize + row) * image.width as usize + part.left as usize) * 3;
            pixels.copy_within(start..start + len, row * len);
        }
    }
    &pixels[..part.size.area() * 3]
}

#[derive(Default)]
struct Resampler {
    resizer: Resizer,
    narrowed: Vec<u8>,
}

/// A start and a length on one axis, in pixels of the source.
type Span = (f64, f64);

impl Resampler {
    /// Computes only the pixels that the crop keeps.
    fn resample(
        &mut self,
        (pixels, held): (&[u8], Size),
        reduction: u32,
        Framing { part, resized, crop, .. }: &Framing,
        interpolation: Interpolation,
        out: &mut [u8],
    ) -> Result<()> {
        // In a reduced image, the part may start and end within a pixel.
        let span = |start: u32, len: u32, (first, source): (u32, u32), resized: u32, held: u32| {
            let place = |at: u32| f64::from(at) * f64::from(source) / f64::from(resized);
            let start = (f64::from(first % reduction) + place(start)) / f64::from(reduction);
            (start, (place(len) / f64::from(reduction)).min(f64::from(held) - start))
        };
        let columns = (part.left, part.size.width);
        let rows = (part.top, part.size.height);
        let across = span(crop.left, crop.size.width, columns, resized.width, held.width);
        let down = span(crop.top, crop.size.height, rows, resized.height, held.height);
        let from = (pixels, held);
        let to = (out, crop.size);
        let filter = match interpolation {
            Interpolation::Bilinear => FilterType::Bilinear,
            Interpolation::Bicubic => FilterType::CatmullRom,
        };
        // The resizer's vertical pass comes first. But the bicubic filter overshoots and each pass
        // clips, so at sharp edges only Pillow's order gives Pillow's values.
        if interpolation == Interpolation::Bilinear || pillow_starts_vertically(held, *resized) {
            return resize(&mut self.resizer, filter, from, [across, down], to);
        }
        let reach = filter_reach(down.1 / f64::from(crop.size.height));
        let first = (down.0 - reach).max(0.0).floor();
        let end = (down.0 + down.1 + reach).ceil().min(held.height.into());
        let size = Size { height: (end - first) as u32, width: crop.size.width };
        let narrowed = at_least(&mut self.narrowed, size.area() * 3);
        resize(&mut self.resizer, filter, from, [across, (first, end - first)], (narrowed, size))?;
        let spans = [(0.0, size.width.into()), (down.0 - first, down.1.min(end - down.0))];
        resize(&mut self.resizer, filter, (narrowed, size), spans, to)
    }
}

/// Whether Pillow resizes vertically first. From version 13 on, it does so if an image loses more
/// than twice as many rows as columns.
fn pillow_starts_vertically(from: Size, to: Size) -> bool {
    let loss = |from: u32, to: u32| i64::from(from) - i64::from(to);
    loss(from.height, to.height) > 2 * loss(from.width, to.width).max(0)
}

fn resize(
    resizer: &mut Resizer,
    filter: FilterType,
    (pixels, from): (&[u8], Size),
    [across, down]: [Span; 2],
    (out, to): (&mut [u8], Size),
) -> Result<()> {
    let source = TypedImageRef::<U8x3>::from_buffer(from.width, from.height, pixels);
    let mut target = TypedImage::<U8x3>::from_buffer(to.width, to.height, out).map_err(internal)?;
    let options = ResizeOptions::new()
        .resize_alg(ResizeAlg::Convolution(filter))
        .crop(across.0, down.0, across.1, down.1);
    resizer.resize_typed(&source.map_err(internal)?, &mut target, &options).map_err(internal)
}

fn normalize(rgb: &[u8], mean: [f32; 3], std: [f32; 3], out: &mut [f32]) {
    let pixels = rgb.as_chunks::<3>().0;
    for (channel, plane) in out.chunks_exact_mut(pixels.len()).enumerate() {
        let table: [f32; 256] =
            std::array::from_fn(|value| (value as f32 / 255.0 - mean[channel]) / std[channel]);
        for (value, pixel) in plane.iter_mut().zip(pixels) {
            *value = table[usize::from(pixel[channel])];
        }
    }
}

fn internal(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Internal, format!("the image could not be resized: {cause}"))
}
