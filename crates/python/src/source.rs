use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule};
use sourcebook::export::{Export, to_records};
use sourcebook::{Array, Data, Index, Selection, conformance};

use crate::arrow::export_blocks;
use crate::call::{call, to_json};
use crate::cells;
use crate::data::{self, Values};
use crate::slice::{Indices, basic_slice};

type Sample<'py> = (Bound<'py, PyBytes>, i64);

/// A partition, rows, columns, a condition, and the most rows to give.
#[derive(FromPyObject)]
pub(crate) struct Part(
    Option<usize>,
    Option<Rows>,
    Option<Vec<String>>,
    Option<String>,
    Option<usize>,
);

#[derive(FromPyObject)]
enum Rows {
    Range((usize, usize)),
    Slice(Indices),
}

impl From<Part> for Selection {
    fn from(Part(partition, rows, columns, condition, limit): Part) -> Self {
        let selection = match rows {
            None => Self::all(),
            Some(Rows::Range((start, end))) => Self::all().rows(start..end),
            Some(Rows::Slice(Indices(slice))) => Self::all().slice(slice),
        };
        let selection = partition.into_iter().fold(selection, Self::partition);
        let selection = condition.into_iter().fold(selection, Self::filter);
        let selection = limit.into_iter().fold(selection, Self::limit);
        columns.into_iter().fold(selection, Self::columns)
    }
}

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Source(pub(crate) sourcebook::Source);

#[pymethods]
impl Source {
    #[getter]
    fn container(&self) -> String {
        self.0.schema().container().to_string()
    }

    #[getter]
    fn driver(&self) -> Option<&str> {
        self.0.config().driver.as_deref()
    }

    #[getter]
    fn dtype(&self) -> Option<String> {
        self.0.schema().dtype().map(|dtype| dtype.to_json().to_string())
    }

    #[getter]
    fn shape(&self) -> Vec<Option<usize>> {
        let schema = self.0.schema();
        match (schema.shape(), schema.columns()) {
            (Some(shape), _) => shape.iter().copied().map(Some).collect(),
            (_, columns) => vec![schema.num_rows(), columns.map(|columns| columns.fields().len())],
        }
    }

    #[getter]
    fn stored_chunks(&self) -> Option<Vec<usize>> {
        self.0.schema().stored_chunks().map(<[_]>::to_vec)
    }

    #[getter]
    fn dims(&self) -> Option<Vec<String>> {
        self.0.schema().dims().map(<[_]>::to_vec)
    }

    #[getter]
    fn npartitions(&self) -> usize {
        self.0.schema().num_partitions()
    }

    #[getter]
    fn has_samples(&self) -> bool {
        self.0.has_samples()
    }

    #[getter]
    fn is_sample_archive(&self) -> bool {
        self.0.is_sample_archive()
    }

    /// The name of each column that has this key in its metadata, and the value.
    fn column_metadata(&self, key: &str) -> Vec<(&str, &str)> {
        let fields = self.0.schema().columns().into_iter().flat_map(|columns| columns.fields());
        fields
            .filter_map(|field| Some((field.name().as_str(), field.metadata().get(key)?.as_str())))
            .collect()
    }

    /// A partition's origin and shape, if they are known.
    fn partition(&self, index: usize) -> Option<(Vec<usize>, Vec<usize>)> {
        self.0.schema().partition(index).map(|partition| (partition.origin, partition.shape))
    }

    fn config(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || to_json(self.0.config()))
    }

    fn schema(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || to_json(&self.0.schema().to_json()))
    }

    /// The metadata, and the pointers to its floats that JSON cannot hold.
    fn metadata(&self, py: Python<'_>) -> PyResult<(String, &[String])> {
        let schema = self.0.schema();
        call(py, || Ok((to_json(schema.metadata())?, schema.non_finite())))
    }

    /// Each snapshot, and its number of partitions.
    fn snapshots(&self, py: Python<'_>) -> PyResult<Vec<(String, usize)>> {
        call(py, || {
            self.0
                .snapshots()?
                .iter()
                .map(|part| Ok((to_json(part)?, part.num_partitions())))
                .collect()
        })
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || to_json(&self.0.snapshot()?))
    }

    /// The elements of an array that a basic key takes, and whether NumPy would give them as a scalar.
    /// It is `None` for any other key.
    fn read_basic(&self, key: &Bound<'_, PyAny>) -> PyResult<Option<(data::Array, bool)>> {
        let Some(slice) = basic_slice(key) else { return Ok(None) };
        let has_ellipsis = slice.indices().contains(&Index::Ellipsis);
        let read = || self.0.read_selection(&Selection::all().slice(slice))?.into_array();
        let array = call(key.py(), read)?;
        let is_scalar = array.shape().is_empty() && !has_ellipsis;
        Ok(Some((array.into(), is_scalar)))
    }

    fn row<'py>(&self, py: Python<'py>, row: usize) -> PyResult<cells::Row<'py>> {
        let read = || self.0.read_selection(&Selection::all().rows(row..=row))?.into_table();
        let table = call(py, read)?;
        let batch = table.batches().iter().find(|batch| batch.num_rows() > 0);
        Ok(batch.map(|batch| cells::first_row(py, batch)).unwrap_or_default())
    }

    /// `convert` is `table` or `array` to have that whatever the container is.
    #[pyo3(signature = (part, convert=None, threads=0))]
    fn read(
        &self,
        py: Python<'_>,
        part: Part,
        convert: Option<&str>,
        threads: usize,
    ) -> PyResult<Values> {
        let read = || {
            Ok(match (self.0.read_selection(&part.into())?, convert) {
                (data, Some("table")) => data.into_table()?.into(),
                (Data::Table(table), Some("array")) => to_records(&table)?.into(),
                (data, _) => data,
            })
        };
        call(py, || sourcebook::with_threads(threads, read)).map(Values::from)
    }

    fn partitions(&self) -> Blocks {
        Blocks { blocks: Mutex::new(self.0.partitions()), as_tables: false }
    }

    #[pyo3(signature = (part, as_tables=false))]
    fn stream(&self, py: Python<'_>, part: Part, as_tables: bool) -> PyResult<Blocks> {
        let blocks = call(py, || self.0.stream_rows(&part.into()))?;
        Ok(Blocks { blocks: Mutex::new(blocks), as_tables })
    }

    fn arrow_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (columns, blocks) = call(py, || {
            let columns = self.0.schema().empty_data()?.into_table()?.schema().clone();
            Ok((columns, self.0.stream_rows(&Selection::all())?))
        })?;
        export_blocks(py, columns, blocks)
    }

    /// The rows written, and the cells guarded.
    fn export(
        &self,
        py: Python<'_>,
        part: Part,
        path: PathBuf,
        raw_text: bool,
    ) -> PyResult<(usize, usize)> {
        let report = call(py, || {
            Export::new(&self.0).selection(part.into()).raw_text(raw_text).to_file(path)
        })?;
        Ok((report.rows, report.guarded_cells))
    }

    /// The sample that `source[key]` names, or `None` if the key is anything but its number.
    fn sample_at<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Option<Sample<'py>>> {
        let Some(count) = self.0.schema().num_rows().filter(|_| self.0.is_sample_archive()) else {
            return Ok(None);
        };
        let index = key.extract::<isize>().ok().and_then(|number| match number {
            0.. => Some(number as usize).filter(|index| *index < count),
            _ => count.checked_add_signed(number),
        });
        index.map(|index| self.sample(key.py(), index)).transpose()
    }

    fn sample<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Sample<'py>> {
        let Ok(Some(len)) = self.0.sample_len(index) else {
            let sample = call(py, || self.0.sample(index))?;
            return Ok((PyBytes::new(py, &sample.bytes), sample.label));
        };
        let mut label = 0;
        let read = |out: &mut [u8]| call(py, || self.0.sample_into(index, out));
        Ok((PyBytes::new_with(py, len, |out| read(out).map(|found| label = found))?, label))
    }

    fn samples<'py>(&self, py: Python<'py>, indices: Vec<usize>) -> PyResult<Vec<Sample<'py>>> {
        let samples = call(py, || self.0.samples(&indices))?;
        Ok(samples.into_iter().map(|it| (PyBytes::new(py, &it.bytes), it.label)).collect())
    }

    fn sample_place(&self, py: Python<'_>, index: usize) -> PyResult<String> {
        call(py, || self.0.sample_place(index))
    }

    fn write_index(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        call(py, || self.0.write_index(path))
    }

    fn classes(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        call(py, || self.0.classes())
    }

    fn labels(&self, py: Python<'_>) -> PyResult<Values> {
        let labels = call(py, || {
            self.0.labels().and_then(|labels| Array::from_slice(&[labels.len()], &labels))
        })?;
        Ok(Data::from(labels).into())
    }

    fn check_conformance(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || conformance::check(&self.0))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || {
            self.0.close();
            Ok(())
        })
    }
}

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Blocks {
    blocks: Mutex<sourcebook::Blocks>,
    /// Whether the blocks of an array are given as tables.
    as_tables: bool,
}

#[pymethods]
impl Blocks {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    /// A block's origin and values.
    fn __next__(&self, py: Python<'_>) -> PyResult<Option<(Vec<usize>, Values)>> {
        let next = || {
            let block = self.blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
            let Some(block) = block.transpose()? else { return Ok(None) };
            let data = if self.as_tables { block.data.into_table()?.into() } else { block.data };
            Ok(Some((block.origin, data)))
        };
        Ok(call(py, next)?.map(|(origin, data)| (origin, data.into())))
    }
}
