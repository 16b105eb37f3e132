//! Sources that show a part of another source, and read nothing until they are asked.

mod arguments;
mod filtered;
mod path_columns;
mod projected;
mod sliced_array;
mod sliced_table;

use std::sync::Arc;

pub(crate) use self::arguments::{TABLE_ARGUMENTS, is_unmatched_pattern, open_selected};
pub use self::filtered::FilteredTable;
pub use self::path_columns::PathColumns;
use self::sliced_array::SlicedArray;
use self::sliced_table::SlicedTable;
use crate::plugin::DataSource;
use crate::schema::Form;
use crate::{Result, Slice, Source};

impl Source {
    /// A slice as a source of its own, which can be streamed, exported, plotted and sliced again.
    /// Nothing is read yet. It shares this source's files and [`config`](Self::config), and reading it
    /// fails once this source is closed.
    ///
    /// # Errors
    /// `OutOfRange` if the slice does not fit the shape. `InvalidArgument` if it has a step of zero, a
    /// new axis or scattered points, or needs the length of a table that only reading tells.
    pub fn sliced(&self, slice: impl Into<Slice>) -> Result<Self> {
        let slice = slice.into();
        let view = self.with_plugin(|_| -> Result<Arc<dyn DataSource>> {
            Ok(match &self.schema().form {
                Form::Array { dtype, shape } => {
                    Arc::new(SlicedArray::new(self, dtype, shape, &slice)?)
                }
                Form::Table { columns } => Arc::new(SlicedTable::new(self, columns, slice)?),
            })
        })?;
        Ok(self.with_view(view))
    }
}
