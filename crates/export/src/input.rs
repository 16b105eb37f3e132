//! The reading side of an export.

use std::sync::mpsc;

use sourcebook_core::{Array, Data, Interrupt, Result, Schema, Selection, Source};

/// How far an export has come, in a table's rows or an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// How many have been written.
    pub done: usize,
    /// How many there are, unless only reading will tell.
    pub total: Option<usize>,
}

/// What is being exported. A sink may read it once to measure it, before it is read to be written.
pub(crate) struct Input<'a> {
    pub(crate) source: &'a Source,
    pub(crate) selection: &'a Selection,
    pub(crate) on_progress: &'a mut dyn FnMut(Progress) -> Result<()>,
}

impl Input<'_> {
    /// Passes each block to `write` while another thread reads the next one, and gives the number
    /// of rows. If `in_rows` is set, every block holds whole rows.
    pub(crate) fn for_each_block(
        &mut self,
        schema: &Schema,
        in_rows: bool,
        write: &mut dyn FnMut(Data) -> Result<()>,
    ) -> Result<usize> {
        let source = self.source;
        let selection = self.selection;
        let mut blocks =
            if in_rows { source.stream_rows(selection) } else { source.stream(selection) }?;
        let total = schema.shape().map(|shape| shape.iter().product()).or(schema.num_rows());
        let count = |array: &Array| array.shape().iter().product();
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::sync_channel(0);
            let interrupt = Interrupt::current();
            let read =
                move || interrupt.run(|| blocks.try_for_each(|block| sender.send(block).ok()));
            std::thread::Builder::new().spawn_scoped(scope, read)?;
            let mut done = 0;
            while let Some(block) = Interrupt::receive(&receiver)? {
                Interrupt::check()?;
                let data = block?.data;
                done += if let Data::Array(array) = &data { count(array) } else { data.num_rows() };
                write(data)?;
                (self.on_progress)(Progress { done, total })?;
            }
            Ok(schema.num_rows().unwrap_or(done))
        })
    }
}
