//! A dataset whose bytes lie in raw files, one segment after another.

use std::ops::Range;
use std::sync::Once;

use sourcebook_core::plugin::storage::{Object, notice};
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::layout::ExternalSegment;

use super::named_files::NamedFiles;
use crate::tree::{Node, map_nodes};

pub(super) struct ExternalData {
    segments: Vec<Segment>,
    has_warned: Once,
}

struct Segment {
    /// Which of the dataset's bytes it holds.
    bytes: Range<usize>,
    object: Object,
    /// Where they start in the file.
    offset: u64,
}

impl ExternalData {
    /// Opens the files that hold the first `len` bytes.
    pub(super) fn open(node: &Node, segments: &[ExternalSegment], len: usize) -> Result<Self> {
        let mut end = 0usize;
        let mut used = Vec::new();
        for segment in segments {
            let start = end;
            end = end.saturating_add(segment.len).min(len);
            used.extend((end > start).then_some((start..end, segment)));
        }
        if end < len {
            let cause = format!("its external files are to hold {end} bytes, and it needs {len}");
            return Err(Error::invalid_data(cause));
        }
        let holder = node.to_ref();
        let files = NamedFiles::new(node.to_ref(), segments.iter().map(|it| it.file.clone()));
        let open_file = |name: &str| -> Result<Object> {
            let location = files.locate(name)?.ok_or_else(|| {
                let cause = format!("{name} lies outside the folder of this remote file");
                Error::new(ErrorKind::NotFound, cause)
            })?;
            Ok(holder.storage().open(&location)?)
        };
        let open = |(bytes, segment): (Range<usize>, &ExternalSegment)| {
            let object = open_file(&segment.file).map_err(|error| error.at("its external data"))?;
            Ok(Segment { bytes, object, offset: segment.offset })
        };
        Ok(Self { segments: map_nodes(holder.object(), used, open)?, has_warned: Once::new() })
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.segments.iter().map(|segment| &segment.object)
    }

    /// Fills `out` with the dataset's bytes from `start` on. `place` names the dataset.
    pub(super) fn read(&self, place: &str, mut start: usize, mut out: &mut [u8]) -> Result<()> {
        let first = self.segments.partition_point(|segment| segment.bytes.end <= start);
        for Segment { bytes, object, offset } in &self.segments[first..] {
            if out.is_empty() {
                break;
            }
            let target = out.split_off_mut(..out.len().min(bytes.end - start)).unwrap_or_default();
            let at = offset.saturating_add((start - bytes.start) as u64);
            let available = object.size().saturating_sub(at).min(target.len() as u64);
            let (present, absent) = target.split_at_mut(available as usize);
            if !present.is_empty() {
                object.read_at(at, present)?;
            }
            // libhdf5 leaves a file short if the end of the dataset has not been written.
            if !absent.is_empty() {
                object.require_unchanged()?;
                absent.fill(0);
                self.has_warned.call_once(|| {
                    notice(format!(
                        "{place}: {object} ends early, so the rest of it reads as zeros"
                    ));
                });
            }
            start = bytes.end;
        }
        Ok(())
    }
}
