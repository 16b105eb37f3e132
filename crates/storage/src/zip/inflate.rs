//! Random access to a deflate stream: it is inflated as far as reads need, into a spool.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use flate2::bufread::DeflateDecoder;

use crate::byte_source::ByteSource;
use crate::{Error, Object, ObjectReader, PerProcess, Result};

/// A spool that outgrows this moves to an unnamed temporary file.
const MAX_IN_MEMORY: u64 = 8 << 20;
/// How many members keep their spool between reads. The others start again.
const MAX_SPOOLS: usize = 4;
const STEP: u64 = 256 << 10;

/// The spools made last, which bounds the memory and descriptors of a source of many archives.
#[derive(Debug, Default)]
pub(crate) struct Spools(PerProcess<VecDeque<Arc<Mutex<Spool>>>>);

pub(super) struct Deflated {
    packed: Object,
    size: u64,
    spool: PerProcess<Weak<Mutex<Spool>>>,
    spools: Arc<Spools>,
}

#[derive(Debug)]
struct Spool {
    decoder: DeflateDecoder<BufReader<ObjectReader>>,
    len: u64,
    memory: Vec<u8>,
    file: Option<Arc<File>>,
    /// Whether the last read failed. The decoder may then be ahead of the spool, so both start
    /// again.
    failed: bool,
}

impl Deflated {
    pub(super) fn new(packed: Object, size: u64, spools: Arc<Spools>) -> Self {
        Self { packed, size, spool: PerProcess::default(), spools }
    }

    fn new_spool(&self) -> Spool {
        let buffer = self.packed.size().clamp(1, 64 << 10) as usize;
        let decoder = DeflateDecoder::new(BufReader::with_capacity(buffer, self.packed.reader()));
        Spool { decoder, len: 0, memory: Vec::new(), file: None, failed: false }
    }

    fn spool(&self) -> Arc<Mutex<Spool>> {
        let mut current = self.spool.lock();
        current.upgrade().unwrap_or_else(|| {
            let spool = Arc::new(Mutex::new(self.new_spool()));
            *current = Arc::downgrade(&spool);
            let mut recent = self.spools.0.lock();
            recent.truncate(MAX_SPOOLS - 1);
            recent.push_front(spool.clone());
            spool
        })
    }

    fn inflate_to(&self, spool: &mut Spool, end: u64) -> Result<()> {
        if spool.failed {
            *spool = self.new_spool();
        }
        spool.failed = true;
        let mut step = vec![0; end.saturating_sub(spool.len).min(STEP) as usize];
        while spool.len < end {
            let step = &mut step[..(end - spool.len).min(STEP) as usize];
            spool.decoder.read_exact(step).map_err(|error| match error.downcast::<Error>() {
                Ok(error) => error,
                Err(error) => {
                    let at = spool.len;
                    let size = self.size;
                    let reason = format!("cannot inflate past byte {at} of {size}: {error}");
                    Error::damaged(&self.packed, reason)
                }
            })?;
            spool.keep(step).map_err(|error| self.spool_error(error))?;
        }
        spool.failed = false;
        Ok(())
    }

    fn spool_error(&self, error: io::Error) -> Error {
        let folder = std::env::temp_dir();
        Error::Io { location: format!("{}: unpacking to {}", self.packed, folder.display()), error }
    }
}

impl Spool {
    fn keep(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.file.is_none() && self.len + bytes.len() as u64 > MAX_IN_MEMORY {
            let mut file = tempfile::tempfile()?;
            file.write_all(&std::mem::take(&mut self.memory))?;
            self.file = Some(Arc::new(file));
        }
        match &self.file {
            Some(file) => file.write_all_at(bytes, self.len)?,
            None => self.memory.extend_from_slice(bytes),
        }
        self.len += bytes.len() as u64;
        Ok(())
    }
}

impl ByteSource for Deflated {
    fn is_remote(&self) -> bool {
        self.packed.is_remote()
    }

    fn has_weak_version(&self) -> bool {
        self.packed.has_weak_version()
    }

    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        let end = ranges.iter().map(|(at, buffer)| at + buffer.len() as u64).max().unwrap_or(0);
        let shared = self.spool();
        let mut spool = shared.lock().unwrap_or_else(PoisonError::into_inner);
        self.inflate_to(&mut spool, end)?;
        let Some(file) = spool.file.clone() else {
            for (at, buffer) in ranges {
                buffer.copy_from_slice(&spool.memory[*at as usize..][..buffer.len()]);
            }
            return Ok(());
        };
        // The next thread inflates while this one copies.
        drop(spool);
        let read = ranges.iter_mut().try_for_each(|(at, buffer)| file.read_exact_at(buffer, *at));
        read.map_err(|error| self.spool_error(error))
    }
}
