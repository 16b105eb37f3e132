use std::fs::File;
use std::io::Write;

use arrow_array::{RecordBatch, StructArray};
use sourcebook_core::plugin::records;
use sourcebook_core::{Array, DType, Data, Error, ErrorKind, Record, Result, Schema};
use sourcebook_npy::encode_header;

use super::Sink;
use crate::input::Input;

/// Records are padded to their longest text, so a few rows may take much room.
const SLICE_BYTES: usize = 4 << 20;

/// Writes an array as it is, and a table as an array of records.
pub(crate) struct NpySink<'f> {
    file: &'f File,
    dtype: DType,
    /// The rows of a table that the header promises and that have not come yet.
    rows_left: usize,
}

impl<'f> NpySink<'f> {
    pub(crate) fn new(mut file: &'f File, schema: &Schema, input: &mut Input<'_>) -> Result<Self> {
        let (dtype, shape, rows_left) = match schema.dtype().zip(schema.shape()) {
            Some((dtype, shape)) => (dtype.clone(), shape.to_vec(), 0),
            None => measure(schema, input)
                .map(|(record, rows)| (DType::Record(record), vec![rows], rows))?,
        };
        file.write_all(&encode_header(&dtype, &shape)?)?;
        Ok(Self { file, dtype, rows_left })
    }

    fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows_left = self.rows_left.checked_sub(batch.num_rows()).ok_or_else(changed)?;
        let step = (SLICE_BYTES / self.dtype.size().max(1)).max(1);
        for start in (0..batch.num_rows()).step_by(step) {
            let rows = StructArray::from(batch.slice(start, step.min(batch.num_rows() - start)));
            let mut out = Array::zeros(self.dtype.clone(), &[arrow_array::Array::len(&rows)])?;
            records::store(&rows, &self.dtype, out.as_bytes_mut(), self.dtype.size())?;
            self.file.write_all(out.as_bytes())?;
        }
        Ok(())
    }
}

/// A table's record type and length. The header needs both, which may take a pass over the table.
fn measure(schema: &Schema, input: &mut Input<'_>) -> Result<(Record, usize)> {
    let empty = schema.empty_data()?.into_table()?.to_batch()?;
    let mut record = records::widen(&empty.clone().into(), None)?;
    if let Some(rows) =
        schema.num_rows().filter(|_| records::has_fixed_width(empty.schema_ref().fields()))
    {
        return Ok((record, rows));
    }
    let rows = input.for_each_block(schema, true, &mut |data| {
        for batch in data.into_table()?.into_batches() {
            record = records::widen(&batch.into(), Some(&record))?;
        }
        Ok(())
    })?;
    Ok((record, rows))
}

fn changed() -> Error {
    Error::new(ErrorKind::Changed, "the source's length changed between two passes")
}

impl Sink for NpySink<'_> {
    fn write(&mut self, data: Data) -> Result<()> {
        match data {
            Data::Array(array) => Ok(self.file.write_all(array.as_bytes())?),
            Data::Table(table) => {
                table.batches().iter().try_for_each(|batch| self.write_batch(batch))
            }
        }
    }

    fn finish(self: Box<Self>) -> Result<usize> {
        if self.rows_left == 0 { Ok(0) } else { Err(changed()) }
    }
}
