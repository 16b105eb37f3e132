//! Device memory that is kept for reuse.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use opencl3::memory::ClMem;
use sourcebook_core::plugin::storage::PerProcess;
use sourcebook_core::{Error, ErrorKind, Result};

use crate::driver::{Done, Pinned, RawMemory};

const MAX_DEFAULT_CAP: usize = 1 << 30;
/// Bounds the search for a block, and the driver's own cost of tiny ones.
const MAX_IDLE_BLOCKS: usize = 4096;
/// A block serves a request that it exceeds by at most this fraction.
const SLACK_DIVISOR: usize = 8;

/// A device's store of freed memory, which later buffers take instead of asking the driver.
pub struct Pool {
    device_memory: usize,
    cap: AtomicUsize,
    state: PerProcess<State>,
}

/// What a [`Pool`] holds and has done. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Memory that buffers hold.
    pub in_use: usize,
    /// Freed memory that the pool keeps.
    pub idle: usize,
    /// How many times the driver was asked for memory.
    pub allocations: u64,
    /// How many times idle memory was taken instead.
    pub reuses: u64,
}

#[derive(Default)]
struct State {
    usage: Usage,
    /// The idle blocks, oldest first.
    idle: VecDeque<Block>,
    staging: Vec<Pinned>,
}

/// The driver calls with which a pool makes and clears the memory of its device.
pub(crate) trait Allocator {
    /// The size of the largest block, in bytes.
    fn max_size(&self) -> usize;

    /// New memory, for which the driver has found the room.
    fn allocate(&self, size: usize) -> Result<RawMemory>;

    fn zero(&self, memory: &RawMemory, offset: usize, len: usize) -> Result<()>;
}

/// One allocation, which is either idle in the pool or leased to a buffer.
pub(crate) struct Block {
    pub(crate) memory: RawMemory,
    pub(crate) capacity: usize,
    /// The bytes from here on are zero.
    pub(crate) dirty: usize,
    /// The last command that may still be using it.
    pub(crate) busy: Option<Done>,
    /// Whether a caller has had its handle.
    pub(crate) was_exposed: bool,
}

impl Block {
    /// Waits until the block's last user is done. A block that a caller still refers to is left to
    /// that caller.
    fn becomes_free(&mut self) -> bool {
        self.busy.take().is_none_or(|busy| busy.wait().is_ok())
            && (!self.was_exposed || self.memory.reference_count().is_ok_and(|count| count == 1))
    }
}

impl Pool {
    pub(crate) fn new(device_memory: usize) -> Self {
        let cap = (device_memory / 4).min(MAX_DEFAULT_CAP).into();
        Self { device_memory, cap, state: PerProcess::default() }
    }

    /// What the pool holds and has done.
    pub fn usage(&self) -> Usage {
        self.state.lock().usage
    }

    /// The most idle memory that the pool keeps. At first it is a quarter of the device's, up to 1 GiB.
    pub fn cap(&self) -> usize {
        self.cap.load(Relaxed)
    }

    /// Sets the [`cap`](Self::cap), and releases the oldest idle memory past it.
    pub fn set_cap(&self, bytes: usize) {
        self.cap.store(bytes, Relaxed);
        self.trim(bytes);
    }

    /// Gives all idle memory back to the driver, staging memory included.
    pub fn clear(&self) {
        let staging = std::mem::take(&mut self.state.lock().staging);
        drop(staging);
        self.trim(0);
    }

    /// A block whose bytes past `size` are zero, and whose others are an earlier buffer's.
    pub(crate) fn take(&self, device: &dyn Allocator, size: usize) -> Result<Block> {
        let mut block = match self.reuse(size) {
            Some(block) => block,
            None => self.new_block(device, size)?,
        };
        if block.dirty > size {
            let cleared = device.zero(&block.memory, size, block.dirty - size);
            cleared.inspect_err(|_| self.state.lock().usage.in_use -= block.capacity)?;
        }
        block.dirty = size;
        block.was_exposed = false;
        Ok(block)
    }

    fn reuse(&self, size: usize) -> Option<Block> {
        let mut fitting = std::iter::from_fn(|| self.take_idle(size));
        let block = fitting.find_map(|mut block| block.becomes_free().then_some(block))?;
        let usage = &mut self.state.lock().usage;
        usage.in_use += block.capacity;
        usage.reuses += 1;
        Some(block)
    }

    fn new_block(&self, device: &dyn Allocator, wanted: usize) -> Result<Block> {
        // A near miss shows that sizes vary. Rounding them up then bounds the number of blocks.
        let near = wanted - wanted / SLACK_DIVISOR..wanted;
        let varies = self.state.lock().idle.iter().any(|block| near.contains(&block.capacity));
        let step = if varies { ((1 << wanted.ilog2()) / SLACK_DIVISOR).max(1) } else { 1 };
        let size = wanted.next_multiple_of(step).min(device.max_size());
        let memory = self.allocate(size, || device.allocate(size))?;
        Ok(Block { memory, capacity: size, dirty: size, busy: None, was_exposed: false })
    }

    /// The oldest of the blocks that fit best, since it is the least likely to be busy.
    fn take_idle(&self, size: usize) -> Option<Block> {
        let mut state = self.state.lock();
        let fitting = size..=size + size / SLACK_DIVISOR;
        let capacities = || state.idle.iter().map(|block| block.capacity);
        let best = capacities().find(|capacity| *capacity == size);
        let best = best.or_else(|| capacities().filter(|found| fitting.contains(found)).min())?;
        let position = capacities().position(|capacity| capacity == best)?;
        state.usage.idle -= best;
        state.idle.remove(position)
    }

    fn allocate<T>(&self, size: usize, ask_driver: impl Fn() -> Result<T>) -> Result<T> {
        self.retrying(|| {
            self.reserve(size)?;
            ask_driver().inspect_err(|_| self.state.lock().usage.in_use -= size)
        })
        .inspect(|_| self.state.lock().usage.allocations += 1)
    }

    /// A driver may grant more than the device has, and fail or kill the process later.
    fn reserve(&self, size: usize) -> Result<()> {
        let usage = &mut self.state.lock().usage;
        let held = usage.in_use + usage.idle;
        let all = self.device_memory;
        if held + size > all {
            let cause =
                format!("no room for {size} bytes: buffers hold {held} of the device's {all}");
            return Err(Error::new(ErrorKind::OutOfMemory, cause));
        }
        usage.in_use += size;
        Ok(())
    }

    /// If memory runs out, empties the pool and tries once more.
    pub(crate) fn retrying<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                // The driver frees a block only once its commands have ended.
                let busy =
                    Vec::from_iter(self.state.lock().idle.iter().flat_map(|b| b.busy.clone()));
                busy.iter().for_each(|command| drop(command.wait()));
                self.clear();
                attempt()
            }
            outcome => outcome,
        }
    }

    pub(crate) fn give_back(&self, block: Block, is_reusable: bool) {
        let cap = self.cap();
        let mut state = self.state.lock();
        state.usage.in_use -= block.capacity;
        if is_reusable && block.capacity <= cap {
            state.usage.idle += block.capacity;
            state.idle.push_back(block);
        }
        drop(state);
        self.trim(cap);
    }

    fn trim(&self, most: usize) {
        // Declared first, so that the driver is called after the lock is released.
        let mut released = Vec::new();
        let mut state = self.state.lock();
        while (state.usage.idle > most || state.idle.len() > MAX_IDLE_BLOCKS)
            && let Some(block) = state.idle.pop_front()
        {
            state.usage.idle -= block.capacity;
            released.push(block);
        }
    }

    pub(crate) fn take_staging(&self) -> Option<Pinned> {
        self.state.lock().staging.pop()
    }

    /// Keeps a slot for the next upload, since pinning pages is slow.
    pub(crate) fn keep_staging(&self, slot: Pinned, most: usize) {
        let mut state = self.state.lock();
        if state.staging.len() < most {
            state.staging.push(slot);
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("cap", &self.cap()).field("usage", &self.usage()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// The outcome of an allocation whose first `failures` attempts fail, and the number of attempts.
    fn attempts(pool: &Pool, failures: usize, kind: ErrorKind) -> (bool, usize) {
        let count = Cell::new(0);
        let outcome = pool.allocate(10, || match count.replace(count.get() + 1) < failures {
            true => Err(Error::new(kind, "refused")),
            false => Ok(()),
        });
        (outcome.is_ok(), count.get())
    }

    #[test]
    fn the_driver_is_asked_once_more_if_it_is_out_of_memory() {
        let pool = Pool::new(100);
        assert_eq!(attempts(&pool, 1, ErrorKind::OutOfMemory), (true, 2));
        assert_eq!(attempts(&pool, 9, ErrorKind::OutOfMemory), (false, 2));
        assert_eq!(attempts(&pool, 1, ErrorKind::Io), (false, 1));
        assert_eq!((pool.usage().in_use, pool.usage().allocations), (10, 1));
    }
}
