//! An Arrow column as packed numbers.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_schema::{DataType, Field};
use sourcebook_core::half::f16;
use sourcebook_core::plugin::{NUMPY_TYPE_KEY, copy_strided};
use sourcebook_core::{DType, Error, Result};

/// What each row of a numeric column holds.
pub(super) struct ColumnType {
    pub(super) dtype: DType,
    pub(super) row_shape: Vec<usize>,
}

impl ColumnType {
    pub(super) fn of(column: &Field) -> Result<Self> {
        let mut item = column;
        let mut row_shape = Vec::new();
        while let DataType::FixedSizeList(inner, len) = item.data_type() {
            row_shape.push(*len as usize);
            item = inner;
        }
        let declared = item.metadata().get(NUMPY_TYPE_KEY).and_then(|name| name.parse().ok());
        let dtype = match (item.data_type(), declared) {
            (DataType::Struct(parts), Some(complex @ (DType::Complex64 | DType::Complex128))) => {
                let sizes = parts.iter().map(|part| Some(number(part.data_type())?.size()));
                sizes.eq([Some(complex.size() / 2); 2]).then_some(complex)
            }
            (other, _) => number(other),
        };
        let name = column.name();
        let found = column.data_type();
        let refusal = || format!("column '{name}' holds {found}, and only numbers go to a device");
        Ok(Self { dtype: dtype.ok_or_else(|| Error::invalid_argument(refusal()))?, row_shape })
    }

    pub(super) fn row_bytes(&self) -> usize {
        self.row_shape.iter().fold(self.dtype.size(), |bytes, len| bytes.saturating_mul(*len))
    }

    /// The values in C order. Plain numbers are not copied.
    pub(super) fn bytes(&self, values: &ArrayRef) -> Result<Buffer> {
        let packed = if let Some(lists) = values.as_fixed_size_list_opt() {
            self.bytes(lists.values())?
        } else if let Some(flags) = values.as_boolean_opt() {
            flags.values().iter().map(u8::from).collect()
        } else if let Some(complex) = values.as_struct_opt() {
            self.interleave(complex.columns())?
        } else {
            let data = values.to_data();
            let size = self.dtype.size();
            data.buffers()[0].slice_with_length(data.offset() * size, data.len() * size)
        };
        let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() > 0) else {
            return Ok(packed);
        };
        let nan = self.nan()?;
        let mut packed = packed.to_vec();
        let width = packed.len() / values.len();
        for row in (0..values.len()).filter(|row| nulls.is_null(*row)) {
            let cells = packed[row * width..][..width].chunks_exact_mut(nan.len());
            cells.for_each(|cell| cell.copy_from_slice(&nan));
        }
        Ok(packed.into())
    }

    fn interleave(&self, parts: &[ArrayRef]) -> Result<Buffer> {
        let count = parts[0].len();
        let size = self.dtype.size();
        let mut packed = vec![0u8; count * size];
        for (part, offset) in parts.iter().zip([0, size / 2]).filter(|_| count > 0) {
            let column_type = Self::of(&Field::new("", part.data_type().clone(), true))?;
            let from = column_type.bytes(part)?;
            copy_strided(
                &[count],
                size / 2,
                (&from, &[size / 2]),
                (&mut packed[offset..], &[size]),
            );
        }
        Ok(packed.into())
    }

    fn nan(&self) -> Result<Vec<u8>> {
        match &self.dtype {
            DType::Float16 => Ok(f16::NAN.to_ne_bytes().into()),
            DType::Float32 | DType::Complex64 => Ok(f32::NAN.to_ne_bytes().into()),
            DType::Float64 | DType::Complex128 => Ok(f64::NAN.to_ne_bytes().into()),
            other => Err(Error::unsupported(format!(
                "a value is missing, which {other} cannot show; leave the column out"
            ))),
        }
    }
}

fn number(data_type: &DataType) -> Option<DType> {
    match data_type {
        DataType::Boolean => Some(DType::Bool),
        // Arrow and NumPy name their numbers alike.
        _ if data_type.is_integer() || data_type.is_floating() => {
            data_type.to_string().to_lowercase().parse().ok()
        }
        _ => None,
    }
}
