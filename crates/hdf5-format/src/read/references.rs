//! Follows references to nodes, and to regions of datasets.

use std::collections::HashMap;

use sourcebook_core::{Error, Result};

use super::file::File;
use crate::datatype::ReferenceKind;
use crate::selection::Selection;

const WHAT: &str = "reference";
// What a reference of the revised kind points to.
const OBJECT: u8 = 2;
const REGION: u8 = 3;

/// What a stored reference says by itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pointer {
    Null,
    Node(u64),
    /// The node and the region lie in this collection and object of the global heap.
    Region(u64, usize),
}

impl File {
    /// The target of each stored reference of `size` bytes: a path, with any region after it, or `None`
    /// for a null reference. A reference that leads nowhere fails by itself.
    pub fn targets(
        &self,
        kind: ReferenceKind,
        references: &[u8],
        size: usize,
    ) -> Result<Vec<Result<Option<String>>>> {
        let pointers = references.chunks_exact(size).map(|cell| self.pointer(kind, cell));
        let pointers = pointers.collect::<Result<Vec<_>>>()?;
        let ids = pointers.iter().filter_map(|pointer| match pointer {
            Pointer::Region(collection, object) => Some((*collection, *object)),
            _ => None,
        });
        let mut regions = self.heap_objects(&Vec::from_iter(ids))?.into_iter();
        let mut paths = HashMap::new();
        let mut targets = Vec::with_capacity(pointers.len());
        for pointer in pointers {
            let (address, region) = match pointer {
                Pointer::Null => {
                    targets.push(Ok(None));
                    continue;
                }
                Pointer::Node(address) => (address, String::new()),
                Pointer::Region(..) => self.region(kind, &regions.next().unwrap_or_default())?,
            };
            let path = match paths.get(&address) {
                Some(path) => path,
                None => paths.entry(address).or_insert(self.path_of(address)?),
            };
            let target = path.as_ref().map(|path| Some(format!("{path}{region}")));
            targets.push(target.ok_or_else(|| dangling(address)));
        }
        Ok(targets)
    }

    fn pointer(&self, kind: ReferenceKind, cell: &[u8]) -> Result<Pointer> {
        let mut cursor = self.cursor(cell, WHAT);
        let mut is_region = kind == ReferenceKind::Region;
        if kind == ReferenceKind::Revised {
            // The second byte is set for a target in another file.
            match (cursor.byte()?, cursor.byte()?) {
                (0, _) => return Ok(Pointer::Null),
                (OBJECT, 0) => cursor.skip(1)?, // The size of the address.
                (REGION, 0) => {
                    cursor.skip(4)?; // The size of the heap's object.
                    is_region = true;
                }
                _ => {
                    let cause = "references to attributes or into other files cannot be read";
                    return Err(Error::unsupported(cause));
                }
            }
        }
        Ok(match cursor.optional_address()? {
            None | Some(0) => Pointer::Null,
            Some(collection) if is_region => Pointer::Region(collection, cursor.size(4)?),
            Some(address) => Pointer::Node(address),
        })
    }

    /// The address of a region's dataset, and the region as text.
    fn region(&self, kind: ReferenceKind, object: &[u8]) -> Result<(u64, String)> {
        let is_revised = usize::from(kind == ReferenceKind::Revised);
        let mut cursor = self.cursor(object, WHAT);
        cursor.skip(is_revised)?; // The size of the address.
        let address = cursor.address()?;
        cursor.skip(8 * is_revised)?; // The size and the rank of the selection.
        Ok((address, Selection::parse(&mut cursor)?.to_text()?))
    }
}

fn dangling(address: u64) -> Error {
    Error::invalid_data(format!(
        "it holds a dangling reference: no group has the node at address {address}"
    ))
}
