//! An array is read straight into staging memory, in windows that take no notice of its partitions:
//! a large one takes many windows, and many small ones share one.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::{DType, Result, Source};

use super::{Feed, Part, in_partition};
use crate::pool::Lease;
use crate::upload::Target;
use crate::{Buffer, DeviceArray, Uploader};

const WINDOW_BYTES: usize = 8 << 20;
/// The most partitions in a window, however small they are.
const MAX_WINDOW_PARTITIONS: usize = 1024;

struct Windows {
    source: Source,
    dtype: DType,
    /// How many elements have been read.
    position: usize,
    /// How many partitions have had a buffer, and how many elements they hold.
    started: (usize, usize),
    filling: VecDeque<Filling>,
}

struct Filling {
    array: DeviceArray,
    lease: Option<Arc<Lease>>,
    elements: Range<usize>,
}

pub(super) fn feed(source: &Source, dtype: &DType) -> Feed<'static> {
    let (source, dtype) = (source.clone(), dtype.clone());
    let mut windows =
        Windows { source, dtype, position: 0, started: (0, 0), filling: VecDeque::new() };
    Box::new(move |uploader| windows.advance(uploader))
}

impl Windows {
    fn advance(&mut self, uploader: &mut Uploader) -> Result<Option<Vec<Part>>> {
        let end = self.source.window_end(self.position, WINDOW_BYTES)?;
        self.start_partitions(end, uploader)?;
        if self.filling.is_empty() {
            return Ok(None);
        }
        let (window, size) = (self.position..end.min(self.started.1), self.dtype.size());
        let targets = Vec::from_iter(self.filling.iter().filter_map(|filling| {
            let Filling { lease, elements, .. } = filling;
            let (start, end) = (elements.start.max(window.start), elements.end.min(window.end));
            let (offset, len) = ((start - elements.start) * size, (end - start) * size);
            lease.as_deref().map(|lease| Target { lease, offset, len })
        }));
        if !targets.is_empty() {
            uploader.scatter(&targets, |out| self.source.read_elements(window.start, out))?;
        }
        self.position = window.end;
        let whole = self.filling.iter().take_while(|part| part.elements.end <= window.end).count();
        let part = |filling: Filling| Part { arrays: vec![filling.array], names: Vec::new() };
        Ok(Some(self.filling.drain(..whole).map(part).collect()))
    }

    /// Gives a buffer to each partition that starts before the element `end`.
    fn start_partitions(&mut self, end: usize, uploader: &Uploader) -> Result<()> {
        while let (index, start) = self.started
            && (start < end || self.filling.is_empty())
            && self.filling.len() < MAX_WINDOW_PARTITIONS
            && let Some(partition) = self.source.schema().partition(index)
        {
            let elements = start..start + partition.shape.iter().product::<usize>();
            let made = Buffer::for_upload(uploader.device(), elements.len() * self.dtype.size());
            let (buffer, lease) = made.map_err(|error| in_partition(index, error))?;
            let array = DeviceArray { buffer, dtype: self.dtype.clone(), shape: partition.shape };
            self.started = (index + 1, elements.end);
            self.filling.push_back(Filling { array, lease, elements });
        }
        Ok(())
    }
}
