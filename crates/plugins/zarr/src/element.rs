//! The data types of both versions.

use serde_json::Value;
use sourcebook_core::plugin::StoredType;
use sourcebook_core::{DType, Error, ErrorKind, Field, Record, Result};

use crate::json::{extension, member};

const MAX_ELEMENT_BYTES: usize = 16 << 20;
pub(crate) const IS_BIG_ENDIAN: bool = cfg!(target_endian = "big");

#[derive(Clone)]
pub(crate) enum Element {
    /// In version 3 a codec gives the byte order, so this type has the machine's.
    Fixed(StoredType),
    /// UTF-8 of any length.
    Text,
    /// Bytes of any length.
    Bytes,
}

impl Element {
    /// `first_filter` says what the Python objects of the type `|O` are.
    pub(crate) fn of_version_2(dtype: &Value, first_filter: Option<&str>) -> Result<Self> {
        match (dtype.as_str(), first_filter) {
            (Some("|O"), Some("vlen-utf8")) => Ok(Self::Text),
            (Some("|O"), Some("vlen-bytes")) => Ok(Self::Bytes),
            (Some("|O"), Some(name)) => Err(unknown_codec(name)),
            _ => Self::fixed(numpy_type(dtype)?),
        }
    }

    pub(crate) fn of_version_3(data_type: &Value) -> Result<Self> {
        match extension(data_type).map_err(|error| error.at("`data_type`"))?.0 {
            "string" | "variable_length_utf8" => Ok(Self::Text),
            "bytes" | "variable_length_bytes" => Ok(Self::Bytes),
            _ => Self::fixed(StoredType::new(named_type(data_type)?, IS_BIG_ENDIAN)),
        }
    }

    fn fixed(stored: StoredType) -> Result<Self> {
        if !(1..=MAX_ELEMENT_BYTES).contains(&stored.dtype().size()) {
            let cause =
                format!("an element may have from 1 byte to {} MiB", MAX_ELEMENT_BYTES >> 20);
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        Ok(Self::Fixed(stored))
    }

    pub(crate) fn dtype(&self) -> Option<&DType> {
        match self {
            Self::Fixed(stored) => Some(stored.dtype()),
            Self::Text | Self::Bytes => None,
        }
    }
}

pub(crate) fn unknown_codec(name: &str) -> Error {
    Error::unsupported(format!("the codec '{name}' cannot be read"))
}

fn unknown_type(name: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("the data type {name} cannot be read"))
}

/// A type string such as `<f4`, or a list of fields, each with a name, a type and perhaps a shape.
fn numpy_type(dtype: &Value) -> Result<StoredType> {
    let fields = match dtype {
        Value::String(text) => {
            let parsed = text.parse().map_err(|_| unknown_type(dtype))?;
            return Ok(StoredType::new(parsed, text.starts_with('>')));
        }
        Value::Array(fields) => fields,
        _ => return Err(Error::invalid_data("its `dtype` is neither text nor a list")),
    };
    let mut size = 0usize;
    let mut typed = Vec::new();
    for field in fields {
        let name = field[0].as_str().ok_or_else(|| unknown_type(dtype))?;
        let stored = numpy_type(&field[1])?;
        let shape = field.get(2).cloned().map(serde_json::from_value).transpose();
        let mut field = Field::new(name, stored.dtype().clone(), size);
        field.shape = shape.map_err(|_| unknown_type(dtype))?.unwrap_or_default();
        size = size.saturating_add(field.size());
        // NumPy describes padding as a field without a name.
        typed.extend((!name.is_empty()).then_some((field, stored)));
    }
    StoredType::record(typed, size)
}

fn named_type(data_type: &Value) -> Result<DType> {
    let (name, configuration) = extension(data_type)?;
    let unknown = || unknown_type(format_args!("'{name}'"));
    let length = || member::<usize>(configuration, "length_bytes");
    let is_number = ["int", "uint", "float", "complex"]
        .iter()
        .any(|kind| name.strip_prefix(kind).is_some_and(|bits| bits.parse::<u8>().is_ok()));
    match name {
        _ if name == "bool" || is_number => name.parse().map_err(|_| unknown()),
        "numpy.datetime64" | "numpy.timedelta64" => {
            let kind = name.trim_start_matches("numpy.");
            let multiple: u32 = member(configuration, "scale_factor")?;
            let text = match member(configuration, "unit")? {
                "generic" => kind.to_owned(),
                unit => format!("{kind}[{multiple}{}]", unit.replace('μ', "u")),
            };
            text.parse().map_err(|_| unknown_type(text))
        }
        "fixed_length_utf32" if length()?.is_multiple_of(4) => Ok(DType::Unicode(length()? / 4)),
        "null_terminated_bytes" => Ok(DType::Bytes(length()?)),
        "raw_bytes" => Ok(DType::Void(length()?)),
        "structured" | "struct" => {
            let field = |field: &Value| {
                let name = field.get("name").unwrap_or(&field[0]).as_str().ok_or_else(unknown)?;
                Ok(Field::new(name, named_type(field.get("data_type").unwrap_or(&field[1]))?, 0))
            };
            let fields = configuration["fields"].as_array().ok_or_else(unknown)?;
            let fields: Vec<_> = fields.iter().map(field).collect::<Result<_>>()?;
            Record::packed(fields).map(DType::Record)
        }
        _ => match name.strip_prefix('r').and_then(|bits| bits.parse::<usize>().ok()) {
            Some(bits) if bits.is_multiple_of(8) => Ok(DType::Void(bits / 8)),
            _ => Err(unknown()),
        },
    }
}
