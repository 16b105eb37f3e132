//! Removes the keys that `object_store` would misread from a listing. It fails the whole page on a
//! key that is not a valid path, and it drops the first or last slash of a key, which then names
//! another object.

use crate::notice;
use crate::remote::request_error::RequestError;

/// Each kind of item, the element that holds its key, and whether it is a folder.
const ITEMS: [(&str, &str, bool); 4] = [
    ("Contents", "Key", false),
    ("CommonPrefixes", "Prefix", true),
    ("Blob", "Name", false),
    ("BlobPrefix", "Name", true),
];

pub(super) fn remove(xml: &str) -> Result<String, RequestError> {
    if !xml.contains("ListBucketResult") && !xml.contains("EnumerationResults") {
        return Err(RequestError::Unusable(
            "the reply is no listing; is the endpoint an object store's?".into(),
        ));
    }
    let mut xml = xml.to_owned();
    for (item, name, is_folder) in ITEMS {
        let [opening, closing, start] =
            [format!("<{item}>"), format!("</{item}>"), format!("<{name}>")];
        let mut pieces = xml.split(&opening);
        let mut kept = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let key = piece.split_once(&start).and_then(|(_, rest)| rest.split_once('<'));
            match (key, piece.split_once(&closing)) {
                (Some((key, _)), Some((_, after))) if !is_wanted(key, is_folder) => kept += after,
                _ => kept.extend([&opening, piece]),
            }
        }
        xml = kept;
    }
    Ok(xml)
}

fn is_wanted(key: &str, is_folder: bool) -> bool {
    let mut parts = key.strip_suffix('/').unwrap_or(key).split('/');
    let is_path =
        parts.all(|part| !matches!(part, "" | "." | "..") && !part.contains(char::is_control));
    // Consoles mark a folder with an empty object whose key ends in a slash.
    let is_marker = !is_folder && key.ends_with('/');
    if !is_path && !is_marker {
        notice(format!("the key '{key}' is no valid path, and is left out of the listing"));
    }
    is_path && !is_marker
}
