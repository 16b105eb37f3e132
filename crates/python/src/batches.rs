//! Batches of any source. The package's `_batch_options` module has checked the types.

use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatch;
use pyo3::prelude::*;
use sourcebook::loader::{self, Column, Values};
use sourcebook::vision::{self, Transform};
use sourcebook::{Data, Error, Result};

use crate::call::call;
use crate::data::{self, Array};
use crate::source::Source;
use crate::vision::TransformOptions;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    batch_size: usize,
    columns: Option<Vec<String>>,
    images: Option<Vec<String>>,
    masks: Option<Vec<String>>,
    range: Option<(usize, usize)>,
    /// 64-bit numbers in this machine's byte order.
    rows: Option<Vec<u8>>,
    condition: Option<String>,
    shuffle: bool,
    window: Option<usize>,
    seed: u64,
    rank: usize,
    world_size: usize,
    even: bool,
    drop_last: bool,
    skip_broken: Option<bool>,
    prefetch: Option<usize>,
    transform: Option<TransformOptions>,
}

impl Options {
    fn loader(&self) -> loader::Loader {
        let mut loader = loader::Loader::new(self.batch_size)
            .shuffle(self.shuffle)
            .seed(self.seed)
            .rank(self.rank, self.world_size)
            .even(self.even)
            .drop_last(self.drop_last);
        if let Some((start, end)) = self.range {
            loader = loader.range(start..end);
        }
        if let Some(rows) = &self.rows {
            let rows = rows.as_chunks().0.iter().map(|row| u64::from_ne_bytes(*row) as usize);
            loader = loader.rows(rows);
        }
        loader = self.columns.iter().fold(loader, loader::Loader::columns);
        loader = self.condition.iter().fold(loader, loader::Loader::filter);
        loader = self.window.into_iter().fold(loader, loader::Loader::window);
        loader = self.skip_broken.into_iter().fold(loader, loader::Loader::skip_broken);
        self.prefetch.into_iter().fold(loader, loader::Loader::prefetch)
    }
}

/// What a batch holds.
enum Kind {
    Plain,
    LabelledImages(Transform),
    ImageColumns { transform: Transform, images: Option<Vec<String>>, masks: Vec<String> },
}

impl Kind {
    fn of(source: &sourcebook::Source, options: Options) -> Result<Self> {
        let Options { columns, images, masks, transform, .. } = options;
        let names_pictures = images.is_some() || masks.is_some();
        if !source.has_samples() && !names_pictures {
            let cause = "this source has no images to resize, crop or normalize; \
                         if a column holds encoded images, name it in `images`";
            return transform.map_or(Ok(Self::Plain), |_| Err(Error::invalid_argument(cause)));
        }
        let transform = transform.map(TransformOptions::build).transpose()?.unwrap_or_default();
        match columns {
            None if source.has_samples() && names_pictures => {
                Err(Error::invalid_argument("`images` and `masks` need `columns` to name them too"))
            }
            None if source.has_samples() => Ok(Self::LabelledImages(transform)),
            _ => Ok(Self::ImageColumns { transform, images, masks: masks.unwrap_or_default() }),
        }
    }
}

/// The settings that all epochs share, with `where` already applied.
#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Loader {
    source: sourcebook::Source,
    rows: loader::Loader,
    kind: Kind,
}

#[pymethods]
impl Loader {
    #[new]
    fn new(py: Python<'_>, source: &Source, options: Options) -> PyResult<Self> {
        call(py, || {
            let source = source.0.clone();
            let rows = options.loader();
            let kind = Kind::of(&source, options)?;
            Ok(Self { rows: rows.resolve(&source)?, kind, source })
        })
    }

    fn batches(
        &self,
        py: Python<'_>,
        epoch: u64,
        start_batch: usize,
        step: usize,
        threads: usize,
    ) -> PyResult<Batches> {
        let rows = self.rows.clone().epoch(epoch).start_batch(start_batch).batch_step(step);
        let epoch = call(py, || sourcebook::with_threads(threads, || self.start(rows)))?;
        Ok(Batches(Mutex::new(Some(epoch))))
    }
}

impl Loader {
    fn start(&self, rows: loader::Loader) -> Result<Box<dyn Epoch>> {
        let source = &self.source;
        Ok(match &self.kind {
            Kind::Plain => Box::new(rows.batches(source)?),
            Kind::LabelledImages(transform) => {
                Box::new(vision::Loader::from(rows).transform(transform.clone()).batches(source)?)
            }
            Kind::ImageColumns { transform, images, masks } => {
                let loader = vision::Loader::from(rows).transform(transform.clone()).masks(masks);
                Box::new(images.iter().fold(loader, vision::Loader::images).column_batches(source)?)
            }
        })
    }
}

/// A batch's values, and its rows.
type Batch = (Contents, Vec<usize>);

#[derive(IntoPyObject)]
enum Contents {
    Array(Array),
    LabelledImages((Array, Array)),
    /// Each column's name, whether it is JSON that has yet to be parsed, and its values.
    Columns(Vec<(String, bool, Cells)>),
}

#[derive(IntoPyObject)]
enum Cells {
    Array(Array),
    Arrays(Vec<Option<Array>>),
    Text(Vec<Option<String>>),
    Bytes(Vec<Option<Vec<u8>>>),
    /// A table of one column.
    Arrow(data::Values),
}

trait IntoBatch: Send + 'static {
    fn into_batch(self) -> Result<Batch>;
}

impl IntoBatch for vision::Batch {
    fn into_batch(self) -> Result<Batch> {
        Ok((Contents::LabelledImages((self.pixels.into(), self.labels.into())), self.rows))
    }
}

impl IntoBatch for loader::Batch {
    fn into_batch(self) -> Result<Batch> {
        let contents = match self.values {
            Values::Columns(columns) => {
                Contents::Columns(columns.into_iter().map(cells).collect::<Result<_>>()?)
            }
            array => Contents::Array(array.into_array()?.into()),
        };
        Ok((contents, self.rows))
    }
}

fn cells((name, column): (String, Column)) -> Result<(String, bool, Cells)> {
    let is_json = matches!(column, Column::Json(_));
    let cells = match column {
        Column::Array(array) => Cells::Array(array.into()),
        Column::Arrays(arrays) => {
            Cells::Arrays(arrays.into_iter().map(|array| array.map(Array::from)).collect())
        }
        Column::Text(texts) => Cells::Text(texts),
        Column::Json(documents) => Cells::Text(documents.into_iter().map(Some).collect()),
        Column::Bytes(values) => Cells::Bytes(values),
        Column::Arrow(values) => {
            let table = RecordBatch::try_from_iter([(&name, values)])?.into();
            Cells::Arrow(Data::Table(table).into())
        }
        _ => return Err(Error::unsupported(format!("the column '{name}' has no form in Python"))),
    };
    Ok((name, is_json, cells))
}

/// An iterator over either kind of batch.
trait Epoch: Send {
    fn next(&mut self) -> Result<Option<Batch>>;
    fn progress(&self) -> (usize, usize, usize);
}

impl<B: IntoBatch> Epoch for loader::Batches<B> {
    fn next(&mut self) -> Result<Option<Batch>> {
        Iterator::next(self).map(|batch| batch?.into_batch()).transpose()
    }

    fn progress(&self) -> (usize, usize, usize) {
        (self.next_batch(), self.len(), self.skipped())
    }
}

/// It is `None` only while it is dropped.
#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Batches(Mutex<Option<Box<dyn Epoch>>>);

#[pymethods]
impl Batches {
    fn next(&self, py: Python<'_>) -> PyResult<Option<Batch>> {
        call(py, || self.with(|epoch| epoch.next()).unwrap_or(Ok(None)))
    }

    /// The number of the next batch, how many are left, and how many rows were skipped.
    fn progress(&self, py: Python<'_>) -> (usize, usize, usize) {
        py.detach(|| self.with(|epoch| epoch.progress()).unwrap_or_default())
    }
}

impl Batches {
    fn with<T>(&self, work: impl FnOnce(&mut Box<dyn Epoch>) -> T) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(work)
    }
}

impl Drop for Batches {
    /// Waits for the threads without the GIL, so that other Python threads go on.
    fn drop(&mut self) {
        let epoch = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        Python::try_attach(|py| py.detach(|| drop(epoch)));
    }
}
