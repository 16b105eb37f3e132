//! What a caller's row serializes to, before it is stored in a record.

use std::borrow::Cow;

use serde::ser::{self, Impossible, Serialize, Serializer};

use super::mismatch::Mismatch;
use crate::data::number::Number;
use crate::{DType, Element};

type Result<T> = std::result::Result<T, Mismatch>;

pub(super) enum Value {
    Null,
    Number(Number, DType),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Record(Vec<(Cow<'static, str>, Value)>),
}

impl Value {
    pub(super) fn of<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        value.serialize(ValueSerializer)
    }

    fn number<T: Element>(value: T) -> Self {
        Self::Number(value.to_number(), T::DTYPE)
    }

    /// What an error calls it.
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Null => "a missing value".to_owned(),
            Self::Number(number, dtype) => format!("the {dtype} value {number}"),
            Self::Text(text) => format!("text of {} bytes", text.len()),
            Self::Bytes(bytes) => format!("{} bytes", bytes.len()),
            Self::List(items) => format!("a list of {}", items.len()),
            Self::Record(_) => "a struct".to_owned(),
        }
    }
}

struct ValueSerializer;

fn variant_with_data<T>(name: &str, variant: &str) -> Result<T> {
    Err(Mismatch::new(format_args!("`{name}::{variant}` holds data, and only unit variants fit")))
}

macro_rules! numbers {
    ($($method:ident $type:ty;)*) => {$(
        fn $method(self, value: $type) -> Result<Value> {
            Ok(Value::number(value))
        }
    )*};
}

impl Serializer for ValueSerializer {
    type Ok = Value;
    type Error = Mismatch;
    type SerializeSeq = Items;
    type SerializeTuple = Items;
    type SerializeTupleStruct = Items;
    type SerializeTupleVariant = Impossible<Value, Mismatch>;
    type SerializeMap = Members;
    type SerializeStruct = Members;
    type SerializeStructVariant = Impossible<Value, Mismatch>;

    numbers! {
        serialize_bool bool; serialize_f32 f32; serialize_f64 f64;
        serialize_i8 i8; serialize_i16 i16; serialize_i32 i32; serialize_i64 i64;
        serialize_u8 u8; serialize_u16 u16; serialize_u32 u32; serialize_u64 u64;
    }

    fn serialize_char(self, value: char) -> Result<Value> {
        Ok(Value::Text(value.into()))
    }

    fn serialize_str(self, value: &str) -> Result<Value> {
        Ok(Value::Text(value.into()))
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<Value> {
        Ok(Value::Bytes(value.into()))
    }

    fn serialize_none(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value> {
        Value::of(value)
    }

    fn serialize_unit(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _name: &'static str) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<Value> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<Value> {
        // The crate `half` serializes the bits of its floats.
        Ok(match (name, Value::of(value)?) {
            ("f16", Value::Number(Number::Unsigned(bits), DType::UInt16)) => {
                Value::number(half::f16::from_bits(bits as u16))
            }
            ("bf16", Value::Number(Number::Unsigned(bits), DType::UInt16)) => {
                Value::number(half::bf16::from_bits(bits as u16).to_f32())
            }
            (_, value) => value,
        })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        _index: u32,
        variant: &'static str,
        _value: &T,
    ) -> Result<Value> {
        variant_with_data(name, variant)
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Items> {
        self.serialize_tuple(len.unwrap_or(0))
    }

    fn serialize_tuple(self, len: usize) -> Result<Items> {
        Ok(Items(Vec::with_capacity(len)))
    }

    fn serialize_tuple_struct(self, _name: &'static str, len: usize) -> Result<Items> {
        self.serialize_tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        _index: u32,
        variant: &'static str,
        _len: usize,
    ) -> Result<Self::SerializeTupleVariant> {
        variant_with_data(name, variant)
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Members> {
        Ok(Members(Vec::with_capacity(len.unwrap_or(0))))
    }

    fn serialize_struct(self, _name: &'static str, len: usize) -> Result<Members> {
        self.serialize_map(Some(len))
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _index: u32,
        variant: &'static str,
        _len: usize,
    ) -> Result<Self::SerializeStructVariant> {
        variant_with_data(name, variant)
    }
}

struct Items(Vec<Value>);

macro_rules! lists {
    ($($trait:ident $method:ident;)*) => {$(
        impl ser::$trait for Items {
            type Ok = Value;
            type Error = Mismatch;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
                Value::of(item).map(|item| self.0.push(item))
            }

            fn end(self) -> Result<Value> {
                Ok(Value::List(self.0))
            }
        }
    )*};
}

lists! {
    SerializeSeq serialize_element;
    SerializeTuple serialize_element;
    SerializeTupleStruct serialize_field;
}

struct Members(Vec<(Cow<'static, str>, Value)>);

impl ser::SerializeMap for Members {
    type Ok = Value;
    type Error = Mismatch;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let Value::Text(name) = Value::of(key)? else {
            return Err(Mismatch::new("the keys of a map must be text"));
        };
        self.0.push((name.into(), Value::Null));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let (name, slot) = self.0.last_mut().ok_or_else(|| Mismatch::new("a value has no key"))?;
        *slot = Value::of(value).map_err(|mismatch| mismatch.in_column(name))?;
        Ok(())
    }

    fn end(self) -> Result<Value> {
        Ok(Value::Record(self.0))
    }
}

impl ser::SerializeStruct for Members {
    type Ok = Value;
    type Error = Mismatch;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        self.0.push((name.into(), Value::Null));
        ser::SerializeMap::serialize_value(self, value)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<()> {
        self.serialize_field(name, &())
    }

    fn end(self) -> Result<Value> {
        Ok(Value::Record(self.0))
    }
}
