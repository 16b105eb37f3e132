//! A caller's own structs as rows.

use sourcebook_core::{DType, Element, Error, Field, Record, Result};

/// A type that a table stores: a number, a `bool`, a [`Text`], an array of those, or a struct that
/// [`row!`](crate::row) describes.
pub trait Row {
    /// The type of its values.
    ///
    /// # Errors
    ///
    /// Those of [`Record::packed`], for a struct.
    fn dtype() -> Result<DType>;

    /// The axes of an array.
    fn shape() -> Vec<usize> {
        Vec::new()
    }

    /// Adds its bytes, packed and in this machine's order.
    fn put(&self, out: &mut Vec<u8>);
}

/// Implements [`Row`] for a struct, from the fields that are to be columns.
///
/// ```
/// use sourcebook_hdf5_write::{Row, Text};
///
/// struct Step { epoch: i64, phase: Text<8>, losses: [f32; 2] }
/// sourcebook_hdf5_write::row!(Step { epoch, phase, losses });
///
/// assert_eq!(Step::dtype()?.size(), 24);
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
#[macro_export]
macro_rules! row {
    ($type:ty { $($field:ident),+ $(,)? }) => {
        impl $crate::Row for $type {
            fn dtype() -> $crate::row::RecordType {
                $crate::row::record([
                    $($crate::row::column(stringify!($field), |row: &Self| &row.$field)),+
                ])
            }

            fn put(&self, out: &mut ::std::vec::Vec<u8>) {
                $($crate::Row::put(&self.$field, out);)+
            }
        }
    };
}

pub type RecordType = Result<DType>;

pub fn column<S, T: Row>(name: &str, _: fn(&S) -> &T) -> Result<Field> {
    let mut field = Field::new(name.trim_start_matches("r#"), T::dtype()?, 0);
    field.shape = T::shape();
    Ok(field)
}

pub fn record(columns: impl IntoIterator<Item = Result<Field>>) -> RecordType {
    Record::packed(columns.into_iter().collect::<Result<Vec<_>>>()?).map(DType::Record)
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Row for $type {
            fn dtype() -> Result<DType> {
                Ok(Self::DTYPE)
            }

            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(bytemuck::bytes_of(self));
            }
        }
    )*};
}

numbers!(bool, i8, i16, i32, i64, u8, u16, u32, u64, sourcebook_core::half::f16, f32, f64);
numbers!(sourcebook_core::num_complex::Complex32, sourcebook_core::num_complex::Complex64);

impl<T: Row, const N: usize> Row for [T; N] {
    fn dtype() -> Result<DType> {
        T::dtype()
    }

    fn shape() -> Vec<usize> {
        [vec![N], T::shape()].concat()
    }

    fn put(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|item| item.put(out));
    }
}

/// A string of up to `N` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<const N: usize>([u8; N]);

impl<const N: usize> Text<N> {
    ///
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the text is longer than `N`
    /// bytes.
    pub fn new(text: impl AsRef<[u8]>) -> Result<Self> {
        let text = text.as_ref();
        let mut padded = [0; N];
        let too_long =
            || Error::invalid_argument(format!("{} bytes are too long for S{N}", text.len()));
        padded.get_mut(..text.len()).ok_or_else(too_long)?.copy_from_slice(text);
        Ok(Self(padded))
    }
}

impl<const N: usize> Row for Text<N> {
    fn dtype() -> Result<DType> {
        Ok(DType::Bytes(N))
    }

    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }
}
