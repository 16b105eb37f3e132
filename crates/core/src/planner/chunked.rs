//! Reads elements of an array that is stored in chunks.

#![allow(unsafe_code, reason = "threads share the result")]

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use sourcebook_storage::{Object, Part};

use super::ArrayRequest;
use super::cache::{Admission, ChunkCache};
use super::chunk_grid::TouchedChunks;
use super::chunked_array::{ChunkFiles, ChunkedArray, StoredChunk};
use super::contiguous::read_walks;
use super::fetch::{Buffers, fetch};
use super::scatter::SharedResult;
use super::walk::Offsets;
use crate::data::byte_len;
use crate::plugin::parallel;
use crate::{DType, Error, Result};

/// Chunks are located this many at a time, which bounds the memory of the plan.
const CHUNKS_AT_A_TIME: usize = 1 << 16;
/// A task decodes at least this much, which repays the start of a thread.
const MIN_TASK_BYTES: usize = 128 << 10;
/// A task fetches at most this much from a disk, so that it is still in the processor's cache when it
/// is decoded.
const LOCAL_FETCH_BYTES: usize = 256 << 10;
const REMOTE_FETCH_BYTES: usize = 2 << 20;
const MAX_TASK_CHUNKS: usize = 1024;
/// Enough tasks for each thread that they all end at about the same time.
const TASKS_PER_THREAD: usize = 16;
/// Larger remote chunks get one thread for each core and not dozens, since each thread holds one.
const MAX_WAITING_CHUNK_BYTES: usize = 4 << 20;
/// Larger remote chunks that are files cannot be split among requests, so as many of them wait at once as
/// fit in this.
const WAITING_FILES_BYTES: usize = 256 << 20;
/// Opening a file costs about as much as decoding this many bytes.
const OPEN_COST: usize = 8 << 10;
/// Taking an element out of the cache costs about as much as copying this many bytes.
const ELEMENT_COST: usize = 8;
/// An uncompressed chunk up to this size costs about as much to fetch whole as in part.
const SMALL_LOCAL_CHUNK: usize = 8 << 10;
const SMALL_REMOTE_CHUNK: usize = 256 << 10;

impl ArrayRequest {
    /// Reads the elements from the chunks that hold them. Each is taken from the cache, or else is
    /// fetched and decoded once.
    ///
    /// # Errors
    ///
    /// Those of `array`'s methods and of reading its files. [`Internal`](crate::ErrorKind::Internal) if
    /// its chunks do not fit its shape.
    pub fn read_chunked(&self, array: &dyn ChunkedArray, out: &mut [u8]) -> Result<()> {
        let Some(size) = self.element_size(out) else { return Ok(()) };
        let chunk_shape = array.chunk_shape();
        let chunk_bytes = byte_len(&DType::Void(size), chunk_shape)?;
        if chunk_bytes == 0 || [array.shape().len(), chunk_shape.len()] != [self.axes.len(); 2] {
            return Err(Error::internal("the driver's chunks do not fit its array"));
        }
        let touched = TouchedChunks::new(self, array.shape(), chunk_shape, size);
        let count = touched.count();
        let read = ChunkedRead {
            array,
            touched,
            chunk_bytes,
            result: SharedResult::new(out, size),
            admission: OnceLock::new(),
            fill_chunk: OnceLock::new(),
        };
        for first in (0..count).step_by(CHUNKS_AT_A_TIME) {
            read.read_batch(first..count.min(first + CHUNKS_AT_A_TIME), self)?;
        }
        Ok(())
    }
}

struct ChunkedRead<'a> {
    array: &'a dyn ChunkedArray,
    touched: TouchedChunks,
    chunk_bytes: usize,
    result: SharedResult<'a>,
    /// Whether chunks that are only partly used go into the cache. The first miss decides.
    admission: OnceLock<Admission>,
    /// A whole chunk of a fill value that is longer than one element.
    fill_chunk: OnceLock<Vec<u8>>,
}

/// A touched chunk, by its index among them, and where its elements come from.
///
/// Each index is in one job and each job is run once, so no two threads write the same elements.
struct Job {
    index: usize,
    origin: Origin,
}

enum Origin {
    Cached(Arc<Vec<u8>>),
    Unwritten,
    /// The chunk is fetched whole.
    Whole(StoredChunk),
    /// Only the wanted parts of a raw chunk are fetched.
    Parts(StoredChunk),
    /// The chunk is a file of its own, which may turn out to be missing.
    File,
}

impl Job {
    fn fetched_whole(&self) -> Option<&StoredChunk> {
        match &self.origin {
            Origin::Whole(chunk) => Some(chunk),
            _ => None,
        }
    }
}

impl ChunkedRead<'_> {
    fn read_batch(&self, indices: Range<usize>, request: &ArrayRequest) -> Result<()> {
        let numbers = Vec::from_iter(indices.clone().map(|index| self.touched.number(index)));
        let cached = self.array.cache().get_all::<Vec<u8>>(&numbers)?;
        let mut jobs = Vec::with_capacity(numbers.len());
        let mut missed = Vec::new();
        for (index, chunk) in indices.zip(cached) {
            match chunk {
                Some(chunk) => jobs.push(Job { index, origin: Origin::Cached(chunk) }),
                None => missed.push(index),
            }
        }
        if !missed.is_empty() {
            if request.keeps_chunks && self.admission.get().is_none() {
                // The other files of a joined array are taken to want as much as this one.
                let count = self.touched.count_partial().saturating_mul(request.parts);
                let bytes = count.saturating_mul(self.chunk_bytes);
                let _ = self.admission.set(self.array.cache().admission(bytes)?);
            }
            self.locate(&missed, &mut jobs)?;
        }
        if jobs.len() == 1 {
            return self.run(&jobs);
        }
        let is_remote = parallel::is_waiting() && !missed.is_empty();
        let waits = is_remote && self.chunk_bytes <= MAX_WAITING_CHUNK_BYTES;
        let mut threads = parallel::threads();
        if is_remote && !waits && self.array.chunk_files().is_some() {
            threads = threads.max(parallel::workers().min(WAITING_FILES_BYTES / self.chunk_bytes));
        }
        let tasks = self.tasks(&jobs, is_remote);
        let run_all = || parallel::map_io(waits, tasks, |task| self.run(task));
        parallel::with_threads(threads, run_all).map(drop)
    }

    /// Adds a job for each of these chunks, in the order in which they are stored.
    fn locate(&self, indices: &[usize], jobs: &mut Vec<Job>) -> Result<()> {
        if self.array.chunk_files().is_some() {
            jobs.extend(indices.iter().map(|&index| Job { index, origin: Origin::File }));
            return Ok(());
        }
        let small = |chunk: &StoredChunk| match chunk.object.is_remote() {
            true => SMALL_REMOTE_CHUNK,
            false => SMALL_LOCAL_CHUNK,
        };
        let numbers = Vec::from_iter(indices.iter().map(|index| self.touched.number(*index)));
        let chunks = self.array.locate(&numbers)?;
        if chunks.len() != numbers.len() {
            return Err(Error::internal("the driver did not locate every chunk"));
        }
        for (&index, chunk) in indices.iter().zip(chunks) {
            let origin = match chunk {
                None => Origin::Unwritten,
                Some(chunk) if chunk.is_raw && chunk.len() != self.chunk_bytes => {
                    return Err(self.wrong_size(index, chunk.len()));
                }
                Some(chunk) if chunk.is_raw && self.is_cheaper_in_parts(index, small(&chunk)) => {
                    Origin::Parts(chunk)
                }
                Some(chunk) => Origin::Whole(chunk),
            };
            jobs.push(Job { index, origin });
        }
        jobs.sort_by(|first, second| match (first.fetched_whole(), second.fetched_whole()) {
            (Some(first), Some(second)) => first.storage_order(second),
            (first, second) => first.is_some().cmp(&second.is_some()),
        });
        Ok(())
    }

    /// Whether to read only parts of a raw chunk. One of up to `small` bytes is always read whole.
    fn is_cheaper_in_parts(&self, index: usize, small: usize) -> bool {
        let is_large = self.chunk_bytes > MAX_WAITING_CHUNK_BYTES;
        self.chunk_bytes > small && (is_large || !self.touched.is_whole(index))
    }

    /// Groups the jobs into the units that a thread takes. Each fetches from one file, in one call.
    fn tasks<'j>(&self, jobs: &'j [Job], is_remote: bool) -> Vec<&'j [Job]> {
        let work = |job: &Job| match job.origin {
            Origin::Whole(_) => self.chunk_bytes,
            // A remote read waits, so it gets a thread of its own.
            Origin::Parts(_) | Origin::File if is_remote => REMOTE_FETCH_BYTES,
            Origin::File => self.chunk_bytes.saturating_add(OPEN_COST),
            _ => {
                let element_cost = self.result.element_size().max(ELEMENT_COST);
                self.touched.count_elements(job.index) * element_cost
            }
        };
        let total = jobs.iter().map(work).fold(0, usize::saturating_add);
        let max_work = match is_remote {
            true => REMOTE_FETCH_BYTES,
            false => (total / parallel::threads() / TASKS_PER_THREAD).max(MIN_TASK_BYTES),
        };
        let max_stored = if is_remote { REMOTE_FETCH_BYTES } else { LOCAL_FETCH_BYTES };

        let mut tasks = Vec::new();
        let mut rest = jobs;
        while let Some(first) = rest.first() {
            let object = first.fetched_whole().map(|chunk| &chunk.object);
            let mut task_work = 0usize;
            let mut task_stored = 0usize;
            let joins = |job: &&Job| {
                let has_room = task_work < max_work && task_stored < max_stored;
                task_work = task_work.saturating_add(work(job));
                let Some(chunk) = job.fetched_whole() else { return has_room && object.is_none() };
                task_stored = task_stored.saturating_add(chunk.len());
                has_room && object.is_some_and(|object| object.is_same(&chunk.object))
            };
            let count = rest.iter().take(MAX_TASK_CHUNKS).take_while(joins).count();
            tasks.extend(rest.split_off(..count));
        }
        tasks
    }

    fn run(&self, task: &[Job]) -> Result<()> {
        if let Some(first) = task[0].fetched_whole() {
            return Buffers::with(&mut |buffers| {
                self.fetch_and_decode(&first.object, task, buffers)
            });
        }
        for job in task {
            match &job.origin {
                Origin::Cached(chunk) => self.scatter(job, chunk),
                Origin::Unwritten => self.fill(job),
                Origin::Parts(chunk) | Origin::Whole(chunk) => self.read_parts(job, chunk)?,
                Origin::File => {
                    let gone = || Error::internal("the driver's chunks no longer have files");
                    let files = self.array.chunk_files().ok_or_else(gone)?;
                    Buffers::with(&mut |buffers| self.read_file(job, files, buffers))?;
                }
            }
        }
        Ok(())
    }

    fn fetch_and_decode(&self, object: &Object, task: &[Job], buffers: &mut Buffers) -> Result<()> {
        let chunks = || task.iter().filter_map(|job| Some((job, job.fetched_whole()?)));
        let spans = Vec::from_iter(chunks().map(|(_, chunk)| (chunk.range.start, chunk.len())));
        let mut rest = fetch(object, &spans, &mut buffers.stored)?;
        for (job, chunk) in chunks() {
            let stored = rest.split_off(..chunk.len()).unwrap_or_default();
            self.decode(job, chunk, stored, &mut buffers.decoded)?;
        }
        Ok(())
    }

    fn read_file(&self, job: &Job, files: &dyn ChunkFiles, buffers: &mut Buffers) -> Result<()> {
        let location = files.location(self.touched.number(job.index));
        // Parts of a remote file cost a second round trip, which only a large chunk repays.
        let small = if location.is_remote() { MAX_WAITING_CHUNK_BYTES } else { SMALL_LOCAL_CHUNK };
        let in_parts = files.is_raw() && self.is_cheaper_in_parts(job.index, small);
        let part =
            if in_parts { Part::Start(1) } else { Part::Whole { max_bytes: files.max_bytes() } };
        let Some(file) = files.storage().fetch(&location, part, &mut buffers.stored)? else {
            self.fill(job);
            return Ok(());
        };
        let range = 0..file.size();
        let chunk = StoredChunk { is_raw: files.is_raw(), ..StoredChunk::new(file, range) };
        if chunk.is_raw && chunk.len() != self.chunk_bytes {
            return Err(self.wrong_size(job.index, chunk.len()).in_file(location));
        }
        match in_parts {
            true => self.read_parts(job, &chunk),
            false => self.decode(job, &chunk, &buffers.stored, &mut buffers.decoded),
        }
    }

    fn read_parts(&self, job: &Job, chunk: &StoredChunk) -> Result<()> {
        let walks = self.touched.walks(job.index);
        // SAFETY: see `Job`.
        unsafe { read_walks(&chunk.object, chunk.range.start, walks, &self.result) }
    }

    /// Decodes a chunk, copies the wanted elements out of it, and offers it to the cache.
    fn decode(
        &self,
        job: &Job,
        chunk: &StoredChunk,
        stored: &[u8],
        decoded: &mut Vec<u8>,
    ) -> Result<()> {
        let number = self.touched.number(job.index);
        if !chunk.is_raw {
            self.array.decode(number, chunk, stored, decoded)?;
            ChunkCache::count_decoded();
        }
        let elements = if chunk.is_raw { stored } else { &*decoded };
        if elements.len() != self.chunk_bytes {
            return Err(self.wrong_size(job.index, elements.len()));
        }
        self.scatter(job, elements);
        // The operating system already caches a raw chunk on a disk.
        let is_worth_keeping = !chunk.is_raw || chunk.object.is_remote();
        if let Some(admission) = self.admission.get()
            && is_worth_keeping
            && !self.touched.is_whole(job.index)
            && admission.reserve(self.chunk_bytes)
        {
            let mut kept = if chunk.is_raw { stored.to_vec() } else { std::mem::take(decoded) };
            kept.shrink_to_fit();
            self.array.cache().insert(number, Arc::new(kept), self.chunk_bytes, &chunk.object)?;
        }
        Ok(())
    }

    fn scatter(&self, job: &Job, elements: &[u8]) {
        // SAFETY: see `Job`.
        unsafe { self.result.scatter(&self.touched.walks(job.index), elements, 0) };
    }

    fn fill(&self, job: &Job) {
        let size = self.result.element_size();
        let zeros = vec![0; size];
        let value = self.array.fill_value().filter(|value| !value.is_empty()).unwrap_or(&zeros);
        if value.len() != size {
            let whole = || value.iter().cycle().take(self.chunk_bytes).copied().collect();
            return self.scatter(job, self.fill_chunk.get_or_init(whole));
        }
        let mut walks = self.touched.walks(job.index);
        walks.iter_mut().for_each(|walk| walk.from = Offsets::ZERO);
        // SAFETY: see `Job`.
        unsafe { self.result.scatter(&walks, value, 0) };
    }

    fn wrong_size(&self, index: usize, found: usize) -> Error {
        let number = self.touched.number(index);
        let expected = self.chunk_bytes;
        Error::invalid_data(format!(
            "chunk {number} has {found} bytes, where {expected} are expected"
        ))
    }
}
