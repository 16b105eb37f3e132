//! The values of attributes and pickles: data, and never anything that runs.

use std::fmt::{self, Display, Write};

use serde_json::Value;

use crate::format::name_of;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Plain {
    #[default]
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Plain>),
    Tuple(Vec<Plain>),
    Dict(Vec<(Plain, Plain)>),
    /// What a pickle asks to have made, as a description.
    Instance(Box<Instance>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Instance {
    /// The module and name of what would be called.
    pub(crate) class: String,
    pub(crate) arguments: Vec<Plain>,
    pub(crate) state: Plain,
}

impl Instance {
    /// The class without its module.
    pub(crate) fn name(&self) -> &str {
        self.class.rsplit('.').next().unwrap_or_default()
    }
}

impl Plain {
    pub(crate) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_int<T: TryFrom<i128>>(&self) -> Option<T> {
        match self {
            Self::Int(number) => T::try_from(*number).ok(),
            _ => None,
        }
    }

    pub(crate) fn as_instance(&self) -> Option<&Instance> {
        match self {
            Self::Instance(instance) => Some(instance),
            _ => None,
        }
    }

    pub(crate) fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true) | Self::Int(1))
    }

    /// The items of a list or a tuple.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) | Self::Tuple(items) => items,
            _ => &[],
        }
    }

    /// A dictionary's value, or `None`.
    pub(crate) fn at(&self, key: &Self) -> &Self {
        let Self::Dict(pairs) = self else { return &Self::None };
        pairs.iter().rfind(|(own, _)| own == key).map_or(&Self::None, |(_, value)| value)
    }

    pub(crate) fn get(&self, key: &str) -> &Self {
        self.at(&Self::Text(key.to_owned()))
    }

    /// Text as it is, and anything else as Python writes it.
    pub(crate) fn to_name(&self) -> String {
        self.as_text().map_or_else(|| self.to_string(), str::to_owned)
    }

    /// The first thing in it that is more than data.
    pub(crate) fn first_instance(&self) -> Option<&Instance> {
        match self {
            Self::Dict(pairs) => {
                pairs.iter().flat_map(|(key, value)| [key, value]).find_map(Self::first_instance)
            }
            _ => self.as_instance().or_else(|| self.items().iter().find_map(Self::first_instance)),
        }
    }

    /// `None` if it holds an instance.
    pub(crate) fn to_json(&self) -> Option<Value> {
        Some(match self {
            Self::None => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(number) => serde_json::Number::from_i128(*number)
                .map_or_else(|| number.to_string().into(), Value::Number),
            Self::Float(x) if x.is_finite() => (*x).into(),
            Self::Float(x) => x.to_string().into(),
            Self::Text(text) => text.as_str().into(),
            Self::Bytes(bytes) => name_of(bytes).into(),
            Self::List(items) | Self::Tuple(items) => {
                Value::Array(items.iter().map(Self::to_json).collect::<Option<_>>()?)
            }
            Self::Dict(pairs) => {
                let pairs =
                    pairs.iter().map(|(key, value)| Some((key.to_name(), value.to_json()?)));
                Value::Object(pairs.collect::<Option<_>>()?)
            }
            Self::Instance(_) => return None,
        })
    }
}

/// A Python literal, which keeps tuples, bytes and number keys apart where JSON would not.
impl Display for Plain {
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
