//! Parses datatype messages. `hdf5-reader` drops a number's bit layout and a time's byte order,
//! without which a 12-bit integer or a bfloat16 would be read as a wrong value.

use sourcebook_core::plugin::{StoredType, unpadded};
use sourcebook_core::{DType, Error, Field, Result};

use crate::encoding::Encoding;
use crate::format::{File, name_of};
use crate::meaning::{Labels, Meaning};

const MAX_DEPTH: usize = 32;

/// A datatype: how its bytes are stored, and what they stand for.
#[derive(Clone)]
pub(crate) struct Type {
    pub(crate) stored: StoredType,
    /// The axes of an array type.
    pub(crate) shape: Vec<usize>,
    pub(crate) meaning: Meaning,
}

/// What besides the message decides how a type is read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dialect<'a> {
    /// What PyTables calls the node, if PyTables wrote it.
    pub(crate) class: Option<&'a str>,
    /// What the user asked for.
    pub(crate) encoding: Option<Encoding>,
}

pub(crate) fn parse(file: &File, message: &[u8], dialect: Dialect<'_>) -> Result<Type> {
    parse_with(file.pointer_bytes(), message, dialect)
}

pub(crate) fn parse_with(
    pointer_bytes: usize,
    message: &[u8],
    dialect: Dialect<'_>,
) -> Result<Type> {
    Parser { rest: message, dialect, pointer_bytes }
        .datatype(0)
        .ok_or_else(|| Error::invalid_data("its datatype is damaged"))
}

impl Type {
    fn new(dtype: DType, big_endian: bool, meaning: Meaning) -> Self {
        Self { stored: StoredType::new(dtype, big_endian), shape: Vec::new(), meaning }
    }

    /// Stands in for a type that cannot be read, so that the columns beside it still can.
    fn unsupported(size: usize, what: &'static str) -> Self {
        Self::new(DType::Void(size), false, Meaning::Unsupported(what))
    }

    /// The type of each field of a record, and where it lies.
    pub(crate) fn fields(&self) -> Vec<(&Field, Self)> {
        let (Some(record), Meaning::Fields(meanings)) =
            (self.stored.dtype().as_record(), &self.meaning)
        else {
            return Vec::new();
        };
        let types = record.fields().iter().zip(self.stored.fields()).zip(meanings);
        types
            .map(|((field, stored), meaning)| {
                (field, Self { stored, shape: field.shape.clone(), meaning: meaning.clone() })
            })
            .collect()
    }

    /// The values as a field of this name, for the conversion into columns.
    pub(crate) fn as_field(&self, name: &str) -> Field {
        let mut field = Field::new(name, self.stored.dtype().clone(), 0);
        field.shape.clone_from(&self.shape);
        field
    }

    pub(crate) fn size(&self) -> Option<usize> {
        self.shape.iter().try_fold(self.stored.dtype().size(), |size, len| size.checked_mul(*len))
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    dialect: Dialect<'a>,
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
        Some(name_of(name))
    }

    fn datatype(&mut self, depth: usize) -> Option<Type> {
        let [first, flags, size] = self.numbers([1, 3, 4]).filter(|_| depth < MAX_DEPTH)?;
        let class = first & 15;
        let version = first >> 4;
        let big_endian = flags & 1 == 1;
        let plain = |dtype: Option<DType>, what| match dtype {
            Some(dtype) => Type::new(dtype, big_endian, Meaning::Plain),
            None => Type::unsupported(size, what),
        };
        let parsed = match class {
            0 | 4 => {
                let uses_all_bits = self.numbers([2, 2])? == [0, size * 8];
                // PyTables writes its booleans as bitfields of one byte.
                let is_bool = class == 4 && size == 1;
                let dtype = if is_bool {
                    Some(DType::Bool)
                } else {
                    integer(size, class == 0 && flags & 8 != 0)
                };
                plain(dtype.filter(|_| uses_all_bits), "integers of an unusual width")
            }
            1 => plain(
                ieee_float(size, flags, self.numbers([2, 2, 1, 1, 1, 1, 4])?),
                "long double and other floats than IEEE 16, 32 or 64 bits",
            ),
            2 => match (self.number(2)?, size) {
                (_, 4) => Type::new(DType::Int32, big_endian, Meaning::Time32),
                (_, 8) => Type::new(DType::Int64, big_endian, Meaning::Time64),
                _ => Type::unsupported(size, "times of an unusual width"),
            },
            3 => self.string(size, flags),
            5 => opaque(self.bytes(flags & 255)?, size),
            6 => self.compound(version, flags & 0xFFFF, size, depth)?,
            7 => Type::unsupported(size, "references"),
            8 => self.enumeration(version, flags & 0xFFFF, depth)?,
            9 => {
                let item = self.datatype(depth + 1).filter(|_| size == self.pointer_bytes)?;
                let meaning = match flags & 15 {
                    0 => Meaning::Sequence(Box::new(item)),
                    _ => Meaning::HeapText(self.dialect.encoding.unwrap_or(Encoding::Utf8)),
                };
                Type::new(DType::Void(size), false, meaning)
            }
            10 => self.array(version, depth)?,
            11 => {
                let part = self.datatype(depth + 1)?;
                complex_of(&part.stored)
                    .unwrap_or(Type::unsupported(size, "complex numbers of an unusual type"))
            }
            _ => return None,
        };
        (size > 0 && parsed.size() == Some(size)).then_some(parsed)
    }

    fn string(&self, size: usize, flags: usize) -> Type {
        let stored = match flags & 15 {
            // PyTables marks its strings as ending at a zero, but keeps the zeros within them.
            0 if self.dialect.class.is_none() => StoredType::c_string(size),
            2 => StoredType::fortran_string(size),
            _ => StoredType::new(DType::Bytes(size), false),
        };
        let marked = (flags >> 4 & 15 == 1).then_some(Encoding::Utf8);
        let encoding = marked
            .or(self.dialect.encoding)
            .filter(|_| self.dialect.encoding != Some(Encoding::Bytes));
        Type { stored, shape: Vec::new(), meaning: encoding.map_or(Meaning::Plain, Meaning::Text) }
    }

    fn array(&mut self, version: usize, depth: usize) -> Option<Type> {
        let is_old = usize::from(version < 3);
        let [rank, _] = self.numbers([1, 3 * is_old])?;
        let shape: Vec<_> = (0..rank).map(|_| self.number(4)).collect::<Option<_>>()?;
        self.bytes(4 * rank * is_old)?;
        let base = self.datatype(depth + 1)?;
        Some(Type { shape: [shape, base.shape].concat(), ..base })
    }

    fn compound(
        &mut self,
        version: usize,
        count: usize,
        size: usize,
        depth: usize,
    ) -> Option<Type> {
        let offset_len = if version < 3 { 4 } else { size.checked_ilog(256)? as usize + 1 };
        let mut fields = Vec::new();
        let mut meanings = Vec::new();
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
            meanings.push(member.meaning);
        }
        let is_row = depth == 0 && self.dialect.class == Some("TABLE");
        if let Some(complex) = complex(&fields, size).filter(|_| !is_row) {
            return Some(complex);
        }
        Some(Type {
            stored: StoredType::record(fields, size).ok()?,
            shape: Vec::new(),
            meaning: Meaning::Fields(meanings),
        })
    }

    fn enumeration(&mut self, version: usize, count: usize, depth: usize) -> Option<Type> {
        let base = self.datatype(depth + 1)?;
        let names: Vec<_> = (0..count).map(|_| self.name(version)).collect::<Option<_>>()?;
        let mut values = self.bytes(count.checked_mul(base.size()?)?)?.to_vec();
        if !matches!(base.meaning, Meaning::Plain) || !base.shape.is_empty() {
            return Some(Type::unsupported(base.size()?, "enumerations of an unusual type"));
        }
        // h5py writes its booleans as this enumeration.
        if names == ["FALSE", "TRUE"] && values == [0, 1] {
            return Some(Type::new(DType::Bool, false, Meaning::Plain));
        }
        base.stored.make_native(&mut values);
        Some(Type {
            meaning: Meaning::Labels(Labels::new(names, &values, base.stored.dtype())?.into()),
            ..base
        })
    }
}

/// h5py keeps NumPy's times as opaque bytes, and names their type in the tag.
fn opaque(tag: &[u8], size: usize) -> Type {
    let named = name_of(unpadded(tag));
    let time = named.strip_prefix("NUMPY:").and_then(|name| name.get(1..)?.parse().ok());
    let time =
        time.filter(|dtype| matches!(dtype, DType::DateTime(_) | DType::TimeDelta(_)) && size == 8);
    Type::new(time.unwrap_or(DType::Void(size)), named.starts_with("NUMPY:>"), Meaning::Plain)
}

fn integer(size: usize, signed: bool) -> Option<DType> {
    format!("{}{size}", if signed { 'i' } else { 'u' }).parse().ok()
}

/// `layout` is the bit offset and precision, the exponent's and mantissa's place and size, and the bias.
fn ieee_float(size: usize, flags: usize, layout: [usize; 7]) -> Option<DType> {
    let is_vax = flags & 64 != 0;
    let normalization = flags >> 4 & 3;
    let sign_bit = flags >> 8 & 255;
    let dtype = match (size, layout) {
        (2, [0, 16, 10, 5, 0, 10, 15]) => DType::Float16,
        (4, [0, 32, 23, 8, 0, 23, 127]) => DType::Float32,
        (8, [0, 64, 52, 11, 0, 52, 1023]) => DType::Float64,
        _ => return None,
    };
    (!is_vax && normalization == 2 && sign_bit == size * 8 - 1).then_some(dtype)
}

/// PyTables and h5py write a complex number as a compound of `r` and `i`.
fn complex(fields: &[(Field, StoredType)], size: usize) -> Option<Type> {
    let [(real, stored), (imaginary, other)] = fields else { return None };
    let is_pair = *real == Field::new("r", real.dtype.clone(), 0)
        && *imaginary == Field::new("i", real.dtype.clone(), size / 2)
        && size == 2 * real.size()
        && stored == other;
    complex_of(stored).filter(|_| is_pair)
}

fn complex_of(part: &StoredType) -> Option<Type> {
    let dtype = match part.dtype() {
        DType::Float32 => DType::Complex64,
        DType::Float64 => DType::Complex128,
        _ => return None,
    };
    Some(Type::new(dtype, *part == StoredType::new(part.dtype().clone(), true), Meaning::Plain))
}
