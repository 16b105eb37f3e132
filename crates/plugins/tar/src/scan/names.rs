//! What a member's path says about it.

use std::fmt::Write as _;
use std::ops::Range;

use crate::files;

/// The extensions of images: those of torchvision's `ImageFolder`, and GIF. Among a sample's images that
/// are otherwise alike, the earliest here is taken.
pub(super) const IMAGE_EXTENSIONS: [&str; 10] =
    ["jpg", "jpeg", "png", "webp", "bmp", "ppm", "pgm", "tif", "tiff", "gif"];

pub(super) fn has_extension(path: impl AsRef<[u8]>, extension: &str) -> bool {
    let bytes = path.as_ref();
    let dot = bytes.len().checked_sub(extension.len() + 1).filter(|at| bytes[*at] == b'.');
    dot.is_some_and(|dot| bytes[dot + 1..].eq_ignore_ascii_case(extension.as_bytes()))
}

pub(crate) fn is_image(path: impl AsRef<[u8]>) -> bool {
    IMAGE_EXTENSIONS.iter().any(|extension| has_extension(&path, extension))
}

/// The extensions of images, for a message.
pub(crate) fn image_endings() -> String {
    let [others @ .., last] = IMAGE_EXTENSIONS;
    format!(".{} or .{last}", others.join(", ."))
}

pub(super) fn is_class(path: &str) -> bool {
    has_extension(path, "cls")
}

pub(super) fn is_tar(path: &str) -> bool {
    !is_image(path) && files::without_tar_extension(path).is_some()
}

/// Hidden files, those in a hidden folder such as `.ipynb_checkpoints`, and macOS's resource forks.
pub(super) fn is_hidden(path: &str) -> bool {
    let (folders, name) = split_name(path);
    let folder = split_name(folders).1;
    name.starts_with('.')
        || (folder.starts_with('.') && !matches!(folder, "." | ".."))
        || (folders.contains('_') && folders.split('/').any(|part| part == "__MACOSX"))
}

/// Splits a path into its folder and its file name.
pub(super) fn split_name(path: &str) -> (&str, &str) {
    match path.bytes().rposition(|byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => ("", path),
    }
}

/// Splits a path into WebDataset's key and field, at the first dot of the file name.
pub(crate) fn split_key(path: &str) -> Option<(&str, &str)> {
    let name = split_name(path).1;
    let dot = path.len() - name.len() + name.find('.')?;
    Some((&path[..dot], &path[dot + 1..]))
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The value in a `.cls` member, without a byte order mark or surrounding whitespace.
pub(crate) fn trimmed_class(content: &[u8]) -> &[u8] {
    content.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(content).trim_ascii()
}

/// Appends bytes to `text`, and returns their range there. Bytes that are not UTF-8 are escaped, so
/// that different names stay different.
pub(crate) fn push_text(text: &mut String, bytes: &[u8]) -> Range<usize> {
    let start = text.len();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    start..text.len()
}
