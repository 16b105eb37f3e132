//! Real numbers of any element type.

use std::cmp::Ordering;

use serde_json::Value;
use sourcebook_core::DType;
use sourcebook_core::dataset::Attribute;
use sourcebook_core::half::f16;

/// Evaluates one of two expressions with `$type` as the Rust type of an integer or a float, or else `$other`.
macro_rules! with_real {
    ($dtype:expr, $type:ident, $integer:expr, $float:expr, $other:expr) => {
        with_real!(@arms $dtype, $type, $other,
            Int8: i8 => $integer, Int16: i16 => $integer, Int32: i32 => $integer, Int64: i64 => $integer,
            UInt8: u8 => $integer, UInt16: u16 => $integer, UInt32: u32 => $integer, UInt64: u64 => $integer,
            Float32: f32 => $float, Float64: f64 => $float)
    };
    (@arms $dtype:expr, $type:ident, $other:expr, $($variant:ident: $rust:ty => $result:expr),*) => {
        match $dtype {
            $(DType::$variant => {
                type $type = $rust;
                $result
            })*
            _ => $other,
        }
    };
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// One element, which is NaN unless its type [is real](is_real).
    #[allow(clippy::unnecessary_cast, reason = "one expression serves every type")]
    pub(crate) fn read(dtype: &DType, bytes: &[u8]) -> Self {
        if *dtype == DType::Float16 {
            return Self::Float(f16::from_ne_bytes(sized(bytes)).to_f64());
        }
        with_real!(
            dtype,
            T,
            Self::Integer(T::from_ne_bytes(sized(bytes)).into()),
            Self::Float(T::from_ne_bytes(sized(bytes)) as f64),
            Self::Float(f64::NAN)
        )
    }

    /// Stores it as a real type that can hold it.
    pub(super) fn write(self, dtype: &DType, out: &mut [u8]) {
        match self {
            Self::Integer(value) if is_integer(dtype) => {
                let bytes = value.to_ne_bytes();
                let low = if cfg!(target_endian = "big") { bytes.len() - out.len() } else { 0 };
                out.copy_from_slice(&bytes[low..][..out.len()]);
            }
            _ => write_floats(&[self.to_f64()], dtype, out),
        }
    }

    /// The numbers in an attribute and their type, if it holds nothing else. JSON's have Python's types.
    pub(super) fn all_in(attribute: &Attribute) -> Option<(Vec<Self>, DType)> {
        if let Attribute::Typed(array) = attribute {
            let dtype = Some(array.dtype()).filter(|dtype| is_real(dtype))?;
            let elements = array.as_bytes().chunks_exact(dtype.size());
            return Some((elements.map(|bytes| Self::read(dtype, bytes)).collect(), dtype.clone()));
        }
        let (value, non_finite) = attribute.to_json();
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let number = |item: &Value| match item {
            Value::Number(it) => it.as_i128().map(Self::Integer).or(it.as_f64().map(Self::Float)),
            Value::String(text) if !non_finite.is_empty() => text.parse().ok().map(Self::Float),
            Value::Null => Some(Self::Float(f64::NAN)),
            _ => None,
        };
        let numbers: Vec<_> = items.iter().map(number).collect::<Option<_>>()?;
        let are_integers = numbers.iter().all(|number| matches!(number, Self::Integer(_)));
        Some((numbers, if are_integers { DType::Int64 } else { DType::Float64 }))
    }

    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub(crate) fn is_nan(self) -> bool {
        self.to_f64().is_nan()
    }
}

/// NaN equals NaN, as it does when xarray compares variables.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(one), Self::Integer(other)) => one.partial_cmp(other),
            _ if self.is_nan() && other.is_nan() => Some(Ordering::Equal),
            _ => self.to_f64().partial_cmp(&other.to_f64()),
        }
    }
}

#[inline]
fn sized<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.try_into().unwrap_or([0; N])
}

/// Reads elements of a real type, in a loop that the compiler can vectorise.
#[allow(clippy::unnecessary_cast, reason = "one expression serves every type")]
pub(super) fn read_floats(dtype: &DType, bytes: &[u8], out: &mut [f64]) {
    fn each<const N: usize>(bytes: &[u8], out: &mut [f64], read: impl Fn([u8; N]) -> f64) {
        out.iter_mut().zip(bytes.as_chunks().0).for_each(|(slot, bytes)| *slot = read(*bytes));
    }
    with_real!(
        dtype,
        T,
        each(bytes, out, |bytes| T::from_ne_bytes(bytes) as f64),
        each(bytes, out, |bytes| T::from_ne_bytes(bytes) as f64),
        each(bytes, out, |bytes| f16::from_ne_bytes(bytes).to_f64())
    );
}

/// The reverse of [`read_floats`].
#[allow(clippy::unnecessary_cast, reason = "one expression serves every type")]
pub(super) fn write_floats(values: &[f64], dtype: &DType, out: &mut [u8]) {
    fn each<const N: usize>(values: &[f64], out: &mut [u8], write: impl Fn(f64) -> [u8; N]) {
        out.as_chunks_mut().0.iter_mut().zip(values).for_each(|(slot, it)| *slot = write(*it));
    }
    with_real!(
        dtype,
        T,
        each(values, out, |value| (value as T).to_ne_bytes()),
        each(values, out, |value| (value as T).to_ne_bytes()),
        each(values, out, |value| f16::from_f64(value).to_ne_bytes())
    );
}

pub(super) fn is_real(dtype: &DType) -> bool {
    is_integer(dtype) || matches!(dtype, DType::Float16 | DType::Float32 | DType::Float64)
}

pub(super) fn is_integer(dtype: &DType) -> bool {
    SIGNED.contains(dtype) || UNSIGNED.contains(dtype)
}

pub(super) const SIGNED: [DType; 4] = [DType::Int8, DType::Int16, DType::Int32, DType::Int64];
pub(super) const UNSIGNED: [DType; 4] = [DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64];

/// The type that NumPy joins two types into, if both are real or both are the same kind of text.
pub(super) fn common_type(one: &DType, other: &DType) -> Option<DType> {
    let wider = if one.size() >= other.size() { one } else { other };
    match (one, other) {
        _ if one == other => return Some(one.clone()),
        (DType::Bytes(_), DType::Bytes(_)) | (DType::Unicode(_), DType::Unicode(_)) => {
            return Some(wider.clone());
        }
        _ if !is_real(one) || !is_real(other) => return None,
        _ if UNSIGNED.contains(one) && UNSIGNED.contains(other) => return Some(wider.clone()),
        _ => {}
    }
    // A signed type holds an unsigned one of half its size, and a float any integer of half its size.
    let floats = [DType::Float16, DType::Float32, DType::Float64];
    let are_integers = is_integer(one) && is_integer(other);
    let candidates = if are_integers { &SIGNED[..] } else { &floats };
    let size = |dtype: &DType| dtype.size() * if candidates.contains(dtype) { 1 } else { 2 };
    let found = candidates.iter().find(|dtype| dtype.size() >= size(one).max(size(other)));
    Some(found.cloned().unwrap_or(DType::Float64))
}
