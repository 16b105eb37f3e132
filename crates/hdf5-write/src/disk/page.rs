//! The kernel copies a write page by page, so a kill can interrupt one only between two pages.

pub(super) const PAGE: u64 = 4096;

/// Whether a write is all or nothing.
pub(crate) fn is_atomic(address: u64, len: usize) -> bool {
    address % PAGE + len as u64 <= PAGE
}
