//! The `hdf5` driver on the files that `scripts/make_fixtures.py` writes with h5py, PyTables and pandas.

mod codecs;
mod names;
mod pandas;

use std::path::{Path, PathBuf};

use sourcebook::{Result, Source, SourceConfig};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn config(path: &Path, key: &str) -> SourceConfig {
    SourceConfig::path(path).arg("key", key)
}

fn open(path: &Path, key: &str) -> Result<Source> {
    sourcebook::registry().open(&config(path, key))
}
