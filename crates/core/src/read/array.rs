use std::ops::Range;

use super::{Block, PIECE_BYTES, WINDOW_BYTES, pieces};
use crate::plugin::{DataSource, Partitioning, Region, parallel};
use crate::{Array, DType, Error, Record, Result, Schema, Selection};

/// Pieces grow with the read, up to this size: a format that is not in C order then seeks less.
const MAX_PIECE_BYTES: usize = 32 << 20;
/// Enough pieces for each thread that they all end at about the same time.
const PIECES_PER_THREAD: usize = 16;

#[derive(Debug)]
pub(crate) struct ArrayPlan {
    stored: DType,
    /// The positions of the chosen fields, and the record that they make.
    fields: Option<(Vec<usize>, Record)>,
    shape: Vec<usize>,
    elements: Range<usize>,
    /// How many elements a stream has read, once it has started.
    streamed: Option<usize>,
    pub(super) in_whole_rows: bool,
}

impl ArrayPlan {
    pub(super) fn new(
        schema: &Schema,
        dtype: &DType,
        whole: &[usize],
        selection: &Selection,
    ) -> Result<Self> {
        let partition =
            selection.partition.and_then(|i| Some((schema.partition(i)?, schema.span(i)?)));
        let (mut shape, mut start) =
            partition.map_or((whole.to_vec(), 0), |(p, span)| (p.shape, span.start));
        if let Some((count, row)) = shape.split_first_mut() {
            let rows = selection.rows_within(*count);
            start += rows.start * row.iter().product::<usize>();
            *count = rows.len();
        } else if selection.rows.is_some() {
            return Err(Error::invalid_argument("an array with no axes has no rows to select"));
        }

        let all = match dtype.as_record() {
            Some(record) => record.fields(),
            None if selection.columns.is_none() => &[],
            None => {
                return Err(Error::invalid_argument(format!(
                    "an array of {dtype} has no named columns"
                )));
            }
        };
        let names: Vec<_> = all.iter().map(|field| field.name.as_str()).collect();
        let fields = selection.column_positions(&names)?.map(|positions| {
            Record::packed(positions.iter().map(|&at| all[at].clone()))
                .map(|record| (positions, record))
        });
        let elements = start..start + shape.iter().product::<usize>();
        Ok(Self {
            stored: dtype.clone(),
            fields: fields.transpose()?,
            shape,
            elements,
            streamed: None,
            in_whole_rows: false,
        })
    }

    fn dtype(&self) -> DType {
        self.fields
            .as_ref()
            .map_or_else(|| self.stored.clone(), |(_, record)| DType::Record(record.clone()))
    }

    pub(super) fn schema(&self) -> Result<Schema> {
        let rows = self.shape.first().copied().unwrap_or(1);
        Schema::array(self.dtype(), self.shape.clone(), Partitioning::parts([rows]))
    }

    pub(super) fn read(&self, plugin: &dyn DataSource) -> Result<Array> {
        self.read_box(plugin, &self.shape, self.elements.clone())
    }

    pub(super) fn next_block(&mut self, plugin: &dyn DataSource) -> Result<Option<Block>> {
        let first = self.elements.start;
        let rest = first + self.streamed.unwrap_or(0)..self.elements.end;
        let region = match pieces(plugin, rest, super::window_bytes())
            .next()
            .filter(|_| self.stored.size() > 0)
        {
            Some(window) => {
                // A block holds a whole row if it can, wherever the plugin would rather cut.
                let row = self.elements.len() / self.shape.first().unwrap_or(&1);
                let fits = self.in_whole_rows || row * self.stored.size() <= WINDOW_BYTES;
                let least = if fits { row } else { 1 };
                let start = window.start - first;
                Region::cover(&self.shape, start..start + window.len().max(least)).next()
            }
            // An array of no bytes still streams as one block, which tells its shape.
            None if self.streamed.is_none() => {
                Some(Region { origin: vec![0; self.shape.len()], shape: self.shape.clone() })
            }
            None => None,
        };
        let Some(region) = region else { return Ok(None) };
        let start = first + self.streamed.unwrap_or(0);
        let array = self.read_box(plugin, &region.shape, start..start + region.count())?;
        self.streamed = Some(start + region.count() - first);
        Ok(Some(Block { origin: region.origin, data: array.into() }))
    }

    /// Allocates the result once, and has each thread fill its part.
    fn read_box(
        &self,
        plugin: &dyn DataSource,
        shape: &[usize],
        elements: Range<usize>,
    ) -> Result<Array> {
        let mut array = Array::zeros(self.dtype(), shape)?;
        self.read_into(plugin, elements, array.as_bytes_mut())?;
        Ok(array)
    }

    pub(super) fn read_into(
        &self,
        plugin: &dyn DataSource,
        elements: Range<usize>,
        mut rest: &mut [u8],
    ) -> Result<()> {
        if rest.is_empty() {
            return Ok(());
        }
        let size = rest.len() / elements.len();
        let share = rest.len() / parallel::workers() / PIECES_PER_THREAD;
        let bytes = share.max(1).next_multiple_of(PIECE_BYTES).min(MAX_PIECE_BYTES);
        let jobs = pieces(plugin, elements, bytes).map(|piece| {
            let out;
            (out, rest) = std::mem::take(&mut rest).split_at_mut(piece.len() * size);
            (piece, out)
        });
        parallel::map(jobs, |(piece, out)| self.fill(plugin, piece, out))?;
        Ok(())
    }

    fn fill(&self, plugin: &dyn DataSource, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let Some((positions, record)) = &self.fields else {
            return plugin.read_elements(elements, out);
        };
        let mut whole = Array::zeros(self.stored.clone(), &[elements.len()])?;
        plugin.read_elements(elements, whole.as_bytes_mut())?;
        whole.copy_fields(positions, record, out);
        Ok(())
    }
}
