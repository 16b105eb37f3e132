//! Decoded images, alone and in batches. The package's `vision` module has checked the types.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use sourcebook::vision::{self, Loader, Transform};
use sourcebook::{Data, Result};

use crate::call::call;
use crate::data::Values;
use crate::source::Source;

#[derive(FromPyObject)]
enum Size {
    Side(u32),
    HeightAndWidth((u32, u32)),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct TransformOptions {
    resize: Option<Size>,
    crop: Option<Size>,
    train: bool,
    scale: Option<[f64; 2]>,
    ratio: Option<[f64; 2]>,
    flip: Option<f64>,
    interpolation: String,
    normalize: Normalize,
    max_pixels: Option<u64>,
}

#[derive(FromPyObject)]
enum Normalize {
    AsImageNet(bool),
    MeanAndStd([[f32; 3]; 2]),
}

impl TransformOptions {
    fn build(self) -> Result<Transform> {
        let mut transform =
            Transform::new().train(self.train).interpolation(self.interpolation.parse()?);
        transform = match self.resize {
            Some(Size::Side(side)) => transform.resize(side),
            Some(Size::HeightAndWidth((height, width))) => transform.resize_to(height, width),
            None => transform,
        };
        transform = match self.crop {
            Some(Size::Side(side)) => transform.crop(side),
            Some(Size::HeightAndWidth((height, width))) => transform.crop_to(height, width),
            None => transform,
        };
        transform = match self.normalize {
            Normalize::AsImageNet(true) => {
                transform.normalize(Transform::IMAGENET_MEAN, Transform::IMAGENET_STD)
            }
            Normalize::MeanAndStd([mean, std]) => transform.normalize(mean, std),
            Normalize::AsImageNet(false) => transform,
        };
        transform = self
            .scale
            .into_iter()
            .fold(transform, |transform, [least, greatest]| transform.scale(least, greatest));
        transform = self
            .ratio
            .into_iter()
            .fold(transform, |transform, [least, greatest]| transform.ratio(least, greatest));
        transform = self.flip.into_iter().fold(transform, Transform::flip);
        Ok(self.max_pixels.into_iter().fold(transform, Transform::max_pixels))
    }
}

#[pyfunction]
pub(crate) fn transform_image(
    py: Python<'_>,
    encoded: &[u8],
    transform: TransformOptions,
    seed: u64,
) -> PyResult<Values> {
    call(py, || Ok(Data::from(transform.build()?.apply_seeded(encoded, seed)?).into()))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct LoaderOptions {
    batch_size: usize,
    shuffle: bool,
    seed: u64,
    epoch: u64,
    rank: usize,
    world_size: usize,
    start_batch: usize,
    drop_last: bool,
    skip_broken: Option<bool>,
    prefetch: Option<usize>,
    threads: usize,
}

/// It is `None` only while it is dropped.
#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Batches(Mutex<Option<vision::Batches>>);

#[pymethods]
impl Batches {
    #[new]
    fn new(
        py: Python<'_>,
        source: &Source,
        transform: TransformOptions,
        options: LoaderOptions,
    ) -> PyResult<Self> {
        call(py, || {
            let loader = Loader::new(options.batch_size)
                .transform(transform.build()?)
                .shuffle(options.shuffle)
                .seed(options.seed)
                .epoch(options.epoch)
                .rank(options.rank, options.world_size)
                .start_batch(options.start_batch)
                .drop_last(options.drop_last);
            let loader = options.skip_broken.into_iter().fold(loader, Loader::skip_broken);
            let loader = options.prefetch.into_iter().fold(loader, Loader::prefetch);
            let batches = sourcebook::with_threads(options.threads, || loader.batches(&source.0))?;
            Ok(Self(Mutex::new(Some(batches))))
        })
    }

    /// The pixels, the labels and the rows.
    fn next(&self, py: Python<'_>) -> PyResult<Option<(Values, Values, Vec<usize>)>> {
        let batch = call(py, || self.with(Iterator::next).flatten().transpose())?;
        Ok(batch.map(|batch| {
            (Data::from(batch.pixels).into(), Data::from(batch.labels).into(), batch.rows)
        }))
    }

    /// The number of the next batch, how many are left, and how many images were skipped.
    fn progress(&self, py: Python<'_>) -> (usize, usize, usize) {
        py.detach(|| {
            self.with(|batches| (batches.next_batch(), batches.len(), batches.skipped()))
                .unwrap_or_default()
        })
    }
}

impl Batches {
    fn with<T>(&self, work: impl FnOnce(&mut vision::Batches) -> T) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(work)
    }
}

impl Drop for Batches {
    /// Waits for the threads without the GIL, so that other Python threads go on.
    fn drop(&mut self) {
        let batches = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        Python::try_attach(|py| py.detach(|| drop(batches)));
    }
}
