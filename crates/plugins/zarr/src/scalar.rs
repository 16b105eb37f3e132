//! Single values in metadata, such as a fill value, as the bytes of an element.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::Value;
use sourcebook_core::DType;
use sourcebook_core::plugin::{StoredType, nearest_f16};

use crate::element::{Element, IS_BIG_ENDIAN};
use crate::json;

/// The element that a `fill_value` stands for, in this machine's byte order.
pub(crate) fn fill_value(element: &Element, value: &Value) -> Option<Vec<u8>> {
    match (element, value) {
        (Element::Fixed(stored), Value::Null) => Some(match stored.dtype() {
            DType::DateTime(_) | DType::TimeDelta(_) => i64::MIN.to_ne_bytes().into(),
            dtype => vec![0; dtype.size()],
        }),
        (Element::Fixed(stored), _) => fixed(stored, value),
        // zarr-python 2 gave all arrays of objects the fill value 0, which version 3 reads as text.
        (Element::Text, Value::Number(number)) => Some(number.to_string().into()),
        (_, Value::Null | Value::Number(_)) => Some(Vec::new()),
        (Element::Text, _) => value.as_str().map(Into::into),
        (Element::Bytes, _) => bytes(value),
    }
}

/// The attribute `_FillValue` of version 3, in which xarray writes each float as 8 bytes in base64.
pub(crate) fn fill_attribute(element: &Element, value: &Value) -> Option<Vec<u8>> {
    let unpack = |value: &Value| Some(f64::from_le_bytes(bytes(value)?.try_into().ok()?));
    let unpacked = || match element.dtype()? {
        dtype @ (DType::Float16 | DType::Float32 | DType::Float64) => {
            narrowed(unpack(value)?, dtype.size())
        }
        dtype @ (DType::Complex64 | DType::Complex128) => {
            complex(value, |part| narrowed(unpack(part)?, dtype.size() / 2))
        }
        _ => None,
    };
    unpacked().or_else(|| fill_value(element, value)).filter(|_| !value.is_null())
}

fn fixed(stored: &StoredType, value: &Value) -> Option<Vec<u8>> {
    let size = stored.dtype().size();
    let padded = |mut bytes: Vec<u8>| {
        let fits = bytes.len() <= size;
        bytes.resize(size, 0);
        fits.then_some(bytes)
    };
    match stored.dtype() {
        DType::Bool => {
            let number = || integer(value).map(|number| number != 0);
            Some(vec![value.as_bool().or_else(number)?.into()])
        }
        DType::DateTime(_) | DType::TimeDelta(_) if value == "NaT" => {
            Some(i64::MIN.to_ne_bytes().into())
        }
        DType::Int8 => Some(i8::try_from(integer(value)?).ok()?.to_ne_bytes().into()),
        DType::Int16 => Some(i16::try_from(integer(value)?).ok()?.to_ne_bytes().into()),
        DType::Int32 => Some(i32::try_from(integer(value)?).ok()?.to_ne_bytes().into()),
        DType::Int64 | DType::DateTime(_) | DType::TimeDelta(_) => {
            Some(i64::try_from(integer(value)?).ok()?.to_ne_bytes().into())
        }
        DType::UInt8 => Some(vec![u8::try_from(integer(value)?).ok()?]),
        DType::UInt16 => Some(u16::try_from(integer(value)?).ok()?.to_ne_bytes().into()),
        DType::UInt32 => Some(u32::try_from(integer(value)?).ok()?.to_ne_bytes().into()),
        DType::UInt64 => Some(u64::try_from(integer(value)?).ok()?.to_ne_bytes().into()),
        DType::Float16 | DType::Float32 | DType::Float64 | DType::Float128 => float(value, size),
        DType::Complex64 | DType::Complex128 | DType::Complex256 => {
            complex(value, |part| float(part, size / 2))
        }
        DType::Unicode(_) => {
            padded(value.as_str()?.chars().flat_map(|c| u32::from(c).to_ne_bytes()).collect())
        }
        DType::Record(record) if value.is_object() => {
            let fields = record.fields().iter().zip(stored.fields());
            let fields = fields.map(|(field, stored)| fixed(&stored, &value[&field.name]));
            Some(fields.collect::<Option<Vec<_>>>()?.concat()).filter(|all| all.len() == size)
        }
        _ => {
            let mut element = padded(bytes(value)?)?;
            stored.make_native(&mut element);
            Some(element)
        }
    }
}

fn bytes(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::String(text) => BASE64_STANDARD.decode(text).ok(),
        _ => Vec::deserialize(value).ok(),
    }
}

/// Some writers give an integer as a float or as text.
fn integer(value: &Value) -> Option<i128> {
    let whole = || value.as_f64().filter(|number| number.fract() == 0.0).map(|it| it as i128);
    match value {
        Value::Number(number) => number.as_i128().or_else(whole),
        _ => value.as_str()?.parse().ok(),
    }
}

fn float(value: &Value, size: usize) -> Option<Vec<u8>> {
    let Some(digits) = value.as_str().and_then(|text| text.strip_prefix("0x")) else {
        return narrowed(json::as_float(value).or_else(|| value.as_str()?.parse().ok())?, size);
    };
    let bits = u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 2 * size)?;
    let mut bytes = bits.to_le_bytes().get(..size)?.to_vec();
    if IS_BIG_ENDIAN {
        bytes.reverse();
    }
    Some(bytes)
}

fn narrowed(number: f64, size: usize) -> Option<Vec<u8>> {
    match size {
        2 => Some(nearest_f16(number).to_ne_bytes().into()),
        4 => Some((number as f32).to_ne_bytes().into()),
        8 => Some(number.to_ne_bytes().into()),
        // Zero is the only long double whose bits are the same on every machine.
        _ => (number.to_bits() == 0).then(|| vec![0; size]),
    }
}

fn complex(value: &Value, part: impl Fn(&Value) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    match value.as_array().map(Vec::as_slice) {
        Some([real, imaginary]) => Some([part(real)?, part(imaginary)?].concat()),
        Some(_) => None,
        None => Some([part(value)?, part(&0.into())?].concat()),
    }
}
