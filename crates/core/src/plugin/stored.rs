use crate::{DType, Field, Record, Result};

/// An element type as a file stores it: a [`DType`], and how to bring its bytes into this machine's form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredType {
    dtype: DType,
    fix: Fix,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Fix {
    None,
    /// Reverse each word of this many bytes.
    Swap(usize),
    /// Any byte but 0 means true; Rust's `bool` must be 1.
    Bool,
    /// Each string of this many bytes ends at its first zero, whatever follows.
    Terminated(usize),
    /// Each string of this many bytes is padded with spaces.
    Spaced(usize),
    /// In each record of `size` bytes, fix the given offsets and lengths.
    Fields {
        size: usize,
        fields: Vec<(usize, usize, Fix)>,
    },
}

impl StoredType {
    /// A type whose numbers all have one byte order.
    pub fn new(dtype: DType, big_endian: bool) -> Self {
        let word = match &dtype {
            DType::Bool => return Self { dtype, fix: Fix::Bool },
            DType::Record(record) => {
                let fixes =
                    record.fields().iter().map(|f| Self::new(f.dtype.clone(), big_endian).fix);
                return Self { fix: Fix::of_fields(record, fixes), dtype };
            }
            DType::Bytes(_) | DType::Void(_) => 1,
            DType::Unicode(_) => 4,
            DType::Complex64 | DType::Complex128 | DType::Complex256 => dtype.size() / 2,
            _ => dtype.size(),
        };
        let is_foreign = word > 1 && big_endian != cfg!(target_endian = "big");
        Self { dtype, fix: if is_foreign { Fix::Swap(word) } else { Fix::None } }
    }

    /// [`DType::Bytes`] as C leaves them: a value ends at its first zero, and anything may follow.
    pub fn c_string(len: usize) -> Self {
        Self {
            dtype: DType::Bytes(len),
            fix: if len > 1 { Fix::Terminated(len) } else { Fix::None },
        }
    }

    /// [`DType::Bytes`] as Fortran leaves them, padded with spaces.
    pub fn fortran_string(len: usize) -> Self {
        Self { dtype: DType::Bytes(len), fix: if len > 0 { Fix::Spaced(len) } else { Fix::None } }
    }

    /// A record of `size` bytes whose fields are each stored in their own way.
    ///
    /// # Errors
    ///
    /// Those of [`Record::new`].
    pub fn record(fields: Vec<(Field, Self)>, size: usize) -> Result<Self> {
        let typed =
            |(field, stored): (Field, Self)| (Field { dtype: stored.dtype, ..field }, stored.fix);
        let (fields, fixes): (Vec<_>, Vec<_>) = fields.into_iter().map(typed).unzip();
        let record = Record::new(fields, size)?;
        Ok(Self { fix: Fix::of_fields(&record, fixes), dtype: DType::Record(record) })
    }

    /// The type that the elements have in memory.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The same bytes under a type of the same layout, such as times in place of their counts.
    #[must_use]
    pub fn viewed_as(&self, dtype: DType) -> Self {
        Self { dtype, fix: self.fix.clone() }
    }

    /// How each field of a record is stored. Any other type has none.
    pub fn fields(&self) -> Vec<Self> {
        let mut fixes = match &self.fix {
            Fix::Fields { fields, .. } => &fields[..],
            _ => &[],
        }
        .iter()
        .peekable();
        let stored = |field: &Field| {
            let fix = fixes.next_if(|(at, len, _)| (*at, *len) == (field.offset, field.size()));
            Self { dtype: field.dtype.clone(), fix: fix.map_or(Fix::None, |(.., fix)| fix.clone()) }
        };
        self.dtype.as_record().map(Record::fields).unwrap_or_default().iter().map(stored).collect()
    }

    /// Whether the stored bytes need no conversion.
    pub fn is_native(&self) -> bool {
        self.fix == Fix::None
    }

    /// Converts whole stored elements in place.
    pub fn make_native(&self, bytes: &mut [u8]) {
        self.fix.apply(bytes);
    }
}

impl Fix {
    fn of_fields(record: &Record, fixes: impl IntoIterator<Item = Self>) -> Self {
        let fields = record.fields().iter().zip(fixes).map(|(f, fix)| (f.offset, f.size(), fix));
        let fields: Vec<_> =
            fields.filter(|(_, len, fix)| *len > 0 && *fix != Self::None).collect();
        if fields.is_empty() { Self::None } else { Self::Fields { size: record.size(), fields } }
    }

    fn apply(&self, bytes: &mut [u8]) {
        macro_rules! swap {
            ($word:ty) => {
                for word in bytes.as_chunks_mut().0 {
                    *word = <$word>::from_ne_bytes(*word).swap_bytes().to_ne_bytes();
                }
            };
        }
        match self {
            Self::None => {}
            Self::Bool => bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
            Self::Swap(2) => swap!(u16),
            Self::Swap(4) => swap!(u32),
            Self::Swap(8) => swap!(u64),
            Self::Swap(word) => bytes.chunks_exact_mut(*word).for_each(<[u8]>::reverse),
            Self::Terminated(len) => {
                for text in bytes.chunks_exact_mut(*len) {
                    text.iter_mut().skip_while(|byte| **byte != 0).for_each(|byte| *byte = 0);
                }
            }
            Self::Spaced(len) => {
                for text in bytes.chunks_exact_mut(*len) {
                    text.iter_mut()
                        .rev()
                        .take_while(|byte| **byte == b' ')
                        .for_each(|byte| *byte = 0);
                }
            }
            Self::Fields { size, fields } => {
                for record in bytes.chunks_exact_mut(*size) {
                    fields.iter().for_each(|(at, len, fix)| fix.apply(&mut record[*at..][..*len]));
                }
            }
        }
    }
}
