//! Turns a column of a table into a column of a batch.

use sourcebook_core::arrow_array::cast::AsArray;
use sourcebook_core::arrow_array::{Array as ArrowArray, ArrayRef, new_empty_array};
use sourcebook_core::arrow_schema::{DataType, FieldRef};
use sourcebook_core::plugin::records::Cell;
use sourcebook_core::{Array, Error, Result, Table};

use crate::numbers::{Numbers, has_missing};
use crate::screening::Screening;
use crate::{Column, fields};

type Reject<'a> = &'a mut dyn FnMut(usize, Error) -> Result<()>;

/// The column at a position, with a value for every slot. That of a rejected row is a stand-in, which
/// [`Column::keep`] removes.
///
/// # Errors
///
/// Those of [`Screening::reject`] and of allocating the column.
pub fn to_column(table: &Table, at: usize, screening: &mut Screening<'_>) -> Result<Column> {
    let mut field = table.schema().fields()[at].clone();
    let mut parts = Vec::from_iter(table.batches().iter().map(|batch| batch.column(at).clone()));
    if let DataType::Dictionary(_, labels) = field.data_type() {
        field = field.as_ref().clone().with_data_type(labels.as_ref().clone()).into();
        parts = parts.iter().map(look_up).collect::<Result<_>>()?;
    }
    let has_samples = screening.has_samples();
    let name = field.name();
    let reject: Reject<'_> =
        &mut |slot, error| screening.reject(slot, error.at(format!("column '{name}'")));
    if let Some(numbers) = Numbers::of(&field) {
        return to_array(&numbers, &parts, reject).map(Column::Array);
    }
    let cells = parts.iter().flat_map(|part| (0..part.len()).map(|row| Cell::of(part, row)));
    Ok(match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            Column::Text(cells.map(|cell| text_of(cell).map(str::to_owned)).collect())
        }
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => match has_samples {
            true => fields::decode(name, &Vec::from_iter(cells.map(bytes_of)), reject)?,
            false => Column::Bytes(cells.map(|cell| bytes_of(cell).map(Vec::from)).collect()),
        },
        _ => match list_items(&field) {
            Some(items) => Column::Arrays(to_arrays(&items, &parts, reject)?),
            None if parts.is_empty() => Column::Arrow(new_empty_array(field.data_type())),
            None => {
                let parts = Vec::from_iter(parts.iter().map(AsRef::as_ref));
                Column::Arrow(arrow_select::concat::concat(&parts)?)
            }
        },
    })
}

fn look_up(column: &ArrayRef) -> Result<ArrayRef> {
    let dictionary = column.as_any_dictionary();
    Ok(arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?)
}

fn text_of(cell: Cell<'_>) -> Option<&str> {
    if let Cell::Text(text) = cell { Some(text) } else { None }
}

fn bytes_of(cell: Cell<'_>) -> Option<&[u8]> {
    if let Cell::Bytes(bytes) = cell { Some(bytes) } else { None }
}

fn list_items(field: &FieldRef) -> Option<Numbers> {
    match field.data_type() {
        DataType::List(item) | DataType::LargeList(item) => Numbers::of(item),
        _ => None,
    }
}

fn missing() -> Error {
    Error::invalid_data("a value is missing (null), which an array of numbers cannot hold")
}

fn to_array(numbers: &Numbers, parts: &[ArrayRef], reject: Reject<'_>) -> Result<Array> {
    let mut array = numbers.zeros(parts.iter().map(|part| part.len()).sum())?;
    let mut first = 0;
    for part in parts {
        if has_missing(part) {
            for (slot, value) in (first..).zip((0..part.len()).map(|row| part.slice(row, 1))) {
                match has_missing(&value) {
                    true => reject(slot, missing())?,
                    false => numbers.store(&value, &mut array, slot)?,
                }
            }
        } else {
            numbers.store(part, &mut array, first)?;
        }
        first += part.len();
    }
    Ok(array)
}

fn to_arrays(
    items: &Numbers,
    parts: &[ArrayRef],
    reject: Reject<'_>,
) -> Result<Vec<Option<Array>>> {
    let mut lists = Vec::new();
    for part in parts {
        match part.as_list_opt::<i32>() {
            Some(part) => lists.extend(part.iter()),
            None => lists.extend(part.as_list::<i64>().iter()),
        }
    }
    let convert = |(slot, list): (usize, Option<ArrayRef>)| {
        let Some(list) = list else { return Ok(None) };
        if has_missing(&list) {
            return reject(slot, missing()).map(|()| None);
        }
        let mut array = items.zeros(list.len())?;
        items.store(&list, &mut array, 0)?;
        Ok(Some(array))
    };
    lists.into_iter().enumerate().map(convert).collect()
}
