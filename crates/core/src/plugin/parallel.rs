//! Runs work on all cores, with threads that live only as long as the call.
//!
//! No pool is kept, so a forked child inherits nothing that could hang it. Calls that nest or run at
//! the same time share one budget of helper threads, so they do not multiply.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::{self, LocalKey};

use crate::{Interrupt, Result};

/// The number of threads, or 0 until it is first asked for.
static THREADS: AtomicUsize = AtomicUsize::new(0);
/// The process id in the high half, and its running helpers in the low half. A forked child sees
/// another id there, and counts from zero.
static HELPERS: AtomicU64 = AtomicU64::new(0);
/// The same for helpers that mostly wait for the network.
static WAITING_HELPERS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// What [`with_threads`] said, or 0.
    static OWN_THREADS: Cell<usize> = const { Cell::new(0) };
    static IS_WAITING: Cell<bool> = const { Cell::new(false) };
}

/// How many threads a read uses, its caller's included: what [`set_threads`] said, or else
/// `SOURCEBOOK_THREADS`, or else one for each core.
pub fn threads() -> usize {
    if let own @ 1.. = OWN_THREADS.get() {
        return own;
    }
    if THREADS.load(Relaxed) == 0 {
        let chosen = std::env::var("SOURCEBOOK_THREADS").ok().and_then(|n| n.trim().parse().ok());
        let count =
            chosen.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let _ = THREADS.compare_exchange(0, count, Relaxed, Relaxed);
    }
    THREADS.load(Relaxed).max(1)
}

/// Sets [`threads`] for this process. Zero restores the default.
pub fn set_threads(count: usize) {
    THREADS.store(count, Relaxed);
}

/// Runs `work` with another number of [`threads`] for the reads that this thread starts. Zero means
/// the process's number.
pub fn with_threads<T>(count: usize, work: impl FnOnce() -> T) -> T {
    with_setting(&OWN_THREADS, count, work)
}

/// Runs `work`. If `is_remote`, each [`map`] within it has dozens of threads, whatever the number of
/// cores, since they mostly wait for the network.
pub fn waiting_if<T>(is_remote: bool, work: impl FnOnce() -> T) -> T {
    with_setting(&IS_WAITING, is_remote, work)
}

/// Runs `work` with another value in one of this thread's settings, and restores it even on a panic.
fn with_setting<V: Copy, T>(
    setting: &'static LocalKey<Cell<V>>,
    value: V,
    work: impl FnOnce() -> T,
) -> T {
    struct Restore<V: Copy + 'static>(&'static LocalKey<Cell<V>>, V);

    impl<V: Copy> Drop for Restore<V> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }

    let _restore = Restore(setting, setting.replace(value));
    work()
}

/// Whether this thread runs within [`waiting_if`] on remote data.
pub(crate) fn is_waiting() -> bool {
    IS_WAITING.get()
}

/// How many threads a [`map`] may have here.
pub(crate) fn workers() -> usize {
    if is_waiting() { threads().max(sourcebook_storage::max_requests()) } else { threads() }
}

/// Applies `work` to every item, and gives the results in order. After a failure no new item is
/// started, and the error of the earliest item is returned.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items = Vec::from_iter(items);
    if items.len() == 1 {
        Interrupt::check()?;
        return items.into_iter().map(work).collect();
    }
    let queue = Mutex::new(items.into_iter().enumerate());
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let count = queue().len();
    let failed = AtomicBool::new(false);
    let take = || if failed.load(Relaxed) { None } else { queue().next() };
    let run = |(index, item)| {
        let result = Interrupt::check().map_err(Into::into).and_then(|()| work(item));
        (index, result.inspect_err(|_| failed.store(true, Relaxed)))
    };

    let mut results = thread::scope(|scope| {
        let mut results = Vec::new();
        let mut helpers = Vec::new();
        let (running, all_ended) = mpsc::channel::<()>();
        while let Some(job) = take() {
            // Asked before each item, since another call may have given its helpers back.
            while helpers.len() + 1 < count
                && queue().len() > 0
                && let Some(permit) = Permit::acquire()
            {
                let held = (permit, running.clone());
                let interrupt = Interrupt::current();
                let own_threads = threads();
                let is_waiting = is_waiting();
                let help = move || {
                    let _held = held;
                    OWN_THREADS.set(own_threads);
                    IS_WAITING.set(is_waiting);
                    interrupt.run(|| Vec::from_iter(std::iter::from_fn(take).map(run)))
                };
                // If the system has no thread to spare, the caller does the work.
                let Ok(helper) =
                    thread::Builder::new().name("sourcebook".into()).spawn_scoped(scope, help)
                else {
                    break;
                };
                helpers.push(helper);
            }
            results.push(run(job));
        }
        drop(running);
        // If this is interrupted, so are the helpers, and their errors say it.
        let _ = Interrupt::receive(&all_ended);
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The right to run one helper thread.
struct Permit(&'static AtomicU64);

impl Permit {
    fn acquire() -> Option<Self> {
        let helpers = if is_waiting() { &WAITING_HELPERS } else { &HELPERS };
        let process = u64::from(std::process::id()) << 32;
        let limit = workers() as u64 - 1;
        let one_more = |state: u64| {
            let running = if state >> 32 == process >> 32 { state - process } else { 0 };
            (running < limit).then_some(process + running + 1)
        };
        helpers.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Self(helpers))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn results_keep_their_order_when_calls_nest() {
        let sums = map(0..50usize, |n| Ok(map(0..n, Ok)?.into_iter().sum::<usize>())).unwrap();
        assert_eq!(sums, Vec::from_iter((0..50).map(|n| (0..n).sum::<usize>())));
    }

    #[test]
    fn the_earliest_failure_is_reported() {
        let result = map(0..1000, |n| if n < 500 { Ok(n) } else { Err(Error::invalid_data(n)) });
        assert_eq!(result.unwrap_err().to_string(), "500");
    }
}
