//! An array is read straight into staging memory, in windows that take no notice of its partitions:
//! a large one takes many windows, and many small ones share one.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sourcebook_core::{DType, Result, Source, threads};

use super::part::{Feed, Part, in_partition};
use crate::lease::Lease;
use crate::staging::{SLOT_BYTES, STEP_BYTES, Target};
use crate::{Buffer, DeviceArray, Uploader};

/// A source that gives fewer bytes a second waits on decoding or a network, not on memory.
const SLOW_RATE: f64 = 1e9;
/// The most partitions in a window, however small they are.
const MAX_WINDOW_PARTITIONS: usize = 1024;

struct Windows {
    source: Source,
    dtype: DType,
    /// How many elements have been read.
    position: usize,
    time_reading: Duration,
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
    let source = source.clone();
    let dtype = dtype.clone();
    let (position, time_reading, started, filling) = Default::default();
    let mut windows = Windows { source, dtype, position, time_reading, started, filling };
    Box::new(move |uploader| windows.advance(uploader))
}

impl Windows {
    fn advance(&mut self, uploader: &mut Uploader) -> Result<Option<Vec<Part>>> {
        let end = self.source.window_end(self.position, self.window_bytes())?;
        if self.filling.is_empty() {
            self.start_partitions(end, uploader)?;
        }
        if self.filling.is_empty() {
            return Ok(None);
        }
        let window = self.position..end.min(self.started.1);
        let size = self.dtype.size();
        let targets = Vec::from_iter(self.filling.iter().filter_map(|filling| {
            let Filling { lease, elements, .. } = filling;
            let start = elements.start.max(window.start);
            let end = elements.end.min(window.end);
            let offset = (start - elements.start) * size;
            let len = (end - start) * size;
            lease.as_deref().map(|lease| Target { lease, offset, len })
        }));
        if !targets.is_empty() {
            uploader.staging.scatter(&targets, |out| {
                let start = Instant::now();
                self.source.read_elements(window.start, out)?;
                self.time_reading += start.elapsed();
                Ok(())
            })?;
        }
        self.position = window.end;
        let whole = self.filling.iter().take_while(|part| part.elements.end <= window.end).count();
        let part = |filling: Filling| Part { arrays: vec![filling.array], names: Vec::new() };
        Ok(Some(self.filling.drain(..whole).map(part).collect()))
    }

    /// A fast source does best in windows that stay in the cache, with a core left for the driver. A slow
    /// one needs work for every core, and few round trips.
    fn window_bytes(&self) -> usize {
        let read = (self.position * self.dtype.size()) as f64;
        match read < SLOW_RATE * self.time_reading.as_secs_f64() {
            true => SLOT_BYTES,
            false => STEP_BYTES.saturating_mul(threads() - 1).clamp(STEP_BYTES, SLOT_BYTES),
        }
    }

    /// Gives a buffer to the next partition, and to those after it that end by the element `end`.
    fn start_partitions(&mut self, end: usize, uploader: &Uploader) -> Result<()> {
        while let (index, start) = self.started
            && self.filling.len() < MAX_WINDOW_PARTITIONS
            && let Some(partition) = self.source.schema().partition(index)
            && let elements = (start..start + partition.shape.iter().product::<usize>())
            && (elements.end <= end || self.filling.is_empty())
        {
            let made = Buffer::for_upload(uploader.device(), elements.len() * self.dtype.size());
            let (buffer, lease) = made.map_err(|error| in_partition(index, error))?;
            let array = DeviceArray { buffer, dtype: self.dtype.clone(), shape: partition.shape };
            self.started = (index + 1, elements.end);
            self.filling.push_back(Filling { array, lease, elements });
        }
        Ok(())
    }
}
