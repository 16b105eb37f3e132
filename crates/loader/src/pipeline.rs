//! Keeps a few batches under way. Each has a thread that reads its rows at once, and then waits for its
//! turn to decode them on all cores. So reading overlaps decoding, and batches end in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::{iter, mem, process, thread};

use sourcebook_core::plugin::{parallel, storage};
use sourcebook_core::{Error, ErrorKind, Interrupt, Result, with_threads};

/// An epoch, whatever its kind of batch.
pub(crate) trait Maker<B>: Send + Sync {
    fn make(&self, batch: usize, turn: Turn) -> Result<Made<B>>;

    /// Reads what later batches will need. It is called once this batch has been handed over.
    fn read_ahead(&self, batch: usize);

    /// Frees what only the batches before this one need.
    fn release_before(&self, batch: usize);
}

pub(crate) struct Made<B> {
    pub(crate) batch: B,
    /// Why each broken row was left out.
    pub(crate) skipped: Vec<String>,
}

/// A batch's place in the queue for the cores.
pub struct Turn {
    /// This channel closes when the batch before has started on its last item.
    earlier: Option<Receiver<()>>,
    own: Sender<()>,
    abandoned: Arc<AtomicBool>,
}

impl Turn {
    /// Waits for the turn, and then applies `work` to the items on all threads.
    ///
    /// # Errors
    ///
    /// [`Interrupted`](ErrorKind::Interrupted) if the batch is no longer wanted.
    pub fn map<T: Send, R: Send>(
        self,
        items: Vec<T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        let Self { earlier, own, abandoned } = self;
        earlier.as_ref().map(Interrupt::receive).transpose()?;
        let guards = iter::repeat_n(None, items.len().saturating_sub(1)).chain([Some(own)]);
        parallel::map(items.into_iter().zip(guards), |(item, guard)| {
            // With a limit of one thread, the guard is held until the end so that batches do not
            // overlap.
            let _held = guard.filter(|_| parallel::threads() == 1);
            if abandoned.load(Relaxed) {
                return Err(storage::Error::Interrupted.into());
            }
            Ok(work(item))
        })
    }
}

pub(crate) struct Pipeline<B> {
    /// The process that started the threads. A forked child has none of them.
    process: u32,
    jobs: VecDeque<Job<B>>,
    /// Threads whose batches have been taken, but which may still be reading ahead.
    lingering: Vec<JoinHandle<()>>,
    last_turn: Option<Receiver<()>>,
    abandoned: Arc<AtomicBool>,
}

struct Job<B> {
    result: Receiver<Result<Made<B>>>,
    thread: JoinHandle<()>,
}

impl<B: Send + 'static> Pipeline<B> {
    pub(crate) fn new() -> Self {
        Self {
            process: process::id(),
            jobs: VecDeque::new(),
            lingering: Vec::new(),
            last_turn: None,
            abandoned: Arc::default(),
        }
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    /// How many batches have been started and not yet taken.
    pub(crate) fn len(&self) -> usize {
        self.jobs.len()
    }

    pub(crate) fn start(
        &mut self,
        maker: Arc<dyn Maker<B>>,
        batch: usize,
        threads: usize,
    ) -> Result<()> {
        let (sender, result) = channel();
        let (own, next) = channel();
        let abandoned = self.abandoned.clone();
        let turn =
            Turn { earlier: self.last_turn.replace(next), own, abandoned: abandoned.clone() };
        let work = move || {
            let made = maker.make(batch, turn);
            let is_made = made.is_ok();
            if sender.send(made).is_ok() && is_made {
                maker.read_ahead(batch);
            }
        };
        let run = move || {
            Interrupt::when(move || abandoned.load(Relaxed)).run(|| with_threads(threads, work));
        };
        let thread = thread::Builder::new().name("sourcebook".into()).spawn(run)?;
        self.jobs.push_back(Job { result, thread });
        Ok(())
    }

    /// Waits for the oldest batch. The outer error is an interrupt, which leaves that batch running.
    pub(crate) fn finish_first(&mut self) -> Result<Result<Made<B>>> {
        let made = Interrupt::receive(&self.jobs[0].result)?;
        let thread = self.jobs.pop_front().map(|job| job.thread);
        let Some(made) = made else {
            if let Some(Err(panic)) = thread.map(JoinHandle::join) {
                std::panic::resume_unwind(panic);
            }
            return Err(Error::new(ErrorKind::Internal, "a batch was lost"));
        };
        self.lingering.retain(|thread| !thread.is_finished());
        self.lingering.extend(thread);
        Ok(made)
    }
}

impl<B> Drop for Pipeline<B> {
    fn drop(&mut self) {
        let jobs = mem::take(&mut self.jobs);
        let lingering = mem::take(&mut self.lingering);
        let last_turn = self.last_turn.take();
        if self.process != process::id() {
            // The parent's threads may have held the channels' locks at the fork.
            return mem::forget((jobs, lingering, last_turn));
        }
        self.abandoned.store(true, Relaxed);
        for thread in jobs.into_iter().map(|job| job.thread).chain(lingering) {
            let _ = thread.join();
        }
    }
}
