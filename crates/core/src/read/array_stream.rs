//! Streams a selection of an array in C order.
//!
//! A tall chunk has a share in many blocks. So that it is not decoded for each of them, the stream reads
//! ahead to the chunk's end, holds that *slab* in memory, and copies the blocks out of it.

use std::ops::Range;

use super::Block;
use super::array::ArrayPlan;
use super::pieces::{WINDOW_BYTES, window_bytes};
use crate::planner::Positions;
use crate::plugin::{DataSource, Region};
use crate::{Array, Result};

#[derive(Debug)]
pub(crate) struct ArrayStream {
    pub(super) plan: ArrayPlan,
    pub(super) in_whole_rows: bool,
    /// How many elements have been given, once the stream has started.
    streamed: Option<usize>,
    /// Elements that were read ahead, and their place in the result.
    slab: Option<(Range<usize>, Array)>,
}

impl ArrayStream {
    pub(super) fn new(plan: ArrayPlan) -> Self {
        Self { plan, in_whole_rows: false, streamed: None, slab: None }
    }

    pub(super) fn next_block(&mut self, plugin: &dyn DataSource) -> Result<Option<Block>> {
        let shape = &self.plan.shape;
        let count = self.plan.count();
        let size = self.plan.stored_size();
        let region = match self.streamed.unwrap_or(0) {
            start if start < count && size > 0 => {
                // A block holds a whole row if it can, wherever the plugin would rather cut.
                let row = count / shape.first().unwrap_or(&1);
                let least = if self.in_whole_rows || row * size <= WINDOW_BYTES { row } else { 1 };
                let end = self.plan.block_end(plugin, start).max(start + least);
                Region::cover(shape, start..end).next()
            }
            // An array of no bytes still streams as one block, which tells its shape.
            _ if self.streamed.is_none() => {
                Some(Region { origin: vec![0; shape.len()], shape: shape.clone() })
            }
            _ => None,
        };
        let Some(region) = region else { return Ok(None) };
        let array = self.next_array(plugin, &region.shape, false)?;
        Ok(Some(Block { origin: region.origin, data: array.into() }))
    }

    /// The next partition of a stream of the whole. Small ones are read together.
    pub(super) fn next_partition(
        &mut self,
        plugin: &dyn DataSource,
        shape: &[usize],
    ) -> Result<Array> {
        let bytes = shape.iter().product::<usize>() * self.plan.stored_size();
        self.next_array(plugin, shape, bytes < window_bytes() / 2)
    }

    /// The next elements, in this shape.
    fn next_array(
        &mut self,
        plugin: &dyn DataSource,
        shape: &[usize],
        reads_whole_block: bool,
    ) -> Result<Array> {
        // Only a list of positions may come back to a chunk, and so has a use for the cache.
        let request = &mut self.plan.request;
        request.keeps_chunks = request.axes.iter().any(|axis| matches!(axis, Positions::List(_)));

        let start = self.streamed.unwrap_or(0);
        let mut rest = start..start + shape.iter().product::<usize>();
        self.streamed = Some(rest.end);
        let mut array = Array::zeros(self.plan.dtype(), shape)?;
        let mut out = array.as_bytes_mut();
        self.copy_from_slab(&mut rest, &mut out);
        if out.is_empty() {
            return Ok(array);
        }
        let least = if reads_whole_block { self.plan.block_end(plugin, rest.start) } else { 0 };
        let ahead = rest.start..self.plan.slab_end(plugin, rest.start..rest.end.max(least));
        if ahead == rest {
            self.plan.read_into(plugin, rest, out)?;
        } else {
            let mut slab = Array::zeros(self.plan.dtype(), &[ahead.len()])?;
            self.plan.read_into(plugin, ahead.clone(), slab.as_bytes_mut())?;
            self.slab = Some((ahead, slab));
            self.copy_from_slab(&mut rest, &mut out);
        }
        Ok(array)
    }

    /// Fills the start of `out` as far as the slab reaches, and frees the slab once it is used up.
    fn copy_from_slab(&mut self, rest: &mut Range<usize>, out: &mut &mut [u8]) {
        let Some((held, slab)) = &self.slab else { return };
        let size = slab.dtype().size();
        let end = rest.end.min(held.end);
        let bytes = &slab.as_bytes()[(rest.start - held.start) * size..(end - held.start) * size];
        out.split_off_mut(..bytes.len()).unwrap_or_default().copy_from_slice(bytes);
        rest.start = end;
        if end == held.end {
            self.slab = None;
        }
    }
}
