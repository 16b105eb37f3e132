//! A variable as a source.

use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::dataset::{Attributes, Coordinate, attributes_to_json};
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{
    ArrayRequest, DataSource, Partitioning, default_partition_rows, read_partition_by_range,
};
use sourcebook_core::{Data, Mapping, Result, Schema};

use crate::cf::{Goal, Output, Target};
use crate::coordinates::Coordinates;
use crate::piece::Piece;
use crate::reader::Reader;

/// A huge array gets longer partitions, and not more of them.
const MAX_PARTITIONS: usize = 1 << 20;

/// What all variables of a dataset share.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) goal: Goal,
    pub(crate) coordinates: Coordinates,
    pub(crate) args_for_whole: Mapping,
    pub(crate) partition_rows: Option<usize>,
    /// The files that were joined. A variable of a single file has its own.
    pub(crate) joined_files: Option<Vec<Object>>,
}

pub(crate) struct LabelledArray {
    reader: Reader,
    context: Arc<Context>,
    schema: Schema,
    partition_rows: usize,
}

impl LabelledArray {
    pub(crate) fn new(
        reader: Reader,
        attributes: &Attributes,
        context: Arc<Context>,
    ) -> Result<Self> {
        let tiling = &reader.tiling;
        let dtype = reader.output.dtype.clone();
        let chunks = tiling.stored_chunks();
        let row_bytes =
            tiling.shape.iter().skip(1).fold(dtype.size(), |n, len| n.saturating_mul(*len));
        let chunk_rows = chunks.iter().flatten().next().map_or(1, |rows| *rows.max(&1));
        let least_rows = tiling.shape.first().map_or(1, |rows| rows.div_ceil(MAX_PARTITIONS));
        let rows =
            default_partition_rows(row_bytes, chunk_rows).max(least_rows - least_rows % chunk_rows);
        let partition_rows = context.partition_rows.unwrap_or(rows);
        let partitioning = Partitioning::parts(tiling.part_lengths(0)).chunked(partition_rows);

        let (metadata, non_finite) = attributes_to_json(attributes);
        let mut schema = Schema::array(dtype, tiling.shape.clone(), partitioning)?
            .with_metadata(metadata)
            .with_non_finite(non_finite);
        if tiling.dims.iter().any(|name| !name.is_empty()) {
            schema = schema.with_dims(tiling.dims.clone())?;
        }
        if let Some(chunks) = chunks.filter(|chunks| !chunks.is_empty() && !chunks.contains(&0)) {
            schema = schema.with_stored_chunks(chunks)?;
        }
        if tiling.pieces[0].loaded.is_none() {
            schema = schema.with_codecs(reader.source(0)?.schema().codecs().to_vec());
        }
        Ok(Self { reader, context, schema, partition_rows })
    }

    /// Whether each file is one part of the first axis, and gives that part when it is opened alone.
    fn is_divisible(&self) -> bool {
        let Reader { tiling, output, .. } = &self.reader;
        let stands_alone = |piece: &Piece| {
            let Some(dtype) = &piece.header.dtype else { return false };
            let alone =
                Output::choose(self.context.goal, &[(dtype, &piece.header.coding)], &|| true);
            let is_file =
                matches!(&piece.file.objects[..], [only] if only.location() == piece.location());
            is_file && alone.is_ok_and(|alone| alone == *output)
        };
        matches!(&tiling.cuts[..], [only] if only.axis == 0)
            && tiling.added_axes == 0
            && tiling.copies.is_empty()
            // Alone, a file would decide by its own dates whether they are in range.
            && output.target != Target::Times
            && tiling.pieces.iter().all(stands_alone)
    }
}

impl DataSource for LabelledArray {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_elements(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let read = |request: &ArrayRequest, out: &mut [u8]| self.reader.read(request, out);
        ArrayRequest::read_range(&self.reader.tiling.shape, elements, out, &read)
    }

    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        self.reader.read(request, out)
    }

    fn chunk_span(&self, axis: usize, position: usize) -> Range<usize> {
        let chunk = self.schema.stored_chunks().map_or(1, |chunks| chunks[axis]);
        let cut = self.reader.tiling.cuts.iter().find(|cut| cut.axis == axis);
        let starts = cut.map_or(&[0][..], |cut| &cut.starts);
        let next = starts.partition_point(|start| *start <= position);
        let start = position - (position - starts[next - 1]) % chunk;
        start..start.saturating_add(chunk).min(starts.get(next).copied().unwrap_or(usize::MAX))
    }

    /// Ends on a border of the earliest axis that has one within reach, so that the piece is few boxes.
    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let wanted = (bytes / self.reader.output.dtype.size().max(1)).max(1);
        let mut step = 1;
        for len in self.reader.tiling.shape.iter().rev() {
            if step * len > wanted || *len == 0 {
                break;
            }
            step *= len;
        }
        start.saturating_add(wanted) / step * step
    }

    fn files(&self) -> Vec<Object> {
        match &self.context.joined_files {
            None => self.reader.source(0).map(|source| source.files()).unwrap_or_default(),
            Some(_) if self.is_divisible() => {
                self.reader.tiling.pieces.iter().flat_map(|it| it.file.objects.clone()).collect()
            }
            Some(all) => all.clone(),
        }
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        let args = Mapping::from_iter([("_partition_rows".to_owned(), self.partition_rows.into())]);
        self.is_divisible().then(|| vec![args; self.reader.tiling.pieces.len()])
    }

    fn args_for_whole(&self) -> Mapping {
        self.context.args_for_whole.clone()
    }

    fn coordinate(&self, axis: usize) -> Result<Option<Coordinate>> {
        let tiling = &self.reader.tiling;
        let Some((dim, len)) = tiling.dims.iter().zip(&tiling.shape).nth(axis) else {
            return Ok(None);
        };
        self.context.coordinates.read(dim, *len)
    }
}
