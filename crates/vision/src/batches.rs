//! Keeps a few batches under way. Each has a thread that reads its samples at once, and then waits
//! for its turn to decode them on all cores. So reading overlaps decoding, and batches end in order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, mem, process, thread};

use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Error, ErrorKind, Interrupt, Result, Source, threads, with_threads};

use crate::Loader;
use crate::epoch::{Batch, Epoch};

const MAX_PREFETCH: usize = 64;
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
    pipeline: Mutex<Pipeline>,
}

impl Loader {
    /// The batches of one epoch. They are decoded on as many [`threads`](sourcebook_core::threads)
    /// as this call has, from when the first is asked for.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if a setting is out of range, and
    /// [`Unsupported`](ErrorKind::Unsupported) if the source has no labelled samples. The iterator gives
    /// the errors of reading and decoding a sample.
    pub fn batches(&self, source: &Source) -> Result<Batches> {
        self.transform.validate()?;
        let refuse = |cause: String| Err(Error::invalid_argument(cause));
        let rank = self.rank;
        let world_size = self.world_size;
        let start = self.start_batch;
        if self.batch_size == 0 {
            return refuse("the batch size must be 1 or more".into());
        }
        if rank >= world_size {
            return refuse(format!("rank is {rank}, but must be below world_size, {world_size}"));
        }
        if self.prefetch > MAX_PREFETCH {
            return refuse(format!("prefetch is at most {MAX_PREFETCH}, not {}", self.prefetch));
        }
        let epoch = Epoch::new(self.clone(), source.clone())?;
        let count = epoch.num_batches();
        if start > count {
            return refuse(format!("start_batch is {start}, but the epoch has {count} batches"));
        }
        Ok(Batches::new(epoch, start..count, self.prefetch))
    }
}

impl Batches {
    fn new(epoch: Epoch, remaining: Range<usize>, prefetch: usize) -> Self {
        let epoch = Arc::new(epoch);
        let pipeline = Mutex::new(Pipeline::new());
        Self { epoch, remaining, prefetch, threads: threads(), skipped: 0, pipeline }
    }

    /// The number of the next batch, which is the `start_batch` that resumes here.
    pub fn next_batch(&self) -> usize {
        self.remaining.start
    }

    /// How many broken images were left out of the batches so far.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    fn report_skipped(&mut self, error: &Error) {
        self.skipped += 1;
        match self.skipped {
            ..MAX_NOTICES => notice(format!("skipped {error}")),
            MAX_NOTICES => notice(format!("skipped {error}; further ones are only counted")),
            _ => {}
        }
    }

    fn wait(&mut self) -> Result<Result<Batch>> {
        let pipeline = self.pipeline.get_mut().unwrap_or_else(PoisonError::into_inner);
        if pipeline.process != process::id() {
            *pipeline = Pipeline::new();
        }
        for batch in self.remaining.clone().take(self.prefetch + 1).skip(pipeline.jobs.len()) {
            pipeline.start(self.epoch.clone(), batch, self.threads)?;
        }
        pipeline.finish_first()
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
            batch.inspect(|batch| batch.skipped.iter().for_each(|error| self.report_skipped(error)))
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

struct Pipeline {
    /// The process that started the threads. A forked child has none of them.
    process: u32,
    jobs: VecDeque<Job>,
    /// This channel closes when the newest job has started on its last image, so the next may
    /// begin.
    last_turn: Option<Receiver<()>>,
    abandoned: Arc<AtomicBool>,
}

struct Job {
    result: Receiver<Result<Batch>>,
    thread: thread::JoinHandle<()>,
}

impl Pipeline {
    fn new() -> Self {
        let process = process::id();
        let abandoned = Arc::default();
        Self { process, jobs: VecDeque::new(), last_turn: None, abandoned }
    }

    fn start(&mut self, epoch: Arc<Epoch>, batch: usize, threads: usize) -> Result<()> {
        let (sender, result) = channel();
        let (turn_guard, turn) = channel::<()>();
        let earlier_turn = self.last_turn.replace(turn);
        let abandoned = self.abandoned.clone();
        let run = move || {
            let make = || {
                let samples = epoch.fetch(batch)?;
                earlier_turn.as_ref().map(Interrupt::receive).transpose()?;
                epoch.decode(samples, turn_guard, &abandoned)
            };
            let stop = abandoned.clone();
            let interrupt = Interrupt::when(move || stop.load(Relaxed));
            let _ = sender.send(interrupt.run(|| with_threads(threads, make)));
        };
        let thread = thread::Builder::new().name("sourcebook".into()).spawn(run)?;
        self.jobs.push_back(Job { result, thread });
        Ok(())
    }

    /// Waits for the oldest batch. The outer error is an interrupt, which leaves that batch
    /// running.
    fn finish_first(&mut self) -> Result<Result<Batch>> {
        let batch = Interrupt::receive(&self.jobs[0].result)?;
        if let Some(Err(panic)) = self.jobs.pop_front().map(|job| job.thread.join()) {
            std::panic::resume_unwind(panic);
        }
        batch.ok_or_else(|| Error::new(ErrorKind::Internal, "a batch was lost"))
    }
}

impl Drop for Pipeline {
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
