//! Downloaded bytes that are kept for later reads: in memory while there is room, and then on disk.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::byte_source::ByteSource;
use crate::{Error, PerProcess};

/// The most that all spools of the process hold in memory.
const MEMORY_BUDGET: usize = 96 << 20;
/// The most that the small files of one storage may take. Further ones are fetched each time that
/// they are read.
const SMALL_FILES_BUDGET: u64 = 1 << 30;
const MAX_IN_MEMORY: usize = 1 << 20;
const BLOCK: u64 = 64 << 10;
static MEMORY_USED: AtomicUsize = AtomicUsize::new(0);

/// One unnamed file for all the spools of a storage, so that many cost one descriptor and a killed
/// process leaves nothing.
#[derive(Default)]
pub(crate) struct Scratch {
    disk: PerProcess<Option<Arc<Disk>>>,
    small_files: AtomicU64,
}

struct Disk {
    file: File,
    end: AtomicU64,
}

/// Downloaded bytes. The first are in memory if there is room, and the rest are on disk.
pub(super) struct Spool {
    scratch: Arc<Scratch>,
    memory: Vec<u8>,
    disk: Option<Arc<Disk>>,
    blocks: Vec<u64>,
    on_disk: u64,
}

pub(super) fn has_memory_for(bytes: usize) -> bool {
    MEMORY_USED.load(Relaxed) + bytes <= MEMORY_BUDGET
}

pub(super) fn failed(error: io::Error) -> Error {
    Error::from_io(
        format!("a download's temporary file in {}", std::env::temp_dir().display()),
        error,
    )
}

impl Scratch {
    /// Whether a small file may be kept whole. Its size is charged to the budget.
    pub(super) fn admits(&self, size: u64) -> bool {
        self.small_files.fetch_add(size, Relaxed) < SMALL_FILES_BUDGET
    }

    fn disk(&self) -> io::Result<Arc<Disk>> {
        let mut disk = self.disk.lock();
        Ok(match &*disk {
            Some(disk) => disk.clone(),
            None => disk.insert(Disk { file: tempfile::tempfile()?, end: 0.into() }.into()).clone(),
        })
    }
}

impl Spool {
    pub(super) fn new(scratch: &Arc<Scratch>) -> Self {
        Self {
            scratch: scratch.clone(),
            memory: Vec::new(),
            disk: None,
            blocks: Vec::new(),
            on_disk: 0,
        }
    }

    pub(super) fn len(&self) -> u64 {
        self.memory.len() as u64 + self.on_disk
    }

    pub(super) fn read_at(&self, offset: u64, mut out: &mut [u8]) -> io::Result<()> {
        let copied = out.write(self.memory.get(offset as usize..).unwrap_or_default())?;
        let mut at = (offset + copied as u64).saturating_sub(self.memory.len() as u64);
        while let Some(disk) = self.disk.as_ref().filter(|_| !out.is_empty()) {
            let step;
            (step, out) = out.split_at_mut(out.len().min((BLOCK - at % BLOCK) as usize));
            disk.file.read_exact_at(step, self.blocks[(at / BLOCK) as usize] + at % BLOCK)?;
            at += step.len() as u64;
        }
        Ok(())
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_small = self.on_disk == 0 && self.memory.len() + bytes.len() <= MAX_IN_MEMORY;
        if bytes.is_empty() || (is_small && has_memory_for(bytes.len())) {
            MEMORY_USED.fetch_add(bytes.len(), Relaxed);
            self.memory.reserve_exact(bytes.len());
            return self.memory.write(bytes);
        }
        let disk = match &self.disk {
            Some(disk) => disk,
            None => self.disk.insert(self.scratch.disk()?),
        };
        let block = (self.on_disk / BLOCK) as usize;
        let within = self.on_disk % BLOCK;
        if block == self.blocks.len() {
            self.blocks.push(disk.end.fetch_add(BLOCK, Relaxed));
        }
        let step = &bytes[..bytes.len().min((BLOCK - within) as usize)];
        disk.file.write_all_at(step, self.blocks[block] + within)?;
        self.on_disk += step.len() as u64;
        Ok(step.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ByteSource for Spool {
    fn start(&self) -> &[u8] {
        &self.memory
    }

    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> crate::Result<()> {
        ranges.iter_mut().try_for_each(|(at, out)| self.read_at(*at, out)).map_err(failed)
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        MEMORY_USED.fetch_sub(self.memory.len(), Relaxed);
    }
}
