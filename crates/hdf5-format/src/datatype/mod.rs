//! The datatype message: how one element is stored.
//!
//! `hdf5-reader` cannot parse it for us. It drops a number's bit layout and a time's byte order, without
//! which a 12-bit integer or a bfloat16 would be read as a wrong value.

pub mod encode;
mod number;

use std::sync::Arc;

use sourcebook_core::plugin::{StoredType, unpadded};
use sourcebook_core::{DType, Field, Result};

use self::number::{FloatLayout, IEEE_FLOATS};
pub use self::number::{Number, NumberFormat};
use crate::cursor::{Widths, damaged};
use crate::enumeration::Enumeration;
use crate::global_heap::HeapPointer;
use crate::names::decode_name;

const MAX_DEPTH: usize = 32;

// The classes of datatype.
const INTEGER: usize = 0;
const FLOAT: usize = 1;
const TIME: usize = 2;
const STRING: usize = 3;
const BITFIELD: usize = 4;
const OPAQUE: usize = 5;
const COMPOUND: usize = 6;
const REFERENCE: usize = 7;
const ENUMERATION: usize = 8;
const VARIABLE_LENGTH: usize = 9;
const ARRAY: usize = 10;
const COMPLEX: usize = 11;

/// A parsed datatype.
#[derive(Clone)]
#[non_exhaustive]
pub struct Datatype {
    /// How the bytes of one value are stored.
    pub stored: StoredType,
    /// The axes of an array type.
    pub shape: Vec<usize>,
    /// What the bytes stand for.
    pub class: TypeClass,
}

/// What a datatype says of its values beyond how their bytes are stored.
#[derive(Clone)]
pub enum TypeClass {
    /// Nothing more: a number, a boolean or opaque bytes.
    Plain,
    /// A string of fixed length.
    String {
        /// Whether it is marked as UTF-8, and not as ASCII.
        is_utf8: bool,
    },
    /// Seconds since 1970.
    Time32,
    /// Seconds and microseconds since 1970; see [`time64_microseconds`].
    Time64,
    /// Integers that have names.
    Enumeration(Arc<Enumeration>),
    /// A record, with the class of each field.
    Compound(Vec<TypeClass>),
    /// A pointer to any number of items in the global heap.
    Sequence(Box<Datatype>),
    /// A pointer to a string in the global heap.
    HeapString,
    /// A number of an unusual width. A value of twice the format's size is a complex number.
    Number(NumberFormat),
    /// A pointer to a node, or to a region of one.
    Reference(ReferenceKind),
    /// Values of the kind that the text names, which cannot be read.
    Unsupported(&'static str),
}

/// How references are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReferenceKind {
    /// The address of a node.
    Object,
    /// A pointer into the global heap, which holds the address of a dataset and a selection.
    Region,
    /// Either of those after a tag, as HDF5 1.12 introduced them.
    Revised,
}

/// PyTables keeps whole seconds in the high half of a 64-bit time, and microseconds in the low half.
#[inline]
pub fn time64_microseconds(halves: i64) -> i64 {
    (halves >> 32) * 1_000_000 + i64::from(halves as i32)
}

/// Whether a message is that of sequences or strings of any length. This is quicker than parsing it.
pub fn is_variable_length(message: &[u8]) -> bool {
    message.first().is_some_and(|first| usize::from(first & 15) == VARIABLE_LENGTH)
}

/// Whether a message is that of a compound, even one that parses as a complex number.
pub fn is_compound(message: &[u8]) -> bool {
    message.first().is_some_and(|first| usize::from(first & 15) == COMPOUND)
}

impl Datatype {
    /// Parses a message. `pytables_class` is what PyTables calls the node, if PyTables wrote it.
    pub fn parse(message: &[u8], widths: Widths, pytables_class: Option<&str>) -> Result<Self> {
        let mut parser =
            Parser { rest: message, pytables_class, pointer_bytes: HeapPointer::size(widths) };
        parser.datatype(0).ok_or_else(|| damaged("datatype"))
    }

    fn new(dtype: DType, big_endian: bool, class: TypeClass) -> Self {
        Self { stored: StoredType::new(dtype, big_endian), shape: Vec::new(), class }
    }

    /// Stands in for a type that cannot be read, so that the columns beside it still can.
    fn unsupported(size: usize, what: &'static str) -> Self {
        Self::new(DType::Void(size), false, TypeClass::Unsupported(what))
    }

    /// The size in bytes, with the axes of an array type. `None` means that it overflows.
    pub fn size(&self) -> Option<usize> {
        self.shape.iter().try_fold(self.stored.dtype().size(), |size, len| size.checked_mul(*len))
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    pytables_class: Option<&'a str>,
    pointer_bytes: usize,
}

impl Parser<'_> {
    fn bytes(&mut self, len: usize) -> Option<&[u8]> {
        self.rest.split_off(..len)
    }

    fn number(&mut self, len: usize) -> Option<usize> {
        Some(self.bytes(len)?.iter().rfold(0, |value, byte| value << 8 | usize::from(*byte)))
    }

    fn numbers<const N: usize>(&mut self, lens: [usize; N]) -> Option<[usize; N]> {
        lens.into_iter().map(|len| self.number(len)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// Before version 3, a name is padded to a multiple of 8 bytes.
    fn name(&mut self, version: usize) -> Option<String> {
        let len = self.rest.iter().position(|byte| *byte == 0)?;
        let name = &self.bytes((len + 1).next_multiple_of(if version < 3 { 8 } else { 1 }))?[..len];
        Some(decode_name(name))
    }

    fn datatype(&mut self, depth: usize) -> Option<Datatype> {
        let [first, flags, size] = self.numbers([1, 3, 4]).filter(|_| depth < MAX_DEPTH)?;
        let class = first & 15;
        let version = first >> 4;
        let big_endian = flags & 1 == 1;
        let number = |dtype: Option<DType>, format: Option<NumberFormat>| match (dtype, format) {
            (Some(dtype), _) => Datatype::new(dtype, big_endian, TypeClass::Plain),
            (_, Some(format)) => Datatype::new(DType::Void(size), false, TypeClass::Number(format)),
            _ => Datatype::unsupported(size, "numbers of an unknown layout"),
        };
        let parsed = match class {
            INTEGER | BITFIELD => {
                let bits = self.numbers([2, 2])?;
                let is_signed = class == INTEGER && flags & 8 != 0;

                // PyTables writes its booleans as bitfields of one byte.
                let is_bool = class == BITFIELD && size == 1 && self.pytables_class.is_some();
                let dtype = if is_bool { Some(DType::Bool) } else { integer(size, is_signed) };
                let format = NumberFormat::of_integer(size, big_endian, bits, is_signed);
                number(dtype.filter(|_| bits == [0, size * 8]), format)
            }
            FLOAT => {
                let layout = float_layout(flags, self.numbers([2, 2, 1, 1, 1, 1, 4])?);
                let is_it =
                    |(dtype, ieee): &(DType, _)| dtype.size() == size && Some(*ieee) == layout;
                let dtype = IEEE_FLOATS.into_iter().find(is_it).map(|(dtype, _)| dtype);
                number(dtype, layout.and_then(|it| NumberFormat::of_float(size, big_endian, it)))
            }
            TIME => match (self.number(2)?, size) {
                (_, 4) => Datatype::new(DType::Int32, big_endian, TypeClass::Time32),
                // Splitting a time into two halves is PyTables' own idea. For libhdf5 it is a `time_t`.
                (_, 8) if self.pytables_class.is_none() => {
                    let seconds = DType::DateTime(sourcebook_core::TimeBase::Second.into());
                    Datatype::new(seconds, big_endian, TypeClass::Plain)
                }
                (_, 8) => Datatype::new(DType::Int64, big_endian, TypeClass::Time64),
                _ => Datatype::unsupported(size, "times of an unusual width"),
            },
            STRING => self.string(size, flags),
            OPAQUE => opaque(self.bytes(flags & 255)?, size),
            COMPOUND => self.compound(version, flags & 0xFFFF, size, depth)?,
            REFERENCE => {
                let kind = match flags & 15 {
                    0 => ReferenceKind::Object,
                    1 => ReferenceKind::Region,
                    _ => ReferenceKind::Revised,
                };
                Datatype::new(DType::Void(size), false, TypeClass::Reference(kind))
            }
            ENUMERATION => self.enumeration(version, flags & 0xFFFF, depth)?,
            VARIABLE_LENGTH => {
                let item = self.datatype(depth + 1).filter(|_| size == self.pointer_bytes)?;
                let class = match flags & 15 {
                    0 => TypeClass::Sequence(Box::new(item)),
                    _ => TypeClass::HeapString,
                };
                Datatype::new(DType::Void(size), false, class)
            }
            ARRAY => self.array(version, depth)?,
            COMPLEX => {
                let part = self.datatype(depth + 1)?;
                complex_of(&part.stored, &part.class)
                    .unwrap_or(Datatype::unsupported(size, "complex numbers of an unusual type"))
            }
            _ => return None,
        };
        (size > 0 && parsed.size() == Some(size)).then_some(parsed)
    }

    fn string(&self, size: usize, flags: usize) -> Datatype {
        let stored = match flags & 15 {
            // PyTables marks its strings as ending at a zero, but keeps the zeros within them.
            0 if self.pytables_class.is_none() => StoredType::c_string(size),
            2 => StoredType::fortran_string(size),
            _ => StoredType::new(DType::Bytes(size), false),
        };
        let is_utf8 = flags >> 4 & 15 == 1;
        Datatype { stored, shape: Vec::new(), class: TypeClass::String { is_utf8 } }
    }

    fn array(&mut self, version: usize, depth: usize) -> Option<Datatype> {
        let is_old = usize::from(version < 3);
        let [rank, _] = self.numbers([1, 3 * is_old])?;
        let shape: Vec<_> = (0..rank).map(|_| self.number(4)).collect::<Option<_>>()?;
        self.bytes(4 * rank * is_old)?;
        let base = self.datatype(depth + 1)?;
        Some(Datatype { shape: [shape, base.shape].concat(), ..base })
    }

    fn compound(
        &mut self,
        version: usize,
        count: usize,
        size: usize,
        depth: usize,
    ) -> Option<Datatype> {
        let offset_len = if version < 3 { 4 } else { size.checked_ilog(256)? as usize + 1 };
        let mut fields = Vec::new();
        let mut classes = Vec::new();
        for _ in 0..count {
            let name = self.name(version)?;
            let offset = self.number(offset_len)?;
            let mut shape = Vec::new();
            if version == 1 {
                let [rank, _, _, _] = self.numbers([1, 3, 4, 4])?;
                shape.extend(self.numbers([4; 4])?.get(..rank)?);
            }
            let member = self.datatype(depth + 1)?;
            let mut field = Field::new(name, member.stored.dtype().clone(), offset);
            field.shape = [shape, member.shape].concat();
            fields.push((field, member.stored));
            classes.push(member.class);
        }
        let is_row = depth == 0 && self.pytables_class == Some("TABLE");
        if let Some(complex) = complex(&fields, &classes, size).filter(|_| !is_row) {
            return Some(complex);
        }
        Some(Datatype {
            stored: StoredType::record(fields, size).ok()?,
            shape: Vec::new(),
            class: TypeClass::Compound(classes),
        })
    }

    fn enumeration(&mut self, version: usize, count: usize, depth: usize) -> Option<Datatype> {
        let base = self.datatype(depth + 1)?;
        let names: Vec<_> = (0..count).map(|_| self.name(version)).collect::<Option<_>>()?;
        let mut values = self.bytes(count.checked_mul(base.size()?)?)?.to_vec();
        if !matches!(base.class, TypeClass::Plain) || !base.shape.is_empty() {
            return Some(Datatype::unsupported(base.size()?, "enumerations of an unusual type"));
        }
        // h5py writes its booleans as this enumeration.
        if names == ["FALSE", "TRUE"] && values == [0, 1] {
            return Some(Datatype::new(DType::Bool, false, TypeClass::Plain));
        }
        base.stored.make_native(&mut values);
        Some(Datatype {
            class: TypeClass::Enumeration(
                Enumeration::new(names, &values, base.stored.dtype())?.into(),
            ),
            ..base
        })
    }
}

/// h5py keeps NumPy's times as opaque bytes, and names their type in the tag.
fn opaque(tag: &[u8], size: usize) -> Datatype {
    let named = decode_name(unpadded(tag));
    let time = named.strip_prefix("NUMPY:").and_then(|name| name.get(1..)?.parse().ok());
    let time =
        time.filter(|dtype| matches!(dtype, DType::DateTime(_) | DType::TimeDelta(_)) && size == 8);
    Datatype::new(time.unwrap_or(DType::Void(size)), named.starts_with("NUMPY:>"), TypeClass::Plain)
}

fn integer(size: usize, signed: bool) -> Option<DType> {
    format!("{}{size}", if signed { 'i' } else { 'u' }).parse().ok()
}

/// `fields` are the bit offset and precision, the exponent's and mantissa's place and size, and the bias.
/// The floats of VAX machines, and those that keep a leading one, have no layout here.
fn float_layout(flags: usize, fields: [usize; 7]) -> Option<FloatLayout> {
    let [_, _, exponent_at, exponent_bits, mantissa_at, mantissa_bits, bias] = fields;
    let is_vax = flags & 64 != 0;
    let normalization = flags >> 4 & 3;
    (!is_vax && matches!(normalization, 0 | 2)).then_some(FloatLayout {
        sign_at: flags >> 8 & 255,
        exponent_at,
        exponent_bits,
        mantissa_at,
        mantissa_bits,
        bias,
        has_implied_bit: normalization == 2,
    })
}

/// PyTables and h5py write a complex number as a compound of `r` and `i`.
fn complex(fields: &[(Field, StoredType)], classes: &[TypeClass], size: usize) -> Option<Datatype> {
    let [(real, stored), (imaginary, other)] = fields else { return None };
    let is_pair = *real == Field::new("r", real.dtype.clone(), 0)
        && *imaginary == Field::new("i", real.dtype.clone(), size / 2)
        && size == 2 * real.size()
        && stored == other;
    let are_alike = match classes {
        [TypeClass::Number(real), TypeClass::Number(imaginary)] => real == imaginary,
        _ => matches!(classes, [TypeClass::Plain, TypeClass::Plain]),
    };
    complex_of(stored, &classes[0]).filter(|_| is_pair && are_alike)
}

fn complex_of(part: &StoredType, class: &TypeClass) -> Option<Datatype> {
    if let TypeClass::Number(format) = class
        && format.widened() == Some(DType::Float128)
    {
        return Some(Datatype::new(DType::Void(2 * format.size()), false, class.clone()));
    }
    let dtype = match part.dtype() {
        DType::Float32 => DType::Complex64,
        DType::Float64 => DType::Complex128,
        _ => return None,
    };
    Some(Datatype::new(
        dtype,
        *part == StoredType::new(part.dtype().clone(), true),
        TypeClass::Plain,
    ))
}
