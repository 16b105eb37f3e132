//! One value of a column, as a serde `Deserializer`.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::value::{BorrowedStrDeserializer, SeqDeserializer};
use serde::de::{DeserializeSeed, Deserializer, Expected, MapAccess, SeqAccess, Visitor};

use super::column::{Column, Values};
use super::mismatch::Mismatch;
use super::time::Kind;
use crate::data::number::Number;
use crate::schema::type_name;
use crate::{DType, Element};

type Result<T> = std::result::Result<T, Mismatch>;

/// It is two words, so that it is passed in registers.
#[derive(Clone, Copy)]
pub(super) struct Cell<'c, 'de> {
    pub(super) column: &'c Column<'de>,
    pub(super) row: usize,
}

impl<'c, 'de> Cell<'c, 'de> {
    /// This cell, or its label if it is a key of a dictionary. A null is an error.
    #[inline]
    fn present(self) -> Result<Self> {
        if self.column.is_null(self.row) {
            // Only the items of a list or a map are in a column without a name.
            return Err(Mismatch::new(match self.column.name {
                "" => "an item is missing; make the items `Option`s",
                _ => "the value is missing; make the field an `Option`",
            }));
        }
        match &self.column.values {
            Values::Dictionary { keys, labels } => self.label(keys, labels),
            _ => Ok(self),
        }
    }

    fn label(self, keys: &Column<'_>, labels: &'c Column<'de>) -> Result<Self> {
        let key = keys.number(self.row).and_then(|key| key.to_integer());
        let row = key.ok_or_else(|| Mismatch::new("the key has no label"))?;
        Self { column: labels, row }.present()
    }

    #[cold]
    fn unexpected(self, expected: &dyn Expected) -> Mismatch {
        let found = type_name(self.column.data_type);
        Mismatch::new(format_args!("expected {expected}, found {found}"))
    }

    /// The number, from a column of any type that has numbers.
    #[inline(never)]
    fn converted<T: Element>(self) -> Result<T> {
        let cell = self.present()?;
        let is_float = matches!(T::DTYPE, DType::Float16 | DType::Float32 | DType::Float64);
        // A float could be taken for seconds, whatever the column counts.
        if (is_float || T::DTYPE == DType::Bool) && cell.column.clock().is_some() {
            return Err(cell.unexpected(&T::DTYPE.to_string().as_str()));
        }
        let number = match &cell.column.values {
            Values::Decimal(text) => decimal(&text(cell.row), is_float, &T::DTYPE)?,
            _ => match cell.column.number(cell.row) {
                Some(number) => number,
                None => return Err(cell.unexpected(&T::DTYPE.to_string().as_str())),
            },
        };
        T::from_number(number).ok_or_else(|| {
            let found = type_name(cell.column.data_type);
            Mismatch::new(format_args!("the {found} value {number} does not fit {}", T::DTYPE))
        })
    }

    fn text(self, expected: &dyn Expected) -> Result<Cow<'de, str>> {
        let cell = self.present()?;
        match &cell.column.values {
            Values::Text(text) => Ok(text(cell.row).into()),
            Values::Bytes(bytes) => str::from_utf8(bytes(cell.row))
                .map(Cow::from)
                .map_err(|_| Mismatch::new("the bytes are not UTF-8; make the field a `Vec<u8>`")),
            Values::Decimal(text) => Ok(text(cell.row).into()),
            _ => {
                let clock = cell.column.clock().ok_or_else(|| cell.unexpected(expected))?;
                let text = clock.text(cell.converted()?).map(Cow::from);
                text.ok_or_else(|| {
                    Mismatch::new("the time is out of range; make the field an `i64`")
                })
            }
        }
    }

    /// The seconds and nanoseconds of the standard library's `Duration` or `SystemTime`.
    fn standard_time(self, name: &str, expected: &dyn Expected) -> Result<[u64; 2]> {
        let clock = self.column.clock().filter(|clock| match clock.kind {
            Kind::Duration | Kind::TimeOfDay => name == "Duration",
            Kind::Instant | Kind::DateTime | Kind::Date => name == "SystemTime",
        });
        let duration = clock.ok_or_else(|| self.unexpected(expected))?.duration(self.converted()?);
        let duration = duration.ok_or_else(|| {
            Mismatch::new(format_args!("serde has no negative `{name}`; make the field an `i64`"))
        })?;
        Ok([duration.as_secs(), duration.subsec_nanos().into()])
    }

    /// Gives a visitor some of a record's columns in order.
    #[inline]
    fn visit_members<V: Visitor<'de>>(
        self,
        columns: &'c [Column<'de>],
        positions: impl ExactSizeIterator<Item = usize>,
        visitor: V,
    ) -> Result<V::Value> {
        let len = positions.len();
        let mut members = RecordAccess { row: self.row, columns, positions, current: 0 };
        let value = visitor.visit_seq(&mut members)?;
        require_all_taken(len, members.positions.len()).map(|()| value)
    }

    /// Gives a visitor some of a record's columns with their names.
    fn visit_named<V: Visitor<'de>>(
        self,
        columns: &'c [Column<'de>],
        positions: impl ExactSizeIterator<Item = usize>,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_map(RecordAccess { row: self.row, columns, positions, current: 0 })
    }
}

/// A decimal as the nearest float, or else as an integer, which must be exact.
fn decimal(text: &str, as_float: bool, wanted: &DType) -> Result<Number> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let number = if as_float {
        text.parse().map(Number::Real).ok()
    } else {
        let integer = whole.parse().map(Number::Signed).or(whole.parse().map(Number::Unsigned));
        integer.ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
    };
    number.ok_or_else(|| Mismatch::new(format_args!("the decimal {text} does not fit {wanted}")))
}

/// A tuple or an array stops asking when it is full, which must not drop the other values silently.
#[inline]
fn require_all_taken(len: usize, left: usize) -> Result<()> {
    match left {
        0 => Ok(()),
        _ => Err(Mismatch::new(format_args!("expected {} values, found {len}", len - left))),
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident $variant:ident;)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(match self.column.values {
                Values::$variant(values) if !self.column.is_null(self.row) => values[self.row],
                _ => self.converted()?,
            })
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_, 'de> {
    type Error = Mismatch;

    numbers! {
        deserialize_i8 visit_i8 Int8;
        deserialize_i16 visit_i16 Int16;
        deserialize_i32 visit_i32 Int32;
        deserialize_i64 visit_i64 Int64;
        deserialize_u8 visit_u8 UInt8;
        deserialize_u16 visit_u16 UInt16;
        deserialize_u32 visit_u32 UInt32;
        deserialize_u64 visit_u64 UInt64;
        deserialize_f32 visit_f32 Float32;
        deserialize_f64 visit_f64 Float64;
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(match self.column.values {
            Values::Bool(values) if !self.column.is_null(self.row) => values.value(self.row),
            _ => self.converted()?,
        })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        use Values::*;
        if self.column.is_null(self.row) {
            return visitor.visit_unit();
        }
        let cell = self.present()?;
        match &cell.column.values {
            _ if cell.column.clock().is_some() => cell.deserialize_str(visitor),
            Bool(_) => cell.deserialize_bool(visitor),
            Int8(_) | Int16(_) | Int32(_) | Int64(_) => cell.deserialize_i64(visitor),
            UInt8(_) | UInt16(_) | UInt32(_) | UInt64(_) => cell.deserialize_u64(visitor),
            Float16(_) | Float32(_) => cell.deserialize_f32(visitor),
            Float64(_) => cell.deserialize_f64(visitor),
            Text(_) | Decimal(_) => cell.deserialize_str(visitor),
            Bytes(bytes) => match str::from_utf8(bytes(cell.row)) {
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => visitor.visit_borrowed_bytes(bytes(cell.row)),
            },
            List { .. } => cell.deserialize_seq(visitor),
            Map { .. } | Record(_) => cell.deserialize_map(visitor),
            Dictionary { .. } | Unsupported => Err(cell.unexpected(&visitor)),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.text(&visitor)? {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            // The caller has not seen this text, so a parser's error alone would say little.
            Cow::Owned(text) => visitor.visit_str(&text).map_err(|error: Mismatch| {
                Mismatch::new(format_args!("'{text}' does not fit the field: {error}"))
            }),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let cell = self.present()?;
        match &cell.column.values {
            Values::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes(cell.row)),
            Values::Text(text) => visitor.visit_borrowed_bytes(text(cell.row).as_bytes()),
            _ => cell.deserialize_seq(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.column.is_null(self.row) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match name {
            // The crate `half` would take an integer in its newtypes for their bits.
            "f16" => visitor.visit_f32(self.converted::<half::f16>()?.into()),
            "bf16" => self.deserialize_f32(visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let cell = self.present()?;
        let of_bytes = |bytes: &'de [u8]| SeqDeserializer::new(bytes.iter().copied());
        match &cell.column.values {
            Values::List { ranges, items } => {
                let rows = ranges(cell.row);
                let len = rows.len();
                let mut list = ListAccess { items, rows };
                let value = visitor.visit_seq(&mut list)?;
                require_all_taken(len, list.rows.len()).map(|()| value)
            }
            Values::Record(members) => {
                cell.visit_members(&members.columns, 0..members.columns.len(), visitor)
            }
            Values::Bytes(bytes) => of_bytes(bytes(cell.row)).deserialize_any(visitor),
            Values::Text(text) => of_bytes(text(cell.row).as_bytes()).deserialize_any(visitor),
            _ => Err(cell.unexpected(&visitor)),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let cell = self.present()?;
        match &cell.column.values {
            Values::Record(members) => {
                cell.visit_named(&members.columns, 0..members.columns.len(), visitor)
            }
            Values::Map { ranges, keys, values } => visitor.visit_map(PairAccess {
                keys: ListAccess { items: keys, rows: ranges(cell.row) },
                values: ListAccess { items: values, rows: ranges(cell.row) },
            }),
            _ => Err(cell.unexpected(&visitor)),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let cell = self.present()?;
        let members = match &cell.column.values {
            Values::Record(members) => members,
            Values::Map { .. } => return cell.deserialize_map(visitor),
            _ => {
                let parts = cell.standard_time(name, &visitor)?;
                return SeqDeserializer::new(parts.into_iter()).deserialize_any(visitor);
            }
        };
        let Some(binding) = members.binding(fields) else { return cell.deserialize_map(visitor) };
        let positions = binding.positions.iter().copied();
        if members.may_skip_names && positions.len() == fields.len() {
            cell.visit_members(&members.columns, positions, visitor)
        } else {
            cell.visit_named(&members.columns, positions, visitor)
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let variant = self.text(&visitor)?;
        visitor.visit_enum(serde::de::value::CowStrDeserializer::new(variant))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! { i128 u128 char unit unit_struct identifier }
}

/// Some members of one record.
struct RecordAccess<'c, 'de, P> {
    row: usize,
    columns: &'c [Column<'de>],
    positions: P,
    /// The position of the column whose name was given last.
    current: usize,
}

impl<'de, P> RecordAccess<'_, 'de, P> {
    #[inline]
    fn member<S: DeserializeSeed<'de>>(&self, position: usize, seed: S) -> Result<S::Value> {
        let column = &self.columns[position];
        let value = seed.deserialize(Cell { column, row: self.row });
        value.map_err(|mismatch| mismatch.in_column(column.name))
    }
}

impl<'de, P: ExactSizeIterator<Item = usize>> SeqAccess<'de> for RecordAccess<'_, 'de, P> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(position) = self.positions.next() else { return Ok(None) };
        self.member(position, seed).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.positions.len())
    }
}

impl<'de, P: ExactSizeIterator<Item = usize>> MapAccess<'de> for RecordAccess<'_, 'de, P> {
    type Error = Mismatch;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(position) = self.positions.next() else { return Ok(None) };
        self.current = position;
        seed.deserialize(BorrowedStrDeserializer::new(self.columns[position].name)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.member(self.current, seed)
    }
}

/// The items of one list.
struct ListAccess<'c, 'de> {
    items: &'c Column<'de>,
    rows: Range<usize>,
}

impl<'de> SeqAccess<'de> for ListAccess<'_, 'de> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.rows.next().map(|row| seed.deserialize(Cell { column: self.items, row })).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rows.len())
    }
}

/// The pairs of one map.
struct PairAccess<'c, 'de> {
    keys: ListAccess<'c, 'de>,
    values: ListAccess<'c, 'de>,
}

impl<'de> MapAccess<'de> for PairAccess<'_, 'de> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.keys.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.values.next_element_seed(seed)?.ok_or_else(|| Mismatch::new("a key has no value"))
    }
}
