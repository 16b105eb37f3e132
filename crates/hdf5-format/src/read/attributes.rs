//! Gathers a node's attributes, from its header or from a fractal heap.

use sourcebook_core::Result;

use super::file::File;
use super::shared_messages::ID_BYTES;
use crate::attribute::{self, Attribute, AttributeMessage};
use crate::cursor::little_endian;
use crate::dataspace::Dataspace;
use crate::header::kind::{ATTRIBUTE, ATTRIBUTE_INFO, DATASPACE, DATATYPE};
use crate::header::{Header, IS_SHARED};
use crate::names::decode_name;

impl File {
    /// The attributes of the node that has this header.
    pub fn attributes(&self, header: &Header) -> Result<Vec<Attribute>> {
        let in_header = header.all(ATTRIBUTE).map(|message| {
            let resolved = self.resolve(&message.data, message.is_shared, ATTRIBUTE)?;
            self.attribute(&resolved, message.creation_order)
        });
        let mut found = in_header.collect::<Result<Vec<_>>>()?;
        if let Some(info) = header.find(ATTRIBUTE_INFO)
            && let Some(dense) = attribute::parse_info(&info.data, self.widths())?
        {
            // A record of the index starts with the heap ID, and then has the message's flags and
            // its position in the order of creation.
            let mut ids = Vec::new();
            let mut orders = Vec::new();
            self.visit_records(dense.index, "index of names", |record| {
                let (id, rest) = record.split_at_checked(ID_BYTES).unwrap_or_default();
                let order = rest.get(1..5).map_or(0, little_endian) as u32;
                if rest.first().is_some_and(|flags| flags & IS_SHARED != 0) {
                    found.push(self.attribute(&self.shared_message(ATTRIBUTE, id)?, order)?);
                } else {
                    ids.push(id.to_vec());
                    orders.push(order);
                }
                Ok(())
            })?;
            for (message, order) in self.heap_messages_by_id(dense.heap, &ids)?.iter().zip(orders) {
                found.push(self.attribute(message, order)?);
            }
            found.sort_by(|a, b| a.name.cmp(&b.name));
        }
        Ok(found)
    }

    fn attribute(&self, message: &[u8], creation_order: u32) -> Result<Attribute> {
        let parts = AttributeMessage::parse(message)?;
        let datatype = self.resolve(parts.datatype, parts.has_shared_datatype, DATATYPE)?;
        let dataspace = self.resolve(parts.dataspace, parts.has_shared_dataspace, DATASPACE)?;
        Ok(Attribute {
            name: decode_name(parts.name),
            datatype: datatype.into_owned(),
            shape: Dataspace::parse(&dataspace, self.widths())?.map(|space| space.shape),
            data: parts.value.to_vec(),
            creation_order,
        })
    }
}
