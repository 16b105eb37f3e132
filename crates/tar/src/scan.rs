//! Finds the images in one tar, from its headers alone.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use sourcebook_core::plugin::storage::{Object, ObjectReader};
use sourcebook_core::{Error, ErrorKind, Result};
use tar::EntryType;

const IMAGE_EXTENSIONS: [&str; 4] = ["jpg", "jpeg", "png", "webp"];
const BLOCK: u64 = 512;
/// A header with its long name, or the headers of a few tiny members.
const READ_AHEAD: usize = 4096;
/// The parser holds a member's long name and extended header in memory, whatever size they declare.
const MAX_HEADER_BYTES: usize = 1 << 20;
const CHECKED_TAIL: u64 = 1 << 20;

pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) offset: u64,
    pub(crate) size: u64,
}

pub(crate) struct Scan {
    /// In the order of the archive.
    pub(crate) images: Vec<Member>,
    /// How many files and links are not images.
    pub(crate) skipped: usize,
}

pub(crate) fn scan(tar: &Object) -> Result<Scan> {
    let unread = Cell::new(MAX_HEADER_BYTES);
    let reader = BufReader::with_capacity(READ_AHEAD, tar.reader());
    let mut archive = tar::Archive::new(Headers { reader, unread: &unread });
    let mut found = Scan { images: Vec::new(), skipped: 0 };
    let mut files: HashMap<String, (u64, u64)> = HashMap::new();
    let mut end = 0;
    for entry in archive.entries_with_seek()? {
        let mut entry = entry.map_err(|error| bad_header(tar, end, error))?;
        unread.set(MAX_HEADER_BYTES);
        let (name, kind) = (clean_name(&entry.path_bytes()), entry.header().entry_type());
        let mut extensions = entry.pax_extensions().ok().flatten().into_iter().flatten().flatten();
        if kind.is_gnu_sparse()
            || extensions.any(|pair| pair.key_bytes().starts_with(b"GNU.sparse."))
        {
            return Err(Error::unsupported(format!(
                "the member '{name}' is stored as a sparse file"
            )));
        }
        let (offset, size) = (entry.raw_file_position(), entry.size());
        tar.require(offset.saturating_add(size))
            .map_err(|error| Error::invalid_data(format!("{error}, in the member '{name}'")))?;
        end = (offset + size).next_multiple_of(BLOCK);

        let place = match kind {
            EntryType::Regular | EntryType::Continuous => Some((offset, size)),
            EntryType::Link => {
                let target = clean_name(&entry.link_name_bytes().unwrap_or_default());
                let missing =
                    || format!("the member '{name}' links to '{target}', which is not in the tar");
                Some(*files.get(&target).ok_or_else(|| Error::invalid_data(missing()))?)
            }
            EntryType::Symlink => None,
            _ => continue,
        };
        match place {
            Some((offset, size)) if is_image(&name)? => {
                found.images.push(Member { name: name.clone(), offset, size })
            }
            _ => found.skipped += 1,
        }
        files.extend(place.map(|place| (name, place)));
    }
    // Without its closing block, a tar that was cut between two members would just look shorter.
    tar.require(end + BLOCK)?;
    // So would one with a header wiped out, or two that were joined with `cat`.
    if tar.read_range(end..tar.size().min(end + CHECKED_TAIL))?.iter().any(|byte| *byte != 0) {
        return Err(Error::invalid_data(format!(
            "the tar seems to end at byte {end}, but data follows: it is damaged, or two tars joined"
        )));
    }
    Ok(found)
}

fn bad_header(tar: &Object, offset: u64, error: io::Error) -> Error {
    let error = Error::from(error);
    match (error.kind(), tar.require(offset + BLOCK)) {
        (ErrorKind::Io, Err(cut)) => cut.into(),
        // The parser's own message quotes the bytes that it stumbled over.
        (ErrorKind::Io, Ok(())) => Error::invalid_data(format!(
            "no valid tar header at byte {offset}: the file is damaged, cut or compressed"
        )),
        _ => error,
    }
}

fn clean_name(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches("./").to_owned()
}

/// Fails on members that show the tar not to be one class, since its labels would be wrong.
fn is_image(path: &str) -> Result<bool> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_from_macos = name.starts_with("._") || path.split('/').any(|part| part == "__MACOSX");
    let Some((_, extension)) = name.rsplit_once('.').filter(|_| !is_from_macos) else {
        return Ok(false);
    };
    let layout = match extension.to_ascii_lowercase().as_str() {
        "cls" => "a WebDataset shard",
        "tar" => "a tar of tars",
        other => return Ok(IMAGE_EXTENSIONS.contains(&other)),
    };
    Err(Error::unsupported(format!(
        "'{path}' shows this to be {layout}; only one tar for each class can be read"
    )))
}

/// The tar as its parser sees it. Skipping a member's body keeps the buffer.
struct Headers<'a> {
    reader: BufReader<ObjectReader>,
    /// How many more bytes the current member's headers may take.
    unread: &'a Cell<usize>,
}

impl Read for Headers<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.reader.read(buffer)?;
        self.unread.set(self.unread.get().checked_sub(len).ok_or(io::ErrorKind::InvalidData)?);
        Ok(len)
    }
}

impl Seek for Headers<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Current(step) = to else { return self.reader.seek(to) };
        self.reader.seek_relative(step)?;
        self.reader.stream_position()
    }
}
