//! Memory for results: zeroed, aligned, and refused with an error when it would not fit.

use std::ops::{Deref, DerefMut};

use bytemuck::allocation::{pod_collect_to_vec, try_cast_vec, try_zeroed_vec};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::available_memory::{self, LIMIT_VARIABLE};
use crate::{DType, Error, ErrorKind, Result};

pub(crate) const HUGE_PAGE: usize = 2 << 20;
/// Smaller requests are not worth a look at the free memory.
const CHECKED_FROM: u64 = 256 << 20;
const ADVICE: &str = "read it by partitions (set `chunks` to make them smaller), stream it, or select \
                      fewer rows or a slice";

/// An array's bytes, aligned for its elements.
pub(crate) struct Buffer {
    memory: Memory,
    start: usize,
    len: usize,
}

/// A `Vec` can take over an allocation only if that has exactly the alignment of its elements, so there
/// is a variant for each alignment.
enum Memory {
    Align1(Vec<u8>),
    Align2(Vec<u16>),
    Align4(Vec<u32>),
    Align8(Vec<u64>),
    Align16(Vec<u128>),
    /// Untouched pages that start at a huge page's border.
    Pages(MmapMut),
}

/// Evaluates `$words_body` for the `Vec` of any variant that has one, and otherwise `$pages_body`.
macro_rules! match_memory {
    ($memory:expr, $words:ident => $words_body:expr, $pages:pat => $pages_body:expr) => {
        match $memory {
            Memory::Align1($words) => $words_body,
            Memory::Align2($words) => $words_body,
            Memory::Align4($words) => $words_body,
            Memory::Align8($words) => $words_body,
            Memory::Align16($words) => $words_body,
            Memory::Pages($pages) => $pages_body,
        }
    };
}

impl Buffer {
    /// Zeros that are aligned for every element type.
    pub(crate) fn zeroed(len: usize) -> Result<Self> {
        if len < HUGE_PAGE {
            return Self::allocated(len, Memory::Align16);
        }
        require(len as u64)?;
        let pages = MmapMut::map_anon(len.saturating_add(HUGE_PAGE));
        let pages = pages.map_err(|_| too_large(len as u64, None, ADVICE))?;
        let start = pages.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        advise_huge_pages(&pages[start..][..len]);
        Ok(Self { memory: Memory::Pages(pages), start, len })
    }

    /// Zeros for elements of one type, which [`into_vec`](Self::into_vec) gives away without a copy.
    pub(crate) fn zeroed_for(dtype: &DType, len: usize) -> Result<Self> {
        use DType::*;
        match dtype {
            Bool | Int8 | UInt8 => Self::allocated(len, Memory::Align1),
            Int16 | UInt16 | Float16 => Self::allocated(len, Memory::Align2),
            Int32 | UInt32 | Float32 | Complex64 => Self::allocated(len, Memory::Align4),
            Int64 | UInt64 | Float64 | Complex128 | DateTime(_) | TimeDelta(_) => {
                Self::allocated(len, Memory::Align8)
            }
            _ => Self::zeroed(len),
        }
    }

    /// Zeros from the global allocator. It maps a large request and leaves the pages untouched, so that
    /// each is first written by the thread that fills it.
    fn allocated<W: Pod>(len: usize, variant: fn(Vec<W>) -> Memory) -> Result<Self> {
        require(len as u64)?;
        let words = try_zeroed_vec(len.div_ceil(size_of::<W>()));
        let words = words.map_err(|()| too_large(len as u64, None, ADVICE))?;
        advise_huge_pages(&words);
        Ok(Self { memory: variant(words), start: 0, len })
    }

    pub(crate) fn from_vec<T: Pod>(values: Vec<T>) -> Self {
        let len = size_of_val(values.as_slice());
        let memory = match align_of::<T>() {
            1 => Memory::Align1(recast(values)),
            2 => Memory::Align2(recast(values)),
            4 => Memory::Align4(recast(values)),
            _ => Memory::Align8(recast(values)),
        };
        Self { memory, start: 0, len }
    }

    pub(crate) fn into_vec<T: Pod>(self) -> Vec<T> {
        let mut values = match_memory!(
            self.memory,
            words => recast(words),
            pages => pod_collect_to_vec(&pages[self.start..][..self.len])
        );
        values.truncate(self.len / size_of::<T>());
        values
    }
}

/// The same bytes as values of another type. They are copied only if the alignments differ.
fn recast<A: Pod, B: Pod>(values: Vec<A>) -> Vec<B> {
    try_cast_vec(values).unwrap_or_else(|(_, values)| pod_collect_to_vec(&values))
}

/// Asks that one fault maps 2 MiB of this memory instead of 4 KiB. It is a hint, and may be refused.
fn advise_huge_pages<T>(memory: &[T]) {
    let skipped = memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let len = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        #[cfg(target_os = "linux")]
        #[allow(unsafe_code, reason = "no safe interface advises on memory of the allocator")]
        // SAFETY: the range is whole pages within `memory`, and this advice changes only how the kernel
        // backs them, never what they hold.
        unsafe {
            let start = memory.as_ptr().byte_add(skipped).cast_mut();
            libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE);
        }
    }
}

/// Makes room for `more` values, or fails if they would not fit in memory.
#[cfg(feature = "rows")]
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    if values.capacity() - values.len() < more {
        // A vector that grows doubles its capacity.
        let bytes = (more.max(values.len()) as u64).saturating_mul(size_of::<T>() as u64);
        require(bytes)?;
        let is_first = values.capacity() == 0;
        values.try_reserve(more).map_err(|_| too_large(bytes, None, ADVICE))?;
        // The advice splits the mapping, which an allocator can then no longer grow without a copy.
        if is_first {
            advise_huge_pages(values.spare_capacity_mut());
        }
    }
    Ok(())
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let memory = match &self.memory {
            Memory::Align1(words) => Memory::Align1(words.clone()),
            Memory::Align2(words) => Memory::Align2(words.clone()),
            Memory::Align4(words) => Memory::Align4(words.clone()),
            Memory::Align8(words) => Memory::Align8(words.clone()),
            Memory::Align16(_) | Memory::Pages(_) => Memory::Align16(pod_collect_to_vec(self)),
        };
        Self { memory, start: 0, len: self.len }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let all: &[u8] = match_memory!(&self.memory, words => cast_slice(words), pages => pages);
        &all[self.start..][..self.len]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        let all: &mut [u8] =
            match_memory!(&mut self.memory, words => cast_slice_mut(words), pages => pages);
        &mut all[self.start..][..self.len]
    }
}

/// Fails if `bytes` more would not fit. Linux grants such a request, and kills the process later.
pub(crate) fn require(bytes: u64) -> Result<()> {
    require_or_advise(bytes, ADVICE)
}

/// As [`require`], with advice of the caller's own.
pub(crate) fn require_or_advise(bytes: u64, advice: &str) -> Result<()> {
    if bytes < CHECKED_FROM {
        return Ok(());
    }
    let chosen = available_memory::chosen_limit()?;
    let Some(room) = chosen.or_else(available_memory::estimate).filter(|room| bytes > *room) else {
        return Ok(());
    };
    let cause = match chosen {
        Some(_) => format!("{LIMIT_VARIABLE} is {}", gib(room)),
        None => format!("{} is free ({LIMIT_VARIABLE} overrides this estimate)", gib(room)),
    };
    Err(too_large(bytes, Some(&cause), advice))
}

fn too_large(bytes: u64, cause: Option<&str>, advice: &str) -> Error {
    let cause = cause.unwrap_or("the system refuses that much");
    let message = format!("this read needs {} of memory, but {cause}; {advice}", gib(bytes));
    Error::new(ErrorKind::OutOfMemory, message)
}

fn gib(bytes: u64) -> String {
    format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))
}
