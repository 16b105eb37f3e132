use serde_json::Value;

use crate::data::element::sealed::Plain;
use crate::data::element::with_element;
use crate::data::number::Number;
use crate::data::{decode_utf32, unpadded};
use crate::{Array, DType, Mapping};

/// The attributes of a variable or a group, in the file's order.
pub type Attributes = Vec<(String, Attribute)>;

/// An attribute's value, with the type that the file gives it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute {
    /// Values of a stated element type. A single one has no axes.
    Typed(Array),
    /// Text, a list of texts, or a value whose format states no element type.
    Json {
        /// The value, in which a float that JSON cannot hold is the text `NaN`, `inf` or `-inf`.
        value: Value,
        /// The JSON pointers to such floats. The empty pointer stands for the whole value.
        non_finite: Vec<String>,
    },
}

impl Attribute {
    /// An attribute that holds text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Json { value: text.into().into(), non_finite: Vec::new() }
    }

    /// The text, if that is what the attribute holds.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Json { value, non_finite } if non_finite.is_empty() => value.as_str(),
            _ => None,
        }
    }

    /// The value as JSON, and the pointers to its floats that JSON cannot hold, as in [`Self::Json`].
    pub fn to_json(&self) -> (Value, Vec<String>) {
        match self {
            Self::Json { value, non_finite } => (value.clone(), non_finite.clone()),
            Self::Typed(array) => {
                let mut non_finite = Vec::new();
                let value =
                    nested(array.dtype(), array.shape(), array.as_bytes(), "", &mut non_finite);
                (value, non_finite)
            }
        }
    }
}

/// Attributes as [metadata](crate::Schema::metadata), with its [non-finite](crate::Schema::non_finite)
/// floats.
pub fn attributes_to_json(attributes: &[(String, Attribute)]) -> (Mapping, Vec<String>) {
    let mut metadata = Mapping::new();
    let mut non_finite = Vec::new();
    for (name, attribute) in attributes {
        let (value, pointers) = attribute.to_json();
        non_finite.extend(pointers.iter().map(|pointer| step("", name) + pointer));
        metadata.insert(name.clone(), value);
    }
    (metadata, non_finite)
}

/// The JSON pointer to a member of what `pointer` leads to.
fn step(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

fn nested(
    dtype: &DType,
    shape: &[usize],
    bytes: &[u8],
    pointer: &str,
    non_finite: &mut Vec<String>,
) -> Value {
    let Some((len, inner)) = shape.split_first() else {
        return element(dtype, bytes, pointer, non_finite);
    };
    let size = bytes.len().checked_div(*len).unwrap_or(0);
    let item = |index: usize| {
        let pointer = format!("{pointer}/{index}");
        nested(dtype, inner, &bytes[index * size..][..size], &pointer, non_finite)
    };
    (0..*len).map(item).collect()
}

fn element(dtype: &DType, bytes: &[u8], pointer: &str, non_finite: &mut Vec<String>) -> Value {
    let mut float = |value: f64, pointer: &str| {
        if value.is_finite() {
            return Value::from(value);
        }
        non_finite.push(pointer.to_owned());
        value.to_string().into()
    };
    match dtype {
        DType::Bool => (bytes[0] != 0).into(),
        DType::Bytes(_) => String::from_utf8_lossy(unpadded(bytes)).into(),
        DType::Unicode(_) => {
            let mut text = String::new();
            decode_utf32(bytes, &mut text).map_or(Value::Null, |()| text.into())
        }
        DType::DateTime(_) | DType::TimeDelta(_) => {
            bytemuck::pod_read_unaligned::<i64>(bytes).into()
        }
        DType::Record(record) => {
            let fields = record.fields().iter().map(|field| {
                let bytes = &bytes[field.offset..][..field.size()];
                let pointer = step(pointer, &field.name);
                (
                    field.name.clone(),
                    nested(&field.dtype, &field.shape, bytes, &pointer, non_finite),
                )
            });
            fields.collect::<Mapping>().into()
        }
        _ => with_element!(dtype, T => {
            match T::from_stored(bytemuck::pod_read_unaligned(bytes)).to_number() {
                Number::Signed(value) => value.into(),
                Number::Unsigned(value) => value.into(),
                Number::Real(value) => float(value, pointer),
                Number::Complex(real, imaginary) => {
                    vec![float(real, &step(pointer, "0")), float(imaginary, &step(pointer, "1"))].into()
                }
            }
        }, _ => bytes.into()),
    }
}
