//! Writes a catalog's file without losing what the file held.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;
use sourcebook_core::plugin::NewFile;
use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Error, ErrorKind, Result};

use crate::document::{self, MAX_FILE_BYTES};
use crate::{field, yaml};

/// Writes a catalog's text. An old file that holds anything more is copied first.
pub(crate) fn replace(path: &Path, text: &str) -> Result<()> {
    let new = NewFile::create(path)?;
    new.file().write_all(text.as_bytes())?;
    let _turn = take_turn(&new);
    let loses_nothing = |old: &[u8]| {
        old.len() as u64 <= MAX_FILE_BYTES
            && yaml::load(old).is_ok_and(|old| {
                old.is_null() || yaml::load(text.as_bytes()).is_ok_and(|new| is_within(&old, &new))
            })
            && !yaml::has_comments(old)
    };
    let old = read(new.path(), OpenOptions::new().read(true))?;
    let backup = old.filter(|old| !loses_nothing(old)).map(|_| back_up(new.path())).transpose()?;
    new.commit()?;
    if let Some(backup) = backup {
        notice(format!(
            "{} held what the new catalog lacks, so the old file is kept as {}; `add_to` adds entries to a catalog without replacing it",
            path.display(),
            backup.display()
        ));
    }
    Ok(())
}

/// Adds the entries in a catalog's text to a file. If there is no file, it gets all of the text.
pub(crate) fn extend(path: &Path, text: &str) -> Result<()> {
    let new = NewFile::create(path)?;
    let _turn = take_turn(&new);
    // Opening it for writing too refuses a file that its owner has made read-only.
    let Some(old) = read(new.path(), OpenOptions::new().read(true).write(true))? else {
        new.file().write_all(text.as_bytes())?;
        return new.commit();
    };
    document::check_size(old.len() as u64)?;
    let existing = yaml::load(&old)?;
    if !existing.is_null() && existing.get("sources").is_none() {
        return Err(Error::invalid_argument(
            "entries can be added only to a catalog of version 1, which has the key `sources`",
        ));
    }
    let taken = field::section(&existing, "sources")?;
    let document = &yaml::load(text.as_bytes())?;
    let entries = field::section(document, "sources")?;
    if let Some(name) = entries.keys().find(|name| taken.contains_key(*name)) {
        return Err(Error::invalid_argument(format!("the catalog already has an entry '{name}'")));
    }
    if !entries.is_empty() {
        new.file().write_all(&yaml::with_entries(&old, &existing, &entries)?)?;
        new.commit()?;
    }
    for key in ["description", "metadata"] {
        if document.get(key).is_some_and(|given| !is_within(given, &existing[key])) {
            notice(format!("{} keeps its own {key}; only entries are added to it", path.display()));
        }
    }
    Ok(())
}

/// Makes the writers of a folder's catalogs wait for each other, so that none undoes another's entry.
/// The file itself cannot carry the lock, since it is replaced. Some file systems have no locks.
fn take_turn(file: &NewFile) -> Option<File> {
    File::open(file.path().parent()?).ok().filter(|folder| folder.lock().is_ok())
}

/// A file's content if it exists, cut one byte past the largest catalog.
fn read(path: &Path, options: &OpenOptions) -> Result<Option<Vec<u8>>> {
    let file = match options.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let mut content = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
    Ok(Some(content))
}

/// Whether `whole` has every key of `part`, at any depth, with the same value.
fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => part
            .iter()
            .all(|(key, value)| whole.get(key).is_some_and(|other| is_within(value, other))),
        (Value::Null, Value::Object(_)) => true,
        _ => part == whole,
    }
}

/// Copies a file to the first of `NAME.bak`, `NAME.bak2` and so on that is free. The name does not end in
/// `.yaml`, so the folder does not gain a catalog.
fn back_up(path: &Path) -> Result<PathBuf> {
    let name = |number: u32| {
        let mut name = path.as_os_str().to_owned();
        name.push(if number == 1 { ".bak".to_owned() } else { format!(".bak{number}") });
        PathBuf::from(name)
    };
    let free = (1..=u32::MAX).map(name).find(|name| name.symlink_metadata().is_err());
    let free =
        free.ok_or_else(|| Error::new(ErrorKind::AlreadyExists, "no name is free for a copy"))?;
    let mut old = File::open(path)?;
    let copy = NewFile::create(&free)?;
    // A catalog may hold credentials, so the copy is no more readable than the file.
    copy.file().set_permissions(old.metadata()?.permissions())?;
    io::copy(&mut old, &mut copy.file())?;
    copy.file().sync_data()?;
    copy.commit_if_absent()?;
    Ok(free)
}
