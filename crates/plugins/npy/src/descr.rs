//! Parses NumPy's `descr`, the part of a header that describes the element type.

use serde_json::Value;
use sourcebook_core::plugin::StoredType;
use sourcebook_core::{DType, Error, Field, Record, Result};

use crate::literal::{self, Literal};

/// NumPy's own bound on the number of axes.
const MAX_AXES: usize = 64;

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
    if code.trim_start_matches(['|', '<', '>', '=']).starts_with('O') {
        return Err(Error::unsupported(
            "this is an object array, which holds pickled Python objects, and those are never \
             loaded; save it with a numeric, text or record type",
        ));
    }
    let big_endian =
        code.starts_with('>') || (cfg!(target_endian = "big") && !code.starts_with('<'));
    Ok(StoredType::new(code.parse().map_err(Error::invalid_data)?, big_endian))
}

fn record(descrs: &[Literal]) -> Result<StoredType> {
    let malformed = || Error::invalid_data("a field is not of the form (name, type, shape)");
    let mut fields = Vec::new();
    let mut offset = 0usize;
    for descr in descrs {
        let (Literal::Tuple(parts) | Literal::List(parts)) = descr else { return Err(malformed()) };
        let (name, mut descr, mut shape) = match parts.as_slice() {
            [name, descr] => (name, descr, Vec::new()),
            [name, descr, shape] => (name, descr, parse_shape(shape)?),
            _ => return Err(malformed()),
        };
        // A sub-array of sub-arrays has their axes, one after the other.
        while let Literal::Tuple(pair) = descr {
            let [base, inner] = pair.as_slice() else { return Err(malformed()) };
            shape.extend(parse_shape(inner)?);
            descr = base;
        }
        let (title, name) = match name {
            Literal::Text(name) => (None, name),
            Literal::Tuple(pair) => match pair.as_slice() {
                [Literal::Text(title), Literal::Text(name)] => (Some(title.clone()), name),
                [_, Literal::Text(name)] => (None, name),
                _ => return Err(malformed()),
            },
            _ => return Err(malformed()),
        };
        let stored = parse(descr)?;
        let mut field = Field::new(name, stored.dtype().clone(), offset);
        field.title = title;
        field.shape = shape;
        offset = offset.saturating_add(field.size());
        let is_padding = name.is_empty() && matches!(field.dtype, DType::Void(_));
        if !is_padding {
            fields.push((field, stored));
        }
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
            Value::String(text) => literal::parse(text)?,
            other => literal::parse(&other.to_string())?,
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
