//! Appends to a VLArray, whose elements are references to rows in the global heap.

use std::borrow::Cow;

use sourcebook_core::plugin::Shape;
use sourcebook_core::{Error, Result};

use super::Dataset;
use crate::Values;
use crate::disk::Disk;
use crate::errors::cannot_extend;
use crate::structures::global_heap::{Collection, heap_bytes};
use crate::structures::header::Header;

/// A VLArray shares a collection of the global heap with others until it has stored this much.
const SHARED_HEAP_BYTES: usize = 8 << 10;

impl Dataset {
    /// The bytes that a VLArray would store for some rows.
    pub(crate) fn stored_rows<'a>(&self, rows: &[Values<'a>]) -> Result<Vec<Cow<'a, [u8]>>> {
        let check_shape = |row: &Values<'_>| -> Result<()> {
            let item = &self.element.shape[..];
            if row
                .shape
                .split_first()
                .is_some_and(|(len, rest)| rest.iter().eq(item) && *len <= u32::MAX as usize)
            {
                return Ok(());
            }
            let item = Shape(item);
            let found = Shape(&row.shape);
            Err(Error::invalid_argument(format!(
                "a row is a sequence of fewer than 2^32 items of shape {item}, not an array of shape {found}"
            )))
        };
        let rows =
            rows.iter().map(|row| check_shape(row).and_then(|()| self.element.stored_bytes(row)));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        if self.shape.len() != 1 {
            return Err(cannot_extend("it has several axes of rows"));
        }
        self.require_room(rows.len()).map(|()| rows)
    }

    /// Appends to a VLArray. `shared` is the collection that the file's short arrays have in common.
    pub(crate) fn append_rows(
        &mut self,
        disk: &mut Disk,
        header: &mut Header,
        rows: &[Cow<'_, [u8]>],
        shared: Option<&mut Collection>,
    ) -> Result<()> {
        let item_size = self.element.size;
        self.heap_bytes += heap_bytes(rows);
        let shared = shared.filter(|_| self.heap_bytes <= SHARED_HEAP_BYTES);
        let references = if let Some(shared) = shared {
            disk.when_alone(|disk, is_alone| {
                let collection = if is_alone { shared } else { &mut self.collection };
                collection.put(disk, rows, item_size)
            })?
        } else {
            self.collection.put(disk, rows, item_size)?
        };
        self.append(disk, header, &references, rows.len())
    }
}
