//! The header of a classic file: its dimensions, attributes and variables.
//!
//! All numbers are big-endian, and names and values are padded to a multiple of four bytes. The 64-bit
//! offset format (version 2) widens the offsets of variables, and CDF-5 widens counts and lengths too.

use sourcebook_core::dataset::Attributes;
use sourcebook_core::plugin::StoredType;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::{DType, Error, ErrorKind, Result};
use sourcebook_hdf5_format::names::decode_name;

use crate::values::{characters, typed};

// The tags that start the three lists.
const DIMENSIONS: u64 = 10;
const VARIABLES: u64 = 11;
const ATTRIBUTES: u64 = 12;

/// A header does not state its size, so this much is fetched at first, and several times more after that.
const FIRST_LOCAL_BYTES: usize = 8 << 10;
const FIRST_REMOTE_BYTES: usize = 64 << 10;
const GROWTH: usize = 8;
const MAX_HEADER_BYTES: usize = 256 << 20;
/// netCDF-C's limit on the axes of a variable.
const MAX_AXES: usize = 1024;

pub(super) struct Header {
    /// `None` if the file was written as a stream, so that only its size tells.
    pub(super) records: Option<usize>,
    /// The name and the length of each dimension. The record dimension has the length zero.
    pub(super) dimensions: Vec<(String, usize)>,
    pub(super) attributes: Attributes,
    pub(super) variables: Vec<VariableHeader>,
    /// The size of the header.
    pub(super) len: u64,
}

pub(super) struct VariableHeader {
    pub(super) name: String,
    /// Positions in [`Header::dimensions`].
    pub(super) dimensions: Vec<usize>,
    pub(super) attributes: Attributes,
    pub(super) dtype: DType,
    /// Where its values start, or those of its first record.
    pub(super) offset: u64,
}

impl Header {
    pub(super) fn read(object: &Object) -> Result<Self> {
        let mut parser =
            Parser { object, bytes: Vec::new(), position: 0, count_bytes: 4, offset_bytes: 8 };
        match parser.take(4)?[3] {
            1 => parser.offset_bytes = 4,
            5 => parser.count_bytes = 8,
            _ => {}
        }
        let streaming = u64::MAX >> (64 - 8 * parser.count_bytes);
        let records = parser.number(parser.count_bytes)?;
        let dimensions = parser.list(DIMENSIONS, |parser| Ok((parser.name()?, parser.count()?)))?;
        let attributes = parser.attributes()?;
        let variables = parser.list(VARIABLES, |parser| parser.variable(dimensions.len()))?;
        let records = (records != streaming).then(|| size(records));
        Ok(Self { records, dimensions, attributes, variables, len: parser.position as u64 })
    }
}

/// A number too large to address stays too large.
fn size(number: u64) -> usize {
    usize::try_from(number).unwrap_or(usize::MAX)
}

struct Parser<'a> {
    object: &'a Object,
    /// As much of the file's start as has been fetched.
    bytes: Vec<u8>,
    position: usize,
    count_bytes: usize,
    offset_bytes: usize,
}

impl Parser<'_> {
    fn damaged(&self, cause: &str) -> Error {
        Error::invalid_data(format!("its header is damaged before byte {}: {cause}", self.position))
    }

    fn take(&mut self, len: usize) -> Result<&[u8]> {
        let start = self.position;
        let end = start.saturating_add(len);
        if end > self.bytes.len() {
            self.fetch(end)?;
        }
        self.position = end;
        Ok(&self.bytes[start..end])
    }

    fn require(&self, end: usize) -> Result<()> {
        if end as u64 > self.object.size() {
            return Err(Error::invalid_data(format!(
                "its header is cut short or damaged: it reaches past the file's {} bytes",
                self.object.size()
            )));
        }
        if end > MAX_HEADER_BYTES {
            let cause = format!("its header is larger than {} MiB", MAX_HEADER_BYTES >> 20);
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        Ok(())
    }

    fn fetch(&mut self, end: usize) -> Result<()> {
        self.require(end)?;
        let fetched = self.bytes.len();
        let first = if self.object.is_remote() { FIRST_REMOTE_BYTES } else { FIRST_LOCAL_BYTES };
        let wanted = (end + first).max(fetched * GROWTH).min(MAX_HEADER_BYTES);
        self.bytes.resize(wanted.min(size(self.object.size())), 0);
        Ok(self.object.read_at(fetched as u64, &mut self.bytes[fetched..])?)
    }

    fn take_padded(&mut self, len: usize) -> Result<&[u8]> {
        Ok(&self.take(len.checked_next_multiple_of(4).unwrap_or(usize::MAX))?[..len])
    }

    fn number(&mut self, len: usize) -> Result<u64> {
        Ok(self.take(len)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn count(&mut self) -> Result<usize> {
        self.number(self.count_bytes).map(size)
    }

    fn name(&mut self) -> Result<String> {
        let len = self.count()?;
        let stored = self.take_padded(len)?;
        // Some writers count a terminating zero in the length.
        let name = decode_name(stored.split(|byte| *byte == 0).next().unwrap_or_default());
        if name.is_empty() { Err(self.damaged("a name is empty")) } else { Ok(name) }
    }

    fn list<T>(&mut self, tag: u64, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let found = self.number(4)?;
        let count = self.count()?;
        if found != tag && (found != 0 || count != 0) {
            return Err(self.damaged("a list has the wrong tag"));
        }
        self.require(self.position.saturating_add(count.saturating_mul(self.count_bytes)))?;
        (0..count).map(|_| item(self)).collect()
    }

    fn dtype(&mut self) -> Result<DType> {
        Ok(match self.number(4)? {
            1 => DType::Int8,
            2 => DType::Bytes(1),
            3 => DType::Int16,
            4 => DType::Int32,
            5 => DType::Float32,
            6 => DType::Float64,
            7 => DType::UInt8,
            8 => DType::UInt16,
            9 => DType::UInt32,
            10 => DType::Int64,
            11 => DType::UInt64,
            other => return Err(self.damaged(&format!("{other} is no netCDF type"))),
        })
    }

    fn attributes(&mut self) -> Result<Attributes> {
        self.list(ATTRIBUTES, |parser| {
            let name = parser.name()?;
            let dtype = parser.dtype()?;
            let len = parser.count()?.saturating_mul(dtype.size());
            let mut bytes = parser.take_padded(len)?.to_vec();
            StoredType::new(dtype.clone(), true).make_native(&mut bytes);
            let value = match dtype {
                DType::Bytes(_) => characters(&name, &bytes)?,
                _ => typed(dtype, &bytes)?,
            };
            Ok((name, value))
        })
    }

    fn variable(&mut self, dimension_count: usize) -> Result<VariableHeader> {
        let name = self.name()?;
        let axes = self.count()?;
        if axes > MAX_AXES {
            return Err(self.damaged(&format!("the variable '{name}' has {axes} axes")));
        }
        let dimensions = (0..axes).map(|_| self.count()).collect::<Result<Vec<_>>>()?;
        if dimensions.iter().any(|position| *position >= dimension_count) {
            return Err(self.damaged(&format!("the variable '{name}' has an unknown dimension")));
        }
        let attributes = self.attributes()?;
        let dtype = self.dtype()?;
        // The stated size follows from the shape, and cannot hold that of a variable of 4 GiB.
        self.count()?;
        let offset = self.number(self.offset_bytes)?;
        Ok(VariableHeader { name, dimensions, attributes, dtype, offset })
    }
}
