//! Fetches many spans of a file in one call, into memory that a thread keeps from read to read.

use std::cell::Cell;

use sourcebook_storage::Object;

use crate::{Error, ErrorKind, Result};

/// On a disk, reading through a gap up to this size is cheaper than another system call.
pub(super) const MAX_GAP: usize = 4096;
/// A thread keeps buffers up to this size, which saves their page faults.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// The memory that one thread needs for its share of a read.
#[derive(Default)]
pub(super) struct Buffers {
    pub(super) stored: Vec<u8>,
    pub(super) decoded: Vec<u8>,
}

impl Buffers {
    pub(super) fn with(work: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        thread_local! {
            static KEPT: Cell<Buffers> = Cell::default();
        }
        let mut buffers = KEPT.take();
        let result = work(&mut buffers);
        if buffers.stored.capacity() + buffers.decoded.capacity() <= MAX_KEPT_BYTES {
            KEPT.set(buffers);
        }
        result
    }
}

/// The bytes of each span, which is an offset and a length, one after another in `buffer`.
pub(super) fn fetch<'a>(
    object: &Object,
    spans: &[(u64, usize)],
    buffer: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    // A remote store merges neighbours itself, and drops the gaps as they arrive.
    let max_gap = if object.is_remote() { 0 } else { MAX_GAP as u64 };
    let end = |(offset, len): &(u64, usize)| offset.saturating_add(*len as u64);
    let is_near = |span: &(u64, usize), next: &(u64, usize)| {
        next.0.checked_sub(end(span)).is_some_and(|gap| gap <= max_gap)
    };
    let runs = || spans.chunk_by(is_near);
    let run_len = |run: &[(u64, usize)]| (end(&run[run.len() - 1]) - run[0].0) as usize;

    object.require(spans.iter().map(end).max().unwrap_or(0))?;
    grow(buffer, runs().map(run_len).sum())?;
    let mut rest = &mut buffer[..];
    let mut ranges = Vec::new();
    for run in runs() {
        ranges.extend(rest.split_off_mut(..run_len(run)).map(|target| (run[0].0, target)));
    }
    object.read_ranges(&mut ranges)?;

    let mut run_start = 0;
    let mut packed = 0;
    for run in runs() {
        for (offset, len) in run {
            let start = run_start + (offset - run[0].0) as usize;
            if start != packed {
                buffer.copy_within(start..start + len, packed);
            }
            packed += len;
        }
        run_start += run_len(run);
    }
    Ok(&buffer[..packed])
}

fn grow(buffer: &mut Vec<u8>, len: usize) -> Result<()> {
    if buffer.len() < len {
        *buffer = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| {
            Error::new(ErrorKind::OutOfMemory, format!("there is no memory to read {len} bytes"))
        })?;
    }
    Ok(())
}
