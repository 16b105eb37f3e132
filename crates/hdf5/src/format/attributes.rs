//! Attributes that are text or numbers, as metadata.

use hdf5_reader::messages::datatype::{StringEncoding, StringSize};
use hdf5_reader::{Attribute, ByteOrder, Datatype};
use serde_json::Value;
use sourcebook_core::Mapping;

/// PyTables' own bookkeeping, besides the `FIELD_n_*` attributes of tables.
const SYSTEM: [&str; 7] =
    ["CLASS", "VERSION", "NROWS", "EXTDIM", "FLAVOR", "FILTERS", "PYTABLES_FORMAT_VERSION"];

pub(super) fn metadata(attributes: &[Attribute]) -> Mapping {
    let is_pytables = attributes.iter().any(|attribute| attribute.name == "CLASS");
    let entry = |attribute: &Attribute| {
        let name = attribute.name.as_str();
        if is_pytables && (SYSTEM.contains(&name) || name.starts_with("FIELD_")) {
            return None;
        }
        let values = values(attribute)?;
        let value = match attribute.shape.len() {
            0 => values.into_iter().next()?,
            1 => values.into(),
            _ => return None,
        };
        match name {
            "TITLE" => {
                value.as_str().filter(|title| !title.is_empty()).map(|t| ("title".into(), t.into()))
            }
            _ => (!is_pickle(attribute, &value)).then(|| (name.to_owned(), value)),
        }
    };
    attributes.iter().filter_map(entry).collect()
}

/// PyTables stores lists, dicts and `None` as protocol-0 pickles in ASCII strings.
fn is_pickle(attribute: &Attribute, value: &Value) -> bool {
    matches!(attribute.datatype, Datatype::String { encoding: StringEncoding::Ascii, .. })
        && value
            .as_str()
            .is_some_and(|text| text == "N." || (text.ends_with('.') && text.contains('\n')))
}

fn values(attribute: &Attribute) -> Option<Vec<Value>> {
    if let Some(texts) = &attribute.decoded_strings {
        return Some(texts.iter().map(|text| text.as_str().into()).collect());
    }
    let count = usize::try_from(attribute.num_elements().ok()?).ok()?;
    let cells = |size: usize| {
        Some(attribute.raw_data.get(..count.checked_mul(size)?)?.chunks_exact(size.max(1)))
    };
    let bits = |cell: &[u8], order: ByteOrder| {
        let push = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if order == ByteOrder::BigEndian {
            cell.iter().fold(0, push)
        } else {
            cell.iter().rfold(0, push)
        }
    };
    let float = |x: f64| if x.is_finite() { Value::from(x) } else { x.to_string().into() };
    match attribute.datatype {
        Datatype::String { size: StringSize::Fixed(size), .. } => {
            let text = |cell| Some(std::str::from_utf8(cell).ok()?.trim_end_matches('\0').into());
            cells(size as usize)?.map(text).collect()
        }
        Datatype::FixedPoint { size: size @ 1..=8, signed, byte_order } => {
            let unused = 64 - 8 * u32::from(size);
            let number = |bits: u64| {
                if signed { ((bits << unused) as i64 >> unused).into() } else { Value::from(bits) }
            };
            Some(cells(size.into())?.map(|cell| number(bits(cell, byte_order))).collect())
        }
        Datatype::FloatingPoint { size: 4, byte_order } => Some(
            cells(4)?
                .map(|cell| float(f32::from_bits(bits(cell, byte_order) as u32).into()))
                .collect(),
        ),
        Datatype::FloatingPoint { size: 8, byte_order } => {
            Some(cells(8)?.map(|cell| float(f64::from_bits(bits(cell, byte_order)))).collect())
        }
        Datatype::Bitfield { size: 1, .. } => {
            Some(cells(1)?.map(|cell| (cell[0] != 0).into()).collect())
        }
        _ => None,
    }
}
