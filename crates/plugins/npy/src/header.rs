//! Reads the header of a `.npy` file: the magic bytes, a version, a length, and a Python dictionary.
//!
//! `ndarray-npy` writes our headers but does not read them, because it rejects the Latin-1 field names
//! and the Python 2 literals that NumPy reads, and allocates whatever length a header declares.

use std::ops::Range;
use std::sync::OnceLock;

use sourcebook_core::plugin::StoredType;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::{Error, ErrorKind, Result};

use crate::descr;
use crate::literal::{self, Dialect, Literal};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
const KEYS: [&str; 3] = ["descr", "fortran_order", "shape"];
/// One read of this size holds the header of any plain array.
pub(crate) const FIRST_READ: u64 = 512;
/// Room for about 100,000 fields. NumPy itself stops at 10,000 bytes.
const MAX_HEADER_BYTES: u64 = 4 << 20;

/// The first header of a source, with its bytes. Most files repeat it, and need no parsing.
#[derive(Default)]
pub(crate) struct FirstHeader(OnceLock<(Vec<u8>, Header)>);

impl FirstHeader {
    pub(crate) fn read(&self, object: &Object, start: &[u8]) -> Result<Header> {
        if let Some((_, first)) = self.0.get().filter(|(bytes, _)| start.starts_with(bytes)) {
            return first.clone().require_data(object.size());
        }
        let header = Header::read(object, start)?;
        if let Some(bytes) = start.get(..header.data_offset as usize) {
            self.0.get_or_init(|| (bytes.to_vec(), header.clone()));
        }
        Ok(header)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(crate) stored: StoredType,
    pub(crate) shape: Vec<usize>,
    /// Whether the file's order differs from C order; with at most one long axis it does not.
    pub(crate) is_transposed: bool,
    pub(crate) data_offset: u64,
}

impl Header {
    /// Parses the header, given the file's first bytes, and checks that all its data is there.
    fn read(object: &Object, start: &[u8]) -> Result<Self> {
        let (span, is_utf8) = text_span(start, object.size())?;
        object.require(span.end)?;
        require_short(&span)?;
        let bytes = match start.get(span.start as usize..span.end as usize) {
            Some(bytes) => bytes.to_vec(),
            None => object.read_range(span.clone())?,
        };
        Self::parse(bytes, is_utf8, span.end)?.require_data(object.size())
    }

    /// As [`read`](Self::read), for a whole file in memory.
    pub(crate) fn of_file(file: &[u8]) -> Result<Self> {
        let size = file.len() as u64;
        let (span, is_utf8) = text_span(file, size)?;
        require_short(&span)?;
        let bytes = file.get(span.start as usize..span.end as usize);
        let bytes = bytes.ok_or_else(|| cut_short(span.end, size))?;
        Self::parse(bytes.to_vec(), is_utf8, span.end)?.require_data(size)
    }

    fn require_data(self, file_size: u64) -> Result<Self> {
        let size = self.stored.dtype().size() as u128;
        let data_len =
            self.shape.iter().fold(size, |bytes, len| bytes.saturating_mul(*len as u128));
        let expected = data_len.saturating_add(self.data_offset.into());
        if expected > file_size.into() {
            return Err(cut_short(expected, file_size));
        }
        Ok(self)
    }

    fn parse(bytes: Vec<u8>, is_utf8: bool, data_offset: u64) -> Result<Self> {
        // The version of the format that has UTF-8 is younger than Python 2.
        let dialect = if is_utf8 { Dialect::Python3 } else { Dialect::Python2Or3 };
        let parsed = literal::parse(&decode_text(bytes, is_utf8)?, dialect);
        let Literal::Dict(pairs) = parsed.map_err(|error| error.at("header"))? else {
            return Err(Error::invalid_data("the header is not a dictionary"));
        };
        let get = |name: &str| {
            let pair =
                pairs.iter().rfind(|(key, _)| matches!(key, Literal::Text(key) if key == name));
            pair.map(|(_, value)| value)
                .ok_or_else(|| Error::invalid_data(format!("the header lacks '{name}'")))
        };
        let stored = descr::parse(get("descr")?)?;
        let shape = match get("shape")? {
            tuple @ Literal::Tuple(_) => descr::parse_shape(tuple)?,
            _ => return Err(Error::invalid_data("the header's 'shape' is not a tuple")),
        };
        let Literal::Bool(is_fortran) = *get("fortran_order")? else {
            return Err(Error::invalid_data("the header's 'fortran_order' is not True or False"));
        };
        for (key, _) in &pairs {
            if let Literal::Text(key) = key
                && !KEYS.contains(&key.as_str())
            {
                return Err(Error::invalid_data(format!("the header has the unknown key '{key}'")));
            }
        }
        let is_transposed = is_fortran && shape.iter().filter(|len| **len > 1).count() > 1;
        Ok(Self { stored, shape, is_transposed, data_offset })
    }
}

/// Where the header's text lies, and whether it is UTF-8.
fn text_span(start: &[u8], file_size: u64) -> Result<(Range<u64>, bool)> {
    if !MAGIC.starts_with(&start[..start.len().min(MAGIC.len())]) {
        return Err(Error::invalid_data("not a .npy file: it does not start with \\x93NUMPY"));
    }
    match *start.get(MAGIC.len()..).unwrap_or_default() {
        [1, 0, a, b, ..] => Ok((10..10 + u64::from(u16::from_le_bytes([a, b])), false)),
        [major @ (2 | 3), 0, a, b, c, d, ..] => {
            Ok((12..12 + u64::from(u32::from_le_bytes([a, b, c, d])), major == 3))
        }
        [major, minor, _, _, _, _, ..] => {
            Err(Error::unsupported(format!("unknown .npy format version {major}.{minor}")))
        }
        _ => Err(cut_short("at least 12", file_size)),
    }
}

fn require_short(text: &Range<u64>) -> Result<()> {
    let len = text.end - text.start;
    if len > MAX_HEADER_BYTES {
        let cause = format!("the header takes {len} bytes; the limit is {MAX_HEADER_BYTES}");
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    Ok(())
}

fn decode_text(bytes: Vec<u8>, is_utf8: bool) -> Result<String> {
    match is_utf8 {
        true => String::from_utf8(bytes).map_err(|error| Error::invalid_data(error).at("header")),
        false => Ok(bytes.into_iter().map(char::from).collect()),
    }
}

fn cut_short(expected: impl std::fmt::Display, found: u64) -> Error {
    Error::invalid_data(format!("the file is cut short: expected {expected} bytes, found {found}"))
}
