//! What an opened source holds.

use arrow_schema::SchemaRef;
use sourcebook_core::Schema;

use crate::rows::Rows;
use crate::tar_file::TarFile;

pub(crate) struct TarImages {
    pub(super) schema: Schema,
    pub(super) columns: SchemaRef,
    /// The shards' fields, which are the last columns.
    pub(super) fields: Vec<String>,
    pub(super) rows: Rows,
    /// The tars, in the order of the index's entries.
    pub(super) tars: Vec<TarFile>,
    pub(super) is_remote: bool,
    pub(super) by_folder: bool,
    pub(super) skips_broken: bool,
}
