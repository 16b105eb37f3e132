//! One file's table: columns, each of them some bytes of every row of a dataset.

use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::arrow_array::ArrayRef;
use sourcebook_core::arrow_schema::{Field, FieldRef};
use sourcebook_core::plugin::ColumnBuffers;
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::logical_type::ElementType;

use crate::cell::Cell;
use crate::index::Indexes;
use crate::pickled_array::PickledArray;
use crate::spacing::Spacing;

/// What a dataset that has no fields calls its one column, as an array does.
const ONLY_COLUMN: &str = "value";
/// The key in a field's metadata that marks the only value of a dataset with no axes.
const SCALAR_KEY: &str = "sourcebook.scalar";

#[derive(Default)]
pub(crate) struct Frame {
    pub(crate) rows: usize,
    pub(crate) datasets: Vec<Dataset>,
    pub(crate) columns: Vec<Column>,
    /// The columns that cannot be read.
    pub(crate) refused: Vec<RefusedColumn>,
    /// Whether each column has datasets of its own, as in a group.
    pub(crate) is_columnar: bool,
    /// What pandas needs to know of the whole.
    pub(crate) hints: Option<String>,
    /// Those of the only dataset, if it may have any.
    pub(crate) indexes: Option<Indexes>,
}

pub(crate) struct Column {
    pub(crate) field: FieldRef,
    pub(crate) values: Values,
}

pub(crate) enum Values {
    Stored(Cell),
    /// One of the columns in a pickled array.
    Pickled(Arc<PickledArray>, usize),
    /// Values that are missing where a boolean is true. Only a columnar frame has these.
    Masked {
        values: Cell,
        mask: Cell,
    },
    Refused(Refusal),
}

pub(crate) struct RefusedColumn {
    pub(crate) name: String,
    /// Its place among all the columns.
    pub(crate) position: usize,
    pub(crate) error: Error,
}

/// The error that each read of a column gives.
pub(crate) struct Refusal {
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    pub(crate) file: String,
}

impl Refusal {
    pub(crate) fn error(&self) -> Error {
        Error::new(self.kind, &self.message).with_file(&self.file)
    }
}

impl Frame {
    pub(crate) fn of(dataset: Dataset) -> Self {
        let cell = |offset, kind| Cell { dataset: 0, offset, kind };
        let cells = if dataset.has_fields() {
            dataset
                .element
                .fields()
                .into_iter()
                .map(|(field, kind)| (field.name.clone(), cell(field.offset, kind)))
                .collect()
        } else {
            let shape = dataset.shape.get(1..).unwrap_or_default().to_vec();
            vec![(
                ONLY_COLUMN.to_owned(),
                cell(0, ElementType { shape, ..dataset.element.clone() }),
            )]
        };
        Self::of_cells(dataset, cells)
    }

    /// A frame in which each field of a nested record is a column, named as `outer/inner`.
    pub(crate) fn flat(dataset: Dataset) -> Self {
        let cells = innermost_cells(&dataset.element, "", 0);
        Self::of_cells(dataset, cells)
    }

    fn of_cells(dataset: Dataset, cells: Vec<(String, Cell)>) -> Self {
        let mut frame = Self { rows: dataset.rows(), datasets: vec![dataset], ..Self::default() };
        cells
            .into_iter()
            .for_each(|(name, cell)| frame.push(name, Ok(Values::Stored(cell)), |field| field));
        frame
    }

    /// Adds a column, or else why it cannot be read. `finish` may add to its description.
    pub(crate) fn push(
        &mut self,
        name: String,
        values: Result<Values>,
        finish: impl FnOnce(Field) -> Field,
    ) {
        let column = values.and_then(|values| {
            let field = match &values {
                Values::Stored(cell) | Values::Masked { values: cell, .. } => {
                    let (field, _) = cell.kind.column(
                        &self.datasets[cell.dataset].file,
                        &name,
                        0,
                        |_| Ok(()),
                    )?;
                    Arc::unwrap_or_clone(field)
                }
                Values::Pickled(objects, at) => objects.field(&name, *at)?,
                Values::Refused(refusal) => return Err(refusal.error()),
            };
            Ok(Column { field: Arc::new(finish(field)), values })
        });
        match column {
            Ok(column) => self.columns.push(column),
            Err(error) => self.refused.push(RefusedColumn {
                position: self.columns.len() + self.refused.len(),
                error: error.at(format!("column '{name}'")),
                name,
            }),
        }
    }

    /// Lets Python give `source[()]` of a string with no axes, which is a table of one row.
    pub(crate) fn mark_if_scalar(&mut self) {
        if let ([dataset], [column]) = (&self.datasets[..], &mut self.columns[..])
            && dataset.shape.is_empty()
        {
            let field = Arc::make_mut(&mut column.field);
            field.metadata_mut().insert(SCALAR_KEY.to_owned(), "true".to_owned());
        }
    }

    pub(crate) fn cell(&self, column: usize) -> Option<&Cell> {
        match &self.columns[column].values {
            Values::Stored(cell) => Some(cell),
            _ => None,
        }
    }

    /// The datasets that hold these columns.
    pub(crate) fn datasets_of(&self, columns: &[usize]) -> impl Iterator<Item = &Dataset> + Clone {
        let cells = columns.iter().flat_map(|at| match &self.columns[*at].values {
            Values::Masked { values, mask } => [Some(values), Some(mask)],
            _ => [self.cell(*at), None],
        });
        cells.flatten().map(|cell| &self.datasets[cell.dataset])
    }

    /// About what a row takes to read, and the rows that are best read together.
    pub(crate) fn row_weight_and_step(&self, columns: &[usize]) -> (usize, usize) {
        if !self.is_columnar {
            return (self.row_weight(), self.chunk_rows());
        }
        let spacing = Spacing::of(self.datasets_of(columns));
        (spacing.row_weight, spacing.step)
    }

    fn row_weight(&self) -> usize {
        self.datasets.iter().map(Dataset::row_weight).fold(1, usize::max)
    }

    pub(crate) fn chunk_rows(&self) -> usize {
        self.datasets.iter().map(Dataset::chunk_rows).fold(1, usize::max)
    }

    pub(crate) fn piece_end(&self, start: usize, bytes: usize, columns: &[usize]) -> usize {
        if self.is_columnar {
            return Spacing::of(self.datasets_of(columns)).piece_end(start, bytes);
        }
        let wanted = start + (bytes / self.row_weight()).max(1);
        let step = self.chunk_rows();
        // Where the values lie in the heap, decoding their pointers twice costs next to nothing.
        let is_cut_anywhere =
            self.datasets.iter().any(|dataset| dataset.row_weight() > 16 * dataset.row_bytes());
        if is_cut_anywhere { wanted } else { (wanted / step).max(start / step + 1) * step }
    }

    /// Reads a frame that is not columnar.
    pub(crate) fn read(&self, rows: Range<usize>, columns: &[usize]) -> Result<Vec<ArrayRef>> {
        let mut buffers = self.buffers(columns, rows.len())?;
        for (number, dataset) in self.datasets.iter().enumerate() {
            let cells = Vec::from_iter(
                self.cells(columns).enumerate().filter(|(_, cell)| cell.dataset == number),
            );
            if cells.is_empty() {
                continue;
            }
            let mut done = 0;
            dataset.visit_rows(rows.clone(), &mut |run| {
                for (slot, cell) in &cells {
                    let width = cell.span().len();
                    run.copy(
                        cell.span(),
                        &mut buffers.column_mut(*slot)[done * width..][..run.len() * width],
                    );
                }
                done += run.len();
                Ok(())
            })?;
        }
        let mut stored = self.finish(buffers, columns)?.into_iter();
        let column = |&at: &usize| match &self.columns[at].values {
            Values::Pickled(objects, at) => {
                Some(objects.column(*at).map(|all| all.slice(rows.start, rows.len())))
            }
            Values::Refused(refusal) => Some(Err(refusal.error())),
            Values::Stored(_) | Values::Masked { .. } => stored.next().map(Ok),
        };
        columns.iter().filter_map(column).collect()
    }

    pub(crate) fn cells(&self, columns: &[usize]) -> impl Iterator<Item = &Cell> {
        columns.iter().filter_map(|at| self.cell(*at))
    }

    /// Room for the stored values of those columns that have them.
    pub(crate) fn buffers(&self, columns: &[usize], rows: usize) -> Result<ColumnBuffers> {
        let field = |&at: &usize| Some(self.cell(at)?.kind.as_field(self.columns[at].field.name()));
        ColumnBuffers::new(columns.iter().filter_map(field).collect(), rows)
    }

    pub(crate) fn finish(
        &self,
        mut buffers: ColumnBuffers,
        columns: &[usize],
    ) -> Result<Vec<ArrayRef>> {
        self.cells(columns)
            .enumerate()
            .for_each(|(slot, cell)| cell.kind.stored.make_native(buffers.column_mut(slot)));
        let convert = |(cell, (field, stored)): (&Cell, _)| {
            let dataset = &self.datasets[cell.dataset];
            Ok(cell
                .kind
                .logical
                .apply(&dataset.file, field, stored)
                .map_err(|error| dataset.locate(error))?
                .1)
        };
        self.cells(columns).zip(buffers.finish()?).map(convert).collect()
    }
}

/// The fields of a record that starts at `start` in a row, and those of the records within it.
fn innermost_cells(record: &ElementType, prefix: &str, start: usize) -> Vec<(String, Cell)> {
    let mut cells = Vec::new();
    for (field, kind) in record.fields() {
        let name = format!("{prefix}{}", field.name);
        let offset = start + field.offset;
        if kind.shape.is_empty() && !kind.fields().is_empty() {
            cells.extend(innermost_cells(&kind, &format!("{name}/"), offset));
        } else {
            cells.push((name, Cell { dataset: 0, offset, kind }));
        }
    }
    cells
}
