//! The values of attributes and pickles: data, and never anything that runs.

use std::fmt::{self, Display, Write};

use bytemuck::pod_read_unaligned as read;
use serde_json::Value as Json;
use sourcebook_core::half::f16;
use sourcebook_core::plugin::{decode_utf32, unpadded};
use sourcebook_core::{DType, Error, Result};
use sourcebook_hdf5_format::names::decode_name;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Dict(Vec<(Value, Value)>),
    /// What a pickle asks to have made, as a description.
    Instance(Box<Instance>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    /// The module and name of what would be called.
    pub class: String,
    pub arguments: Vec<Value>,
    pub state: Value,
}

impl Instance {
    /// The class without its module.
    pub fn name(&self) -> &str {
        self.class.rsplit('.').next().unwrap_or_default()
    }
}

impl Value {
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_int<T: TryFrom<i128>>(&self) -> Option<T> {
        match self {
            Self::Int(number) => T::try_from(*number).ok(),
            _ => None,
        }
    }

    pub fn as_instance(&self) -> Option<&Instance> {
        match self {
            Self::Instance(instance) => Some(instance),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true) | Self::Int(1))
    }

    /// The items of a list or a tuple.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) | Self::Tuple(items) => items,
            _ => &[],
        }
    }

    /// A dictionary's value, or `None`.
    pub fn at(&self, key: &Self) -> &Self {
        let Self::Dict(pairs) = self else { return &Self::None };
        pairs.iter().rfind(|(other, _)| other == key).map_or(&Self::None, |(_, value)| value)
    }

    pub fn get(&self, key: &str) -> &Self {
        self.at(&Self::Text(key.to_owned()))
    }

    /// Text as it is, and anything else as Python writes it.
    pub fn to_name(&self) -> String {
        self.as_text().map_or_else(|| self.to_string(), str::to_owned)
    }

    /// The first thing in it that is more than data.
    pub fn first_instance(&self) -> Option<&Instance> {
        match self {
            Self::Dict(pairs) => {
                pairs.iter().flat_map(|(key, value)| [key, value]).find_map(Self::first_instance)
            }
            _ => self.as_instance().or_else(|| self.items().iter().find_map(Self::first_instance)),
        }
    }

    /// `None` if it holds an instance.
    pub fn to_json(&self) -> Option<Json> {
        Some(match self {
            Self::None => Json::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(number) => serde_json::Number::from_i128(*number)
                .map_or_else(|| number.to_string().into(), Json::Number),
            Self::Float(x) if x.is_finite() => (*x).into(),
            Self::Float(x) => x.to_string().into(),
            Self::Text(text) => text.as_str().into(),
            Self::Bytes(bytes) => decode_name(bytes).into(),
            Self::List(items) | Self::Tuple(items) => {
                Json::Array(items.iter().map(Self::to_json).collect::<Option<_>>()?)
            }
            Self::Dict(pairs) => {
                let pairs =
                    pairs.iter().map(|(key, value)| Some((key.to_name(), value.to_json()?)));
                Json::Object(pairs.collect::<Option<_>>()?)
            }
            Self::Instance(_) => return None,
        })
    }
}

/// A Python literal, which keeps tuples, bytes and number keys apart where JSON would not.
impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |items: &mut dyn Iterator<Item = String>| Vec::from_iter(items).join(", ");
        let items = || joined(&mut self.items().iter().map(Self::to_string));
        match self {
            Self::None => f.write_str("None"),
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(x) if x.is_nan() => f.write_str("nan"),
            Self::Float(x) => write!(f, "{x:?}"),
            Self::Text(text) => {
                f.write_char('\'')?;
                for letter in text.chars() {
                    match letter {
                        '\\' | '\'' => write!(f, "\\{letter}")?,
                        _ if letter.is_control() => write!(f, "\\x{:02x}", u32::from(letter))?,
                        _ => f.write_char(letter)?,
                    }
                }
                f.write_char('\'')
            }
            Self::Bytes(bytes) => write!(f, "b'{}'", bytes.escape_ascii()),
            Self::List(_) => write!(f, "[{}]", items()),
            Self::Tuple(all) => write!(f, "({}{})", items(), if all.len() == 1 { "," } else { "" }),
            Self::Dict(pairs) => write!(
                f,
                "{{{}}}",
                joined(&mut pairs.iter().map(|(key, value)| format!("{key}: {value}")))
            ),
            Self::Instance(instance) => write!(f, "<{}>", instance.class),
        }
    }
}

/// A plain value as a Python literal.
pub fn literal(value: &Value) -> Result<String> {
    value
        .first_instance()
        .map_or_else(|| Ok(value.to_string()), |instance| Err(refusal(&instance.class)))
}

/// The error for an instance of a class.
pub fn refusal(class: &str) -> Error {
    Error::unsupported(format!(
        "it holds a pickled {class}, which only running the pickle could make"
    ))
}

/// One element in this machine's byte order.
pub fn scalar(dtype: &DType, cell: &[u8]) -> Option<Value> {
    let half = cell.len() / 2;
    let complex = |part: DType| {
        Some(Value::List(vec![scalar(&part, &cell[..half])?, scalar(&part, &cell[half..])?]))
    };
    Some(match dtype {
        DType::Bool => Value::Bool(cell[0] != 0),
        DType::Int8 => Value::Int(read::<i8>(cell).into()),
        DType::Int16 => Value::Int(read::<i16>(cell).into()),
        DType::Int32 => Value::Int(read::<i32>(cell).into()),
        DType::Int64 => Value::Int(read::<i64>(cell).into()),
        DType::UInt8 => Value::Int(cell[0].into()),
        DType::UInt16 => Value::Int(read::<u16>(cell).into()),
        DType::UInt32 => Value::Int(read::<u32>(cell).into()),
        DType::UInt64 => Value::Int(read::<u64>(cell).into()),
        DType::Float16 => Value::Float(read::<f16>(cell).into()),
        DType::Float32 => Value::Float(read::<f32>(cell).into()),
        DType::Float64 => Value::Float(read(cell)),
        DType::Complex64 => complex(DType::Float32)?,
        DType::Complex128 => complex(DType::Float64)?,
        DType::Bytes(_) => Value::Bytes(unpadded(cell).to_vec()),
        DType::Unicode(_) => {
            let mut text = String::new();
            decode_utf32(cell, &mut text).ok()?;
            Value::Text(text)
        }
        _ => return None,
    })
}

/// Values in C order as lists within lists. No values are one empty list, whatever their shape.
pub fn nested(mut values: Vec<Value>, shape: &[usize]) -> Option<Value> {
    shape
        .iter()
        .try_fold(1usize, |count, len| count.checked_mul(*len))
        .filter(|count| *count == values.len())?;
    if values.is_empty() {
        return Some(Value::List(values));
    }
    for len in shape.iter().rev() {
        let count = values.len() / len;
        let mut items = values.into_iter();
        values = (0..count).map(|_| Value::List(items.by_ref().take(*len).collect())).collect();
    }
    values.pop()
}
