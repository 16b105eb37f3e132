//! `sourcebook._native`. Configurations and schemas cross as JSON, and data without a copy; the
//! package's Python half turns them into what users see.

mod arrow;
mod batches;
mod builder;
mod cache;
mod call;
mod catalog;
mod cells;
mod data;
mod dataset;
mod device;
mod driver;
mod filesystem;
mod hdf5;
mod plot;
mod registry;
mod rows;
mod series;
mod slice;
mod source;
mod storage;
mod vision;

use pyo3::prelude::*;

// The package is only tested with the GIL, so a free-threaded Python must turn it on.
#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;
    use sourcebook::{Mapping, SourceConfig};

    use crate::call::{call, from_json, to_json};
    #[pymodule_export]
    use crate::{
        batches::{Batches, Loader},
        builder::Builder,
        cache::Cache,
        catalog::Catalog,
        data::{Array, Table},
        device::{Buffer, Device, DeviceParts, Uploader},
        hdf5::{Hdf5File, Hdf5Node},
        plot::Figure,
        registry::Registry,
        series::Recorder,
        slice::ParsedSlice,
        source::{Blocks, Source},
        vision::{check_transform, transform_image},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn require_slice_memory(py: Python<'_>, bytes: u64) -> PyResult<()> {
        call(py, || sourcebook::plugin::require_slice_memory(bytes))
    }

    #[pyfunction]
    fn threads() -> usize {
        sourcebook::threads()
    }

    #[pyfunction]
    fn set_threads(count: usize) {
        sourcebook::set_threads(count);
    }

    #[pyfunction]
    fn set_chunk_cache_size(bytes: Option<usize>) {
        sourcebook::set_chunk_cache_size(bytes);
    }

    /// The cache's size, the bytes in use, its hits, and the chunks that have been decoded.
    #[pyfunction]
    fn chunk_cache_stats(py: Python<'_>) -> PyResult<(usize, usize, u64, u64)> {
        let stats = call(py, sourcebook::chunk_cache_stats)?;
        Ok((stats.size, stats.used, stats.hits, stats.decoded))
    }

    /// A configuration with some arguments set, and its path made absolute.
    #[pyfunction]
    fn configure(py: Python<'_>, config: &str, args: &str) -> PyResult<String> {
        call(py, || {
            to_json(
                &from_json::<SourceConfig>(config)?
                    .with_args(&from_json::<Mapping>(args)?)
                    .absolute(),
            )
        })
    }

    #[pyfunction]
    fn trusted(py: Python<'_>, config: &str) -> PyResult<String> {
        call(py, || to_json(&from_json::<SourceConfig>(config)?.trusted()))
    }

    /// A configuration's arguments, with their secrets masked.
    #[pyfunction]
    fn shown_args(py: Python<'_>, config: &str) -> PyResult<String> {
        call(py, || to_json(&from_json::<SourceConfig>(config)?.shown_args()))
    }

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::storage::collect_notices();
        // The module has its own copy of Rust's runtime, so the hook is no one else's.
        sourcebook::silence_caught_panics();
        Ok(())
    }

    /// No input is known to cause a panic, so the tests of its handling need one on demand.
    #[pyfunction]
    fn panic(py: Python<'_>) -> PyResult<()> {
        call(py, || std::panic::resume_unwind(Box::new("asked for")))
    }
}
