//! HDF5's datatypes as netCDF's types.

use sourcebook_core::{DType, Error, Field, Record, Result};
use sourcebook_hdf5_format::File;
use sourcebook_hdf5_format::datatype::{Datatype, TypeClass, is_compound};
use sourcebook_hdf5_read::logical_type::unsupported;

/// How stored values become those of a variable or an attribute.
#[derive(Clone)]
pub(super) enum ValueType {
    /// Numbers, characters and records are the stored bytes. An enumeration is its integers.
    Fixed(DType),
    /// Strings that are padded to a fixed width, which other libraries write.
    PaddedText,
    /// Pointers to strings in the file's heap.
    HeapText,
}

impl ValueType {
    /// Parses a datatype message, and fails if netCDF's arrays cannot hold such values.
    pub(super) fn parse(file: &File, message: &[u8]) -> Result<(Self, Datatype)> {
        let datatype = Datatype::parse(message, file.widths(), None)?;
        if !datatype.shape.is_empty() {
            return Err(unsupported("values of an HDF5 array type"));
        }
        let pair =
            |part: DType| Record::packed(["r", "i"].map(|name| Field::new(name, part.clone(), 0)));
        let value_type = match (&datatype.class, datatype.stored.dtype()) {
            (TypeClass::HeapString, _) => Self::HeapText,
            (TypeClass::String { .. }, DType::Bytes(2..)) => Self::PaddedText,
            // These follow conventions of h5py's, which netCDF does not know.
            (_, DType::Bool) => Self::Fixed(DType::Int8),
            (_, DType::Complex64) if is_compound(message) => {
                Self::Fixed(DType::Record(pair(DType::Float32)?))
            }
            (_, DType::Complex128) if is_compound(message) => {
                Self::Fixed(DType::Record(pair(DType::Float64)?))
            }
            (class, dtype) => require_fixed(class).map(|()| Self::Fixed(dtype.clone()))?,
        };
        Ok((value_type, datatype))
    }
}

fn require_fixed(class: &TypeClass) -> Result<()> {
    let what = match class {
        TypeClass::Plain | TypeClass::String { .. } | TypeClass::Enumeration(_) => return Ok(()),
        TypeClass::Compound(fields) => return fields.iter().try_for_each(require_fixed),
        TypeClass::Unsupported(what) => return Err(unsupported(what)),
        TypeClass::Sequence(_) => "sequences of variable length",
        TypeClass::HeapString => "records with strings of variable length",
        TypeClass::Reference(_) => "references",
        TypeClass::Number(_) => "numbers of an unusual width",
        TypeClass::Time32 | TypeClass::Time64 => "HDF5's own times",
    };
    Err(Error::unsupported(format!("it holds {what}, which only the hdf5 driver reads")))
}

/// Calls `visit` with the bytes of each string among some stored values of `width` bytes.
pub(super) fn visit_strings(
    file: &File,
    value_type: &ValueType,
    stored: &[u8],
    width: usize,
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut visit = |text: &[u8]| visit(text.split(|byte| *byte == 0).next().unwrap_or_default());
    if !matches!(value_type, ValueType::HeapText) {
        return stored.chunks_exact(width).try_for_each(visit);
    }
    let strings = file.heap_values(stored, 1)?;
    let mut rest = &strings.bytes[..];
    strings.lengths.iter().try_for_each(|len| visit(rest.split_off(..*len).unwrap_or_default()))
}
