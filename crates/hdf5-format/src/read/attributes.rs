//! A node's attributes, as they are stored.

use sourcebook_core::Result;

use super::file::File;
use super::header::Header;
use super::header::{ATTRIBUTE, ATTRIBUTE_INFO, DATASPACE, DATATYPE};
use crate::dataspace::Dataspace;
use crate::names::decode_name;

const WHAT: &str = "attribute";

pub struct Attribute {
    pub name: String,
    /// The datatype message, unparsed.
    pub datatype: Vec<u8>,
    /// `None` for an attribute that has no value.
    pub shape: Option<Vec<usize>>,
    /// The elements, and any padding after them.
    pub data: Vec<u8>,
}

impl File {
    pub fn attributes(&self, header: &Header) -> Result<Vec<Attribute>> {
        let own = header.all(ATTRIBUTE).map(|message| {
            self.attribute(&self.resolve(&message.data, message.is_shared(), ATTRIBUTE)?)
        });
        let mut found = own.collect::<Result<Vec<_>>>()?;
        if let Some(info) = header.find(ATTRIBUTE_INFO) {
            let mut cursor = self.cursor(&info.data, WHAT);
            cursor.expect(&[0])?;
            let has_order = cursor.byte()? & 1 != 0;
            cursor.skip(2 * usize::from(has_order))?;
            if let Some(heap) = cursor.optional_address()? {
                for message in self.heap_messages(heap, cursor.address()?, 0..8)? {
                    found.push(self.attribute(&message)?);
                }
                found.sort_by(|a, b| a.name.cmp(&b.name));
            }
        }
        Ok(found)
    }

    fn attribute(&self, message: &[u8]) -> Result<Attribute> {
        let mut cursor = self.cursor(message, WHAT);
        let version = cursor.byte()?;
        let flags = cursor.byte()?;
        cursor.ensure((1..=3).contains(&version))?;
        let lens = [cursor.size(2)?, cursor.size(2)?, cursor.size(2)?];
        cursor.skip(usize::from(version == 3))?;
        let (alignment, flags) = if version == 1 { (8, 0) } else { (1, flags) };
        let mut part =
            |len: usize| cursor.bytes(len.next_multiple_of(alignment)).map(|bytes| &bytes[..len]);
        let name = part(lens[0])?;
        let datatype = part(lens[1])?;
        let dataspace = part(lens[2])?;
        Ok(Attribute {
            name: decode_name(self.cursor(name, WHAT).terminated()?),
            datatype: self.resolve(datatype, flags & 1 != 0, DATATYPE)?.into_owned(),
            shape: Dataspace::parse(
                &self.resolve(dataspace, flags & 2 != 0, DATASPACE)?,
                self.widths(),
            )?
            .map(|space| space.shape),
            data: cursor.rest().to_vec(),
        })
    }
}
