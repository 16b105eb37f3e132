//! Decodes the fields of a sample, such as the members of a shard, by WebDataset's extensions.

use serde::de::IgnoredAny;
use sourcebook_core::{Array, Error, ErrorKind, Result};

use crate::Column;

/// `reject` is told of each field that is missing or broken, and the column has a stand-in for it.
pub(crate) fn decode(
    name: &str,
    fields: &[Option<&[u8]>],
    reject: &mut dyn FnMut(usize, Error) -> Result<()>,
) -> Result<Column> {
    Ok(match name.rsplit('.').next().unwrap_or_default() {
        "txt" | "text" | "transcript" => {
            Column::Text(each(fields, reject, |bytes| Ok(Some(text(bytes)?.to_owned())))?)
        }
        "json" | "jsn" => Column::Json(each(fields, reject, json)?),
        "cls" | "cls2" | "index" | "inx" => {
            let numbers = each(fields, reject, whole_number)?;
            Column::Array(Array::from_vec(&[numbers.len()], numbers)?)
        }
        "npy" => Column::Arrays(each(fields, reject, |bytes| array(bytes).map(Some))?),
        _ => Column::Bytes(each(fields, reject, |bytes| Ok(Some(bytes.to_vec())))?),
    })
}

fn each<T: Default>(
    fields: &[Option<&[u8]>],
    reject: &mut dyn FnMut(usize, Error) -> Result<()>,
    decode: impl Fn(&[u8]) -> Result<T>,
) -> Result<Vec<T>> {
    let decoded = |(slot, field): (usize, &Option<&[u8]>)| {
        let bytes = field.ok_or_else(|| Error::invalid_data("the sample lacks this field"));
        bytes.and_then(&decode).or_else(|error| reject(slot, error).map(|()| T::default()))
    };
    fields.iter().enumerate().map(decoded).collect()
}

fn text(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).map_err(|error| Error::invalid_data(error).at("not text"))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

fn json(bytes: &[u8]) -> Result<String> {
    let document = text(bytes)?;
    // Python writes and reads these words, which JSON lacks.
    let strict = ["-Infinity", "Infinity", "NaN"]
        .into_iter()
        .fold(document.to_owned(), |strict, word| strict.replace(word, "null"));
    match serde_json::from_str::<IgnoredAny>(&strict) {
        Ok(_) => Ok(document.to_owned()),
        Err(error) => Err(Error::invalid_data(error).at("not JSON")),
    }
}

fn whole_number(bytes: &[u8]) -> Result<i64> {
    text(bytes)?.trim().parse().map_err(|error| Error::invalid_data(error).at("not a whole number"))
}

fn array(bytes: &[u8]) -> Result<Array> {
    // A version or type that is unknown is most likely damage, and can be skipped like it.
    sourcebook_npy::decode(bytes).map_err(|error| match error.kind() {
        ErrorKind::Unsupported => error.with_kind(ErrorKind::InvalidData),
        _ => error,
    })
}
