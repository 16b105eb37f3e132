//! Reads any elements through a function that reads ranges of them in C order.

use std::ops::Range;

use super::ArrayRequest;
use super::scatter::SharedResult;
use super::walk::{Walk, source_span, with_part};
use crate::plugin::{c_strides, parallel};
use crate::{Array, DType, Result};

/// Elements that lie within this many bytes are read together, with the gaps between them.
const PIECE_BYTES: usize = 256 << 10;
/// No range is larger than this, wherever the plugin would rather cut.
const MAX_RANGE_BYTES: usize = 1 << 30;

type ReadElements<'a> = &'a (dyn Fn(Range<usize>, &mut [u8]) -> Result<()> + Sync);

impl ArrayRequest {
    /// Calls `read` once for each piece that holds a wanted element, from the first of them to the
    /// last. The functions are a plugin's `piece_end` and `read_elements`.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    #[doc(hidden)]
    #[allow(unsafe_code, reason = "threads share the result")]
    pub fn read_ranges(
        &self,
        shape: &[usize],
        piece_end: &dyn Fn(usize, usize) -> usize,
        read: ReadElements<'_>,
        out: &mut [u8],
    ) -> Result<()> {
        let Some(size) = self.element_size(out) else { return Ok(()) };
        let limit = |start: usize| {
            let end = piece_end(start / size, PIECE_BYTES).saturating_mul(size);
            end.min(start + MAX_RANGE_BYTES)
        };
        let mut pieces = Vec::new();
        cut(self.walks(&c_strides(shape, size), size), size, &limit, &mut pieces);

        let result = SharedResult::new(out, size);
        let read_piece = |walks: Vec<Walk>| {
            let span = source_span(&walks, size);
            let mut range = Array::zeros(DType::UInt8, &[span.len()])?;
            read(span.start / size..span.end / size, range.as_bytes_mut())?;
            // SAFETY: the pieces are disjoint parts of this request's walks.
            unsafe { result.scatter(&walks, range.as_bytes(), span.start) };
            Ok(())
        };
        parallel::map(pieces, read_piece).map(drop)
    }
}

/// Cuts a copy into pieces, each of which ends by the `limit` of the source offset where it starts.
fn cut(walks: Vec<Walk>, size: usize, limit: &dyn Fn(usize) -> usize, pieces: &mut Vec<Vec<Walk>>) {
    let span = source_span(&walks, size);
    let long_walks = (0..walks.len()).filter(|index| walks[*index].len > 1);
    let outermost = long_walks.max_by_key(|index| walks[*index].reach());
    let Some(index) = outermost.filter(|_| span.end > limit(span.start)) else {
        return pieces.push(walks);
    };
    let walk = &walks[index];
    let step_start = |step: usize| span.start + walk.from.get(step) - walk.from.get(0);
    let step_bytes = span.len() - walk.reach();
    let mut first = 0;
    while first < walk.len {
        let limit_here = limit(step_start(first));
        let fitting =
            (first..walk.len).take_while(|step| step_start(*step) + step_bytes <= limit_here);
        let end = first + fitting.count().max(1);
        cut(with_part(&walks, index, first..end), size, limit, pieces);
        first = end;
    }
}
