//! Verifies a member's CRC-32 from the reads that happen anyway, in whatever order they come.

use std::collections::BTreeMap;

use crc32fast::Hasher;

use crate::byte_source::ByteSource;
use crate::{Error, PerProcess, Result};

/// A member up to this size is verified whole before any part of it is handed out.
const VERIFY_AT_ONCE: u64 = 64 << 10;

pub(super) struct CheckedMember {
    content: Box<dyn ByteSource>,
    size: u64,
    expected: u32,
    place: String,
    seen: PerProcess<ReadSpans>,
}

/// The spans that have been read, which neither overlap nor touch. Each start maps to an end and a
/// checksum.
#[derive(Default)]
struct ReadSpans(BTreeMap<u64, (u64, Hasher)>);

impl ReadSpans {
    /// Hashes the bytes that no span covers yet, and joins the spans that they connect. The CRC-32
    /// of two adjacent spans can be computed from their checksums alone.
    fn add(&mut self, offset: u64, bytes: &[u8]) {
        let end = offset + bytes.len() as u64;
        let before = self.0.range(..=offset).next_back().filter(|(_, seen)| seen.0 >= offset);
        let start = before.map_or(offset, |(start, _)| *start);
        let (mut at, mut hasher) = self.0.remove(&start).unwrap_or((offset, Hasher::new()));
        while at <= end {
            let next = self.0.range(at..=end).next().map(|(start, _)| *start);
            hasher.update(&bytes[(at - offset) as usize..(next.unwrap_or(end) - offset) as usize]);
            let Some((next_end, next_hasher)) = next.and_then(|start| self.0.remove(&start)) else {
                at = end;
                break;
            };
            hasher.combine(&next_hasher);
            at = next_end;
        }
        self.0.insert(start, (at, hasher));
    }

    fn checksum_of_whole(&self, size: u64) -> Option<u32> {
        let (_, hasher) = self.0.get(&0).filter(|(end, _)| *end == size)?;
        Some(hasher.clone().finalize())
    }
}

impl CheckedMember {
    pub(super) fn new(
        content: Box<dyn ByteSource>,
        size: u64,
        expected: u32,
        place: String,
    ) -> Self {
        Self { content, size, expected, place, seen: PerProcess::default() }
    }

    fn read_and_check(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        self.content.read_ranges(ranges)?;
        let mut seen = self.seen.lock();
        ranges.iter().for_each(|(offset, bytes)| seen.add(*offset, bytes));
        match seen.checksum_of_whole(self.size) {
            Some(found) if found != self.expected => {
                Err(Error::damaged(&self.place, "the data is damaged: its CRC-32 does not match"))
            }
            _ => Ok(()),
        }
    }
}

impl ByteSource for CheckedMember {
    fn is_remote(&self) -> bool {
        self.content.is_remote()
    }

    fn has_weak_version(&self) -> bool {
        self.content.has_weak_version()
    }

    fn read_ranges(&self, ranges: &mut [(u64, &mut [u8])]) -> Result<()> {
        if self.size <= VERIFY_AT_ONCE && self.seen.lock().checksum_of_whole(self.size).is_none() {
            self.read_and_check(&mut [(0, &mut vec![0; self.size as usize])])?;
        }
        self.read_and_check(ranges)
    }
}

#[cfg(test)]
mod tests {
    use super::ReadSpans;

    #[test]
    fn overlapping_reads_in_any_order_give_the_checksum_of_the_whole() {
        let data: Vec<u8> = (0..=255).collect();
        let orders: [&[(usize, usize)]; 4] = [
            &[(0, 256)],
            &[(200, 256), (100, 200), (0, 100)],
            &[(10, 20), (30, 40), (15, 15), (5, 35), (50, 256), (0, 60)],
            &[(0, 100), (20, 30), (255, 256), (90, 255)],
        ];
        for order in orders {
            let mut seen = ReadSpans::default();
            for &(start, end) in order {
                assert_eq!(seen.checksum_of_whole(256), None);
                seen.add(start as u64, &data[start..end]);
            }
            assert_eq!(seen.checksum_of_whole(256), Some(crc32fast::hash(&data)));
        }
    }
}
