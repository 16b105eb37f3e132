//! An opened array whose elements have a fixed size.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sourcebook_core::plugin::storage::{Object, PerProcess};
use sourcebook_core::plugin::{ArrayRequest, DataSource, read_partition_by_range};
use sourcebook_core::{DType, Data, Error, ErrorKind, Result, Schema};

use crate::array::StoredArray;
use crate::chain::Context;
use crate::chunks::Chunks;
use crate::texts::Texts;

/// A server is asked this often whether the metadata has changed.
const CHECK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct ArraySource {
    schema: Schema,
    chunks: Chunks,
    /// When the metadata was last found unchanged.
    checked: PerProcess<Option<Instant>>,
}

impl ArraySource {
    pub(crate) fn open(array: Arc<StoredArray>, dtype: DType) -> Result<Self> {
        let schema = array.schema(dtype)?;
        let context = Context { fill: array.layout.fill.clone(), texts: Texts::default() };
        let checked = PerProcess::default();
        *checked.lock() = Some(array.described);
        Ok(Self { schema, chunks: Chunks::new(array, context), checked })
    }

    /// Otherwise a deleted store would read as its fill value, and the chunks of a rewritten one would
    /// be decoded by the wrong rules.
    fn require_same_metadata(&self) -> Result<()> {
        let StoredArray { store, files, .. } = &*self.chunks.array;
        let document = &files[0];
        if !store.root.is_remote() || store.root.is_member() {
            return Ok(document.require_unchanged()?);
        } else if self.checked.lock().is_some_and(|time| time.elapsed() < CHECK_EVERY) {
            return Ok(());
        } else if !store.storage.is_current(document)? {
            let cause = "the file has changed since it was opened; open the source again";
            return Err(Error::new(ErrorKind::Changed, cause).in_file(document));
        }
        *self.checked.lock() = Some(Instant::now());
        Ok(())
    }
}

impl DataSource for ArraySource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_elements(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let shape = &self.chunks.array.layout.shape;
        ArrayRequest::read_range(shape, elements, out, &|request, out| {
            self.read_slice(request, out)
        })
    }

    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        let read = self.chunks.read(request, out);
        if read.as_ref().is_err_and(|error| error.kind() != ErrorKind::InvalidData) {
            return read;
        }
        // Afterwards, so that no change slips in between; and a change is the better explanation.
        self.require_same_metadata().and(read)
    }

    fn files(&self) -> Vec<Object> {
        self.chunks.array.files.clone()
    }
}
