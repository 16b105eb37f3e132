use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// A mutex around a cache, of which each process has its own.
///
/// A fork copies a locked mutex, but not the thread that would unlock it. So a child leaves its
/// parent's value alone, and starts from the default.
#[derive(Debug)]
pub struct PerProcess<T> {
    process: u32,
    value: Mutex<T>,
    child: OnceLock<Box<Self>>,
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        Self { process: std::process::id(), value: Mutex::default(), child: OnceLock::new() }
    }
}

impl<T: Default> PerProcess<T> {
    /// Locks this process's value.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let process = std::process::id();
        let mut slot = self;
        while slot.process != process {
            slot = slot.child.get_or_init(Box::default);
        }
        slot.value.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
