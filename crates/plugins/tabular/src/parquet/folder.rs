//! The files of a data set, and the columns that Hive's `key=value` folders give them.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use sourcebook_core::plugin::path_fields::{PathField, PathValue, Switch};
use sourcebook_core::plugin::storage::{Kind, Location, Storage};
use sourcebook_core::plugin::{Args, parallel};
use sourcebook_core::{Error, Result};

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// A file, the `{field}`s in its path, and its folders' keys.
pub(super) struct DataFile {
    pub(super) location: Location,
    pub(super) fields: Vec<PathField>,
    pub(super) keys: Vec<PathField>,
    /// The column that names the file.
    pub(super) name: Option<PathField>,
}

impl DataFile {
    /// Its fields, the keys that have other names, and its name.
    pub(super) fn path_columns(&self) -> impl Iterator<Item = &PathField> {
        let is_new = |key: &&PathField| self.fields.iter().all(|field| field.name != key.name);
        self.fields.iter().chain(self.keys.iter().filter(is_new)).chain(&self.name)
    }
}

pub(super) fn is_named_parquet(location: &Location) -> bool {
    ["parquet", "parq", "pq"].iter().any(|extension| location.has_extension(extension))
}

/// Whether a folder holds Parquet files and no other data, directly or in Hive's folders.
pub(super) fn is_data_set(storage: &Storage, folder: &Location) -> bool {
    let holds_parquet = |pattern| {
        let mut files = storage.glob(&folder.join(pattern)).unwrap_or_default();
        files.retain(|file| !file.name().starts_with('_'));
        !files.is_empty() && files.iter().all(is_named_parquet)
    };
    is_named_parquet(folder) || holds_parquet("*") || holds_parquet("*=*/**")
}

/// The files that the path names, given the fields of each of its locations.
pub(super) fn data_files(
    args: &Args,
    fields: Vec<Vec<PathField>>,
    include_path: Option<&Switch>,
) -> Result<Vec<DataFile>> {
    let mut data_files = Vec::new();
    let locations = args.locations()?;
    let is_remote = locations.iter().any(Location::is_remote);
    let kinds =
        parallel::map_io(is_remote, locations, |location| Ok(args.storage().kind(location)?))?;
    for ((location, kind), fields) in locations.iter().zip(kinds).zip(fields) {
        let (files, root) = match kind {
            Some(Kind::Folder) => (files_below(args.storage(), location)?, location.key()),
            _ if args.is_collection()?
                && location.name().starts_with('_')
                && !is_named_parquet(location) =>
            {
                continue;
            }
            _ if args.is_collection()? => (vec![location.clone()], "".into()),
            _ => (vec![location.clone()], location.key()),
        };
        // If several folders are listed, a `key=value` in their own names gives a column too.
        let root = if args.is_collection()? { "" } else { &root };
        for location in files {
            let keys = keys_in(&location.unescape(below(&location.key(), root)));
            let keys = keys.map_err(|error| error.in_file(&location))?;
            let name = PathField::of_file(&location, include_path);
            data_files.push(DataFile { location, fields: fields.clone(), keys, name });
        }
    }
    let Some(first) = data_files.first() else {
        return Err(Error::invalid_data("there is no Parquet file").in_file(&args.locations()?[0]));
    };
    let names = |data_file: &DataFile| {
        data_file.keys.iter().map(|key| key.name.clone()).collect::<Vec<_>>()
    };
    if let Some(other) = data_files.iter().find(|data_file| names(data_file) != names(first)) {
        let found = names(other).join(", ");
        let expected = names(first).join(", ");
        let cause =
            format!("its folders give the columns [{found}], but the first file's [{expected}]");
        return Err(Error::invalid_data(cause).in_file(&other.location));
    }
    for key in 0..first.keys.len() {
        let values = Vec::from_iter(data_files.iter().map(|data_file| &data_file.keys[key].value));
        let integers = as_integers(&values);
        for (data_file, integer) in data_files.iter_mut().zip(integers.unwrap_or_default()) {
            data_file.keys[key].value = integer;
        }
    }
    Ok(data_files)
}

fn below<'a>(path: &'a str, root: &str) -> &'a str {
    path.strip_prefix(root).unwrap_or(path)
}

/// Names that start with `_` are for bookkeeping, such as `_SUCCESS` and `_temporary/`.
fn files_below(storage: &Storage, folder: &Location) -> Result<Vec<Location>> {
    if storage.kind(&folder.join("_delta_log"))?.is_some() {
        let cause = "a Delta Lake table is not supported, since its files may hold deleted rows";
        return Err(Error::unsupported(cause).in_file(folder));
    }
    let mut files = storage.glob(&folder.join("**"))?;
    let root = folder.key();
    let is_hidden = |name: &str| name.starts_with('_') && !name.contains('=');
    files.retain(|file| !below(&file.key(), &root).split('/').any(is_hidden));
    Ok(files)
}

fn keys_in(path: &str) -> Result<Vec<PathField>> {
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err(Error::invalid_data(format!("'{text}' in a folder's name is not UTF-8"))),
    };
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
    let key = |(name, text)| {
        let value = PathValue::Text((text != HIVE_NULL).then(|| decode(text)).transpose()?);
        Ok(PathField { name: decode(name)?, value })
    };
    folders
        .filter_map(|folder| folder.split_once('='))
        .filter(|(name, _)| !name.is_empty())
        .map(key)
        .collect()
}

/// The values of one key as integers, if all are, and no two spellings such as `007` and `7` would merge.
fn as_integers(values: &[&PathValue]) -> Option<Vec<PathValue>> {
    let mut texts = HashSet::new();
    let mut numbers = HashSet::new();
    let mut integers = Vec::new();
    for value in values {
        let PathValue::Text(text) = value else { return None };
        let number: Option<i64> = text.as_deref().map(str::parse).transpose().ok()?;
        texts.insert(text);
        numbers.insert(number);
        integers.push(PathValue::Integer(number));
    }
    (texts.len() == numbers.len()).then_some(integers)
}
