//! The values of attributes, and those of them that make a node's metadata.

use bytemuck::pod_read_unaligned as read;
use sourcebook_core::half::f16;
use sourcebook_core::plugin::{decode_utf32, unpadded};
use sourcebook_core::{DType, Mapping};

use crate::datatype::{self, Dialect, Type};
use crate::format::{Attribute, File, name_of};
use crate::meaning::{Meaning, microseconds};
use crate::pickle::Pickle;
use crate::plain::Plain;
use crate::tree::Node;

/// PyTables' own bookkeeping, besides the `FIELD_n_*` attributes of tables.
const OF_PYTABLES: [&str; 9] = [
    "CLASS",
    "VERSION",
    "NROWS",
    "EXTDIM",
    "FLAVOR",
    "FILTERS",
    "PSEUDOATOM",
    "AUTO_INDEX",
    "PYTABLES_FORMAT_VERSION",
];
const OF_NETCDF: [&str; 4] =
    ["_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties", "_nc3_strict"];

impl Node {
    /// An attribute's value. One that is missing, or that is no plain value, gives `None`.
    pub(crate) fn attribute(&self, name: &str) -> Plain {
        let found = self.attributes.iter().find(|attribute| attribute.name == name);
        found.and_then(|attribute| value(&self.file, attribute)).unwrap_or_default()
    }

    pub(crate) fn has_attribute(&self, name: &str) -> bool {
        self.attributes.iter().any(|attribute| attribute.name == name)
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        match self.attribute(name) {
            Plain::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The title, and the attributes that the user set.
    pub(crate) fn metadata(&self) -> Mapping {
        let has_class = self.has_attribute("CLASS");
        let is_store = self.is_pandas_store();
        let entry = |attribute: &Attribute| {
            let name = attribute.name.as_str();
            let is_hidden =
                has_class && (OF_PYTABLES.contains(&name) || name.starts_with("FIELD_"));
            if is_hidden
                || OF_NETCDF.contains(&name)
                || name == crate::write::times::ATTRIBUTE
                || (is_store && crate::pandas::is_bookkeeping(name))
            {
                return None;
            }
            match (name, value(&self.file, attribute)?.to_json()?) {
                ("TITLE", title) if title.is_string() => {
                    (title != "").then(|| ("title".to_owned(), title))
                }
                (_, value) => Some((name.to_owned(), value)),
            }
        };
        self.attributes.iter().filter_map(entry).collect()
    }
}

fn value(file: &File, attribute: &Attribute) -> Option<Plain> {
    // As PyTables' own, since a pickle may hold zeros. Text is cut at the first one later.
    let dialect = Dialect { class: Some(""), ..Dialect::default() };
    let element = datatype::parse(file, &attribute.datatype, dialect).ok()?;
    let Some(shape) = &attribute.shape else {
        let is_text = matches!(element.stored.dtype(), DType::Bytes(_));
        return Some(if is_text { Plain::Text(String::new()) } else { Plain::None });
    };
    let len = shape.iter().try_fold(element.size()?, |len, axis| len.checked_mul(*axis))?;
    let bytes = attribute.data.get(..len)?;
    // PyTables stores lists, dictionaries and `None` as pickles in ASCII strings.
    if let (DType::Bytes(_), Meaning::Plain, []) =
        (element.stored.dtype(), &element.meaning, &shape[..])
        && unpadded(bytes).ends_with(b".")
        && attribute.name != "TITLE"
        && let Ok(pickle) = Pickle::parse(unpadded(bytes))
    {
        return pickle.value().ok();
    }
    stored_values(file, &element, shape, bytes.to_vec())
}

fn stored_values(
    file: &File,
    element: &Type,
    shape: &[usize],
    mut bytes: Vec<u8>,
) -> Option<Plain> {
    element.stored.make_native(&mut bytes);
    values(
        file,
        element.stored.dtype(),
        &element.meaning,
        &[shape, &element.shape].concat(),
        &bytes,
    )
}

fn values(
    file: &File,
    dtype: &DType,
    meaning: &Meaning,
    shape: &[usize],
    bytes: &[u8],
) -> Option<Plain> {
    let text = |bytes: &[u8]| {
        Plain::Text(name_of(bytes.split(|byte| *byte == 0).next().unwrap_or_default()))
    };
    let value = |cell: &[u8]| match (meaning, dtype) {
        (Meaning::Fields(meanings), DType::Record(record)) => {
            let pairs = record.fields().iter().zip(meanings).map(|(field, meaning)| {
                let bytes = &cell[field.offset..][..field.size()];
                Some((
                    Plain::Text(field.name.clone()),
                    values(file, &field.dtype, meaning, &field.shape, bytes)?,
                ))
            });
            pairs.collect::<Option<_>>().map(Plain::Dict)
        }
        (Meaning::Labels(labels), _) => {
            labels.name(cell).ok().map(|name| Plain::Text(name.to_owned()))
        }
        (Meaning::Time64, _) => Some(Plain::Float(microseconds(read(cell)) as f64 / 1e6)),
        (Meaning::HeapText(_), _) => Some(text(&file.heap_values(cell, 1).ok()?.bytes)),
        (Meaning::Sequence(item), _) => {
            let found = file.heap_values(cell, item.size()?).ok()?;
            stored_values(file, item, &found.lengths, found.bytes)
        }
        (Meaning::Unsupported(_), _) => None,
        (_, DType::Bytes(_)) => Some(text(cell)),
        _ => scalar(dtype, cell),
    };
    nested(bytes.chunks_exact(dtype.size()).map(value).collect::<Option<_>>()?, shape)
}

/// One element in this machine's byte order.
pub(crate) fn scalar(dtype: &DType, cell: &[u8]) -> Option<Plain> {
    let half = cell.len() / 2;
    let complex = |part: DType| {
        Some(Plain::List(vec![scalar(&part, &cell[..half])?, scalar(&part, &cell[half..])?]))
    };
    Some(match dtype {
        DType::Bool => Plain::Bool(cell[0] != 0),
        DType::Int8 => Plain::Int(read::<i8>(cell).into()),
        DType::Int16 => Plain::Int(read::<i16>(cell).into()),
        DType::Int32 => Plain::Int(read::<i32>(cell).into()),
        DType::Int64 => Plain::Int(read::<i64>(cell).into()),
        DType::UInt8 => Plain::Int(cell[0].into()),
        DType::UInt16 => Plain::Int(read::<u16>(cell).into()),
        DType::UInt32 => Plain::Int(read::<u32>(cell).into()),
        DType::UInt64 => Plain::Int(read::<u64>(cell).into()),
        DType::Float16 => Plain::Float(read::<f16>(cell).into()),
        DType::Float32 => Plain::Float(read::<f32>(cell).into()),
        DType::Float64 => Plain::Float(read(cell)),
        DType::Complex64 => complex(DType::Float32)?,
        DType::Complex128 => complex(DType::Float64)?,
        DType::Bytes(_) => Plain::Bytes(unpadded(cell).to_vec()),
        DType::Unicode(_) => {
            let mut text = String::new();
            decode_utf32(cell, &mut text).ok()?;
            Plain::Text(text)
        }
        _ => return None,
    })
}

/// Values in C order as lists within lists. No values are one empty list, whatever their shape.
pub(crate) fn nested(mut values: Vec<Plain>, shape: &[usize]) -> Option<Plain> {
    shape
        .iter()
        .try_fold(1usize, |count, len| count.checked_mul(*len))
        .filter(|count| *count == values.len())?;
    if values.is_empty() {
        return Some(Plain::List(values));
    }
    for len in shape.iter().rev() {
        let count = values.len() / len;
        let mut items = values.into_iter();
        values = (0..count).map(|_| Plain::List(items.by_ref().take(*len).collect())).collect();
    }
    values.pop()
}
