//! Turns Arrow columns of numbers into arrays.

use std::sync::Arc;

use sourcebook_core::arrow_array::cast::AsArray;
use sourcebook_core::arrow_array::{Array as ArrowArray, RecordBatch};
use sourcebook_core::arrow_schema::{DataType, FieldRef, Schema};
use sourcebook_core::plugin::records;
use sourcebook_core::{Array, DType, Result};

/// The type and shape of one value in a column of numbers, times or booleans.
pub(crate) struct Numbers {
    dtype: DType,
    shape: Vec<usize>,
}

impl Numbers {
    /// It is `None` if the column holds anything else, or its values have no fixed shape.
    pub(crate) fn of(field: &FieldRef) -> Option<Self> {
        let empty = RecordBatch::new_empty(Arc::new(Schema::new([field.clone()])));
        let record = records::widen(&empty.into(), None).ok()?;
        let value = record.fields().first()?;
        match value.dtype {
            DType::Bytes(_) | DType::Unicode(_) | DType::Void(_) | DType::Record(_) => None,
            _ => Some(Self { dtype: value.dtype.clone(), shape: value.shape.clone() }),
        }
    }

    pub(crate) fn zeros(&self, rows: usize) -> Result<Array> {
        Array::zeros(self.dtype.clone(), &[&[rows], &self.shape[..]].concat())
    }

    /// Copies values, of which none [is missing](has_missing), into an array from its row `first` on.
    pub(crate) fn store(
        &self,
        values: &dyn ArrowArray,
        out: &mut Array,
        first: usize,
    ) -> Result<()> {
        let mut items = values;
        while let Some(list) = items.as_fixed_size_list_opt() {
            items = list.values();
        }
        let size = self.dtype.size();
        let start = first * self.shape.iter().product::<usize>() * size;
        records::store(items, &self.dtype, &mut out.as_bytes_mut()[start..], size)
    }
}

/// Whether there is a null at any depth that an array cannot hold. It can hold that of a
/// float as NaN, and that of a time as NaT.
pub(crate) fn has_missing(values: &dyn ArrowArray) -> bool {
    match values.data_type() {
        data_type if data_type.is_floating() || data_type.is_temporal() => false,
        _ if values.null_count() > 0 => true,
        DataType::FixedSizeList(..) => has_missing(values.as_fixed_size_list().values()),
        DataType::Struct(_) => values.as_struct().columns().iter().any(|part| has_missing(part)),
        _ => false,
    }
}
