//! Finds what the path says of each file of a table.

use std::collections::BTreeMap;

use serde::Deserialize;
use sourcebook_storage::Location;

use crate::plugin::path_fields::{PathField, Switch, pattern_columns};
use crate::plugin::{Args, DataSource};
use crate::{Error, Result};

/// The argument in which a worker gets the columns of each file, which its path no longer tells.
pub(super) const KNOWN_COLUMNS: &str = "_path_fields";

#[derive(Deserialize)]
pub(in crate::view) struct PathOptions {
    path_as_pattern: Option<Switch>,
    include_path_column: Option<Switch>,
    #[serde(rename = "_path_fields")]
    known: Option<serde_json::Value>,
}

/// What is known of the path's columns before the driver has opened the files.
pub(in crate::view) enum Found {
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

impl PathOptions {
    pub(in crate::view) const NAMES: [&str; 3] =
        ["path_as_pattern", "include_path_column", KNOWN_COLUMNS];

    /// Expands a pattern into the locations of `args`.
    pub(in crate::view) fn find(self, args: &mut Args) -> Result<Found> {
        if let Some(known) = self.known {
            return serde_json::from_value(known)
                .map(Found::Known)
                .map_err(Error::invalid_argument);
        }
        let fields = pattern_columns(args, self.path_as_pattern.as_ref())?;
        let by_location = args.locations()?.iter().map(Location::uncached).zip(fields).collect();
        Ok(Found::Fields { by_location, include_path: self.include_path_column })
    }
}

impl Found {
    /// The columns of some file. All files have the same names.
    pub(super) fn example(&self) -> Vec<PathField> {
        match self {
            Self::Known(by_file) => by_file.first().cloned(),
            Self::Fields { by_location, .. } => {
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
        let columns = match self {
            Self::Known(by_file) => by_file.clone(),
            Self::Fields { .. } if is_by_file => {
                let files = files.get(..counts.len())?;
                files.iter().map(|file| self.columns_of(file.location())).collect::<Option<_>>()?
            }
            Self::Fields { by_location, .. } if by_location.len() == 1 => vec![self.example()],
            Self::Fields { .. } => return None,
        };
        let pair = |(partitions, columns)| FileColumns { partitions, columns };
        (columns.len() == counts.len()).then(|| counts.into_iter().zip(columns).map(pair).collect())
    }

    fn columns_of(&self, file: &Location) -> Option<Vec<PathField>> {
        let Self::Fields { by_location, include_path } = self else { return None };
        let mut holders = std::iter::successors(Some(file.uncached()), Location::parent);
        let mut columns = holders.find_map(|holder| by_location.get(&holder))?.clone();
        columns.extend(PathField::of_file(file, include_path.as_ref()));
        Some(columns)
    }
}
