//! Finds the table's columns in each of its files.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};
use sourcebook_core::plugin::path_fields::{PathField, append_fields};
use sourcebook_core::plugin::{column_positions, find_field};
use sourcebook_core::{Error, Result};

use super::file::{File, Place};
use super::folder::DataFile;
use super::pandas::{RangeIndex, period_type};
use super::types::{common_type, with_type};

/// A file as a part of the table.
pub(super) struct Part {
    pub(super) file: File,
    pub(super) path_columns: Vec<PathField>,
    /// The columns that stand for an index in a footer: this file's, or with `None` another's.
    pub(super) range_columns: Vec<(String, Option<RangeIndex>)>,
    /// Where each of the table's columns comes from in this file.
    pub(super) origins: Vec<Origin>,
}

#[derive(Clone)]
pub(super) enum Origin {
    Stored(Place),
    Path(usize),
    Range(Box<RangeIndex>),
    /// The writer saw only nulls, and so gave the column no type. Or it is another file's index.
    Nulls,
}

impl Part {
    pub(super) fn new(file: File, data_file: &DataFile) -> Self {
        // Some writers store a folder's key in the file too, where it has its true type.
        let is_stored_key = |column: &PathField| {
            data_file.keys.iter().any(|key| std::ptr::eq(key, column))
                && file.fields.find(&column.name).is_some()
        };
        let path_columns =
            data_file.path_columns().filter(|it| !is_stored_key(it)).cloned().collect();
        Self { file, path_columns, range_columns: Vec::new(), origins: Vec::new() }
    }

    pub(super) fn has_column(&self, name: &str) -> bool {
        self.file.fields.find(name).is_some() || self.path_columns.iter().any(|it| it.name == name)
    }

    /// The stored columns, those of the footer, and those of the path.
    pub(super) fn fields(&self) -> Result<Fields> {
        let mut fields = self.file.fields.to_vec();
        for (name, range) in &self.range_columns {
            let data_type = if range.is_some() { DataType::Int64 } else { DataType::Null };
            fields.push(Field::new(name, data_type, true).into());
        }
        append_fields(&mut fields, &self.path_columns)?;
        Ok(fields.into())
    }

    /// `place` is among the part's [`fields`](Self::fields).
    fn origin(&self, place: Place, found: &Field) -> Origin {
        match place.column.checked_sub(self.file.fields.len()) {
            None if found.data_type().is_null() => Origin::Nulls,
            None => Origin::Stored(place),
            Some(at) => match self.range_columns.get(at) {
                Some((_, Some(range))) => Origin::Range(range.clone().into()),
                Some((_, None)) => Origin::Nulls,
                None => Origin::Path(at - self.range_columns.len()),
            },
        }
    }

    /// Finds the table's columns in this file, and widens their types to hold its values.
    fn match_columns(&mut self, columns: &mut [FieldRef], wants_all: bool) -> Result<()> {
        let differs = |cause: String| {
            Error::invalid_data(format!(
                "{cause}; pick the columns that all files share with `columns`"
            ))
        };
        let own = self.fields()?;
        let mut unused: HashMap<_, _> = own.iter().map(|field| field.name()).zip(0..).collect();
        if unused.len() < own.len() {
            return Err(Error::unsupported("two columns have the same name"));
        }
        for column in columns {
            let name = column.name();
            let whole = unused.remove(name).map(|column| Place { column, fields: Vec::new() });
            let place = whole
                .or_else(|| place_of(&own, name).filter(|_| !wants_all))
                .ok_or_else(|| differs(format!("it lacks the first file's column '{name}'")))?;
            let found = place.field_in(&own);
            let common = common_column(column, found).ok_or_else(|| {
                let type_of = |field: &Field| {
                    period_type(field).unwrap_or_else(|| field.data_type().to_string())
                };
                let found = type_of(found);
                let expected = type_of(column);
                differs(format!(
                    "its column '{name}' is {found}, but {expected} in an earlier file"
                ))
            })?;
            *column = common;
            self.origins.push(self.origin(place, found));
        }
        let extra = unused.into_values().min().filter(|_| wants_all).map(|at| own[at].name());
        extra.map_or(Ok(()), |name| {
            Err(differs(format!("it has the column '{name}', which the first file lacks")))
        })
    }
}

fn place_of(columns: &Fields, name: &str) -> Option<Place> {
    let (path, _) = find_field(columns, name)?;
    Some(Place { column: path[0], fields: path[1..].to_vec() })
}

/// A field as a column of the table. Another file may have nulls where this one may not.
fn as_column(field: &FieldRef, name: &str) -> FieldRef {
    match field.is_nullable() && field.name() == name {
        true => field.clone(),
        false => Arc::new(field.as_ref().clone().with_name(name).with_nullable(true)),
    }
}

fn common_column(column: &FieldRef, found: &FieldRef) -> Option<FieldRef> {
    if column.data_type().is_null() {
        return Some(as_column(found, column.name()));
    }
    let means_the_same = found.data_type().is_null() || period_type(column) == period_type(found);
    let data_type =
        common_type(column.data_type(), found.data_type()).filter(|_| means_the_same)?;
    Some(with_type(column, data_type))
}

/// The columns of these names, each of which may also be a field of a record.
pub(super) fn select(all: &Fields, names: &[String]) -> Result<Vec<FieldRef>> {
    let mut known = Vec::from_iter(all.iter().map(|field| field.name().as_str()));
    let mut fields = all.to_vec();
    let columns: HashSet<&str> = known.iter().copied().collect();
    for name in names.iter().filter(|name| !columns.contains(name.as_str())) {
        if let Some(place) = place_of(all, name) {
            known.push(name);
            fields.push(as_column(place.field_in(all), name));
        }
    }
    Ok(column_positions(names, &known)?.into_iter().map(|at| fields[at].clone()).collect())
}

/// Gives the `columns` of the first file types that hold the values of all, and tells each part where
/// they are. With `wants_all`, no file may have others.
pub(super) fn unify(
    parts: &mut [Part],
    columns: &[FieldRef],
    wants_all: bool,
) -> Result<Vec<FieldRef>> {
    let mut columns = Vec::from_iter(columns.iter().map(|field| as_column(field, field.name())));
    for part in parts {
        part.match_columns(&mut columns, wants_all)
            .map_err(|error| error.in_file(&part.file.object))?;
    }
    Ok(columns)
}
