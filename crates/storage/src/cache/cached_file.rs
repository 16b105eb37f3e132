//! Opens a cache entry as an [`Object`]. If another process evicts the entry, the next read makes
//! it again.

use std::fs::File;

use super::trim::InUse;
use super::{Cache, CacheKey};
use crate::byte_source::ByteSource;
use crate::local::LocalStore;
use crate::store::Store;
use crate::{Error, Location, Object, PerProcess, Result};

/// How often a read makes its entry again, if other processes keep evicting it.
const MAX_REMAKES: usize = 3;

type Make = dyn Fn(&File) -> Result<()> + Send + Sync;

struct CachedFile {
    cache: Cache,
    key: CacheKey,
    make: Box<Make>,
    original: Object,
    remade: PerProcess<Option<Object>>,
    _in_use: InUse,
}

impl Cache {
    /// An entry's bytes under the name of `location`. `make` runs whenever the entry is missing.
    pub(crate) fn open(
        &self,
        key: CacheKey,
        location: &Location,
        make: impl Fn(&File) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Object> {
        let in_use = InUse::new(&key.id);
        let original = self.open_file(&key, &make)?;
        let size = original.size();
        let version = key.version.clone();
        let cache = self.clone();
        let make = Box::new(make);
        let remade = PerProcess::default();
        let file = CachedFile { cache, key, make, original, remade, _in_use: in_use };
        Ok(Object::new(location.clone(), size, version, file))
    }

    fn open_file(&self, key: &CacheKey, make: &dyn Fn(&File) -> Result<()>) -> Result<Object> {
        match self.find(key).map(|path| LocalStore.open(&path.into())) {
            Some(Ok(file)) => Ok(file),
            _ => {
                let lock = self.lock(key)?;
                let path = self.find(key).map_or_else(|| self.make(key, &lock, make), Ok)?;
                LocalStore.open(&path.into())
            }
        }
    }
}

impl ByteSource for CachedFile {
    fn local_file(&self) -> Option<File> {
        self.original.local_file()
    }

    fn start(&self) -> &[u8] {
        self.original.known_start()
    }

    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        let changed = || Error::Changed { location: self.key.location.clone() };
        let mut file = self.remade.lock().clone().unwrap_or_else(|| self.original.clone());
        for _ in 0..MAX_REMAKES {
            match file.read_ranges(ranges) {
                Err(Error::Changed { .. }) => file = self.cache.open_file(&self.key, &self.make)?,
                done => return done,
            }
            if file.size() != self.original.size() {
                return Err(changed());
            }
            *self.remade.lock() = Some(file.clone());
        }
        Err(changed())
    }
}
