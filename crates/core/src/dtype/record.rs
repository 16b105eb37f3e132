use std::collections::HashSet;
use std::sync::Arc;

use super::DType;
use crate::{Error, Result};

/// One field of a [`Record`].
#[derive(Clone, Debug, Eq)]
#[non_exhaustive]
pub struct Field {
    /// The name, unique in its record.
    pub name: String,
    /// NumPy's optional second name.
    pub title: Option<String>,
    /// The type of each value.
    pub dtype: DType,
    /// The shape of a sub-array; empty for a single value.
    pub shape: Vec<usize>,
    /// Where the field starts in its record, in bytes.
    pub offset: usize,
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        let Self { name, title, dtype, shape, offset } = self;
        // `==` would hand empty shapes to `memcmp`, which some processors take 100 ns over.
        (name, title, dtype, offset) == (&other.name, &other.title, &other.dtype, &other.offset)
            && shape.iter().eq(&other.shape)
    }
}

impl Field {
    /// A field that holds a single value.
    pub fn new(name: impl Into<String>, dtype: DType, offset: usize) -> Self {
        Self { name: name.into(), title: None, dtype, shape: Vec::new(), offset }
    }

    /// How many values the field holds.
    pub fn count(&self) -> usize {
        self.shape.iter().fold(1, |count, len| count.saturating_mul(*len))
    }

    /// The size of all its values in bytes.
    pub fn size(&self) -> usize {
        self.count().saturating_mul(self.dtype.size())
    }
}

/// The layout of a structured element: fields that do not overlap, with any padding between them.
///
/// ```
/// use sourcebook::{DType, Field, Record};
///
/// let fields = [Field::new("time", DType::Int64, 0), Field::new("site", DType::Bytes(4), 0)];
/// let record = Record::packed(fields)?;
/// assert_eq!(record.fields()[1].offset, 8);
/// assert_eq!(record.size(), 12);
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    fields: Arc<[Field]>,
    size: usize,
}

impl Record {
    /// A record of `size` bytes.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if names repeat, or if fields overlap or reach
    /// past the end.
    pub fn new(fields: Vec<Field>, size: usize) -> Result<Self> {
        let mut names = HashSet::new();
        if let Some(field) = fields.iter().find(|field| !names.insert(&field.name)) {
            return Err(Error::invalid_data(format!("the field '{}' occurs twice", field.name)));
        }
        let mut by_offset: Vec<&Field> = fields.iter().collect();
        by_offset.sort_by_key(|field| (field.offset, field.size()));
        let mut free = 0;
        for field in by_offset {
            let end = field.offset.checked_add(field.size());
            free = end.filter(|end| field.offset >= free && *end <= size).ok_or_else(|| {
                let name = &field.name;
                Error::invalid_data(format!(
                    "the field '{name}' overlaps another, or the end of its {size}-byte record"
                ))
            })?;
        }
        Ok(Self { fields: fields.into(), size })
    }

    /// A record of these fields one after another, whatever offsets they had.
    ///
    /// # Errors
    ///
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if names repeat.
    pub fn packed(fields: impl IntoIterator<Item = Field>) -> Result<Self> {
        let mut size = 0usize;
        let place = |mut field: Field| {
            field.offset = size;
            size = size.saturating_add(field.size());
            field
        };
        let fields = fields.into_iter().map(place).collect();
        Self::new(fields, size)
    }

    /// The fields, in their declared order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The size of one record in bytes, padding included.
    pub fn size(&self) -> usize {
        self.size
    }
}
