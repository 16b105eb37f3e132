//! Keeps a few batches under way. Each has a thread that reads its samples at once, and then waits
//! for its turn to decode them on all cores. So reading overlaps decoding, and batches end in order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, mem, process, thread};

use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Error, ErrorKind, Interrupt, Result, threads, with_threads};

use crate::Batch;
use crate::batch::Epoch;

const MAX_NOTICES: usize = 10;

/// The batches of one epoch, from [`Loader::batches`](crate::Loader::batches).
///
/// An error takes the place of its batch, and the later ones follow. After an [`Interrupt`] the same
/// batch can be asked for again. Dropping the iterator ends its threads.
pub struct Batches {
    epoch: Arc<Epoch>,
    /// The batches that the caller has yet to get.
    remaining: Range<usize>,
    prefetch: usize,
    threads: usize,
    skipped: usize,
    /// The mutex is never contended; it makes the iterator `Sync`.
    under_way: Mutex<UnderWay>,
}

impl Batches {
    pub(crate) fn new(epoch: Epoch, remaining: Range<usize>, prefetch: usize) -> Self {
        let epoch = Arc::new(epoch);
        let under_way = Mutex::new(UnderWay::new());
        Self { epoch, remaining, prefetch, threads: threads(), skipped: 0, under_way }
    }

    /// The number of the next batch, which is the `start_batch` that resumes here.
    pub fn next_batch(&self) -> usize {
        self.remaining.start
    }

    /// How many broken images were left out of the batches so far.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    fn count(&mut self, fault: &Error) {
        self.skipped += 1;
        match self.skipped {
            ..MAX_NOTICES => notice(format!("skipped {fault}")),
            MAX_NOTICES => notice(format!("skipped {fault}; further ones are only counted")),
            _ => {}
        }
    }

    fn wait(&mut self) -> Result<Result<Batch>> {
        let under_way = self.under_way.get_mut().unwrap_or_else(PoisonError::into_inner);
        if under_way.process != process::id() {
            *under_way = UnderWay::new();
        }
        for batch in self.remaining.clone().take(self.prefetch + 1).skip(under_way.jobs.len()) {
            under_way.start(self.epoch.clone(), batch, self.threads)?;
        }
        under_way.finish_first()
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        if self.remaining.is_empty() {
            return None;
        }
        Some(self.wait().and_then(|batch| {
            self.remaining.start += 1;
            batch.inspect(|batch| batch.skipped.iter().for_each(|fault| self.count(fault)))
        }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.remaining.size_hint()
    }
}

impl ExactSizeIterator for Batches {}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("remaining", &self.remaining).finish_non_exhaustive()
    }
}

struct UnderWay {
    /// A forked child has none of these threads.
    process: u32,
    jobs: VecDeque<Job>,
    /// Hangs up when the newest job's turn is over.
    last_turn: Option<Receiver<()>>,
    abandoned: Arc<AtomicBool>,
}

struct Job {
    result: Receiver<Result<Batch>>,
    thread: thread::JoinHandle<()>,
}

impl UnderWay {
    fn new() -> Self {
        let process = process::id();
        let abandoned = Arc::default();
        Self { process, jobs: VecDeque::new(), last_turn: None, abandoned }
    }

    fn start(&mut self, epoch: Arc<Epoch>, batch: usize, threads: usize) -> Result<()> {
        let (sender, result) = channel();
        let (baton, turn) = channel::<()>();
        let earlier_turn = self.last_turn.replace(turn);
        let abandoned = self.abandoned.clone();
        let run = move || {
            let make = || {
                let samples = epoch.fetch(batch)?;
                earlier_turn.as_ref().map(Interrupt::receive).transpose()?;
                epoch.decode(samples, baton, &abandoned)
            };
            let stop = abandoned.clone();
            let interrupt = Interrupt::when(move || stop.load(Relaxed));
            let _ = sender.send(interrupt.run(|| with_threads(threads, make)));
        };
        let thread = thread::Builder::new().name("sourcebook".into()).spawn(run)?;
        self.jobs.push_back(Job { result, thread });
        Ok(())
    }

    /// The outer error leaves the batch under way.
    fn finish_first(&mut self) -> Result<Result<Batch>> {
        let batch = Interrupt::receive(&self.jobs[0].result)?;
        if let Some(Err(panic)) = self.jobs.pop_front().map(|job| job.thread.join()) {
            std::panic::resume_unwind(panic);
        }
        batch.ok_or_else(|| Error::new(ErrorKind::Internal, "a batch was lost"))
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        let jobs = mem::take(&mut self.jobs);
        let last_turn = self.last_turn.take();
        if self.process != process::id() {
            // The parent's threads may have held the channels' locks at the fork.
            return mem::forget((jobs, last_turn));
        }
        self.abandoned.store(true, Relaxed);
        for job in jobs {
            let _ = job.thread.join();
        }
    }
}
