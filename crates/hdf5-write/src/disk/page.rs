//! The kernel copies a write page by page, so a kill can interrupt one only between two pages.

pub(super) const PAGE: u64 = 4096;

/// The first address from `from` on at which `len` bytes cross pages only at the offsets that `may_break`
/// allows. If there is none, it is the start of a page.
pub(super) fn place_breaks(from: u64, len: usize, may_break: impl Fn(usize) -> bool) -> u64 {
    let is_fit = |address: &u64| {
        let first = (PAGE - address % PAGE) as usize;
        (first..len).step_by(PAGE as usize).all(&may_break)
    };
    let mut addresses = (from.next_multiple_of(8)..from + PAGE).step_by(8);
    addresses.find(is_fit).unwrap_or(from.next_multiple_of(PAGE))
}

/// Whether a write is all or nothing.
pub(crate) fn is_atomic(address: u64, len: usize) -> bool {
    address % PAGE + len as u64 <= PAGE
}
