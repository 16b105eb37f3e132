//! Paths of nodes, and the names that PyTables allows.

use sourcebook_core::{Error, Result};

/// The group with a table's indexes lies beside it, under its name with this in front.
pub(crate) const INDEX_PREFIX: &str = "_i_";
const MAX_NAME_BYTES: usize = 4096;

/// The path with one slash in front, and none doubled or at the end.
pub(crate) fn normalized(path: &str) -> Result<String> {
    let mut whole = String::with_capacity(path.len() + 1);
    for name in names(path) {
        if name.starts_with(INDEX_PREFIX) {
            return Err(Error::invalid_argument(format!(
                "PyTables keeps the name '{name}' for indexes"
            )));
        }
        whole.extend(["/", name]);
    }
    Ok(if whole.is_empty() { "/".to_owned() } else { whole })
}

pub(crate) fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

/// The parent's path, and the last name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Fails unless a new node may have this name.
///
/// # Errors
///
/// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) with the reason.
pub fn check_name(name: &str) -> Result<()> {
    normalized(name).and_then(|_| check_column_name(name))
}

pub(crate) fn check_column_name(name: &str) -> Result<()> {
    if name == "." || name.contains('/') {
        return Err(Error::invalid_argument(format!(
            "'{name}' cannot be a name: it reads as a path"
        )));
    }
    check_attribute_name(name)
}

pub(crate) fn check_attribute_name(name: &str) -> Result<()> {
    let why = match name.as_bytes() {
        [] => "it is empty",
        [b'_', b'c' | b'f' | b'g' | b'v', b'_', ..] | b"__members__" => "PyTables reserves it",
        bytes if bytes.contains(&0) => "it holds a zero byte",
        bytes if bytes.len() > MAX_NAME_BYTES => {
            return Err(Error::invalid_argument(format!(
                "a name has at most {MAX_NAME_BYTES} bytes"
            )));
        }
        _ => return Ok(()),
    };
    Err(Error::invalid_argument(format!("'{name}' cannot be a name: {why}")))
}
