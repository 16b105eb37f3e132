//! Finds what the path says of each file of a table.

use std::collections::BTreeMap;

use serde::Deserialize;
use sourcebook_storage::Location;

use crate::plugin::path_fields::{PathField, Switch, pattern_columns};
use crate::plugin::{Args, DataSource};
use crate::{Error, Result};

/// What is known of the path's columns before the driver has opened the files.
pub struct PathColumns(Found);

enum Found {
    /// The columns of each file, in the table's order.
    Known(Vec<Vec<PathField>>),
    /// The fields of each location, which is a file or a folder of them.
    Fields { by_location: BTreeMap<Location, Vec<PathField>>, include_path: Option<Switch> },
}

/// The columns that the path gives a run of partitions.
pub(super) struct FileColumns {
    pub(super) partitions: usize,
    pub(super) columns: Vec<PathField>,
}

impl PathColumns {
    /// The argument in which a worker gets the columns of each file, which its path no longer tells.
    pub const WORKER_ARGUMENT: &str = "_path_fields";

    /// Expands a pattern into the locations of `args`. The other two are the driver's arguments
    /// `path_as_pattern` and `include_path_column`.
    ///
    /// # Errors
    ///
    /// Those of [`pattern_columns`].
    pub fn find(
        args: &Args,
        pattern: Option<&Switch>,
        include_path: Option<Switch>,
    ) -> Result<Self> {
        if let Some(known) = args.config().args.get(Self::WORKER_ARGUMENT) {
            let by_file = Vec::deserialize(known).map_err(Error::invalid_argument)?;
            return Ok(Self(Found::Known(by_file)));
        }
        let fields = pattern_columns(args, pattern)?;
        let by_location = args.locations()?.iter().map(Location::uncached).zip(fields).collect();
        Ok(Self(Found::Fields { by_location, include_path }))
    }

    /// The columns of some file. All files have the same names.
    pub(super) fn example(&self) -> Vec<PathField> {
        match &self.0 {
            Found::Known(by_file) => by_file.first().cloned(),
            Found::Fields { by_location, .. } => {
                by_location.keys().next().and_then(|location| self.columns_of(location))
            }
        }
        .unwrap_or_default()
    }

    pub(in crate::view) fn has_column(&self, name: &str) -> bool {
        self.example().iter().any(|column| column.name == name)
    }

    /// The columns of each file of a table, or `None` if its driver does not say where a row comes from.
    pub(super) fn by_file(&self, table: &dyn DataSource) -> Option<Vec<FileColumns>> {
        let schema = table.schema();
        let files = table.files();
        let is_by_file = schema.has_partitions_by_file() || table.args_by_file().is_some();
        let counts = match is_by_file {
            true => schema.partitions_per_part(),
            false => vec![schema.num_partitions()],
        };
        let columns = match &self.0 {
            Found::Known(by_file) => by_file.clone(),
            Found::Fields { .. } if is_by_file => {
                let files = files.get(..counts.len())?;
                files.iter().map(|file| self.columns_of(file.location())).collect::<Option<_>>()?
            }
            Found::Fields { by_location, .. } if by_location.len() == 1 => vec![self.example()],
            Found::Fields { .. } => return None,
        };
        let pair = |(partitions, columns)| FileColumns { partitions, columns };
        (columns.len() == counts.len()).then(|| counts.into_iter().zip(columns).map(pair).collect())
    }

    fn columns_of(&self, file: &Location) -> Option<Vec<PathField>> {
        let Found::Fields { by_location, include_path } = &self.0 else { return None };
        let mut holders = std::iter::successors(Some(file.uncached()), Location::parent);
        let mut columns = holders.find_map(|holder| by_location.get(&holder))?.clone();
        columns.extend(PathField::of_file(file, include_path.as_ref()));
        Some(columns)
    }
}
