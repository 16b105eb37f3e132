//! A Python class as a plugin, through the adapter in `_driver.py`.

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use sourcebook::plugin::storage::{Kind, Object};
use sourcebook::plugin::{Args, DataSource, Driver, Partitioning, StoredType};
use sourcebook::{Array, DType, Data, Error, ErrorKind, Mapping, Result, Schema};

use crate::arrow::import_table;
use crate::call::{from_json, from_python, to_json};

pub(crate) struct PythonDriver {
    pub(crate) name: String,
    pub(crate) description: String,
    /// Takes the paths and the other arguments, and gives an adapter.
    pub(crate) opener: Py<PyAny>,
}

/// What the adapter says of its source. A table's columns come as an empty table.
#[derive(Deserialize)]
struct Declared {
    array: Option<(Value, Vec<usize>)>,
    lengths: Option<Vec<usize>>,
    npartitions: usize,
    metadata: Mapping,
}

fn in_python<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    let result = Python::try_attach(|py| work(py).map_err(|error| from_python(py, error)));
    result.unwrap_or_else(|| Err(Error::new(ErrorKind::Interrupted, "Python is shutting down")))
}

impl Driver for PythonDriver {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        let has_path =
            ["path", "urlpath"].iter().any(|name| args.config().args.contains_key(*name));
        let locations = if has_path { args.locations()? } else { &[] };
        // The versions are noted before the driver reads, so that any later change is noticed.
        let mut files = Vec::new();
        for location in locations {
            if args.storage().kind(location)? != Some(Kind::Folder) {
                files.push(args.storage().open(location)?);
            }
        }
        let paths = has_path
            .then(|| Vec::from_iter(locations.iter().map(|location| location.to_full_text())));
        let arguments = to_json(&args.parse::<Mapping>()?)?;
        let (adapter, declared, empty) = in_python(|py| {
            let adapter = self.opener.bind(py).call1((paths, arguments))?;
            let (declared, empty): (String, Option<Bound<'_, PyAny>>) =
                adapter.call_method0("declare")?.extract()?;
            Ok((adapter.unbind(), declared, empty.as_ref().map(import_table).transpose()?))
        })?;

        let Declared { array, lengths, npartitions, metadata } = from_json(&declared)?;
        let partitioning =
            lengths.map_or(Partitioning::uncounted(npartitions), Partitioning::parts);
        let schema = match (array, empty) {
            (Some((dtype, shape)), _) => {
                Schema::array(DType::from_json(&dtype)?, shape, partitioning)
            }
            (_, Some(empty)) => Schema::table(empty.schema().clone(), partitioning),
            _ => Err(Error::new(
                ErrorKind::Internal,
                "the driver declares neither an array nor a table",
            )),
        };
        Ok(Box::new(PythonSource { schema: schema?.with_metadata(metadata), adapter, files }))
    }
}

struct PythonSource {
    schema: Schema,
    adapter: Py<PyAny>,
    files: Vec<Object>,
}

impl DataSource for PythonSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        in_python(|py| {
            let values = self.adapter.bind(py).call_method1("read", (index,))?;
            let Some(dtype) = self.schema.dtype() else {
                return Ok(Ok(import_table(&values)?.into()));
            };
            let (shape, bytes): (Vec<usize>, Bound<'_, PyAny>) = values.extract()?;
            let mut array = match Array::zeros(dtype.clone(), &shape) {
                Ok(array) => array,
                Err(error) => return Ok(Err(error)),
            };
            PyBuffer::<u8>::get(&bytes)?.copy_to_slice(py, array.as_bytes_mut())?;
            StoredType::new(dtype.clone(), cfg!(target_endian = "big"))
                .make_native(array.as_bytes_mut());
            Ok(Ok(array.into()))
        })
        .map_err(|error| error.at(format!("partition {index}")))?
    }

    fn files(&self) -> Vec<Object> {
        self.files.clone()
    }

    fn close(&self) {
        Python::try_attach(|py| {
            if let Err(error) = self.adapter.call_method0(py, "close") {
                error.write_unraisable(py, Some(self.adapter.bind(py)));
            }
        });
    }
}
