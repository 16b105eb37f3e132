//! Parses NumPy's `descr`, the part of a header that describes the element type.

use std::collections::HashSet;

use serde_json::Value;
use sourcebook_core::plugin::StoredType;
use sourcebook_core::{DType, Error, ErrorKind, Field, Record, Result};

use crate::literal::{self, Dialect, Literal};

/// NumPy's own bound on the number of axes.
const MAX_AXES: usize = 64;
/// NumPy keeps the size of an element, the lengths of a field and the multiple of a time unit in C's `int`.
const MAX_INT: usize = i32::MAX as usize;
const BYTE_ORDERS: [char; 4] = ['|', '<', '>', '='];

pub(crate) fn parse(descr: &Literal) -> Result<StoredType> {
    match descr {
        Literal::Text(code) => scalar(code),
        Literal::List(fields) => record(fields),
        _ => Err(Error::invalid_data("the element type is neither a name nor a list of fields")),
    }
}

pub(crate) fn parse_shape(shape: &Literal) -> Result<Vec<usize>> {
    let lens = match shape {
        Literal::Tuple(lens) | Literal::List(lens) => lens,
        single => std::slice::from_ref(single),
    };
    let len =
        |len: &Literal| if let Literal::Int(len) = len { usize::try_from(*len).ok() } else { None };
    let lens: Option<Vec<_>> = lens.iter().map(len).collect();
    lens.filter(|lens| lens.len() <= MAX_AXES).ok_or_else(|| {
        Error::invalid_data(format!("a shape must be up to {MAX_AXES} whole numbers"))
    })
}

fn scalar(code: &str) -> Result<StoredType> {
    if code.trim_start_matches(BYTE_ORDERS).starts_with('O') {
        return Err(Error::unsupported(
            "this is an object array, which holds pickled Python objects, and those are never \
             loaded; save it with a numeric, text or record type",
        ));
    }
    let big_endian =
        code.starts_with('>') || (cfg!(target_endian = "big") && !code.starts_with('<'));
    let dtype: DType = code.parse().map_err(Error::invalid_data)?;
    let is_valid = match dtype {
        DType::DateTime(unit) | DType::TimeDelta(unit) => unit.multiple() as usize <= MAX_INT,
        // A byte order may stand before a code such as `f8`, but not before a name such as `float64`.
        _ => !code.starts_with(BYTE_ORDERS) || code.matches(char::is_alphabetic).count() <= 1,
    };
    if !is_valid {
        return Err(Error::invalid_data(format!("'{code}' is not an element type of NumPy's")));
    }
    Ok(StoredType::new(dtype, big_endian))
}

/// The type of a field's values, and the axes of its sub-array. `shape` is the field's third part.
fn field_type(descr: &Literal, shape: Option<&Literal>) -> Result<(StoredType, Vec<usize>)> {
    let (stored, inner) = match descr {
        Literal::Tuple(pair) if pair.len() == 2 => field_type(&pair[0], Some(&pair[1]))?,
        other => (parse(other)?, Vec::new()),
    };
    let Some(shape) = shape else { return Ok((stored, inner)) };
    // A sub-array of sub-arrays has their axes, one after the other.
    let axes = [&parse_shape(shape)?[..], &inner].concat();
    // NumPy takes a shape after a type of no size for that type's size.
    let is_plain_record = inner.is_empty() && stored.dtype().as_record().is_some();
    let has_no_size = inner.contains(&0) || (stored.dtype().size() == 0 && !is_plain_record);
    if has_no_size || *shape == Literal::List(Vec::new()) || axes.len() > MAX_AXES {
        return Err(Error::invalid_data("a field's shape does not fit its type"));
    }
    if axes.iter().fold(1usize, |count, len| count.saturating_mul(*len.max(&1))) > MAX_INT {
        return Err(Error::new(ErrorKind::TooLarge, "a field's shape is too large"));
    }
    Ok((stored, axes))
}

fn record(descrs: &[Literal]) -> Result<StoredType> {
    let malformed = || Error::invalid_data("a field is not of the form (name, type, shape)");
    let mut fields = Vec::new();
    let mut offset = 0usize;
    for descr in descrs {
        let (Literal::Tuple(parts) | Literal::List(parts)) = descr else { return Err(malformed()) };
        let (label, (stored, shape)) = match parts.as_slice() {
            [label, descr] => (label, field_type(descr, None)?),
            [label, descr, shape] => (label, field_type(descr, Some(shape))?),
            _ => return Err(malformed()),
        };
        let (title, name) = match label {
            Literal::Text(name) => (None, name),
            Literal::Tuple(pair) => match pair.as_slice() {
                [Literal::Text(title), Literal::Text(name)] => (Some(title.clone()), name),
                [_, Literal::Text(name)] => (None, name),
                _ => return Err(malformed()),
            },
            _ => return Err(malformed()),
        };
        let mut field = Field::new(name, stored.dtype().clone(), offset);
        field.title = title;
        field.shape = shape;
        offset = offset.saturating_add(field.size());
        let is_void = matches!(field.dtype, DType::Void(_)) || !field.shape.is_empty();
        let is_padding = is_void && *label == Literal::Text(String::new());
        if !is_padding {
            fields.push((field, stored));
        }
    }
    if offset > MAX_INT {
        return Err(Error::new(ErrorKind::TooLarge, "its records are too large"));
    }
    let mut names: HashSet<_> = fields.iter().map(|(field, _)| &field.name).collect();
    let mut titles = fields.iter().filter_map(|(field, _)| field.title.as_ref());
    if let Some(title) = titles.find(|title| !names.insert(title)) {
        return Err(Error::invalid_data(format!("the field '{title}' occurs twice")));
    }
    StoredType::record(fields, offset)
}

/// The `dtype` argument: a name, a list of fields, or the mapping that `inspect --json` prints.
pub(crate) struct ExpectedDType(DType);

impl ExpectedDType {
    pub(crate) fn parse(argument: Value) -> Result<Self> {
        let descr = match &argument {
            Value::Object(_) => return without_padding(&DType::from_json(&argument)?).map(Self),
            Value::String(text) if !text.starts_with('[') => Literal::Text(text.clone()),
            Value::String(text) => literal::parse(text, Dialect::Python2Or3)?,
            other => literal::parse(&other.to_string(), Dialect::Python2Or3)?,
        };
        without_padding(parse(&descr)?.dtype()).map(Self)
    }

    pub(crate) fn check(&self, found: &DType) -> Result<()> {
        if self.0 == without_padding(found)? {
            return Ok(());
        }
        Err(Error::invalid_data(format!("its type is {found}, but `dtype` says {}", self.0)))
    }
}

fn without_padding(dtype: &DType) -> Result<DType> {
    let DType::Record(record) = dtype else { return Ok(dtype.clone()) };
    let mut fields = record.fields().to_vec();
    for field in &mut fields {
        field.dtype = without_padding(&field.dtype)?;
    }
    Record::packed(fields).map(DType::Record)
}
