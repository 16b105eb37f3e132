//! Deserializes arguments, reading text as whatever a field asks for.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::{Error as JsonError, Value};

use crate::{Error, Mapping, Result};

/// The arguments that every driver takes, and none has to declare.
pub(crate) const COMMON_ARGUMENTS: [&str; 4] = ["path", "urlpath", "storage_options", "metadata"];

/// Reads a struct from `values`. `common` are names that are valid too, for suggestions.
fn arguments<T: DeserializeOwned>(values: Mapping, common: &[&str]) -> Result<T> {
    T::deserialize(Arguments { values, common }).map_err(Error::invalid_argument)
}

/// Reads a struct from a mapping as [`Args::parse`](super::Args::parse) does, for a driver that
/// gathers its arguments from more than one place.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if an argument is unknown, missing or of the
/// wrong type.
pub fn parse_arguments<T: DeserializeOwned>(mut values: Mapping) -> Result<T> {
    values.retain(|name, value| !COMMON_ARGUMENTS.contains(&name.as_str()) && !value.is_null());
    arguments(values, &COMMON_ARGUMENTS[..3])
}

/// The field names of a struct that derives `Deserialize`, but for those that start with `_`.
pub fn field_names<T: DeserializeOwned>() -> Vec<&'static str> {
    struct_fields::<T>().iter().copied().filter(|name| !name.starts_with('_')).collect()
}

/// The names that a struct takes, with their aliases. A type that does not tell them has none.
pub(crate) fn struct_fields<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut names: &[&str] = &[];
    let _ = T::deserialize(FieldNames(&mut names));
    names
}

/// Notes the fields that a struct asks for, and gives it nothing.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = JsonError;

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, JsonError> {
        Err(de::Error::custom("only names are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, JsonError> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

struct Arguments<'a> {
    values: Mapping,
    common: &'a [&'a str],
}

impl<'de> Deserializer<'de> for Arguments<'_> {
    type Error = JsonError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, JsonError> {
        visitor.visit_map(Named { rest: self.values.into_iter(), current: Default::default() })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, JsonError> {
        if let Some(name) = self.values.keys().find(|name| !fields.contains(&name.as_str())) {
            let valid = self.common.iter().chain(fields).filter(|name| !name.starts_with('_'));
            return Err(de::Error::custom(Error::unknown_name("argument", name, valid)));
        }
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Hands out the arguments, and puts each one's name on its errors.
struct Named {
    rest: serde_json::map::IntoIter,
    current: (String, Value),
}

impl<'de> de::MapAccess<'de> for Named {
    type Error = JsonError;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, JsonError> {
        let Some(next) = self.rest.next() else { return Ok(None) };
        self.current = next;
        seed.deserialize(self.current.0.as_str().into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, JsonError> {
        let (name, value) = std::mem::take(&mut self.current);
        seed.deserialize(Lenient(value)).map_err(|error| {
            let cause = error.to_string().replace("a nonzero usize", "a whole number above 0");
            de::Error::custom(format!(
                "argument '{name}': {}",
                cause.replace("usize", "a whole number")
            ))
        })
    }
}

struct Lenient(Value);

impl Lenient {
    /// The value, with text parsed if it spells a number or a boolean.
    fn scalar(self) -> Value {
        let parsed = self.0.as_str().and_then(|text| text.trim().to_lowercase().parse().ok());
        parsed.filter(|value: &Value| value.is_number() || value.is_boolean()).unwrap_or(self.0)
    }

    /// The value as a list: `[1, 2]`, `(1, 2)` and `1,2` are the same, and a lone value is a list of one.
    fn list(self) -> Vec<Value> {
        match self.0 {
            Value::Array(items) => items,
            Value::String(text) => serde_json::from_str(&text).unwrap_or_else(|_| {
                let inner = text.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']);
                let bracketed = inner.len() + 2 == text.trim().len();
                let items = if bracketed { inner } else { &text }.split(',').map(str::trim);
                items
                    .filter(|item| !item.is_empty())
                    .map(|item| item.trim_matches('\'').into())
                    .collect()
            }),
            other => vec![other],
        }
    }
}

impl IntoDeserializer<'_, JsonError> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! scalars {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, JsonError> {
            self.scalar().$method(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient {
    type Error = JsonError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, JsonError> {
        match self.0 {
            Value::Object(map) => MapDeserializer::new(map.into_iter().map(|(k, v)| (k, Self(v))))
                .deserialize_any(visitor),
            other => other.deserialize_any(visitor),
        }
    }

    scalars! {
        deserialize_bool deserialize_f32 deserialize_f64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, JsonError> {
        match self.0 {
            Value::Number(number) if !number.is_f64() => visitor.visit_string(number.to_string()),
            other => other.deserialize_string(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, JsonError> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, JsonError> {
        SeqDeserializer::new(self.list().into_iter().map(Self)).deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, JsonError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, JsonError> {
        match self.0.as_str() {
            Some(text) if !variants.contains(&text) => {
                Err(de::Error::custom(Error::unknown_name("value", text, variants)))
            }
            _ => self.0.deserialize_enum(name, variants, visitor),
        }
    }

    forward_to_deserialize_any! {
        char str bytes byte_buf unit unit_struct tuple tuple_struct map struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, PartialEq, serde::Deserialize)]
    #[serde(default)]
    struct Example {
        chunks: Option<usize>,
        key: String,
        shape: Vec<usize>,
        strict: bool,
    }

    fn parse(values: Value) -> Result<Example> {
        arguments(values.as_object().unwrap().clone(), &["path"])
    }

    #[test]
    fn text_is_read_as_the_type_that_a_field_asks_for() {
        for shape in ["[4, 3]", "(4, 3)", "4,3"] {
            let found =
                parse(json!({"chunks": "7", "key": 2020, "shape": shape, "strict": "True"}));
            let expected =
                Example { chunks: Some(7), key: "2020".into(), shape: vec![4, 3], strict: true };
            assert_eq!(found.unwrap(), expected);
        }
    }

    #[test]
    fn errors_name_the_argument() {
        let message = |values| parse(values).unwrap_err().to_string();
        assert!(message(json!({"chunk": 1})).contains("'chunk'; did you mean 'chunks'?"));
        assert!(message(json!({"pth": 1})).contains("did you mean 'path'?"));
        assert!(message(json!({"chunks": "x"})).starts_with("argument 'chunks': invalid type"));
    }
}
