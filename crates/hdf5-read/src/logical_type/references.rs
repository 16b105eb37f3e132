//! References, which read as the path of their target.

use sourcebook_core::{DType, Result};
use sourcebook_hdf5_format::File;
use sourcebook_hdf5_format::datatype::ReferenceKind;

use super::LogicalType;

/// References into one file.
#[derive(Clone)]
pub struct References {
    pub(super) file: File,
    pub(super) kind: ReferenceKind,
}

impl References {
    /// The path and any region of each stored reference of `size` bytes, or `None` for a null one.
    pub fn targets(&self, stored: &[u8], size: usize) -> Result<Vec<Option<String>>> {
        self.file.targets(self.kind, stored, size)?.into_iter().collect()
    }
}

impl LogicalType {
    pub fn has_references(&self) -> bool {
        match self {
            Self::Fields(fields) => fields.iter().any(Self::has_references),
            _ => matches!(self, Self::Reference(_)),
        }
    }

    /// The most characters in the target of any reference among some elements. A dangling reference has
    /// none, and fails only the reads that include it.
    pub fn longest_reference(&self, stored: &DType, elements: &[u8]) -> Result<usize> {
        let mut longest = 0;
        if let Self::Reference(References { file, kind }) = self {
            let targets = file.targets(*kind, elements, stored.size())?;
            let texts = targets.into_iter().flatten().flatten();
            longest = texts.map(|text| text.chars().count()).fold(0, usize::max);
        } else if let (Self::Fields(field_types), Some(record)) = (self, stored.as_record()) {
            for (logical, field) in field_types.iter().zip(record.fields()) {
                let rows = elements.chunks_exact(stored.size());
                let cells = Vec::from_iter(rows.map(|row| &row[field.offset..][..field.size()]));
                longest = longest.max(logical.longest_reference(&field.dtype, &cells.concat())?);
            }
        }
        Ok(longest)
    }
}
