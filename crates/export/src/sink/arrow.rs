use std::fs::File;
use std::io::BufWriter;

use arrow_ipc::writer::FileWriter;
use arrow_schema::Schema;
use sourcebook_core::{Data, Result};

use super::Sink;

/// The Arrow IPC file format, also known as Feather version 2.
pub(crate) struct ArrowSink<'f>(FileWriter<BufWriter<&'f File>>);

impl<'f> ArrowSink<'f> {
    pub(crate) fn new(file: &'f File, columns: &Schema) -> Result<Self> {
        Ok(Self(FileWriter::try_new_buffered(file, columns)?))
    }
}

impl Sink for ArrowSink<'_> {
    fn write(&mut self, data: Data) -> Result<()> {
        Ok(data.into_table()?.batches().iter().try_for_each(|batch| self.0.write(batch))?)
    }

    fn finish(mut self: Box<Self>) -> Result<usize> {
        self.0.finish()?;
        Ok(0)
    }
}
