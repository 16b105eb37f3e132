//! The index file, which is the same in the cache and as a portable one.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `SBTARIDX` |
//! | 4 | The format's version |
//! | 8 | The directory's length |
//! | 4 | The directory's CRC-32 |
//! | | The [`Directory`], in postcard's encoding |
//! | | The [`Rules`], in postcard's encoding, unless those of the first release give the same records |
//! | | Each tar's block of records |
//!
//! Numbers are little-endian. The directory's length and CRC cover the rules too. Any change to these types
//! needs a new version, and any change to what a scan finds needs a new revision of the rules.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::ops::Range;

use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::is_on_local_disk;
use sourcebook_core::{Error, Result};

use super::first_rules;
use crate::options::{Choices, SampleLayout};
use crate::record;
use crate::scan::{ScanRequest, Summary};

const MAGIC: &[u8; 8] = b"SBTARIDX";
pub(super) const VERSION: u32 = 1;
pub(super) const RULES_REVISION: u32 = 2;
pub(super) const HEADER_BYTES: usize = 24;

/// Identifies the tar that a block was made from.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct TarIdentity {
    pub(crate) name: String,
    pub(crate) size: u64,
    pub(crate) version: String,
    pub(crate) is_compressed: bool,
    /// Whether the block was made from another copy of the tar, so that reads must check it.
    pub(crate) is_indexed_from_copy: bool,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Entry {
    pub(crate) identity: TarIdentity,
    pub(crate) summary: Summary,
    /// Where the tar's block of records lies, counted from the end of the directory.
    block: Range<usize>,
    crc: u32,
}

#[derive(Deserialize, Serialize)]
struct Directory {
    entries: Vec<Entry>,
    /// How often each `.cls` value occurs. Storing this saves reading every record on opening.
    shard_classes: Vec<(String, usize)>,
}

/// How the tars were scanned.
#[derive(Deserialize, PartialEq, Serialize)]
struct Rules {
    revision: u32,
    choices: Choices,
}

pub(crate) struct Index {
    directory: Directory,
    rules: Option<Rules>,
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    blocks_start: usize,
}

impl Index {
    pub(super) fn assemble(
        tars: Vec<(TarIdentity, Summary, impl AsRef<[u8]> + Sync)>,
        choices: &Choices,
    ) -> Result<Self> {
        let mut entries = Vec::new();
        let mut blocks = Vec::new();
        let mut end = 0;
        let mut counts = BTreeMap::new();
        for (identity, summary, block) in tars {
            let bytes = block.as_ref();
            let place = end..end + bytes.len();
            let crc = crc32fast::hash(bytes);
            end = place.end;
            entries.push(Entry { identity, summary, block: place, crc });
            blocks.push(block);
        }
        for (Entry { summary, .. }, block) in entries.iter().zip(&blocks) {
            if summary.settings.layout == SampleLayout::Webdataset {
                for number in 0..summary.len() {
                    let class = record::read(block.as_ref(), number)?.class;
                    class.into_iter().for_each(|(text, _)| *counts.entry(text).or_default() += 1);
                }
            }
        }
        let shard_classes = counts.into_iter().map(|(text, n)| (text.to_owned(), n)).collect();
        let agrees = |(entry, block): (&Entry, &[u8])| {
            Ok(first_rules::agree(&entry.identity.name, &entry.summary, block, false))
        };
        let scanned = entries.iter().zip(blocks.iter().map(AsRef::as_ref));
        let needs_rules =
            *choices != Choices::default() || parallel::map(scanned, agrees)?.contains(&false);
        let rules =
            needs_rules.then(|| Rules { revision: RULES_REVISION, choices: choices.clone() });
        let directory = Directory { entries, shard_classes };

        let encoded = match &rules {
            Some(rules) => postcard::to_extend(&(&directory, rules), Vec::new()),
            None => postcard::to_extend(&directory, Vec::new()),
        };
        let encoded = encoded.map_err(Error::invalid_data)?;
        let blocks_start = HEADER_BYTES + encoded.len();
        let mut bytes = Vec::with_capacity(blocks_start + end);
        bytes.extend(MAGIC);
        bytes.extend(VERSION.to_le_bytes());
        bytes.extend((encoded.len() as u64).to_le_bytes());
        bytes.extend(crc32fast::hash(&encoded).to_le_bytes());
        bytes.extend(encoded);
        blocks.into_iter().for_each(|block| bytes.extend_from_slice(block.as_ref()));
        Ok(Self { directory, rules, bytes: Box::new(bytes), blocks_start })
    }

    /// Maps a file of the cache, so that all processes share its memory. On a network file system it is
    /// copied, since another machine's removal of the file would make the next page fault fatal.
    #[allow(unsafe_code)]
    pub(super) fn map(mut file: &File) -> Result<Self> {
        if !is_on_local_disk(file) {
            let mut bytes = Vec::new();
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
            return Self::parse(bytes);
        }
        // SAFETY: the mapping is sound while the file neither changes nor shrinks. It lies in the
        // user's own cache, whose entries are never written again, only replaced by a rename or
        // unlinked. On a local disk, neither touches a mapping. An index from anywhere else is copied.
        Self::parse(unsafe { Mmap::map(file) }?)
    }

    /// Checks everything except the blocks, which [`valid_blocks`](Self::valid_blocks) checks.
    pub(super) fn parse(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let (len, crc) = parse_header(bytes.as_ref())?;
        let encoded = bytes.as_ref()[HEADER_BYTES..].get(..len);
        let valid = encoded.filter(|encoded| crc32fast::hash(encoded) == crc);
        let decoded = valid.and_then(|encoded| match postcard::take_from_bytes(encoded).ok()? {
            (directory, []) => Some((directory, None)),
            (directory, rest) => Some((directory, Some(postcard::from_bytes(rest).ok()?))),
        });
        let (directory, rules) =
            decoded.ok_or_else(|| Error::invalid_data("it is damaged or cut"))?;
        Ok(Self { directory, rules, bytes: Box::new(bytes), blocks_start: HEADER_BYTES + len })
    }

    /// For each entry, whether its block is as it was written.
    pub(super) fn valid_blocks(&self) -> Result<Vec<bool>> {
        let is_valid = |entry: &Entry| {
            let block = self.block(entry);
            block.len() == entry.block.len()
                && record::can_hold(block, entry.summary.len())
                && crc32fast::hash(block) == entry.crc
        };
        let pieces = self.entries().chunks(self.entries().len().div_ceil(64).max(1));
        let check = |entries: &[Entry]| Ok(Vec::from_iter(entries.iter().map(is_valid)));
        Ok(parallel::map(pieces, check)?.concat())
    }

    /// Whether scanning the entry's tar today, as `request` says, would find the same samples.
    pub(super) fn has_rules_for(&self, entry: &Entry, request: ScanRequest<'_>) -> bool {
        let Entry { identity, summary, .. } = entry;
        match &self.rules {
            Some(rules) => rules.revision == RULES_REVISION && rules.choices == *request.choices,
            None => {
                let is_layout_given = request.layout.is_some();
                *request.choices == Choices::default()
                    && first_rules::agree(
                        &identity.name,
                        summary,
                        self.block(entry),
                        is_layout_given,
                    )
            }
        }
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.directory.entries
    }

    pub(crate) fn shard_classes(&self) -> &[(String, usize)] {
        &self.directory.shard_classes
    }

    pub(crate) fn block(&self, entry: &Entry) -> &[u8] {
        self.as_bytes()[self.blocks_start..].get(entry.block.clone()).unwrap_or_default()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }
}

/// The directory's length and CRC, from a file's first bytes.
pub(super) fn parse_header(start: &[u8]) -> Result<(usize, u32)> {
    let header = start.first_chunk::<HEADER_BYTES>().filter(|header| header.starts_with(MAGIC));
    let header = header.ok_or_else(|| Error::invalid_data("it is no index of image tars"))?;
    let number = |at: Range<usize>| header[at].iter().rfold(0, |n, byte| n << 8 | u64::from(*byte));
    match number(8..12) as u32 {
        VERSION => Ok((number(12..20) as usize, number(20..24) as u32)),
        other => Err(Error::invalid_data(format!(
            "it is of version {other}, and this Sourcebook reads {VERSION}"
        ))),
    }
}
