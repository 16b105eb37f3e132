//! Copies listed rows out of a table.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt64Array, make_array};
use arrow_select::interleave::interleave;

use super::Table;
use crate::Result;

/// The most rows in a batch of the result.
const MAX_BATCH_ROWS: usize = 1 << 16;

/// A batch's number, and a row within it.
type Place = (usize, usize);

impl Table {
    /// A copy of these rows, in this order. They must all lie within the table.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if Arrow cannot copy a row.
    #[doc(hidden)]
    pub fn take(&self, rows: &[usize]) -> Result<Self> {
        let mut starts = Vec::with_capacity(self.batches().len());
        let mut count = 0;
        for batch in self.batches() {
            starts.push(count);
            count += batch.num_rows();
        }
        let place = |row: &usize| {
            let number = starts.partition_point(|start| start <= row) - 1;
            (number, row - starts[number])
        };
        let places = Vec::from_iter(rows.iter().map(place));
        // Merging different dictionaries would reorder them, so their rows stay in separate batches.
        let can_mix = places.len() > 1 && self.has_equal_dictionaries();
        let runs = places.chunk_by(|place, next| can_mix || place.0 == next.0);
        let mut batches = Vec::new();
        for run in runs.flat_map(|run| run.chunks(MAX_BATCH_ROWS)) {
            self.gather_in_batches(run, &mut batches)?;
        }
        Self::new(self.schema().clone(), batches)
    }

    /// Large values can overflow a batch's 32-bit offsets. Arrow finds that out before it copies them,
    /// so the rows are halved until they fit.
    fn gather_in_batches(&self, places: &[Place], batches: &mut Vec<RecordBatch>) -> Result<()> {
        match self.gather(places) {
            Err(_) if places.len() > 1 => {
                let (first, second) = places.split_at(places.len() / 2);
                self.gather_in_batches(first, batches)?;
                self.gather_in_batches(second, batches)
            }
            batch => batch.map(|batch| batches.push(batch)),
        }
    }

    fn has_equal_dictionaries(&self) -> bool {
        let are_equal = |(this, other): (&ArrayRef, &ArrayRef)| {
            let both = this.as_any_dictionary_opt().zip(other.as_any_dictionary_opt());
            both.is_none_or(|(this, other)| {
                let [this, other] = [this, other].map(|column| column.values().to_data());
                this.ptr_eq(&other) || this == other
            })
        };
        let mut neighbours = self.batches().windows(2);
        neighbours.all(|pair| pair[0].columns().iter().zip(pair[1].columns()).all(are_equal))
    }

    fn gather(&self, places: &[Place]) -> Result<RecordBatch> {
        let first = places[0].0;
        let columns = if places.iter().all(|(number, _)| *number == first) {
            let rows = UInt64Array::from_iter_values(places.iter().map(|(_, row)| *row as u64));
            arrow_select::take::take_arrays(self.batches()[first].columns(), &rows, None)?
        } else {
            let columns = 0..self.schema().fields().len();
            columns.map(|column| self.interleave(column, places)).collect::<Result<_>>()?
        };
        let options = RecordBatchOptions::new().with_row_count(Some(places.len()));
        Ok(RecordBatch::try_new_with_options(self.schema().clone(), columns, &options)?)
    }

    /// One column of rows from several batches, whose dictionaries are equal.
    fn interleave(&self, column: usize, places: &[Place]) -> Result<ArrayRef> {
        let arrays =
            Vec::from_iter(self.batches().iter().map(|batch| batch.column(column).as_ref()));
        let Some(dictionary) = arrays[0].as_any_dictionary_opt() else {
            return Ok(interleave(&arrays, places)?);
        };
        let keys = Vec::from_iter(arrays.iter().map(|array| array.as_any_dictionary().keys()));
        let data = interleave(&keys, places)?.into_data().into_builder();
        let data = data.data_type(dictionary.data_type().clone());
        Ok(make_array(data.child_data(vec![dictionary.values().to_data()]).build()?))
    }
}
