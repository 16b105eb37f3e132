//! NumPy's spellings of element types.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{DType, Field, Record, TimeUnit};
use crate::{Error, Result};

const NATIVE_ORDER: char = if cfg!(target_endian = "little") { '<' } else { '>' };
/// NumPy's own bound on the size of an element.
const MAX_ELEMENT_SIZE: usize = i32::MAX as usize;

/// Each type with its name, its kind and size, and NumPy's other spellings on 64-bit systems.
const NUMERIC: [(DType, &str, &str, &[&str]); 16] = [
    (DType::Bool, "bool", "b1", &["?", "bool_"]),
    (DType::Int8, "int8", "i1", &["b", "byte"]),
    (DType::Int16, "int16", "i2", &["h", "short"]),
    (DType::Int32, "int32", "i4", &["i", "intc"]),
    (DType::Int64, "int64", "i8", &["l", "q", "int", "int_", "intp", "long", "longlong"]),
    (DType::UInt8, "uint8", "u1", &["B", "ubyte"]),
    (DType::UInt16, "uint16", "u2", &["H", "ushort"]),
    (DType::UInt32, "uint32", "u4", &["I", "uintc"]),
    (DType::UInt64, "uint64", "u8", &["L", "Q", "uint", "uintp", "ulong", "ulonglong"]),
    (DType::Float16, "float16", "f2", &["e", "half"]),
    (DType::Float32, "float32", "f4", &["f", "single"]),
    (DType::Float64, "float64", "f8", &["d", "float", "double"]),
    (DType::Float128, "float128", "f16", &["g", "longdouble"]),
    (DType::Complex64, "complex64", "c8", &["F", "csingle"]),
    (DType::Complex128, "complex128", "c16", &["D", "complex", "cdouble"]),
    (DType::Complex256, "complex256", "c32", &["G", "clongdouble"]),
];

impl DType {
    /// The type as NumPy's `dtype.str` gives it, such as `<f8` or `|S3`. A record is void bytes.
    pub fn type_string(&self) -> String {
        match self {
            Self::DateTime(unit) => format!("{NATIVE_ORDER}M8{unit}"),
            Self::TimeDelta(unit) => format!("{NATIVE_ORDER}m8{unit}"),
            Self::Bytes(len) => format!("|S{len}"),
            Self::Unicode(len) => format!("{NATIVE_ORDER}U{len}"),
            other => match NUMERIC.iter().find(|(dtype, ..)| dtype == other) {
                Some((_, _, code, _)) if other.size() == 1 => format!("|{code}"),
                Some((_, _, code, _)) => format!("{NATIVE_ORDER}{code}"),
                None => format!("|V{}", other.size()),
            },
        }
    }

    /// The type in a form that `numpy.dtype` accepts: a name or, for a record, a mapping of `names`,
    /// `formats`, `offsets` and `itemsize`.
    ///
    /// JSON has no tuples, so a sub-array of records is the list `[type, shape]`.
    pub fn to_json(&self) -> Value {
        let Self::Record(record) = self else {
            return self.to_string().into();
        };
        let each = |part: fn(&Field) -> Value| record.fields().iter().map(part).collect::<Value>();
        let mut json = json!({
            "names": each(|field| field.name.as_str().into()),
            "formats": each(|field| match (&field.dtype, field.shape.as_slice()) {
                (dtype, []) => dtype.to_json(),
                (dtype @ Self::Record(_), shape) => json!([dtype.to_json(), shape]),
                (dtype, shape) => format!("{}{dtype}", Shape(shape)).into(),
            }),
            "offsets": each(|field| field.offset.into()),
            "itemsize": record.size(),
        });
        if record.fields().iter().any(|field| field.title.is_some()) {
            json["titles"] = each(|field| field.title.as_deref().into());
        }
        json
    }

    /// Reads what [`DType::to_json`] writes. Any format may be the list `[type, shape]`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the JSON is not a type's, and those of
    /// parsing a type's name and of [`Record::new`](crate::Record::new).
    pub fn from_json(json: &Value) -> Result<Self> {
        #[derive(Deserialize)]
        struct RecordJson {
            names: Vec<String>,
            formats: Vec<Value>,
            offsets: Vec<usize>,
            itemsize: usize,
            #[serde(default)]
            titles: Vec<Option<String>>,
        }

        if let Some(name) = json.as_str() {
            return name.parse();
        }
        let layout = RecordJson::deserialize(json).map_err(Error::invalid_argument)?;
        if layout.formats.len() != layout.names.len() || layout.offsets.len() != layout.names.len()
        {
            return Err(Error::invalid_argument(
                "`names`, `formats` and `offsets` differ in length",
            ));
        }
        let field = |(index, name)| {
            let (format, shape) =
                split_shape(&layout.formats[index]).map_err(Error::invalid_argument)?;
            let field = Field::new(name, Self::from_json(&format)?, layout.offsets[index]);
            Ok(Field { shape, title: layout.titles.get(index).cloned().flatten(), ..field })
        };
        let fields = layout.names.iter().enumerate().map(field).collect::<Result<_>>()?;
        Record::new(fields, layout.itemsize).map(Self::Record)
    }
}

/// A field's type and the shape of its sub-array, from `(2, 3)float32` or `[type, shape]`.
fn split_shape(format: &Value) -> serde_json::Result<(Value, Vec<usize>)> {
    match format.as_str().and_then(|text| text.strip_prefix('(')?.split_once(')')) {
        Some((lens, name)) => {
            Ok((name.into(), serde_json::from_str(&format!("[{}]", lens.trim_end_matches(',')))?))
        }
        None if format.is_array() => Deserialize::deserialize(format),
        None => Ok((format.clone(), Vec::new())),
    }
}

/// Parses any type but a record. A leading byte order mark is ignored.
impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let code = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
        let numeric = NUMERIC.iter().find(|(_, name, sized, others)| {
            code == *name || code == *sized || others.contains(&code)
        });
        let after = |prefixes: [&str; 2]| prefixes.into_iter().find_map(|p| code.strip_prefix(p));
        let unit = |prefixes| after(prefixes).and_then(TimeUnit::parse);
        let len = |prefixes| after(prefixes).and_then(|digits| digits.parse().ok());
        let dtype = numeric
            .map(|(dtype, ..)| dtype.clone())
            .or_else(|| unit(["M8", "datetime64"]).map(Self::DateTime))
            .or_else(|| unit(["m8", "timedelta64"]).map(Self::TimeDelta))
            .or_else(|| len(["S", "a"]).map(Self::Bytes))
            .or_else(|| len(["U", "U"]).map(Self::Unicode))
            .or_else(|| len(["V", "V"]).map(Self::Void));
        dtype.filter(|dtype| dtype.size() <= MAX_ELEMENT_SIZE).ok_or_else(|| {
            Error::invalid_argument(format!(
                "'{text}' is not an element type such as float32, <i8, datetime64[ms] or S8"
            ))
        })
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DateTime(unit) => write!(f, "datetime64{unit}"),
            Self::TimeDelta(unit) => write!(f, "timedelta64{unit}"),
            Self::Record(record) => {
                f.write_str("{")?;
                for (index, field) in record.fields().iter().enumerate() {
                    let comma = if index == 0 { "" } else { ", " };
                    write!(f, "{comma}{}: {}", field.name, field.dtype)?;
                    if !field.shape.is_empty() {
                        write!(f, " {}", Shape(&field.shape))?;
                    }
                }
                f.write_str("}")
            }
            other => match NUMERIC.iter().find(|(dtype, ..)| dtype == other) {
                Some((_, name, ..)) => f.write_str(name),
                None => f.write_str(&other.type_string()),
            },
        }
    }
}

/// Displays a shape as Python does: `()`, `(3,)`, `(3, 4)`.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a>(pub &'a [usize]);

impl fmt::Display for Shape<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lens: Vec<String> = self.0.iter().map(usize::to_string).collect();
        write!(f, "({}{})", lens.join(", "), if lens.len() == 1 { "," } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_every_type_parse_back() {
        let others = ["M8", "M8[15m]", "timedelta64[ns]", "S3", "U0", "V7"];
        let others = others.map(|text| text.parse::<DType>().unwrap());
        for dtype in NUMERIC.into_iter().map(|(dtype, ..)| dtype).chain(others) {
            assert_eq!(dtype.to_string().parse::<DType>().unwrap(), dtype);
            assert_eq!(dtype.type_string().parse::<DType>().unwrap(), dtype);
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "<", "f3", "M8[0s]", "M8[x]", "M8[", "U9999999999", "S-1", "é"] {
            assert!(text.parse::<DType>().is_err(), "{text}");
        }
    }
}
