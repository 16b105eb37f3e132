//! CSV and JSON Lines. Rows are formatted on all cores, and written in order.

use std::fs::File;
use std::io::Write;

use sourcebook_core::plugin::parallel;
use sourcebook_core::{Data, Result};

use super::Sink;
use crate::text::{CsvLines, Grid, write_json_row};

/// The values that one thread formats at a time.
const SLICE_VALUES: usize = 1 << 16;

pub(crate) struct LineSink<'f> {
    file: &'f File,
    /// For CSV, whether formulas are guarded; `None` for JSON Lines.
    csv_guard: Option<bool>,
    guarded_cells: usize,
}

impl<'f> LineSink<'f> {
    pub(crate) fn json(file: &'f File) -> Self {
        Self { file, csv_guard: None, guarded_cells: 0 }
    }

    pub(crate) fn csv(mut file: &'f File, empty: &Data, guard: bool) -> Result<Self> {
        let mut header = CsvLines::new(guard);
        header.push_header(&Grid::new(empty));
        file.write_all(header.text.as_bytes())?;
        Ok(Self { file, csv_guard: Some(guard), guarded_cells: header.guarded_cells })
    }

    fn format(
        &self,
        grid: &Grid<'_>,
        mut rows: std::ops::Range<usize>,
    ) -> Result<(Vec<u8>, usize)> {
        let Some(guard) = self.csv_guard else {
            let mut lines = Vec::new();
            rows.try_for_each(|row| {
                write_json_row(grid, row, true, &mut lines).map(|()| lines.push(b'\n'))
            })?;
            return Ok((lines, 0));
        };
        let mut lines = CsvLines::new(guard);
        rows.try_for_each(|row| lines.push_row(grid, row))?;
        Ok((lines.text.into_bytes(), lines.guarded_cells))
    }
}

impl Sink for LineSink<'_> {
    fn write(&mut self, data: Data) -> Result<()> {
        let grid = Grid::new(&data);
        let step = (SLICE_VALUES / grid.num_columns().max(1)).max(1);
        let mut starts = (0..grid.num_rows()).step_by(step).peekable();
        while starts.peek().is_some() {
            let round = starts.by_ref().take(parallel::threads() * if step > 1 { 4 } else { 1 });
            for (lines, guarded) in parallel::map(round, |start| {
                self.format(&grid, start..grid.num_rows().min(start + step))
            })? {
                self.file.write_all(&lines)?;
                self.guarded_cells += guarded;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<usize> {
        Ok(self.guarded_cells)
    }
}
