//! The HDF5 writer. An array arrives as its type in JSON, its shape, and its bytes.

use std::path::PathBuf;
use std::sync::OnceLock;

use pyo3::prelude::*;
use sourcebook::hdf5::{
    Attribute, CArray, Compression, EArray, File, Mode, Node, NodeKind, Options, Table, VLArray,
    Values,
};
use sourcebook::{DType, Data, Error, Result};

use crate::arrow::import_table;
use crate::call::{call, from_json};
use crate::data;
use crate::rows::{Memory, pack_items, pack_rows};

/// A codec's name, a level, and whether to shuffle.
pub(crate) type Compress = Option<(String, Option<u32>, bool)>;

pub(crate) fn compression(settings: Compress) -> Result<Option<Compression>> {
    let Some((name, level, shuffle)) = settings else { return Ok(None) };
    Ok(Some(
        level.into_iter().fold(name.parse::<Compression>()?.shuffle(shuffle), Compression::level),
    ))
}

fn dtype(json: &str) -> Result<DType> {
    DType::from_json(&from_json(json)?)
}

#[derive(IntoPyObject)]
enum AttributeValue {
    Text(String),
    Array(data::Values),
}

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Hdf5File(pub(crate) File);

#[pymethods]
impl Hdf5File {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, mode: &str, title: &str) -> PyResult<Self> {
        call(py, || {
            let mode = match mode {
                "w" => Mode::Replace,
                "a" => Mode::Append,
                "x" => Mode::CreateNew,
                _ => {
                    let cause = format!(
                        "the mode must be 'w', 'a' or 'x', not '{mode}'; sb.open reads a file"
                    );
                    return Err(Error::invalid_argument(cause));
                }
            };
            File::open_titled(path, mode, title).map(Self)
        })
    }

    fn node(&self, py: Python<'_>, path: &str) -> PyResult<Hdf5Node> {
        call(py, || self.0.node(path).map(Hdf5Node::from))
    }

    fn has(&self, py: Python<'_>, path: &str) -> PyResult<bool> {
        call(py, || Ok(self.0.find(path)?.is_some()))
    }

    fn create_group(&self, py: Python<'_>, path: &str, title: &str) -> PyResult<Hdf5Node> {
        call(py, || self.0.create_group(path, title).map(Hdf5Node::from))
    }

    fn create_array(
        &self,
        path: &str,
        title: &str,
        element: &str,
        shape: Vec<usize>,
        bytes: &Bound<'_, PyAny>,
    ) -> PyResult<Hdf5Node> {
        let memory = Memory::of(bytes)?;
        call(bytes.py(), || {
            let values = Values::from_bytes(dtype(element)?, &shape, memory.items())?;
            self.0.create_array(path, values, title).map(Hdf5Node::from)
        })
    }

    fn create_chunked(
        &self,
        py: Python<'_>,
        kind: &str,
        path: &str,
        element: &str,
        shape: Vec<usize>,
        options: (String, Compress, Option<Vec<usize>>),
    ) -> PyResult<Hdf5Node> {
        call(py, || {
            let (title, compress, chunk_shape) = options;
            let options = Options::new().title(title).compression(compression(compress)?);
            let options =
                chunk_shape.iter().fold(options, |options, shape| options.chunk_shape(shape));
            let element = dtype(element)?;
            Ok(Hdf5Node::from(match kind {
                "CArray" => Node::clone(&*self.0.create_carray(path, &shape, &element, &options)?),
                "EArray" => Node::clone(&*self.0.create_earray(path, &shape, &element, &options)?),
                "VLArray" => Node::clone(&*self.0.create_vlarray(path, &element, &options)?),
                _ => Node::clone(&*self.0.create_table(path, &element, &options)?),
            }))
        })
    }

    fn sync(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || self.0.sync())
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || self.0.close())
    }

    fn is_closed(&self, py: Python<'_>) -> PyResult<bool> {
        call(py, || Ok(self.0.is_closed()))
    }
}

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Hdf5Node {
    node: Node,
    dtype: OnceLock<DType>,
}

impl From<Node> for Hdf5Node {
    fn from(node: Node) -> Self {
        Self { node, dtype: OnceLock::new() }
    }
}

impl Hdf5Node {
    fn element(&self, py: Python<'_>) -> PyResult<&DType> {
        if let Some(known) = self.dtype.get() {
            return Ok(known);
        }
        let found = call(py, || self.node.dtype())?;
        Ok(self.dtype.get_or_init(|| found))
    }

    fn table(&self) -> Result<Table> {
        self.node.clone().try_into()
    }

    fn append_bytes(&self, py: Python<'_>, shape: &[usize], bytes: &[u8]) -> PyResult<()> {
        let element = match self.element(py)? {
            DType::Bytes(0) => DType::UInt8,
            DType::Unicode(0) => DType::UInt32,
            other => other.clone(),
        };
        call(py, || {
            let values = Values::from_bytes(element, shape, bytes)?;
            match self.node.kind() {
                NodeKind::EArray => EArray::try_from(self.node.clone())?.append(values),
                NodeKind::VLArray => VLArray::try_from(self.node.clone())?.append(values),
                _ => self.table()?.append(values),
            }
        })
    }
}

#[pymethods]
impl Hdf5Node {
    #[getter]
    fn path(&self) -> &str {
        self.node.path()
    }

    #[getter]
    fn kind(&self) -> String {
        format!("{:?}", self.node.kind())
    }

    fn title(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || self.node.title())
    }

    fn shape(&self, py: Python<'_>) -> PyResult<Vec<usize>> {
        call(py, || self.node.shape())
    }

    fn dtype(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.element(py)?.to_json().to_string())
    }

    fn attribute_names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        call(py, || self.node.attribute_names())
    }

    fn attribute(&self, py: Python<'_>, name: &str) -> PyResult<Option<AttributeValue>> {
        Ok(match call(py, || self.node.attribute(name))? {
            Some(Attribute::Text(text)) => Some(AttributeValue::Text(text)),
            Some(Attribute::Array(array)) => Some(AttributeValue::Array(Data::Array(array).into())),
            _ => None,
        })
    }

    fn set_text(&self, py: Python<'_>, name: &str, text: &str) -> PyResult<()> {
        call(py, || self.node.set_attribute(name, text))
    }

    fn set_array(
        &self,
        name: &str,
        element: &str,
        shape: Vec<usize>,
        bytes: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let memory = Memory::of(bytes)?;
        call(bytes.py(), || {
            self.node.set_attribute(
                name,
                sourcebook::Array::from_bytes(dtype(element)?, &shape, memory.items())?,
            )
        })
    }

    fn remove_attribute(&self, py: Python<'_>, name: &str) -> PyResult<bool> {
        call(py, || self.node.remove_attribute(name))
    }

    /// Says whether the values were plain enough to be appended without NumPy.
    fn append_plain(&self, values: &Bound<'_, PyAny>) -> PyResult<bool> {
        let element = self.element(values.py())?;
        let bytes = element
            .as_record()
            .map_or_else(|| pack_items(element, values), |row| pack_rows(row, values));
        let Some(bytes) = bytes else { return Ok(false) };
        self.append_bytes(values.py(), &[bytes.len() / element.size()], &bytes).map(|()| true)
    }

    fn append(&self, shape: Vec<usize>, bytes: &Bound<'_, PyAny>) -> PyResult<()> {
        self.append_bytes(bytes.py(), &shape, Memory::of(bytes)?.items())
    }

    fn append_arrow(&self, rows: &Bound<'_, PyAny>) -> PyResult<()> {
        let table = import_table(rows)?;
        call(rows.py(), || self.table()?.append_batch(&table.to_batch()?))
    }

    fn write(
        &self,
        origin: Vec<usize>,
        shape: Vec<usize>,
        bytes: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let element = self.element(bytes.py())?.clone();
        let memory = Memory::of(bytes)?;
        call(bytes.py(), || {
            CArray::try_from(self.node.clone())?
                .write(&origin, Values::from_bytes(element, &shape, memory.items())?)
        })
    }

    fn read(&self, py: Python<'_>, start: usize, end: usize) -> PyResult<data::Values> {
        call(py, || Ok(Data::Array(self.table()?.read(start..end)?).into()))
    }

    fn truncate(&self, py: Python<'_>, rows: usize) -> PyResult<()> {
        call(py, || self.table()?.truncate(rows))
    }

    fn create_index(&self, py: Python<'_>, column: &str) -> PyResult<()> {
        call(py, || self.table()?.create_index(column))
    }
}
