//! The attribute message: a name, a datatype, a dataspace and a value.

use sourcebook_core::Result;

use crate::cursor::{Cursor, Widths};
use crate::link::DenseStorage;
use crate::put::Put;

const WHAT: &str = "attribute";

/// An attribute whose value is still in its stored form.
#[derive(Clone)]
pub struct Attribute {
    /// Its name.
    pub name: String,
    /// The datatype message, unparsed.
    pub datatype: Vec<u8>,
    /// `None` for an attribute that has no value.
    pub shape: Option<Vec<usize>>,
    /// The elements, and any padding after them.
    pub data: Vec<u8>,
    /// Its position in the order of creation. If the node does not record that, all have the same one.
    pub creation_order: u32,
}

/// The parts of an attribute message.
#[non_exhaustive]
pub struct AttributeMessage<'a> {
    /// The name as it is stored.
    pub name: &'a [u8],
    /// The datatype message.
    pub datatype: &'a [u8],
    /// Whether `datatype` only points to a message that lies elsewhere.
    pub has_shared_datatype: bool,
    /// The dataspace message.
    pub dataspace: &'a [u8],
    /// Whether `dataspace` only points to a message that lies elsewhere.
    pub has_shared_dataspace: bool,
    /// The elements, and any padding after them.
    pub value: &'a [u8],
    /// Where the value starts in the message.
    pub value_at: usize,
}

impl<'a> AttributeMessage<'a> {
    /// Parses a message of any version.
    #[inline]
    pub fn parse(message: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(message, Widths::FULL, WHAT);
        let version = cursor.byte()?;
        let flags = cursor.byte()?;
        cursor.ensure((1..=3).contains(&version))?;
        let name_bytes = cursor.size(2)?;
        let datatype_bytes = cursor.size(2)?;
        let dataspace_bytes = cursor.size(2)?;
        cursor.skip(usize::from(version == 3))?; // The character set of the name.
        // Version 1 pads each part, and has no flags.
        let (alignment, flags) = if version == 1 { (8, 0) } else { (1, flags) };
        let mut part =
            |len: usize| cursor.bytes(len.next_multiple_of(alignment)).map(|bytes| &bytes[..len]);
        Ok(Self {
            name: Cursor::new(part(name_bytes)?, Widths::FULL, WHAT).terminated()?,
            datatype: part(datatype_bytes)?,
            has_shared_datatype: flags & 1 != 0,
            dataspace: part(dataspace_bytes)?,
            has_shared_dataspace: flags & 2 != 0,
            value: cursor.rest(),
            value_at: cursor.position(),
        })
    }
}

/// A message of version 1.
pub fn encode(name: &str, datatype: &[u8], dataspace: &[u8], value: &[u8]) -> Vec<u8> {
    let mut message = Vec::with_capacity(64 + name.len() + value.len());
    message
        .number(1, 2)
        .count(name.len() + 1, 2)
        .count(datatype.len(), 2)
        .count(dataspace.len(), 2);
    message.bytes(name.as_bytes()).bytes(&[0]).pad().bytes(datatype).pad().bytes(dataspace).pad();
    message.bytes(value);
    message
}

/// Parses an attribute info message. `None` means that all attributes are messages in the header.
pub(crate) fn parse_info(message: &[u8], widths: Widths) -> Result<Option<DenseStorage>> {
    let mut cursor = Cursor::new(message, widths, WHAT);
    cursor.expect(&[0])?;
    let tracks_order = cursor.byte()? & 1 != 0;
    cursor.skip(2 * usize::from(tracks_order))?;
    DenseStorage::parse(&mut cursor)
}
