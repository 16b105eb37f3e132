//! The types and shapes that the writer stores, within PyTables' limits.

use sourcebook_core::{DType, Error, Field, Record, Result};
use sourcebook_hdf5_format::datatype::encode::{self, MAX_RANK};

use crate::path::check_column_name;

/// The type in which values are stored: records are packed, and text is UTF-8 in the same room.
pub(crate) fn stored_form(dtype: &DType) -> Result<DType> {
    let stored = |field: &Field| {
        let mut packed = Field::new(&field.name, stored_form(&field.dtype)?, 0);
        packed.shape.clone_from(&field.shape);
        Ok(packed)
    };
    Ok(match dtype {
        DType::Unicode(_) => DType::Bytes(dtype.size()),
        DType::Record(record) => DType::Record(Record::packed(
            record.fields().iter().map(stored).collect::<Result<Vec<_>>>()?,
        )?),
        other => other.clone(),
    })
}

/// The datatype message of the [`stored_form`].
pub(crate) fn datatype(dtype: &DType) -> Result<Vec<u8>> {
    encode::element(dtype, check_column_name)
}

/// The datatype message of rows of any length.
pub(crate) fn sequence_of(item: &DType) -> Result<Vec<u8>> {
    encode::sequence(item, check_column_name)
}

/// The dataspace message of a shape, which may have one axis without a limit.
pub(crate) fn dataspace(shape: &[usize], unlimited: Option<usize>) -> Result<Vec<u8>> {
    if shape.len() > MAX_RANK {
        return Err(Error::unsupported(format!("an array has at most {MAX_RANK} axes")));
    }
    Ok(sourcebook_hdf5_format::dataspace::encode(shape, unlimited))
}
