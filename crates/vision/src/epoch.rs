//! Makes any one batch of an epoch.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::{self, PerProcess};
use sourcebook_core::{Array, Error, ErrorKind, Result, Sample, Source};

use crate::Loader;
use crate::geometry::Size;
use crate::random::Random;
use crate::render::{Framing, Renderer};
use crate::shuffle::Shuffle;

/// Some images, ready for a model.
#[derive(Debug)]
#[non_exhaustive]
pub struct Batch {
    /// `u8` of shape `(N, H, W, 3)`, or if normalised `f32` of shape `(N, 3, H, W)`.
    pub pixels: Array,
    /// `i64` of shape `(N,)`.
    pub labels: Array,
    /// Each image's row in the source.
    pub rows: Vec<usize>,
    /// Why each broken image was left out, if that was asked for.
    pub skipped: Vec<Error>,
}

/// What the threads of one iterator share.
pub(crate) struct Epoch {
    loader: Loader,
    source: Source,
    shuffle: Option<Shuffle>,
    /// How many samples each rank has.
    share: usize,
    skips_broken: bool,
    idle_renderers: PerProcess<Vec<Renderer>>,
}

impl Epoch {
    pub(crate) fn new(loader: Loader, source: Source) -> Result<Self> {
        let skips_broken = loader.skip_broken.unwrap_or(source.skips_broken_samples()?);
        let len = source.schema().num_rows();
        let len = len.ok_or_else(|| Error::unsupported("the number of samples is unknown"))?;
        let shuffle =
            loader.shuffle.then(|| Shuffle::new(len, Random::of(&[loader.seed, loader.epoch])));
        let share = len / loader.world_size;
        let idle_renderers = PerProcess::default();
        Ok(Self { loader, source, shuffle, share, skips_broken, idle_renderers })
    }

    pub(crate) fn num_batches(&self) -> usize {
        match self.loader.drop_last {
            true => self.share / self.loader.batch_size,
            false => self.share.div_ceil(self.loader.batch_size),
        }
    }

    /// A batch's rows, and their encoded images.
    pub(crate) fn fetch(&self, batch: usize) -> Result<Vec<(usize, Sample)>> {
        let Loader { batch_size, rank, world_size, .. } = self.loader;
        let positions = (batch * batch_size..self.share).take(batch_size);
        let rows = Vec::from_iter(positions.map(|in_share| {
            let position = in_share * world_size + rank;
            self.shuffle.as_ref().map_or(position, |shuffle| shuffle.at(position))
        }));
        let samples = self.source.samples(&rows)?;
        Ok(rows.into_iter().zip(samples).collect())
    }

    /// Decodes on all threads, each into its image's place. `turn_guard` is dropped once the last image
    /// has been started, which is the time for the next batch to start.
    pub(crate) fn decode(
        &self,
        samples: Vec<(usize, Sample)>,
        turn_guard: impl Send,
        abandoned: &AtomicBool,
    ) -> Result<Batch> {
        let size = self.result_size(&samples);
        let mut pixels = self.loader.transform.allocate(&[samples.len()], size)?;
        let stride = pixels.as_bytes().len() / samples.len();
        let turn_guards =
            std::iter::repeat_with(|| None).take(samples.len() - 1).chain([Some(turn_guard)]);
        let work =
            samples.iter().zip(pixels.as_bytes_mut().chunks_exact_mut(stride)).zip(turn_guards);
        let errors = parallel::map(work, |(((row, sample), out), turn_guard)| {
            // With a limit of one thread, the guard is held until the end so that batches do not
            // overlap.
            let _held = turn_guard.filter(|_| parallel::threads() == 1);
            if abandoned.load(Relaxed) {
                return Err(storage::Error::Interrupted.into());
            }
            let Err(error) = self.render(*row, sample, size, out) else { return Ok(None) };
            let error = error.at(self.source.sample_place(*row)?);
            let is_broken = matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::TooLarge);
            if is_broken && self.skips_broken { Ok(Some(error)) } else { Err(error) }
        })?;

        let kept = Vec::from_iter((0..samples.len()).filter(|&slot| errors[slot].is_none()));
        if kept.len() < samples.len() {
            let mut fewer = self.loader.transform.allocate(&[kept.len()], size)?;
            for (out, slot) in fewer.as_bytes_mut().chunks_exact_mut(stride).zip(&kept) {
                out.copy_from_slice(&pixels.as_bytes()[slot * stride..][..stride]);
            }
            pixels = fewer;
        }
        let (rows, labels): (Vec<_>, Vec<_>) =
            kept.iter().map(|&slot| (samples[slot].0, samples[slot].1.label)).unzip();
        let labels = Array::from_slice(&[rows.len()], &labels)?;
        Ok(Batch { pixels, labels, rows, skipped: errors.into_iter().flatten().collect() })
    }

    /// The size of every result in a batch. Unless the transform fixes it, the first image that
    /// decodes decides.
    fn result_size(&self, samples: &[(usize, Sample)]) -> Size {
        let of_sample = |(row, sample): &(usize, Sample)| {
            self.with_decoded(*row, sample, |_, framing| Ok(framing.crop.size)).ok()
        };
        let size =
            self.loader.transform.fixed_size().or_else(|| samples.iter().find_map(of_sample));
        size.unwrap_or(Size { height: 1, width: 1 })
    }

    fn render(&self, row: usize, sample: &Sample, size: Size, out: &mut [u8]) -> Result<()> {
        let transform = &self.loader.transform;
        self.with_decoded(row, sample, |renderer, framing| match framing.crop.size {
            actual if actual == size => {
                renderer.render(framing, transform.interpolation, transform.normalize, out)
            }
            actual => Err(Error::invalid_argument(format!(
                "the image is {actual}, but the first of its batch is {size}; \
                 set resize and crop to give them one size"
            ))),
        })
    }

    fn with_decoded<T>(
        &self,
        row: usize,
        sample: &Sample,
        work: impl FnOnce(&mut Renderer, &Framing) -> Result<T>,
    ) -> Result<T> {
        let Loader { transform, seed, epoch, .. } = &self.loader;
        let mut renderer = self.idle_renderers.lock().pop().unwrap_or_default();
        let image = renderer.decode(&sample.bytes, transform.max_pixels)?;
        let framing = transform.frame(image, Random::of(&[*seed, *epoch, row as u64]))?;
        let result = work(&mut renderer, &framing);
        self.idle_renderers.lock().push(renderer);
        result
    }
}
