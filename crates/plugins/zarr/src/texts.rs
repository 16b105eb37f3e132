//! Values of variable length. Their bytes are gathered in one buffer, and a decoded chunk holds their
//! places in it. Those have a fixed size, so that transposing, sharding and slicing need no second form.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use sourcebook_core::{Error, ErrorKind, Result};

/// A value's place is its start and its end, in 4 bytes each.
pub(crate) const PLACE_BYTES: usize = 8;
pub(crate) const MAX_TEXT_BYTES: usize = 1 << 30;

#[derive(Default)]
pub(crate) struct Texts(Mutex<Vec<u8>>);

impl Texts {
    /// Keeps some bytes, and says where they lie.
    pub(crate) fn push(&self, bytes: &[u8]) -> Result<Range<usize>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() + bytes.len() > MAX_TEXT_BYTES {
            let cause = "an array's values of variable length may have up to 1 GiB in all";
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        all.extend_from_slice(bytes);
        Ok(all.len() - bytes.len()..all.len())
    }

    /// Keeps a chunk of `count` values, and replaces the content of `out` with their places. The chunk
    /// starts with their number, and each follows its length.
    pub(crate) fn push_chunk(
        &self,
        chunk: &[u8],
        count: usize,
        is_utf8: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let cut = || Error::invalid_data("it ends within a value");
        let number = |rest: &mut &[u8]| -> Result<usize> {
            let (word, after) = rest.split_first_chunk().ok_or_else(cut)?;
            *rest = after;
            Ok(u32::from_le_bytes(*word) as usize)
        };
        let mut rest = chunk;
        let found = number(&mut rest)?;
        if found != count {
            return Err(Error::invalid_data(format!("expected {count} values, found {found}")));
        }
        let chunk_end = self.push(chunk)?.end;
        out.clear();
        for _ in 0..count {
            let len = number(&mut rest)?;
            let value = rest.split_off(..len).ok_or_else(cut)?;
            if is_utf8 && str::from_utf8(value).is_err() {
                return Err(Error::invalid_data("its text is not UTF-8"));
            }
            let end = chunk_end - rest.len();
            out.extend(to_place(end - len..end));
        }
        match rest.len() {
            0 => Ok(()),
            len => Err(Error::invalid_data(format!("{len} bytes follow its last value"))),
        }
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn to_place(range: Range<usize>) -> [u8; PLACE_BYTES] {
    ((range.start as u64) << 32 | range.end as u64).to_ne_bytes()
}

pub(crate) fn from_place(place: [u8; PLACE_BYTES]) -> Range<usize> {
    let both = u64::from_ne_bytes(place);
    (both >> 32) as usize..both as u32 as usize
}
