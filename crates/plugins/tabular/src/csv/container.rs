//! Finds the text within archives and compression, and refuses whatever is not text.

use sourcebook_core::plugin::storage::{Compression, Location, Object, Storage};
use sourcebook_core::text::binary_format;
use sourcebook_core::{Error, Result};

use super::input::{read_error, read_into};
use super::stored::{Purpose, Reader, Stored};

/// How much of a stream tells what it is.
const START_BYTES: usize = 4 << 10;
/// The most archives and compressions around one text.
const MAX_LAYERS: usize = 4;
const COMPRESSED_ENDINGS: [&str; 6] = [".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip"];
/// The values of pandas' `compression`. What is read does not depend on it, since the content tells.
const COMPRESSION_NAMES: [&str; 7] = ["infer", "gzip", "bz2", "xz", "zstd", "zip", "tar"];

/// The bytes that hold the text, and how they are compressed.
#[derive(Debug)]
pub(super) struct Content {
    /// The file, or the member of an archive.
    pub(super) stored: Stored,
    /// From the outermost to the innermost.
    compressions: Vec<Compression>,
    /// Whether the text is the file itself.
    pub(super) is_bare: bool,
}

/// The extension in lower case, without that of a compression.
pub(super) fn inner_extension(location: &Location) -> String {
    let name = location.name().to_lowercase();
    let inner = COMPRESSED_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
    let extension = inner.unwrap_or(&name).rsplit_once('.').map(|(_, extension)| extension);
    extension.unwrap_or_default().to_owned()
}

pub(super) fn check_compression_name(name: &str) -> Result<()> {
    if COMPRESSION_NAMES.contains(&name) {
        return Ok(());
    }
    let valid = COMPRESSION_NAMES[1..].join(", ");
    Err(Error::unsupported(format!("{name} compression is not supported; these are: {valid}")))
}

pub(super) fn is_compressed(file: &Object) -> Result<bool> {
    Ok(Compression::of_start(&file.read_start(START_BYTES as u64)?).is_some())
}

impl Content {
    /// Takes off one layer after another. Gives what is left, and its first bytes.
    pub(super) fn find(file: &Object, storage: &Storage) -> Result<(Self, Vec<u8>)> {
        let mut content = Self { is_bare: true, ..Self::of(file.clone()) };
        let mut is_member = false;
        for _ in 0..=MAX_LAYERS {
            let start = content.start()?;
            if let Some(compression) = Compression::of_start(&start) {
                content.compressions.push(compression);
                content.is_bare = false;
                continue;
            }
            let member = if start.starts_with(b"PK\x03\x04") && content.compressions.is_empty() {
                only_zip_member(&content.stored.object, storage)?
            } else if is_tar(&start) && !is_member && content.compressions.len() < 2 {
                only_tar_member(file, storage)?
            } else if let Some(format) = binary_format(&start) {
                return Err(content.not_text(format));
            } else {
                return Ok((content, start));
            };
            content = Self::of(member);
            is_member = true;
        }
        let cause =
            format!("more than {MAX_LAYERS} archives and compressions lie within each other");
        Err(Error::unsupported(cause))
    }

    fn of(object: Object) -> Self {
        Self { stored: Stored::new(object), compressions: Vec::new(), is_bare: false }
    }

    /// All the bytes, decompressed.
    pub(super) fn reader(&self, purpose: Purpose) -> Result<Reader> {
        let mut reader = self.stored.reader(0..u64::MAX, purpose)?;
        for compression in &self.compressions {
            reader = compression.decoder(&self.stored.object, reader).map_err(read_error)?;
        }
        Ok(reader)
    }

    fn start(&self) -> Result<Vec<u8>> {
        if self.compressions.is_empty() {
            return Ok(self.stored.object.read_start(START_BYTES as u64)?);
        }
        let mut start = vec![0; START_BYTES];
        let len = read_into(&mut self.reader(Purpose::Preview)?, &mut start)?;
        start.truncate(len);
        Ok(start)
    }

    /// The error for content that is `what`, such as "a Parquet file".
    pub(super) fn not_text(&self, what: &str) -> Error {
        let subject = if self.is_bare { "this is" } else { "once unpacked, this is" };
        Error::unsupported(format!("{subject} {what}, not CSV text"))
    }
}

/// Whether bytes that are neither UTF-16 nor UTF-32 are binary data of a format that has no known
/// signature. Text may hold a few kinds of control characters, as separators or by accident.
/// Compressed data holds nearly all kinds, and the headers of other formats are padded with zeros.
/// Zeros that follow whole lines are what a logger leaves of a file that it allocated in advance.
pub(super) fn is_binary(start: &[u8]) -> bool {
    const MAX_CONTROL_KINDS: u32 = 7;
    const MAX_ZEROS_IN_A_ROW: usize = 255;
    let controls = || start.iter().filter(|byte| **byte < b' ' && !byte.is_ascii_whitespace());
    let kinds = controls().fold(0u32, |kinds, byte| kinds | (1 << byte)).count_ones();
    let has_only_zeros = kinds == 1;
    let starts_with_line = start.iter().take_while(|byte| **byte != 0).any(|byte| *byte == b'\n');
    let is_padded = || start.split(|byte| *byte != 0).any(|run| run.len() > MAX_ZEROS_IN_A_ROW);
    (kinds > MAX_CONTROL_KINDS && controls().count() * 32 > start.len())
        || (!(has_only_zeros && starts_with_line) && is_padded())
}

fn is_tar(start: &[u8]) -> bool {
    let mark = start.get(257..).unwrap_or_default();
    mark.starts_with(b"ustar\0") || mark.starts_with(b"ustar  \0")
}

fn only_zip_member(archive: &Object, storage: &Storage) -> Result<Object> {
    let mut archive = storage.open_zip(archive)?;
    let mut names = archive.names()?;
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    if has("xl/workbook.xml") || has("xl/workbook.bin") {
        return Err(Error::unsupported("this is an Excel workbook, not CSV text"));
    } else if has("content.xml") && has("mimetype") {
        return Err(Error::unsupported("this is an OpenDocument file, not CSV text"));
    }
    names.retain(|name| !name.ends_with('/') && !name.starts_with("__MACOSX/"));
    match names.as_slice() {
        [only] => Ok(archive.open(only)?),
        all => Err(not_one_file("zip", all.len())),
    }
}

fn only_tar_member(archive: &Object, storage: &Storage) -> Result<Object> {
    let top = storage.inside(archive.location())?;
    match storage.glob(&top.join("**"))?.as_slice() {
        [only] => Ok(storage.open(only)?),
        all => Err(not_one_file("tar", all.len())),
    }
}

fn not_one_file(format: &str, count: usize) -> Error {
    Error::invalid_data(format!(
        "expected a {format} of one file, not {count}; choose among them with a path such as \
         `{format}://*.csv::ARCHIVE`"
    ))
}
