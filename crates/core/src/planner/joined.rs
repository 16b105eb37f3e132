//! Divides a request among arrays, such as files, that follow each other on the first axis.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{ArrayRequest, Positions};
use crate::plugin::parallel;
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
        if starts.len() == 1 {
            return read(0, self, out);
        }
        let part_at = |row: usize| {
            let number = starts.partition_point(|start| *start <= row) - 1;
            (number, starts[number]..starts.get(number + 1).copied().unwrap_or(usize::MAX))
        };
        self.read_parts(&part_at, out, read)
    }

    /// As [`read_joined`](Self::read_joined), where each position on the first axis is one array.
    /// The requests that `read` gets do not have that axis.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    pub fn read_stacked(&self, out: &mut [u8], read: ReadPart<'_>) -> Result<()> {
        let read_layer = |number: usize, request: &Self, out: &mut [u8]| {
            let mut layer = request.clone();
            let repeats = layer.axes.remove(0).len();
            if let [0, leader, ..] = request.paired[..] {
                return layer
                    .read_with_points_first(leader - 1, out, &|it, out| read(number, it, out));
            }
            layer.paired = request.paired.iter().filter_map(|axis| axis.checked_sub(1)).collect();
            let (first, copies) = out.split_at_mut(out.len() / repeats);
            read(number, &layer, first)?;
            copies.chunks_exact_mut(first.len()).for_each(|copy| copy.copy_from_slice(first));
            Ok(())
        };
        self.read_parts(&|row| (row, row..row + 1), out, &read_layer)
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

    /// `part_at` gives the number and the rows of the part that holds a row.
    fn read_parts(
        &self,
        part_at: &dyn Fn(usize) -> (usize, Range<usize>),
        out: &mut [u8],
        read: ReadPart<'_>,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let rows = &self.axes[0];
        let row_bytes = out.len() / rows.len();
        let mut parts = BTreeMap::<usize, Part<'_>>::new();
        let mut rest = out;
        let mut index = 0;
        while index < rows.len() {
            let (number, span) = part_at(rows.get(index));
            let indices = index..rows.run_end(index, &span);
            let target = rest.split_off_mut(..indices.len() * row_bytes).unwrap_or_default();
            index = indices.end;
            let part =
                parts.entry(number).or_insert(Part { first_row: span.start, runs: Vec::new() });
            part.runs.push((indices, target));
        }
        let whole = Self { parts: self.parts.saturating_mul(parts.len()), ..self.clone() };
        let read_part = |(number, part): (usize, Part<'_>)| {
            part.read(&whole, &|request, out| read(number, request, out))
        };
        parallel::map(parts, read_part).map(drop)
    }
}

/// What one part contributes to the result.
struct Part<'a> {
    first_row: usize,
    /// Runs of the result's rows, and their memory. Only a list of rows comes back to a part.
    runs: Vec<(Range<usize>, &'a mut [u8])>,
}

impl Part<'_> {
    fn read(
        mut self,
        whole: &ArrayRequest,
        read: &dyn Fn(&ArrayRequest, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let indices = match &self.runs[..] {
            [(indices, _)] => Positions::consecutive(indices.clone()),
            runs => Positions::List(runs.iter().flat_map(|(indices, _)| indices.clone()).collect()),
        };
        let mut request = whole.clone();
        request.pick(0, &indices);
        request.axes[0] = request.axes[0].relative_to(self.first_row);
        if let [(_, target)] = &mut self.runs[..] {
            return read(&request, target);
        }
        let len = self.runs.iter().map(|(_, target)| target.len()).sum();
        let mut rows = Array::zeros(DType::UInt8, &[len])?;
        read(&request, rows.as_bytes_mut())?;
        let mut rest = rows.as_bytes();
        for (_, target) in self.runs {
            target.copy_from_slice(rest.split_off(..target.len()).unwrap_or_default());
        }
        Ok(())
    }
}
