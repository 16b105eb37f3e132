//! What the entries of one catalog share, so that opening each of them does not repeat the work.

use std::any::{Any, TypeId};
use std::convert::Infallible;
use std::sync::Arc;

use serde_json::Value;
use sourcebook_storage::{
    Access, Fingerprint, FolderIndexes, Location, Object, Recent, Storage, Stores,
};

use crate::{Error, Mapping, Result, SourceConfig};

const DIRECTORY_BUDGET: usize = 128 << 20;
/// A storage keeps the start of each remote file that it has opened, or even all of it.
const MAX_STORAGES: usize = 16;

/// The same URL may be another file under other storage options.
type DirectoryKey = (Fingerprint, TypeId, Mapping);
/// A path as it is written, the folder that it starts from, its storage options and its access.
type StorageKey = (Option<Value>, Option<String>, Mapping, Access);

/// Clones share their caches.
#[derive(Clone)]
pub(crate) struct Shared {
    directories: Arc<Recent<DirectoryKey, Arc<dyn Any + Send + Sync>>>,
    pass: Option<Arc<Pass>>,
}

/// What is not looked at again during one pass over many entries.
struct Pass {
    storages: Recent<StorageKey, Storage>,
    folders: FolderIndexes,
}

impl Shared {
    pub(crate) fn new() -> Self {
        Self { directories: Arc::new(Recent::new(DIRECTORY_BUDGET)), pass: None }
    }

    pub(crate) fn in_one_pass(&self) -> Self {
        let pass = Pass { storages: Recent::new(MAX_STORAGES), folders: FolderIndexes::default() };
        Self { directories: self.directories.clone(), pass: Some(Arc::new(pass)) }
    }

    pub(crate) fn is_in_pass(&self) -> bool {
        self.pass.is_some()
    }

    /// Within a pass, the sources with the same path have one storage, which opens a remote file once.
    pub(super) fn storage(
        &self,
        config: &SourceConfig,
        options: &Mapping,
        stores: &Stores,
    ) -> Storage {
        let new = || Storage::new(options.clone(), config.access.clone(), stores);
        let Some(pass) = &self.pass else { return new() };
        let path = config.path_value().cloned();
        let key = (path, config.base.clone(), options.clone(), config.access.clone());
        let Ok(storage) = pass.storages.get_or_make(key, || Ok::<_, Infallible>((new(), 1)));
        storage
    }

    pub(super) fn glob(&self, storage: &Storage, pattern: &Location) -> Result<Vec<Location>> {
        Ok(match &self.pass {
            Some(pass) => pass.folders.glob(storage, pattern)?,
            None => storage.glob(pattern)?,
        })
    }

    pub(super) fn directory<T: Any + Send + Sync>(
        &self,
        file: &Object,
        options: &Mapping,
        read: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Arc<T>> {
        let Some(fingerprint) = Fingerprint::of(file) else { return Ok(Arc::new(read()?.0)) };
        let key = (fingerprint, TypeId::of::<T>(), options.clone());
        let kept = self.directories.get_or_make(key, || {
            read().map(|(directory, bytes)| (Arc::new(directory) as Arc<_>, bytes))
        })?;
        kept.downcast().map_err(|_| Error::internal("a file's directory has another type"))
    }
}
