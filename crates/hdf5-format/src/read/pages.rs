//! Metadata comes in small reads that lie close together, so it is fetched and kept by pages.

use std::collections::HashMap;
use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::{Object, PerProcess};

const LOCAL_PAGE_BYTES: u64 = 8 << 10;
const REMOTE_PAGE_BYTES: u64 = 32 << 10;
const MAX_KEPT_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub(super) struct Pages(PerProcess<HashMap<u64, Vec<u8>>>);

impl Pages {
    /// The bytes of ranges that lie within the file. All missing pages come in one round trip.
    pub(super) fn read(&self, object: &Object, ranges: &[Range<u64>]) -> Result<Vec<Vec<u8>>> {
        if object.is_growing() {
            return read_all(object, ranges);
        }
        let size = if object.is_remote() { REMOTE_PAGE_BYTES } else { LOCAL_PAGE_BYTES };
        let numbers = |range: &Range<u64>| match range.is_empty() {
            true => 0..0,
            false => range.start / size..range.end.div_ceil(size),
        };
        let mut kept = self.0.lock();
        let mut missing = Vec::from_iter(ranges.iter().flat_map(numbers));
        missing.retain(|number| !kept.contains_key(number));
        let mut found = Vec::from_iter(ranges.iter().map(|range| vec![0; len(range)]));
        let mut copy = |pages: &HashMap<u64, Vec<u8>>| {
            for (range, out) in ranges.iter().zip(&mut found) {
                for (first, page) in numbers(range).filter_map(|n| Some((n * size, pages.get(&n)?)))
                {
                    let shared = range.start.max(first)..range.end.min(first + size);
                    let from = &page[(shared.start - first) as usize..][..len(&shared)];
                    out[(shared.start - range.start) as usize..][..from.len()]
                        .copy_from_slice(from);
                }
            }
        };
        copy(&kept);
        if missing.is_empty() {
            return Ok(found);
        }
        drop(kept);

        missing.sort_unstable();
        missing.dedup();
        let span = |number: &u64| number * size..object.size().min((number + 1) * size);
        let pages = read_all(object, &Vec::from_iter(missing.iter().map(span)))?;
        let fetched = HashMap::from_iter(missing.into_iter().zip(pages));
        copy(&fetched);
        kept = self.0.lock();
        if (kept.len() + fetched.len()) as u64 * size > MAX_KEPT_BYTES {
            kept.clear();
        }
        kept.extend(fetched);
        Ok(found)
    }
}

/// The bytes of ranges that lie within the file, in one round trip.
pub(super) fn read_all(object: &Object, ranges: &[Range<u64>]) -> Result<Vec<Vec<u8>>> {
    let mut found = Vec::from_iter(ranges.iter().map(|range| vec![0; len(range)]));
    let requests = ranges.iter().zip(&mut found).filter(|(range, _)| !range.is_empty());
    let mut requests = Vec::from_iter(requests.map(|(range, out)| (range.start, &mut out[..])));
    if !requests.is_empty() {
        object.read_ranges(&mut requests)?;
    }
    Ok(found)
}

fn len(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}
