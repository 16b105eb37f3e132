//! An array of a store, which is described but not opened.

use std::time::{Duration, Instant};

use sourcebook_core::plugin::storage::{Location, Object, PerProcess};
use sourcebook_core::plugin::{Partitioning, default_partition_rows};
use sourcebook_core::{DType, Error, ErrorKind, Result, Schema};

use crate::layout::ArrayLayout;
use crate::store::{self, Store};

/// A huge array, which is mostly unwritten, gets larger partitions rather than more than this many.
const MAX_PARTITIONS: usize = 1 << 20;
/// A server is asked this often whether the metadata has changed.
const CHECK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct StoredArray {
    pub(crate) store: Store,
    pub(crate) path: String,
    pub(crate) layout: ArrayLayout,
    pub(crate) dims: Vec<String>,
    /// The documents that describe it. The first holds its layout.
    pub(crate) files: Vec<Object>,
    /// When the first was last found unchanged.
    pub(crate) checked: PerProcess<Option<Instant>>,
}

impl StoredArray {
    pub(crate) fn schema(&self, dtype: DType) -> Result<Schema> {
        let ArrayLayout { shape, key_shape, codec_names, .. } = &self.layout;
        let rows = shape.first().copied().unwrap_or(1);
        let row_bytes =
            shape.iter().skip(1).fold(dtype.size(), |all, len| all.saturating_mul(*len));
        let key_rows = key_shape.first().copied().unwrap_or(1);
        let least_rows = (rows / MAX_PARTITIONS).next_multiple_of(key_rows);
        let partitioning = Partitioning::parts([rows])
            .chunked(default_partition_rows(row_bytes, key_rows).max(least_rows));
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

    /// Otherwise a deleted store would read as its fill value, and the chunks of a rewritten one would
    /// be decoded by the wrong rules.
    pub(crate) fn require_same_metadata(&self) -> Result<()> {
        let document = &self.files[0];
        if !self.store.root.is_remote() || self.store.root.is_member() {
            return Ok(document.require_unchanged()?);
        } else if self.checked.lock().is_some_and(|time| time.elapsed() < CHECK_EVERY) {
            return Ok(());
        } else if !self.store.storage.is_current(document)? {
            let cause = "the file has changed since it was opened; open the source again";
            return Err(Error::new(ErrorKind::Changed, cause).in_file(document));
        }
        *self.checked.lock() = Some(Instant::now());
        Ok(())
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
