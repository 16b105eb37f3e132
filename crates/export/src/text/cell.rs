//! One value of an array or a table, in the form that every text format starts from.

use std::borrow::Cow;
use std::fmt;

use bytemuck::pod_read_unaligned as read;
use sourcebook_core::plugin::{decode_utf32, unpadded};
use sourcebook_core::{DType, Error, Result, TimeUnit};

use super::time;

#[derive(Debug)]
pub(crate) enum Cell<'a> {
    Null,
    Bool(bool),
    Int(i64),
    UInt(u64),
    Float(Float),
    Complex(Float, Float),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
    /// Text of our own making, such as a date, which needs no guarding.
    Formatted(String),
    Duration(i64, TimeUnit),
    List(Vec<Cell<'a>>),
    Record(Vec<(&'a str, Cell<'a>)>),
}

/// A float that keeps its original width, so that it prints with no more digits than it has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Float {
    Half(half::f16),
    Single(f32),
    Double(f64),
}

impl Float {
    pub(crate) fn widened(self) -> f64 {
        match self {
            Self::Half(value) => value.into(),
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            _ if self.widened().is_nan() => f.write_str(if f.sign_plus() { "+nan" } else { "nan" }),
            Self::Half(value) => {
                let exact = f64::from(*value);
                let mut rounded =
                    (0..5).filter_map(|decimals| format!("{exact:.decimals$e}").parse().ok());
                fmt::Debug::fmt(
                    &rounded.find(|short| half::f16::from_f64(*short) == *value).unwrap_or(exact),
                    f,
                )
            }
            Self::Single(value) => fmt::Debug::fmt(value, f),
            Self::Double(value) => fmt::Debug::fmt(value, f),
        }
    }
}

impl<'a> Cell<'a> {
    /// The elements in `bytes` as nested lists, or one element if `shape` is empty.
    pub(crate) fn of_elements(dtype: &'a DType, shape: &[usize], bytes: &'a [u8]) -> Result<Self> {
        let Some((&len, inner)) = shape.split_first() else {
            return Self::of_element(dtype, bytes);
        };
        let step = bytes.len() / len.max(1);
        let mut items = Vec::new();
        items.try_reserve_exact(len).map_err(std::io::Error::from)?;
        for index in 0..len {
            items.push(Self::of_elements(dtype, inner, &bytes[index * step..][..step])?);
        }
        Ok(Self::List(items))
    }

    fn of_element(dtype: &'a DType, bytes: &'a [u8]) -> Result<Self> {
        Ok(match dtype {
            DType::Bool => Self::Bool(bytes[0] != 0),
            DType::Int8 => Self::Int(read::<i8>(bytes).into()),
            DType::Int16 => Self::Int(read::<i16>(bytes).into()),
            DType::Int32 => Self::Int(read::<i32>(bytes).into()),
            DType::Int64 => Self::Int(read(bytes)),
            DType::UInt8 => Self::UInt(bytes[0].into()),
            DType::UInt16 => Self::UInt(read::<u16>(bytes).into()),
            DType::UInt32 => Self::UInt(read::<u32>(bytes).into()),
            DType::UInt64 => Self::UInt(read(bytes)),
            DType::Float16 => Self::Float(Float::Half(read(bytes))),
            DType::Float32 => Self::Float(Float::Single(read(bytes))),
            DType::Float64 => Self::Float(Float::Double(read(bytes))),
            DType::Complex64 => {
                Self::Complex(Float::Single(read(&bytes[..4])), Float::Single(read(&bytes[4..])))
            }
            DType::Complex128 => {
                Self::Complex(Float::Double(read(&bytes[..8])), Float::Double(read(&bytes[8..])))
            }
            DType::DateTime(_) | DType::TimeDelta(_) if read::<i64>(bytes) == i64::MIN => {
                Self::Null
            }
            DType::DateTime(unit) => Self::Formatted(time::iso_8601(read(bytes), *unit)),
            DType::TimeDelta(unit) => Self::Duration(read(bytes), *unit),
            DType::Bytes(_) => Self::Bytes(unpadded(bytes)),
            DType::Void(_) => Self::Bytes(bytes),
            DType::Unicode(_) => {
                let mut text = String::new();
                decode_utf32(bytes, &mut text)?;
                Self::Text(text.into())
            }
            DType::Record(record) => {
                let fields = record.fields().iter().map(|field| {
                    Ok((
                        field.name.as_str(),
                        Self::of_elements(
                            &field.dtype,
                            &field.shape,
                            &bytes[field.offset..][..field.size()],
                        )?,
                    ))
                });
                Self::Record(fields.collect::<Result<_>>()?)
            }
            _ => {
                return Err(Error::unsupported(format!(
                    "{dtype} cannot be shown as text; keep it as .npy"
                )));
            }
        })
    }
}
