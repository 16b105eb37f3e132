//! What callers hand over to be written.

use std::borrow::Cow;

use sourcebook_core::plugin::{Shape, copy_strided, decode_utf32, unpadded};
use sourcebook_core::{Array, DType, Element, Error, Result};

/// Borrowed elements in C order. A reference to an [`Array`] or a slice of numbers turns into this.
#[derive(Clone, Debug)]
pub struct Values<'a> {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Values<'a> {
    /// Elements in this machine's byte order.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) unless the bytes fill the shape.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &'a [u8]) -> Result<Self> {
        if shape.iter().try_fold(dtype.size(), |len, axis| len.checked_mul(*axis))
            != Some(bytes.len())
        {
            let shape = Shape(shape);
            let found = bytes.len();
            return Err(Error::invalid_argument(format!(
                "{found} bytes are no array of shape {shape} and type {dtype}"
            )));
        }
        Ok(Self { dtype, shape: shape.to_vec(), bytes })
    }

    /// Numbers in a shape.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) unless the numbers fill the
    /// shape.
    pub fn shaped<T: Element>(shape: &[usize], values: &'a [T]) -> Result<Self> {
        Self::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(values))
    }

    /// A copy in another layout. Fields go by name, and text must fit; numbers are never cast.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the types do not match or
    /// text is too long, and [`OutOfMemory`](sourcebook_core::ErrorKind::OutOfMemory) if the copy would
    /// not fit.
    pub fn to_array(&self, target: &DType) -> Result<Array> {
        Array::from_bytes(target.clone(), &self.shape, &self.converted(target)?)
    }

    pub(crate) fn converted(&self, target: &DType) -> Result<Cow<'a, [u8]>> {
        if self.dtype == *target {
            return Ok(Cow::Borrowed(self.bytes));
        }
        check_match(&self.dtype, target)?;
        let count = self.shape.iter().product();
        let mut out = zeros(count, target.size())?;
        if count > 0 {
            let from = (&self.dtype, self.bytes, self.dtype.size());
            copy(count, from, (target, &mut out, target.size()))?;
        }
        Ok(Cow::Owned(out))
    }
}

/// Zeroed memory, or an error if there is none.
pub(crate) fn zeros(count: usize, size: usize) -> Result<Vec<u8>> {
    let bytes =
        count.checked_mul(size).and_then(|len| bytemuck::allocation::try_zeroed_vec(len).ok());
    bytes.ok_or_else(|| std::io::Error::from(std::io::ErrorKind::OutOfMemory).into())
}

/// Fails unless values of one type can be stored as the other.
pub(crate) fn check_match(from: &DType, to: &DType) -> Result<()> {
    let (Some(from), Some(to)) = (from.as_record(), to.as_record()) else {
        return match (from, to) {
            (DType::Bytes(_) | DType::Unicode(_), DType::Bytes(_)) => Ok(()),
            _ if from == to => Ok(()),
            _ => Err(Error::invalid_argument(format!("expected {to}, found {from}"))),
        };
    };
    let names = |record: &sourcebook_core::Record| {
        Vec::from_iter(record.fields().iter().map(|field| &*field.name)).join(", ")
    };
    to.fields().iter().try_for_each(|wanted| {
        let found = from.fields().iter().find(|field| field.name == wanted.name);
        let found =
            found.filter(|_| from.fields().len() == to.fields().len()).ok_or_else(|| {
                Error::invalid_argument(format!(
                    "expected the columns {}, found {}",
                    names(to),
                    names(from)
                ))
            })?;
        let matched = if found.shape == wanted.shape {
            check_match(&found.dtype, &wanted.dtype)
        } else {
            let wanted = Shape(&wanted.shape);
            let found = Shape(&found.shape);
            Err(Error::invalid_argument(format!("expected the shape {wanted}, found {found}")))
        };
        matched.map_err(|error| error.at(format!("column '{}'", wanted.name)))
    })
}

/// Copies values of matching types into zeros. Each side is a type, bytes, and a stride.
fn copy(
    count: usize,
    (from, source, from_stride): (&DType, &[u8], usize),
    (to, out, to_stride): (&DType, &mut [u8], usize),
) -> Result<()> {
    if from == to {
        copy_strided(&[count], to.size(), (source, &[from_stride]), (out, &[to_stride]));
    } else if let (Some(from), Some(to)) = (from.as_record(), to.as_record()) {
        for wanted in to.fields() {
            let Some(found) = from.fields().iter().find(|field| field.name == wanted.name) else {
                continue;
            };
            for item in 0..wanted.count() {
                let source = &source[found.offset + item * found.dtype.size()..];
                let out = &mut out[wanted.offset + item * wanted.dtype.size()..];
                copy(count, (&found.dtype, source, from_stride), (&wanted.dtype, out, to_stride))
                    .map_err(|error| error.at(format!("column '{}'", wanted.name)))?;
            }
        }
    } else {
        let mut text = String::new();
        for index in 0..count {
            let cell = &source[index * from_stride..][..from.size()];
            let value = if let DType::Unicode(_) = from {
                text.clear();
                decode_utf32(cell, &mut text).map(|()| text.as_bytes())?
            } else {
                unpadded(cell)
            };
            if value.len() > to.size() {
                let cause = format!("a value of {} bytes is too long for {to}", value.len());
                return Err(Error::invalid_argument(cause));
            }
            out[index * to_stride..][..value.len()].copy_from_slice(value);
        }
    }
    Ok(())
}

impl<'a> From<&'a Array> for Values<'a> {
    fn from(array: &'a Array) -> Self {
        Self {
            dtype: array.dtype().clone(),
            shape: array.shape().to_vec(),
            bytes: array.as_bytes(),
        }
    }
}

impl<'a, T: Element> From<&'a [T]> for Values<'a> {
    fn from(values: &'a [T]) -> Self {
        Self { dtype: T::DTYPE, shape: vec![values.len()], bytes: bytemuck::cast_slice(values) }
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for Values<'a> {
    fn from(values: &'a [T; N]) -> Self {
        values.as_slice().into()
    }
}

/// The value of an attribute. Text, a number, a `bool` or an [`Array`] turns into this.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute {
    /// Stored as UTF-8.
    Text(String),
    /// A single value is an array with no axes.
    Array(Array),
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Attribute {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Array> for Attribute {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl From<$type> for Attribute {
            fn from(value: $type) -> Self {
                Self::Array(Array::from_slice(&[], &[value]).expect("one value fills a shape of no axes"))
            }
        }
    )*};
}

scalars!(bool, i32, i64, u64, f32, f64);
