//! Stores the caller's rows as records, and finds a record type for them.

use serde::Serialize;

use super::mismatch::Mismatch;
use super::time::{Clock, Kind};
use super::value::Value;
use crate::data::element::sealed::Plain;
use crate::data::element::with_element;
use crate::data::number::Number;
use crate::{Array, DType, Field, Record, Result};

impl DType {
    /// The record type that holds rows like `example`, with room for `text_bytes` bytes in each string.
    ///
    /// Each field keeps its Rust type, a nested struct becomes a nested record, and an array or a `Vec`
    /// becomes a member of the example's shape. An `Option` in the example must be `Some`.
    ///
    /// ```
    /// use sourcebook::{Array, DType};
    ///
    /// #[derive(serde::Serialize)]
    /// struct Step {
    ///     phase: String,
    ///     losses: [f32; 2],
    /// }
    ///
    /// let steps = [Step { phase: "train".into(), losses: [0.5, 0.25] }];
    /// let dtype = DType::of_row(&steps[0], 8)?;
    /// assert_eq!(dtype.size(), 16);
    /// assert_eq!(Array::from_rows(dtype, &steps)?.shape(), [1]);
    /// # Ok::<(), sourcebook::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the example is not a struct, or if it
    /// has a `None`, an empty list, a list of mixed types or an enum with data.
    pub fn of_row<T: Serialize>(example: &T, text_bytes: usize) -> Result<Self> {
        let found = Value::of(example).and_then(|row| match row {
            Value::Record(_) => field_for(&row, text_bytes),
            other => {
                Err(Mismatch::new(format_args!("expected a struct, found {}", other.describe())))
            }
        });
        found.map(|field| field.dtype).map_err(|mismatch| mismatch.at_row(0, &[]))
    }
}

impl Array {
    /// An array with one element of type `dtype` for each row, which is usually a record for a struct.
    ///
    /// Fields go by name, and numbers follow the rules of [`cast`](Self::cast). `None` is stored as NaN
    /// or NaT. A time takes a count of its unit, ISO 8601 text, a `SystemTime` or a `Duration`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), with the column and the row, if the
    /// fields are not the record's or a value does not fit. Otherwise those of [`zeros`](Self::zeros).
    pub fn from_rows<T: Serialize>(dtype: DType, rows: &[T]) -> Result<Self> {
        let mut array = Self::zeros(dtype.clone(), &[rows.len()])?;
        for (index, row) in rows.iter().enumerate() {
            let out = &mut array.as_bytes_mut()[index * dtype.size()..][..dtype.size()];
            let stored = Value::of(row).and_then(|row| store(&row, &dtype, &[], out));
            stored.map_err(|mismatch| mismatch.at_row(index, &[]))?;
        }
        Ok(array)
    }
}

/// The type and shape for a value, as a field without a name.
fn field_for(value: &Value, text_bytes: usize) -> Result<Field, Mismatch> {
    let dtype = match value {
        Value::Number(_, dtype) => dtype.clone(),
        Value::Text(_) | Value::Bytes(_) => DType::Bytes(text_bytes),
        Value::Record(members) => {
            let fields = members.iter().map(|(name, member)| {
                let field = field_for(member, text_bytes).map_err(|error| error.in_column(name))?;
                Ok(Field { name: name.to_string(), ..field })
            });
            let fields = fields.collect::<Result<Vec<_>, Mismatch>>()?;
            DType::Record(Record::packed(fields).map_err(Mismatch::new)?)
        }
        Value::List(items) if !items.is_empty() => {
            let mut field = field_for(&items[0], text_bytes)?;
            for item in &items[1..] {
                if field_for(item, text_bytes)? != field {
                    return Err(Mismatch::new("the items differ in their type or length"));
                }
            }
            field.shape.insert(0, items.len());
            return Ok(field);
        }
        Value::Null | Value::List(_) => {
            return Err(Mismatch::new(format_args!("{} shows no type", value.describe())));
        }
    };
    Ok(Field::new("", dtype, 0))
}

/// Writes a value into zeros that have the size of `shape` elements of `dtype`.
fn store(value: &Value, dtype: &DType, shape: &[usize], out: &mut [u8]) -> Result<(), Mismatch> {
    if let Some((&len, inner)) = shape.split_first() {
        let size = out.len() / len.max(1);
        return match value {
            Value::List(items) if items.len() == len => {
                let mut items = items.iter().enumerate();
                items.try_for_each(|(at, item)| {
                    store(item, dtype, inner, &mut out[at * size..][..size])
                })
            }
            _ => Err(Mismatch::new(format_args!(
                "expected a list of {len}, found {}",
                value.describe()
            ))),
        };
    }
    if let (DType::Record(record), Value::Record(members)) = (dtype, value) {
        let has_column = |name: &str| record.fields().iter().any(|field| field.name == name);
        if members.len() > record.fields().len() {
            let extra = members.iter().map(|(name, _)| name).find(|name| !has_column(name));
            return Err(match extra {
                Some(name) => Mismatch::new(format_args!("the field '{name}' has no column")),
                None => Mismatch::new("a field occurs twice"),
            });
        }
        return record.fields().iter().enumerate().try_for_each(|(position, field)| {
            // The fields are usually in the order of the columns.
            let mut candidates = members.get(position).into_iter().chain(members);
            let member = candidates.find(|(name, _)| *name == field.name);
            let out = &mut out[field.offset..][..field.size()];
            member
                .ok_or_else(|| Mismatch::new("the row has no such field"))
                .and_then(|(_, member)| store(member, &field.dtype, &field.shape, out))
                .map_err(|mismatch| mismatch.in_column(&field.name))
        });
    }
    store_element(value, dtype, out)
        .ok_or_else(|| Mismatch::new(format_args!("{} does not fit {dtype}", value.describe())))
}

/// Gives `None` if the value does not fit.
fn store_element(value: &Value, dtype: &DType, out: &mut [u8]) -> Option<()> {
    let mut put = |bytes: &[u8]| out.get_mut(..bytes.len()).map(|room| room.copy_from_slice(bytes));
    // A zero at the end could not be told from the padding.
    let unambiguous = |bytes: &&[u8]| !bytes.ends_with(&[0]);
    match (dtype, value) {
        (DType::DateTime(_) | DType::TimeDelta(_), Value::Null) => put(&i64::MIN.to_ne_bytes()),
        (DType::DateTime(_) | DType::TimeDelta(_), _) => {
            let count = time_count(value, Clock::of_elements(dtype)?)?;
            put(&Some(count).filter(|count| *count != i64::MIN)?.to_ne_bytes())
        }
        (DType::Bytes(_), _) => put(Some(&*bytes(value)?).filter(unambiguous)?),
        (DType::Void(size), _) => put(&bytes(value).filter(|bytes| bytes.len() == *size)?),
        (DType::Unicode(_), Value::Text(text)) if !text.ends_with('\0') => {
            put(&Vec::from_iter(text.chars().flat_map(|c| u32::from(c).to_ne_bytes())))
        }
        _ => with_element!(dtype, Stored => {
            put(bytemuck::bytes_of(&Stored::from_number(number(value, dtype)?)?))
        }, _ => None),
    }
}

fn number(value: &Value, dtype: &DType) -> Option<Number> {
    let is_complex = matches!(dtype, DType::Complex64 | DType::Complex128);
    match value {
        Value::Number(number, _) => Some(*number),
        Value::Null => Some(Number::Real(f64::NAN)),
        // This is how `num_complex` serializes.
        Value::List(parts) if is_complex => match parts.as_slice() {
            [Value::Number(real, _), Value::Number(imaginary, _)] => {
                Some(Number::Complex(real.to_f64()?, imaginary.to_f64()?))
            }
            _ => None,
        },
        _ => None,
    }
}

fn bytes(value: &Value) -> Option<std::borrow::Cow<'_, [u8]>> {
    let byte = |item: &Value| match item {
        Value::Number(number, DType::UInt8) => number.to_integer::<u8>(),
        _ => None,
    };
    match value {
        Value::Text(text) => Some(text.as_bytes().into()),
        Value::Bytes(bytes) => Some(bytes.into()),
        Value::List(items) => items.iter().map(byte).collect(),
        _ => None,
    }
}

fn time_count(value: &Value, clock: Clock) -> Option<i64> {
    let names = match clock.kind {
        Kind::Duration => ["secs", "nanos"],
        _ => ["secs_since_epoch", "nanos_since_epoch"],
    };
    match value {
        Value::Number(count, _) => count.to_integer(),
        Value::Text(text) => clock.count_of_text(text),
        Value::Record(parts) if parts.iter().map(|(name, _)| name).eq(&names) => {
            let seconds = number(&parts[0].1, &DType::UInt64)?.to_integer()?;
            clock.count_of_parts(seconds, number(&parts[1].1, &DType::UInt32)?.to_integer()?)
        }
        _ => None,
    }
}
