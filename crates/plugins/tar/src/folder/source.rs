//! The opened source: a table of the images, and random access to them.

use std::io::Write;
use std::iter::repeat_n;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{
    ArrayRef, Int64Array, LargeBinaryArray, RecordBatch, RecordBatchOptions, StringArray,
};
use arrow_schema::SchemaRef;
use sourcebook_core::plugin::storage::{Location, Part, Storage};
use sourcebook_core::plugin::{
    DataSource, ListedFiles, NewFile, Samples, parallel, read_partition_by_range,
};
use sourcebook_core::{Data, Error, ErrorKind, Mapping, Result, Sample, Schema, Table};

use super::index;
use super::listing::{is_image, locate, text_of};
use super::rows::Rows;
use crate::columns::{CLASS, IMAGE, KEY, LABEL, NO_LABEL, ROW_BYTES};

/// The size of an image is estimated from this many files.
const MEASURED_FILES: usize = 16;

pub(super) struct ImageFolder {
    pub(super) schema: Schema,
    pub(super) columns: SchemaRef,
    pub(super) storage: Storage,
    pub(super) root: Location,
    pub(super) rows: Rows,
    pub(super) skips_broken: bool,
    /// Zero until it is first needed.
    pub(super) usual_image_bytes: AtomicU64,
}

impl ImageFolder {
    fn location(&self, row: usize) -> Location {
        locate(&self.root, &self.rows.path(row))
    }

    /// About the memory of a row of these columns. A listing has no sizes, so a few files stand for all.
    fn row_bytes(&self, columns: &[usize]) -> u64 {
        if !columns.contains(&IMAGE) {
            return ROW_BYTES;
        }
        if self.usual_image_bytes.load(Relaxed) == 0 {
            let rows = (0..self.rows.len).step_by(self.rows.len.div_ceil(MEASURED_FILES).max(1));
            // A file that does not open is reported when it is read.
            let size =
                |row| Ok(self.storage.open(&self.location(row)).map_or(0, |file| file.size()));
            let sizes = parallel::map(rows, size).unwrap_or_default();
            let mean = sizes.iter().sum::<u64>() / sizes.len().max(1) as u64;
            self.usual_image_bytes.store(mean.max(1), Relaxed);
        }
        ROW_BYTES + self.usual_image_bytes.load(Relaxed)
    }
}

impl DataSource for ImageFolder {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_rows(&self, rows: Range<usize>, columns: &[usize]) -> Result<Table> {
        self.take_rows(&Vec::from_iter(rows), columns)
    }

    fn take_rows(&self, rows: &[usize], columns: &[usize]) -> Result<Table> {
        let classes = || rows.iter().map(|row| self.rows.class(*row));
        let column = |&column: &usize| -> Result<ArrayRef> {
            Ok(match column {
                KEY => {
                    let keys = rows.iter().map(|row| text_of(&self.rows.path(*row)));
                    Arc::new(StringArray::from_iter_values(keys))
                }
                CLASS => {
                    Arc::new(StringArray::from_iter(classes().map(|class| Some(&class?.name))))
                }
                LABEL => Arc::new(Int64Array::from_iter(classes().map(|class| Some(class?.label)))),
                _ => {
                    let images = self.read_samples(rows)?.into_iter().map(|sample| sample.bytes);
                    Arc::new(LargeBinaryArray::from_iter_values(images))
                }
            })
        };
        let arrays = columns.iter().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let columns = self.columns.project(columns)?.into();
        Ok(RecordBatch::try_new_with_options(columns, arrays, &options)?.into())
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        self.piece_end_for(start, bytes, &[IMAGE])
    }

    fn piece_end_for(&self, start: usize, bytes: usize, columns: &[usize]) -> usize {
        start.saturating_add((bytes as u64 / self.row_bytes(columns)).max(1) as usize)
    }

    fn estimate_bytes(&self, rows: Range<usize>, columns: &[usize]) -> u64 {
        self.row_bytes(columns).saturating_mul(rows.len() as u64)
    }

    fn samples(&self) -> Option<&dyn Samples> {
        Some(self)
    }

    fn listed_files(&self) -> Option<&dyn ListedFiles> {
        Some(self)
    }
}

impl ListedFiles for ImageFolder {
    fn storage(&self) -> &Storage {
        &self.storage
    }

    fn is_remote(&self) -> bool {
        self.root.is_remote()
    }

    fn locations(&self) -> Vec<Location> {
        (0..self.rows.len).map(|row| self.location(row)).collect()
    }

    fn pinning_args(&self) -> Mapping {
        Mapping::from_iter([("_listing".into(), self.rows.listing.checksum().into())])
    }
}

impl Samples for ImageFolder {
    fn classes(&self) -> &[String] {
        &self.rows.classes.names
    }

    fn labels(&self) -> Vec<i64> {
        self.rows.runs().flat_map(|(label, len)| repeat_n(label.unwrap_or(NO_LABEL), len)).collect()
    }

    fn sample(&self, index: usize) -> Result<Sample> {
        let location = self.location(index);
        let mut bytes = Vec::new();
        let whole = Part::Whole { max_bytes: u64::MAX };
        if self.storage.fetch(&location, whole, &mut bytes)?.is_none() {
            let cause = "the file is gone since the folder was listed; open the source again";
            return Err(Error::new(ErrorKind::Changed, cause).in_file(&location));
        }
        Ok(Sample::new(bytes, self.rows.class(index).map_or(NO_LABEL, |class| class.label)))
    }

    fn read_samples(&self, indices: &[usize]) -> Result<Vec<Sample>> {
        parallel::map(indices, |index| self.sample(*index))
    }

    fn place(&self, index: usize) -> String {
        self.location(index).to_string()
    }

    fn skips_broken(&self) -> bool {
        self.skips_broken
    }

    fn write_index(&self, to: &Path) -> Result<()> {
        let write = || {
            if is_image(to.as_os_str().as_encoded_bytes()) {
                return Err(Error::invalid_argument("an index cannot take the name of an image"));
            }
            let file = NewFile::create(to)?;
            file.file().write_all(&index::encode(&self.rows.listing)?)?;
            file.commit()
        };
        write().map_err(|error| error.in_file(to.display()))
    }
}
