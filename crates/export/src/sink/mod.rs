//! One sink for each file format.

pub(crate) mod arrow;
#[cfg(feature = "hdf5")]
pub(crate) mod hdf5;
pub(crate) mod lines;
pub(crate) mod npy;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
#[cfg(feature = "parquet")]
mod parquet_metadata;

use sourcebook_core::{Data, Result};

pub(crate) trait Sink {
    /// Takes the next block of a stream.
    fn write(&mut self, data: Data) -> Result<()>;

    /// Completes the file, and gives the number of cells that were guarded.
    fn finish(self: Box<Self>) -> Result<usize>;
}
