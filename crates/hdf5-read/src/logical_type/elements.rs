//! Logical types in an array: text, labels and references become NumPy's text, and times its `datetime64`.

use bytemuck::pod_read_unaligned as read;
use sourcebook_core::plugin::unpadded;
use sourcebook_core::{DType, Record, Result, TimeBase};
use sourcebook_hdf5_format::datatype::time64_microseconds;

use super::{LogicalType, unsupported, widened};

impl LogicalType {
    /// The type of an array of these values, or `None` if it is the stored one. The targets of
    /// references have up to `reference_width` characters.
    pub fn element_type(&self, stored: &DType, reference_width: usize) -> Result<Option<DType>> {
        Ok(Some(match (self, stored) {
            (Self::Plain, _) => return Ok(None),
            (Self::Text(_), _) => DType::Unicode(stored.size()),
            (Self::Time32, _) => DType::DateTime(TimeBase::Second.into()),
            (Self::Time64, _) => DType::DateTime(TimeBase::Microsecond.into()),
            (Self::Labels(labels), _) => DType::Unicode(labels.text_width()),
            (Self::Unusual(format), _) => widened(format, stored)?,
            (Self::Reference(_), _) => DType::Unicode(reference_width),
            (Self::Fields(field_types), DType::Record(record)) => {
                let mut fields = record.fields().to_vec();
                for (field, logical) in fields.iter_mut().zip(field_types) {
                    let converted = logical
                        .element_type(&field.dtype, reference_width)
                        .map_err(|e| e.at(format!("field '{}'", field.name)))?;
                    field.dtype = converted.unwrap_or(field.dtype.clone());
                }
                if fields == record.fields() {
                    return Ok(None);
                }
                DType::Record(Record::packed(fields)?)
            }
            (Self::Unsupported(what), _) => return Err(unsupported(what)),
            _ => return Err(unsupported("values of variable length in an array")),
        }))
    }

    /// Converts elements in this machine's byte order into those of [`LogicalType::element_type`].
    pub fn convert_elements(
        &self,
        (stored, from): (&DType, &[u8]),
        (dtype, to): (&DType, &mut [u8]),
    ) -> Result<()> {
        if stored == dtype {
            to.copy_from_slice(from);
            return Ok(());
        }
        if let Self::Unusual(format) = self {
            return format.widen(from, to);
        } else if let Self::Reference(references) = self {
            let cells = to.chunks_exact_mut(dtype.size());
            for (target, cell) in references.targets(from, stored.size())?.into_iter().zip(cells) {
                store_text(&target.unwrap_or_default(), cell);
            }
            return Ok(());
        }
        for (from, to) in from.chunks_exact(stored.size()).zip(to.chunks_exact_mut(dtype.size())) {
            match (self, stored, dtype) {
                (Self::Text(encoding), ..) => store_text(&encoding.decode(unpadded(from))?, to),
                (Self::Labels(labels), ..) => store_text(&labels.text(from), to),
                (Self::Time32, ..) => {
                    to.copy_from_slice(&i64::from(read::<i32>(from)).to_ne_bytes())
                }
                (Self::Time64, ..) => {
                    to.copy_from_slice(&time64_microseconds(read(from)).to_ne_bytes())
                }
                (Self::Fields(field_types), DType::Record(stored), DType::Record(record)) => {
                    for (logical, (old, new)) in
                        field_types.iter().zip(stored.fields().iter().zip(record.fields()))
                    {
                        let from = &from[old.offset..][..old.size()];
                        let to = &mut to[new.offset..][..new.size()];
                        logical.convert_elements((&old.dtype, from), (&new.dtype, to))?;
                    }
                }
                _ => return Err(unsupported("such values in an array")),
            }
        }
        Ok(())
    }
}

fn store_text(text: &str, out: &mut [u8]) {
    let codes = text.chars().map(u32::from).chain(std::iter::repeat(0));
    out.as_chunks_mut().0.iter_mut().zip(codes).for_each(|(cell, code)| *cell = code.to_ne_bytes());
}
