//! Stops long work early. This lives in the storage crate because all long work reads, and every
//! read checks for an interrupt.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::{Error, Result};

const POLL_EVERY: Duration = Duration::from_millis(100);

thread_local! {
    static CURRENT: RefCell<Interrupt> = const { RefCell::new(Interrupt(None)) };
}

/// A way to stop the reads of one piece of work, on all of its threads.
///
/// ```
/// # use std::sync::{Arc, atomic::{AtomicBool, Ordering}};
/// # use sourcebook_storage::Interrupt;
/// # let cancelled = Arc::new(AtomicBool::new(false));
/// # let read_everything = || ();
/// Interrupt::when(move || cancelled.load(Ordering::Relaxed)).run(read_everything);
/// ```
#[derive(Clone, Default)]
pub struct Interrupt(Option<Arc<Inner<dyn Fn() -> bool + Send + Sync>>>);

struct Inner<F: ?Sized> {
    owner: ThreadId,
    started: Instant,
    /// How many periods had passed at the last poll.
    polled: AtomicU64,
    stopped: AtomicBool,
    should_stop: F,
}

impl Interrupt {
    /// Stops once `should_stop` says so. It is asked about ten times a second, and only on the
    /// thread that calls this.
    pub fn when(should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let owner = thread::current().id();
        let started = Instant::now();
        Self(Some(Arc::new(Inner {
            owner,
            started,
            polled: 0.into(),
            stopped: false.into(),
            should_stop,
        })))
    }

    /// Stops the work now, whatever its condition says. Any thread may call this on a clone of an
    /// interrupt that [`when`](Self::when) made.
    pub fn stop(&self) {
        if let Some(inner) = &self.0 {
            inner.stopped.store(true, Relaxed);
        }
    }

    /// The interrupt that applies to this thread. Pass it to any thread that shares the work.
    pub fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or_default()
    }

    /// Runs `work`, whose reads fail with an "interrupted" error once it is time to stop.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Interrupt);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(std::mem::take(&mut self.0));
            }
        }

        let _restore = Restore(CURRENT.replace(self));
        work()
    }

    /// Fails if this thread's work should stop. A long loop that reads nothing should call it.
    ///
    /// # Errors
    ///
    /// [`Error::Interrupted`] once it is time to stop.
    pub fn check() -> Result<()> {
        let Some(inner) = Self::current().0 else { return Ok(()) };
        let periods = (inner.started.elapsed().as_millis() / POLL_EVERY.as_millis()) as u64;
        if periods > inner.polled.load(Relaxed) && inner.owner == thread::current().id() {
            inner.polled.store(periods, Relaxed);
            if !inner.stopped.load(Relaxed) && (inner.should_stop)() {
                inner.stopped.store(true, Relaxed);
            }
        }
        if inner.stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Waits for a message from another thread, and checks for an interrupt meanwhile. It gives
    /// `None` once the sender is gone.
    ///
    /// # Errors
    ///
    /// Those of [`check`](Self::check).
    pub fn receive<T>(receiver: &Receiver<T>) -> Result<Option<T>> {
        loop {
            match receiver.recv_timeout(POLL_EVERY) {
                Err(RecvTimeoutError::Timeout) => Self::check()?,
                received => return Ok(received.ok()),
            }
        }
    }
}

impl std::fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Interrupt").finish_non_exhaustive()
    }
}
