//! What stored values stand for where their element type does not say: times, labels, text, numbers
//! of unusual widths, references, and pointers into the heap.

mod columns;
mod elements;
mod references;

use std::sync::Arc;

use sourcebook_core::arrow_array::ArrayRef;
use sourcebook_core::plugin::StoredType;
use sourcebook_core::{DType, Error, Field, Result};
use sourcebook_hdf5_format::File;
use sourcebook_hdf5_format::datatype::{Datatype, NumberFormat, TypeClass};
use sourcebook_hdf5_format::enumeration::Enumeration;

use self::references::References;
use crate::encoding::Encoding;

/// The type of a dataset's elements, or of a column.
#[derive(Clone)]
pub struct ElementType {
    /// How the bytes of one value are stored.
    pub stored: StoredType,
    /// The axes of an array type.
    pub shape: Vec<usize>,
    pub logical: LogicalType,
}

/// What stored values stand for.
#[derive(Clone)]
pub enum LogicalType {
    /// The stored values themselves.
    Plain,
    /// Fixed strings that are text.
    Text(Encoding),
    /// Seconds since 1970.
    Time32,
    /// Seconds since 1970 in the high half, and microseconds in the low half.
    Time64,
    /// Seconds since 1970 as a float, which is how an index holds a [`LogicalType::Time64`].
    Seconds,
    Labels(Arc<Enumeration>),
    /// Numbers of an unusual width, which are widened.
    Unusual(NumberFormat),
    /// Pointers to nodes, or to regions of them.
    Reference(References),
    /// A record, field by field.
    Fields(Vec<LogicalType>),
    /// A pointer to any number of items.
    Sequence(Box<ElementType>),
    /// A pointer to a string.
    HeapText(Encoding),
    /// A pointer to text in items of 32 bits.
    CodePoints(Box<ElementType>),
    /// A pointer to a pickle.
    Pickled,
    /// Values that a convention such as pandas' has encoded in its own way.
    Converted(Arc<dyn ColumnConversion>),
    /// Values of the kind that the text names cannot be read.
    Unsupported(&'static str),
}

/// Turns a column of stored values into what a convention means by them.
pub trait ColumnConversion: Send + Sync {
    fn apply(&self, stored: &ArrayRef) -> Result<ArrayRef>;

    /// Whether the results sort as the stored values do, so that an index of those is of use.
    fn keeps_order(&self) -> bool;

    /// The categories, in their order, if the results are categorical.
    fn categories(&self) -> Option<&ArrayRef>;
}

impl ElementType {
    /// Parses a datatype message. `pytables_class` is what PyTables calls the node, if it wrote it, and
    /// `encoding` is what the user asked for.
    pub fn parse(
        file: &File,
        message: &[u8],
        pytables_class: Option<&str>,
        encoding: Option<Encoding>,
    ) -> Result<Self> {
        Ok(Self::of(file, Datatype::parse(message, file.widths(), pytables_class)?, encoding))
    }

    fn of(file: &File, datatype: Datatype, encoding: Option<Encoding>) -> Self {
        let logical = LogicalType::of(file, datatype.class, encoding);
        Self { stored: datatype.stored, shape: datatype.shape, logical }
    }

    /// The type of each field of a record, and where it lies.
    pub fn fields(&self) -> Vec<(&Field, Self)> {
        let (Some(record), LogicalType::Fields(field_types)) =
            (self.stored.dtype().as_record(), &self.logical)
        else {
            return Vec::new();
        };
        let types = record.fields().iter().zip(self.stored.fields()).zip(field_types);
        types
            .map(|((field, stored), logical)| {
                (field, Self { stored, shape: field.shape.clone(), logical: logical.clone() })
            })
            .collect()
    }

    /// The values as a field of this name, for the conversion into columns.
    pub fn as_field(&self, name: &str) -> Field {
        let mut field = Field::new(name, self.stored.dtype().clone(), 0);
        field.shape.clone_from(&self.shape);
        field
    }

    pub fn size(&self) -> Option<usize> {
        self.shape.iter().try_fold(self.stored.dtype().size(), |size, len| size.checked_mul(*len))
    }
}

impl LogicalType {
    fn of(file: &File, class: TypeClass, encoding: Option<Encoding>) -> Self {
        match class {
            TypeClass::Plain => Self::Plain,
            TypeClass::String { .. } if encoding == Some(Encoding::Bytes) => Self::Plain,
            TypeClass::String { is_utf8: true } => Self::Text(Encoding::Utf8),
            TypeClass::String { is_utf8: false } => encoding.map_or(Self::Plain, Self::Text),
            TypeClass::Time32 => Self::Time32,
            TypeClass::Time64 => Self::Time64,
            TypeClass::Enumeration(enumeration) => Self::Labels(enumeration),
            TypeClass::Compound(fields) => Self::Fields(
                fields.into_iter().map(|field| Self::of(file, field, encoding)).collect(),
            ),
            TypeClass::Sequence(item) => {
                Self::Sequence(Box::new(ElementType::of(file, *item, encoding)))
            }
            TypeClass::HeapString => Self::HeapText(encoding.unwrap_or(Encoding::Utf8)),
            TypeClass::Number(format) => Self::Unusual(format),
            TypeClass::Reference(kind) => Self::Reference(References { file: file.clone(), kind }),
            TypeClass::Unsupported(what) => Self::Unsupported(what),
        }
    }

    /// Whether any value has a variable length.
    pub fn uses_heap(&self) -> bool {
        match self {
            Self::Fields(fields) => fields.iter().any(Self::uses_heap),
            _ => matches!(
                self,
                Self::Sequence(_) | Self::HeapText(_) | Self::CodePoints(_) | Self::Pickled
            ),
        }
    }
}

/// The type that numbers of an unusual width become. `stored` says whether they come in complex pairs.
fn widened(format: &NumberFormat, stored: &DType) -> Result<DType> {
    let dtype = format.widened().ok_or_else(|| unsupported("long doubles of another machine"))?;
    Ok(if stored.size() == format.size() { dtype } else { DType::Complex256 })
}

pub fn unsupported(what: &str) -> Error {
    Error::unsupported(format!("{what} cannot be read"))
}
