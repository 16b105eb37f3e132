//! Divides a request among arrays, such as files, that follow each other on an axis.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::{ArrayRequest, Positions};
use crate::plugin::{copy_strided, parallel};
use crate::{Array, DType, Result};

/// Reads a request from the array with this number.
pub(super) type ReadPart<'a> = &'a (dyn Fn(usize, &ArrayRequest, &mut [u8]) -> Result<()> + Sync);

impl ArrayRequest {
    /// Reads from arrays that are joined along their first axis. `starts` has the first row of each in
    /// the whole, in order. `read` is called for those that the request touches, on all cores.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    pub fn read_joined(&self, starts: &[usize], out: &mut [u8], read: ReadPart<'_>) -> Result<()> {
        self.read_joined_along(0, starts, out, read)
    }

    /// As [`read_joined`](Self::read_joined), for arrays that are joined along any axis.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    pub fn read_joined_along(
        &self,
        axis: usize,
        starts: &[usize],
        out: &mut [u8],
        read: ReadPart<'_>,
    ) -> Result<()> {
        if starts.len() == 1 {
            return read(0, self, out);
        }
        let part_at = |row: usize| {
            let number = starts.partition_point(|start| *start <= row) - 1;
            (number, starts[number]..starts.get(number + 1).copied().unwrap_or(usize::MAX))
        };
        self.read_parts(axis, &part_at, out, read)
    }

    /// As [`read_joined`](Self::read_joined), where each position on the first axis is one array.
    /// The requests that `read` gets do not have that axis.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    pub fn read_stacked(&self, out: &mut [u8], read: ReadPart<'_>) -> Result<()> {
        let read_layer = |number: usize, request: &Self, out: &mut [u8]| {
            request.read_repeated(out, &|layer, out| read(number, layer, out))
        };
        self.read_parts(0, &|row| (row, row..row + 1), out, &read_layer)
    }

    /// Reads from an array that lacks the first axis, and is the same at every position on it.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    pub fn read_repeated(
        &self,
        out: &mut [u8],
        read: &dyn Fn(&Self, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let mut layer = self.clone();
        let repeats = layer.axes.remove(0).len();
        if let [0, leader, ..] = self.paired[..] {
            return layer.read_with_points_first(leader - 1, out, read);
        }
        layer.paired = self.paired.iter().filter_map(|axis| axis.checked_sub(1)).collect();
        let (first, copies) = out.split_at_mut(out.len() / repeats);
        read(&layer, first)?;
        copies.chunks_exact_mut(first.len()).for_each(|copy| copy.copy_from_slice(first));
        Ok(())
    }

    /// For a layer of a stack whose points lost their first coordinate. Their dimension now follows
    /// the axes before `leader`, and must be moved to the front of the result again.
    fn read_with_points_first(
        mut self,
        leader: usize,
        out: &mut [u8],
        read: &dyn Fn(&Self, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        self.paired = self.paired[1..].iter().map(|axis| axis - 1).collect();
        let before: usize = self.axes[..leader].iter().map(Positions::len).product();
        let points = self.axes[leader].len();
        let inner_bytes = out.len() / before / points;
        let mut layer = Array::zeros(DType::UInt8, &[out.len()])?;
        read(&self, layer.as_bytes_mut())?;
        let transposed = Self::new([0..points, 0..before].map(Positions::consecutive).into());
        transposed.read_memory(layer.as_bytes(), &[inner_bytes, points * inner_bytes], out);
        Ok(())
    }

    /// `part_at` gives the number and the rows of the part that holds a row, which is a position on `axis`.
    fn read_parts(
        &self,
        axis: usize,
        part_at: &dyn Fn(usize) -> (usize, Range<usize>),
        out: &mut [u8],
        read: ReadPart<'_>,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let leader = if self.paired.contains(&axis) { self.paired[0] } else { axis };
        let earlier = self.dimensions().take_while(|dimension| *dimension < leader);
        let sweeps: usize = earlier.map(|dimension| self.axes[dimension].len()).product();
        let rows = &self.axes[axis];
        let row_bytes = out.len() / sweeps / rows.len();

        let mut parts = BTreeMap::<usize, Part<'_>>::new();
        let mut index = 0;
        while index < rows.len() {
            let (number, span) = part_at(rows.get(index));
            let indices = index..rows.run_end(index, &span);
            index = indices.end;
            let part = Part { first_row: span.start, runs: Vec::new(), memory: None };
            parts.entry(number).or_insert(part).runs.push(indices);
        }
        // Parts that each fill one range of the result are read straight into it. Others interleave.
        let mut rest = out;
        if parts.values().all(|part| part.runs.len() == 1) && (sweeps == 1 || parts.len() == 1) {
            let mut in_order = Vec::from_iter(parts.values_mut());
            in_order.sort_by_key(|part| part.runs[0].start);
            for part in in_order {
                part.memory = rest.split_off_mut(..sweeps * part.runs[0].len() * row_bytes);
            }
        }
        let interleaved = Mutex::new(rest);
        let whole = Self { parts: self.parts.saturating_mul(parts.len()), ..self.clone() };

        let read_part = |(number, part): (usize, Part<'_>)| {
            let mut request = whole.clone();
            request.pick(leader, &part.indices());
            request.axes[axis] = request.axes[axis].relative_to(part.first_row);
            if let Some(memory) = part.memory {
                return read(number, &request, memory);
            }
            let sweep_bytes = request.axes[axis].len() * row_bytes;
            let mut values = Array::zeros(DType::UInt8, &[sweeps * sweep_bytes])?;
            read(number, &request, values.as_bytes_mut())?;
            let mut out = interleaved.lock().unwrap_or_else(PoisonError::into_inner);
            let mut copied = 0;
            for run in part.runs {
                let from = (&values.as_bytes()[copied..], &[sweep_bytes][..]);
                let to = (&mut out[run.start * row_bytes..], &[rows.len() * row_bytes][..]);
                copy_strided(&[sweeps], run.len() * row_bytes, from, to);
                copied += run.len() * row_bytes;
            }
            Ok(())
        };
        parallel::map(parts, read_part).map(drop)
    }
}

/// What one part contributes to the result.
struct Part<'a> {
    first_row: usize,
    /// Runs of the result's rows. Only a list of rows comes back to a part.
    runs: Vec<Range<usize>>,
    /// Its range of the result, if it has one to itself.
    memory: Option<&'a mut [u8]>,
}

impl Part<'_> {
    fn indices(&self) -> Positions {
        match &self.runs[..] {
            [only] => Positions::consecutive(only.clone()),
            runs => Positions::List(runs.iter().flat_map(Range::clone).collect()),
        }
    }
}
