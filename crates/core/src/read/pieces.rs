//! The sizes of the reader's units of work.

use std::ops::Range;

use crate::data::memory::HUGE_PAGE;
use crate::plugin::{DataSource, parallel};

/// The work that one thread takes at a time.
pub(super) const PIECE_BYTES: usize = HUGE_PAGE;
/// What a stream reads ahead.
pub(super) const WINDOW_BYTES: usize = 16 << 20;

/// On remote data, a window has room for dozens of requests.
pub(super) fn window_bytes() -> usize {
    if parallel::is_waiting() { 4 * WINDOW_BYTES } else { WINDOW_BYTES }
}

/// Cuts a range of positions where the plugin says, into pieces of about `bytes`.
pub(super) fn pieces(
    plugin: &dyn DataSource,
    rest: Range<usize>,
    bytes: usize,
) -> impl Iterator<Item = Range<usize>> {
    cut(rest, move |start| plugin.piece_end(start, bytes))
}

/// As [`pieces`], for a read of some columns of a table.
pub(super) fn row_pieces(
    plugin: &dyn DataSource,
    rest: Range<usize>,
    bytes: usize,
    columns: &[usize],
) -> impl Iterator<Item = Range<usize>> {
    cut(rest, move |start| plugin.piece_end_for(start, bytes, columns))
}

fn cut(mut rest: Range<usize>, end: impl Fn(usize) -> usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = rest.next()?;
        rest.start = end(start).clamp(start + 1, rest.end);
        Some(start..rest.start)
    })
}
