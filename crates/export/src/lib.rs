//! Streams any source into a file, and turns values into text.
//!
//! The Cargo features `hdf5` and `parquet`, which are on by default, add those two formats.

mod format;
mod input;
mod sink;
mod text;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sourcebook_core::plugin::NewFile;
#[doc(hidden)]
pub use sourcebook_core::plugin::records::to_records;
use sourcebook_core::{Error, Result, Selection, Source};

use crate::format::Format;
use crate::input::Input;
pub use crate::input::Progress;
use crate::sink::Sink;
pub use crate::text::{Grid, write_json, write_json_lines};

/// Writes a source, or a selection of it, to a file in bounded memory.
///
/// ```
/// use sourcebook_core::Selection;
/// use sourcebook_export::Export;
///
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("first.csv");
/// let weather = catalog.open("weather")?;
/// let report = Export::new(&weather).selection(Selection::all().rows(..1000)).to_file(path)?;
/// assert_eq!(report.rows, 1000);
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
#[must_use = "nothing is written until `to_file` is called"]
pub struct Export<'a> {
    source: &'a Source,
    selection: Selection,
    raw_text: bool,
    on_progress: Box<dyn FnMut(Progress) -> Result<()> + 'a>,
}

/// What an export wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The length of the first axis.
    pub rows: usize,
    /// How many CSV cells got a `'` in front, so that no spreadsheet runs them as formulas.
    pub guarded_cells: usize,
}

impl<'a> Export<'a> {
    /// An export of the whole source.
    pub fn new(source: &'a Source) -> Self {
        Self {
            source,
            selection: Selection::all(),
            raw_text: false,
            on_progress: Box::new(|_| Ok(())),
        }
    }

    /// Writes only these rows and columns.
    pub fn selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Writes CSV text as it is, even where a spreadsheet would run it as a formula.
    pub fn raw_text(self, raw_text: bool) -> Self {
        Self { raw_text, ..self }
    }

    /// Calls `report` after each block. An error from it stops the export.
    pub fn on_progress(self, report: impl FnMut(Progress) -> Result<()> + 'a) -> Self {
        Self { on_progress: Box::new(report), ..self }
    }

    /// Writes the format that the path's extension names: `.npy`, `.h5`, `.arrow`, `.parquet`, `.csv` or `.jsonl`.
    ///
    /// The file appears whole or not at all, and a file that the source reads is never replaced.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the extension names no format
    /// or the target is one of the source's files, and
    /// [`Unsupported`](sourcebook_core::ErrorKind::Unsupported) if the format cannot hold a type or a
    /// value. Also the errors of reading the source and of writing the file. An existing file is then
    /// left as it was.
    pub fn to_file(self, path: impl AsRef<Path>) -> Result<Report> {
        self.write(path.as_ref())
    }

    fn write(mut self, path: &Path) -> Result<Report> {
        let format = Format::of(path)?;
        let schema = self.source.schema_of(&self.selection)?;
        let at_target = |error: Error| {
            error.with_file(path.display()).at(format!("writing {}", path.display()))
        };
        if self.reads(path)? {
            return Err(at_target(Error::invalid_argument(
                "the source reads this file; export to another name",
            )));
        }
        let target = NewFile::create(path).map_err(at_target)?;
        let mut input = Input {
            source: self.source,
            selection: &self.selection,
            on_progress: &mut *self.on_progress,
        };
        let mut sink =
            format.open(&target, &schema, &mut input, self.raw_text).map_err(at_target)?;
        let rows = input.for_each_block(&schema, !format.takes_parts(&schema), &mut |data| {
            sink.write(data).map_err(at_target)
        })?;
        let guarded_cells = Sink::finish(sink).map_err(at_target)?;
        target.commit().map_err(at_target)?;
        Ok(Report { rows, guarded_cells })
    }

    /// Whether the source reads this file, or would without its condition, under whatever name.
    fn reads(&self, path: &Path) -> Result<bool> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let Some(target) = identity(path) else { return Ok(false) };
        let files = [self.source.file_locations()?, self.source.skipped_files()?].concat();
        Ok(files
            .iter()
            .filter_map(|file| file.outermost().as_path())
            .any(|input| identity(input) == Some(target)))
    }
}
