//! An array of a store, which is described but not opened.

use std::time::Instant;

use sourcebook_core::plugin::Partitioning;
use sourcebook_core::plugin::storage::{Location, Object};
use sourcebook_core::{DType, Error, Result, Schema};

use crate::layout::ArrayLayout;
use crate::store::{self, Store};

const PARTITION_BYTES: usize = 64 << 20;
/// A huge array, which is mostly unwritten, gets larger partitions rather than more than this many.
const MAX_PARTITIONS: usize = 1 << 20;

pub(crate) struct StoredArray {
    pub(crate) store: Store,
    pub(crate) path: String,
    pub(crate) layout: ArrayLayout,
    pub(crate) dims: Vec<String>,
    /// The documents that describe it. The first holds its layout.
    pub(crate) files: Vec<Object>,
    /// When they were read.
    pub(crate) described: Instant,
}

impl StoredArray {
    pub(crate) fn schema(&self, dtype: DType) -> Result<Schema> {
        let ArrayLayout { shape, key_shape, codec_names, .. } = &self.layout;
        let rows = shape.first().copied().unwrap_or(1);
        let row_bytes =
            shape.iter().skip(1).fold(dtype.size(), |all, len| all.saturating_mul(*len));
        let wanted_rows = (PARTITION_BYTES / row_bytes.max(1)).max(rows / MAX_PARTITIONS);
        let key_rows = key_shape.first().copied().unwrap_or(1);
        let partitioning =
            Partitioning::parts([rows]).chunked((wanted_rows / key_rows).max(1) * key_rows);
        let mut schema =
            Schema::array(dtype, shape.clone(), partitioning)?.with_codecs(codec_names.clone());
        if !shape.is_empty() {
            schema = schema.with_stored_chunks(self.layout.chunk_shape().to_vec())?;
        }
        match self.dims.iter().all(String::is_empty) {
            true => Ok(schema),
            false => schema.with_dims(self.dims.clone()),
        }
    }

    /// The file of the chunk or shard at this place in the grid.
    pub(crate) fn key_location(&self, place: &[usize]) -> Location {
        self.store.location(&store::join(&self.path, &self.layout.key(place)))
    }

    /// Names the store, the array, and the chunk or shard at this place in an error.
    pub(crate) fn in_key(&self, error: Error, place: &[usize]) -> Error {
        let kind = if self.layout.chain.sharding().is_some() { "shard" } else { "chunk" };
        let array = array_name(&self.store, &self.path);
        let error = error.with_file(self.key_location(place));
        error.at(format_args!("{array}, {kind} '{}'", self.layout.key(place)))
    }
}

/// Names the store and the array in an error.
pub(crate) fn in_array(error: Error, store: &Store, path: &str) -> Error {
    error.with_file(&store.root).at(array_name(store, path))
}

fn array_name(store: &Store, path: &str) -> String {
    let root = &store.root;
    if path.is_empty() { root.to_string() } else { format!("{root}, array '{path}'") }
}
