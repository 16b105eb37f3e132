//! The Arrow types that a file's columns are read as, where they are not the stored ones.

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMillisecondType, TimestampNanosecondType};
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, FieldRef};

/// The field with plain values for its dictionaries. Each row group has its own, so their codes, and
/// the categories that pandas would make of them, differ from one partition to the next.
pub(super) fn without_dictionaries(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Dictionary(_, values) => (**values).clone(),
        DataType::List(item) => DataType::List(without_dictionaries(item)),
        DataType::LargeList(item) => DataType::LargeList(without_dictionaries(item)),
        DataType::Struct(all) => DataType::Struct(all.iter().map(without_dictionaries).collect()),
        other => other.clone(),
    };
    with_type(field, data_type)
}

pub(super) fn with_type(field: &FieldRef, data_type: DataType) -> FieldRef {
    field.as_ref().clone().with_data_type(data_type).into()
}

/// Whether two types differ only in memory, as the text of two versions of pandas does.
pub(super) fn are_stored_alike(one: &DataType, other: &DataType) -> bool {
    use DataType::{Binary, BinaryView, LargeBinary, LargeUtf8, Utf8, Utf8View};
    matches!(
        (one, other),
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View)
            | (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView)
    )
}

/// Whether any of the times that were read in nanoseconds is not the one read in milliseconds.
pub(super) fn has_wrapped(nanoseconds: &ArrayRef, milliseconds: &ArrayRef) -> bool {
    let fine = nanoseconds.as_primitive::<TimestampNanosecondType>();
    let coarse = milliseconds.as_primitive::<TimestampMillisecondType>();
    (0..fine.len()).any(|row| {
        fine.is_valid(row) && coarse.value(row).abs_diff(fine.value(row) / 1_000_000) > 1
    })
}
