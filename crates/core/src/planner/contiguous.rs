//! Reads elements of an uncompressed array, in any order of axes.
//!
//! The request is halved again and again into *tiles* that fit the processor's cache. Within a tile,
//! the walks whose steps in the file are short make up a *run*, which is read whole with its gaps.
//! The other walks count the runs.

use sourcebook_storage::Object;

use super::ArrayRequest;
use super::fetch::{Buffers, MAX_GAP, fetch};
use super::scatter::SharedResult;
use super::walk::{Offsets, Walk, with_part};
use crate::Result;
use crate::plugin::parallel;

/// The most bytes and runs in a tile, and how it may be cut.
struct Limits {
    bytes: usize,
    runs: usize,
    /// Whether tiles are only cut across the file's order, so that no two have bytes between each
    /// other's runs. A remote request fetches short gaps too, and would fetch those bytes again.
    follows_file: bool,
}

const LOCAL_TILE: Limits = Limits { bytes: 256 << 10, runs: 1024, follows_file: false };
/// A remote tile costs a round trip, and its runs are requested together.
const REMOTE_TILE: Limits = Limits { bytes: 4 << 20, runs: 1 << 16, follows_file: true };
/// A local task has this many tiles' worth of work, which repays the start of a thread.
const LOCAL_TASK: Limits = Limits { bytes: 2 << 20, runs: 512, follows_file: false };
/// When the file's and the result's innermost axes differ, a tile keeps this many bytes along the
/// file's for each step along any other. Long runs save system calls.
const RUN_BIAS: usize = 64;

impl ArrayRequest {
    /// Reads the elements from uncompressed data that starts at `offset`. `strides` are the bytes
    /// between neighbours on each axis, so the axes may lie in C order, in Fortran order or any other.
    ///
    /// # Errors
    ///
    /// The errors of reading the file, such as [`InvalidData`](crate::ErrorKind::InvalidData) if it is
    /// cut short.
    #[allow(unsafe_code, reason = "threads share the result")]
    pub fn read_contiguous(
        &self,
        object: &Object,
        offset: u64,
        strides: &[usize],
        out: &mut [u8],
    ) -> Result<()> {
        let Some(size) = self.element_size(out) else { return Ok(()) };
        let result = SharedResult::new(out, size);
        // SAFETY: only this call has the result.
        unsafe { read_walks(object, offset, self.walks(strides, size), &result) }
    }
}

/// Copies the elements that `walks` name, whose source offsets count from `offset` in the file.
///
/// # Safety
/// As for [`SharedResult::scatter`].
#[allow(unsafe_code, reason = "threads share the result")]
pub(super) unsafe fn read_walks(
    object: &Object,
    offset: u64,
    walks: Vec<Walk>,
    result: &SharedResult<'_>,
) -> Result<()> {
    let size = result.element_size();
    let is_remote = object.is_remote();
    let mut tasks = Vec::new();
    Tile::new(walks, size).cut(if is_remote { &REMOTE_TILE } else { &LOCAL_TASK }, &mut tasks);
    let read = |task: Tile| {
        let mut tiles = Vec::new();
        task.cut(if is_remote { &REMOTE_TILE } else { &LOCAL_TILE }, &mut tiles);
        Buffers::with(&mut |buffers| {
            for tile in &tiles {
                let (spans, walks) = tile.plan(offset);
                let runs = fetch(object, &spans, &mut buffers.stored)?;
                // SAFETY: tiles are disjoint parts of the caller's walks.
                unsafe { result.scatter(&walks, runs, tile.start_within_run()) };
            }
            Ok(())
        })
    };
    parallel::map(tasks, read).map(drop)
}

struct Tile {
    walks: Vec<Walk>,
    size: usize,
    /// The walks by their mean step in the file, the shortest first.
    order: Vec<usize>,
    /// How many of `order` lie within a run.
    run_walks: usize,
    run_bytes: usize,
}

impl Tile {
    fn new(walks: Vec<Walk>, size: usize) -> Self {
        let mean_step = |index: &usize| walks[*index].reach() / (walks[*index].len - 1).max(1);
        let mut order = Vec::from_iter(0..walks.len());
        order.sort_unstable_by_key(mean_step);
        let mut run_bytes = size;
        let mut run_walks = 0;
        while let Some(index) = order.get(run_walks)
            && mean_step(index) <= run_bytes + MAX_GAP
        {
            run_bytes += walks[*index].reach();
            run_walks += 1;
        }
        Self { walks, size, order, run_walks, run_bytes }
    }

    fn runs(&self) -> usize {
        self.order[self.run_walks..].iter().map(|index| self.walks[*index].len).product()
    }

    /// Halves the tile until its parts are within the limits.
    fn cut(self, limits: &Limits, parts: &mut Vec<Self>) {
        let fits = self.runs() <= limits.runs && self.runs() * self.run_bytes <= limits.bytes;
        let Some(index) = self.walk_to_halve(limits).filter(|_| !fits) else {
            return parts.push(self);
        };
        let len = self.walks[index].len;
        for steps in [0..len / 2, len / 2..len] {
            Self::new(with_part(&self.walks, index, steps), self.size).cut(limits, parts);
        }
    }

    fn walk_to_halve(&self, limits: &Limits) -> Option<usize> {
        let is_long = |index: &usize| self.walks[*index].len > 1;
        let in_file_order = || self.order.iter().copied().filter(is_long);
        let innermost = in_file_order().next()?;
        if limits.follows_file || Some(innermost) == (0..self.walks.len()).rfind(is_long) {
            return in_file_order().next_back();
        }
        // A transposition needs tiles that are wide in both the file and the result.
        in_file_order().max_by_key(|&index| match self.walks[index].len {
            len if index == innermost => len * self.size / RUN_BIAS,
            len => len,
        })
    }

    /// The source offset, over the walks within a run, at which each run starts.
    fn start_within_run(&self) -> usize {
        self.order[..self.run_walks].iter().map(|index| self.walks[*index].from.get(0)).sum()
    }

    /// The runs' spans in the file, and the walks that copy out of the runs once they are packed.
    fn plan(&self, offset: u64) -> (Vec<(u64, usize)>, Vec<Walk>) {
        let first = offset.saturating_add(self.start_within_run() as u64);
        let mut spans = vec![(first, self.run_bytes)];
        let mut walks = self.walks.clone();
        for &index in &self.order[self.run_walks..] {
            let packed = Offsets::Even { first: 0, step: (spans.len() * self.run_bytes) as isize };
            let in_file = std::mem::replace(&mut walks[index].from, packed);
            let mut shifted = Vec::with_capacity(spans.len() * walks[index].len);
            for shift in (0..walks[index].len).map(|step| in_file.get(step) as u64) {
                shifted.extend(spans.iter().map(|(at, len)| (at.saturating_add(shift), *len)));
            }
            spans = shifted;
        }
        (spans, walks)
    }
}
