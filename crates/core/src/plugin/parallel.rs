//! Runs work on all cores, with threads that live only as long as the call.
//!
//! No pool is kept, so a forked child inherits nothing that could hang it. Calls that nest or run at
//! the same time share one budget of helper threads, so they do not multiply.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::{self, LocalKey};

use crate::{Interrupt, Result, trace};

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
    if let count @ 1.. = OWN_THREADS.get() {
        return count;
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
///
/// # Errors
///
/// Those of `work`, and [`Interrupted`](crate::ErrorKind::Interrupted) if the caller asks for a stop.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    // Each slot holds an item, and later its result. Only one thread ever locks it.
    let slots = Vec::from_iter(items.into_iter().map(|item| Mutex::new((Some(item), None))));
    for_each_index(slots.len(), &|index| {
        let mut slot = slots[index].lock().unwrap_or_else(PoisonError::into_inner);
        slot.1 = slot.0.take().map(&work).transpose()?;
        Ok(())
    })?;
    let slots = slots.into_iter().map(Mutex::into_inner);
    Ok(slots.filter_map(|slot| slot.ok()?.1).collect())
}

/// As [`map`], for work that reads files. If `is_remote`, it has dozens of threads, whatever the
/// number of cores, since they mostly wait for the network.
///
/// # Errors
///
/// Those of [`map`].
pub fn map_io<T: Send, R: Send>(
    is_remote: bool,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    waiting_if(is_remote, || map(items, work))
}

/// The threads behind [`map`]. This is not generic, so that it is compiled once and not for each caller.
fn for_each_index(count: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    let checked_work = |index| Interrupt::check().map_err(Into::into).and_then(|()| work(index));
    if count <= 1 {
        return (0..count).try_for_each(checked_work);
    }
    let next = AtomicUsize::new(0);
    let failures = Mutex::new(Vec::new());
    let take = || Some(next.fetch_add(1, Relaxed)).filter(|&index| index < count);
    let run = |index| {
        if let Err(error) = checked_work(index) {
            next.fetch_max(count, Relaxed);
            failures.lock().unwrap_or_else(PoisonError::into_inner).push((index, error));
        }
    };

    thread::scope(|scope| {
        let mut helpers = Vec::new();
        let (running, all_ended) = mpsc::channel::<()>();
        while let Some(index) = take() {
            // Asked before each item, since another call may have given its helpers back.
            while helpers.len() + 1 < count
                && next.load(Relaxed) < count
                && let Some(permit) = Permit::acquire()
            {
                let held = (permit, running.clone());
                let interrupt = Interrupt::current();
                let context = trace::Context::current();
                let own_threads = threads();
                let is_waiting = is_waiting();
                let help = move || {
                    let _held = held;
                    OWN_THREADS.set(own_threads);
                    IS_WAITING.set(is_waiting);
                    context.run(|| interrupt.run(|| std::iter::from_fn(take).for_each(run)));
                };
                // If the system has no thread to spare, the caller does the work.
                let Ok(helper) =
                    thread::Builder::new().name("sourcebook".into()).spawn_scoped(scope, help)
                else {
                    break;
                };
                helpers.push(helper);
            }
            run(index);
        }
        drop(running);
        // If this is interrupted, so are the helpers, and their errors say it.
        let _ = Interrupt::receive(&all_ended);
        for helper in helpers {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
    let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
    let earliest = failures.into_iter().min_by_key(|(index, _)| *index);
    earliest.map_or(Ok(()), |(_, error)| Err(error))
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
