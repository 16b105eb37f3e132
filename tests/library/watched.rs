//! A plugin that tells a test what it is asked to read, and on which thread.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use sourcebook::arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use sourcebook::plugin::{DataSource, Partitioning, read_partition_by_range};
use sourcebook::{Data, Result, Schema, Table};

/// The rows and the columns of each read.
type Reads = Arc<Mutex<Vec<(Range<usize>, Vec<usize>)>>>;

/// A table whose columns `first` and `second` both hold each row's number.
pub(crate) struct Watched {
    schema: Schema,
    pub(crate) reads: Reads,
    pub(crate) before_read: Box<dyn Fn() -> Result<()> + Send + Sync>,
}

fn batch(rows: Range<usize>) -> RecordBatch {
    let numbers: ArrayRef = Arc::new(UInt64Array::from_iter_values(rows.map(|row| row as u64)));
    RecordBatch::try_from_iter([("first", numbers.clone()), ("second", numbers)]).unwrap()
}

impl Watched {
    pub(crate) fn table(rows: usize) -> Self {
        let schema = Schema::table(batch(0..0).schema(), Partitioning::parts([rows])).unwrap();
        Self { schema, reads: Reads::default(), before_read: Box::new(|| Ok(())) }
    }
}

impl DataSource for Watched {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        (self.before_read)()?;
        self.reads.lock().unwrap().push((rows.clone(), columns.to_vec()));
        Ok(batch(rows).project(columns)?.into())
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        start + bytes / 16
    }
}
