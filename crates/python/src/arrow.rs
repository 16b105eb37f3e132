//! The Arrow C stream, in the capsule that pyarrow, Polars and DuckDB exchange.

use std::ffi::CStr;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use sourcebook::arrow_schema::{ArrowError, SchemaRef};
use sourcebook::{Blocks, Result, Table};

use crate::call::run;

const STREAM: &CStr = c"arrow_array_stream";

pub(crate) fn export_table(py: Python<'_>, table: Table) -> PyResult<Bound<'_, PyCapsule>> {
    let schema = table.schema().clone();
    export(py, RecordBatchIterator::new(table.into_batches().into_iter().map(Ok), schema))
}

/// A stream that reads as its consumer asks.
pub(crate) fn export_blocks(
    py: Python<'_>,
    schema: SchemaRef,
    mut blocks: Blocks,
) -> PyResult<Bound<'_, PyCapsule>> {
    let batches = std::iter::from_fn(move || next_table(&mut blocks).transpose()).flat_map(
        |table| match table {
            Ok(table) => table.into_batches().into_iter().map(Ok).collect(),
            // The message becomes a C string, and Arrow panics on a zero within one.
            Err(message) => {
                vec![Err(ArrowError::ExternalError(message.replace('\0', "\\0").into()))]
            }
        },
    );
    export(py, RecordBatchIterator::new(batches, schema))
}

/// The consumer may or may not hold the GIL. Taking it first is the one way to be sure to release it.
fn next_table(blocks: &mut Blocks) -> Result<Option<Table>, String> {
    let next = Python::try_attach(|py| {
        let (table, signal) =
            run(py, || blocks.next().map(|block| block?.data.into_table()).transpose());
        let Some(signal) = signal else { return table.map_err(|error| error.to_string()) };
        // No exception can cross the stream, so Ctrl-C is made pending again.
        if signal.is_instance_of::<PyKeyboardInterrupt>(py) {
            let _ = py.import("_thread").and_then(|thread| thread.call_method0("interrupt_main"));
        }
        Err("interrupted by a signal".to_owned())
    });
    next.unwrap_or_else(|| Err("Python is shutting down".to_owned()))
}

fn export(
    py: Python<'_>,
    reader: impl RecordBatchReader + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
}

/// Takes the batches of any object that has `__arrow_c_stream__`.
#[allow(unsafe_code, reason = "the C stream is a raw pointer")]
pub(crate) fn import_table(object: &Bound<'_, PyAny>) -> PyResult<Table> {
    let capsule = object.call_method0("__arrow_c_stream__")?;
    let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a valid, aligned `ArrowArrayStream`, by Arrow's PyCapsule
    // interface. It is alive and ours alone during this call, which moves the stream out and leaves
    // a released one for the capsule's destructor.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    let read = || -> Result<Table> {
        let reader = RecordBatchStreamReader::try_new(stream)?;
        Table::new(reader.schema(), reader.collect::<Result<Vec<RecordBatch>, _>>()?)
    };
    read().map_err(|error| PyValueError::new_err(error.to_string()))
}
