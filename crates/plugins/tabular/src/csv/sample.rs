//! The first rows of one file, from which the types of the columns are inferred.

use sourcebook_core::Result;

use super::chunks::{Chunk, Chunks};
use super::dialect::Dialect;
use super::head::{Head, column_positions};
use super::input::Input;
use super::options::Options;
use super::rows::{Rows, first_rows};

pub(super) struct Sample<'a> {
    pub(super) input: &'a Input,
    pub(super) head: Head,
    /// The position of each of the source's columns in this file's rows.
    pub(super) positions: Vec<usize>,
    chunk: Chunk,
}

impl<'a> Sample<'a> {
    pub(super) fn read(
        input: &'a Input,
        dialect: &Dialect,
        options: &Options,
        names: &[String],
        bytes: usize,
    ) -> Result<Self> {
        let head = Head::read(input, dialect, options)?;
        let positions = column_positions(names.iter().map(String::as_str), &head, options)?;
        let chunks = Chunks::preview(input, dialect, head.data_start)?;
        let chunks = chunks.with_target_size(bytes).without_footer(options.skipfooter);
        let chunk = first_rows(chunks, dialect, options).next().transpose()?.unwrap_or_default();
        Ok(Self { input, head, positions, chunk })
    }

    pub(super) fn is_whole_file(&self) -> bool {
        self.chunk.is_last
    }

    pub(super) fn rows<'s>(&'s self, dialect: &'s Dialect, options: &Options) -> Result<Rows<'s>> {
        Rows::split(&self.chunk, self.input, dialect, options, self.head.names.len())
            .map_err(|error| error.in_file(&self.input.file))
    }
}
