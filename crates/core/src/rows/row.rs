//! Converts the rows of a batch.

use arrow_array::RecordBatch;
use serde::de::{Deserialize, Deserializer, Visitor};

use super::cell::Cell;
use super::column::{Column, Values};
use super::mismatch::Mismatch;
use crate::{Error, Interrupt, Result};

/// Appends the rows of a batch, up to the first that does not fit `T`.
///
/// Errors count rows from `first_row`. `all_names` are the source's columns, if the batch has fewer.
pub(super) fn append_rows<'de, T: Deserialize<'de>>(
    batch: &'de RecordBatch,
    first_row: usize,
    all_names: &[String],
    rows: &mut Vec<T>,
) -> Result<()> {
    Interrupt::check()?;
    let mut column = Column::of_batch(batch);
    // Values in order are faster than values by name, but a `Deserialize` that was written by hand may
    // refuse them. So a row that fails is tried again with names, and that error counts.
    let mut has_names = false;
    let mut row = 0;
    let count = batch.num_rows();
    while row < count {
        match T::deserialize(Row(Cell { column: &column, row })) {
            Ok(value) => {
                rows.push(value);
                row += 1;
            }
            Err(mismatch) if has_names => {
                return Err(explain(mismatch, first_row + row, batch, all_names));
            }
            Err(_) => {
                column.insist_on_names();
                has_names = true;
            }
        }
    }
    Ok(())
}

fn explain(mismatch: Mismatch, row: usize, batch: &RecordBatch, all_names: &[String]) -> Error {
    let fields = batch.schema_ref().fields();
    let names = Vec::from_iter(fields.iter().map(|field| field.name().clone()));
    mismatch.at_row(row, if all_names.is_empty() { &names } else { all_names })
}

/// A whole row. It is a record, but stands for its only column if a type asks for a plain value.
struct Row<'c, 'de>(Cell<'c, 'de>);

impl<'c, 'de> Row<'c, 'de> {
    #[inline]
    fn columns(&self) -> &'c [Column<'de>] {
        match &self.0.column.values {
            Values::Record(members) => &members.columns,
            _ => &[],
        }
    }

    #[inline]
    fn only_column<T>(
        self,
        read: impl FnOnce(Cell<'c, 'de>) -> Result<T, Mismatch>,
    ) -> Result<T, Mismatch> {
        match self.columns() {
            [only] => read(Cell { column: only, row: self.0.row })
                .map_err(|error| error.in_column(only.name)),
            all => Err(Mismatch::new(format_args!(
                "a row of {} columns needs a struct, a tuple or a map",
                all.len()
            ))),
        }
    }
}

macro_rules! from_only_column {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(
            self,
            $($argument: $type,)*
            visitor: V,
        ) -> Result<V::Value, Mismatch> {
            self.only_column(|cell| cell.$method($($argument,)* visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for Row<'_, 'de> {
    type Error = Mismatch;

    from_only_column! {
        deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.0.deserialize_map(visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let is_time =
            |only: &Column<'_>| matches!(name, "Duration" | "SystemTime") && only.clock().is_some();
        match self.columns() {
            [only] if is_time(only) => {
                self.only_column(|cell| cell.deserialize_struct(name, fields, visitor))
            }
            _ => self.0.deserialize_struct(name, fields, visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.columns() {
            [only] if only.is_null(self.0.row) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        match name {
            "f16" | "bf16" => {
                self.only_column(|cell| cell.deserialize_newtype_struct(name, visitor))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.columns() {
            [Column { values: Values::List { .. } | Values::Bytes(_), .. }] => {
                self.only_column(|cell| cell.deserialize_seq(visitor))
            }
            _ => self.0.deserialize_seq(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        match self.columns() {
            [_] if len != 1 => self.only_column(|cell| cell.deserialize_seq(visitor)),
            _ => self.0.deserialize_seq(visitor),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.deserialize_tuple(len, visitor)
    }

    serde::forward_to_deserialize_any! { unit unit_struct map identifier ignored_any }
}
