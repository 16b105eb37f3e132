//! The part of a file that one request brings, when the file's size is not known beforehand.

use std::ops::Range;

use crate::{Error, Object, Result};

/// What [`Storage::fetch`](crate::Storage::fetch) reads of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// All of it.
    Whole {
        /// A larger file is an error.
        max_bytes: u64,
    },
    /// This many of its first bytes, or all of a shorter file.
    Start(u64),
    /// This many of its last bytes, or all of a shorter file.
    End(u64),
}

impl Part {
    /// Where the part lies in a file of this size.
    pub(crate) fn range(self, size: u64) -> Range<u64> {
        match self {
            Self::Whole { .. } => 0..size,
            Self::Start(len) => 0..len.min(size),
            Self::End(len) => size.saturating_sub(len)..size,
        }
    }

    /// Gives `out` the length of this part of a file, and returns the part's offset.
    pub(crate) fn make_room(self, file: &Object, out: &mut Vec<u8>) -> Result<u64> {
        let size = file.size();
        if let Self::Whole { max_bytes } = self
            && size > max_bytes
        {
            let reason = format!("it has {size} bytes, where at most {max_bytes} are expected");
            return Err(Error::damaged(file, reason));
        }
        let range = self.range(size);
        let len = usize::try_from(range.end - range.start).unwrap_or(usize::MAX);
        let reserved = out.try_reserve_exact(len.saturating_sub(out.len()));
        reserved.map_err(|error| Error::from_io(file, error.into()))?;
        out.resize(len, 0);
        Ok(range.start)
    }

    /// Replaces the content of `out` with this part of an opened file.
    pub(crate) fn read(self, file: &Object, out: &mut Vec<u8>) -> Result<()> {
        let offset = self.make_room(file, out)?;
        file.read_at(offset, out)
    }
}
