//! Element types, known at run time. They are NumPy's, always in this machine's byte order.

mod record;
mod text;
mod time;

pub use self::record::{Field, Record};
pub use self::text::Shape;
pub use self::time::{TimeBase, TimeUnit};

/// The type of an array's elements.
///
/// It displays and parses as NumPy spells it: `float32`, `<i8`, `datetime64[ms]`, `S8`.
///
/// ```
/// use sourcebook::DType;
///
/// let dtype: DType = "f4".parse()?;
/// assert_eq!(dtype, DType::Float32);
/// assert_eq!(dtype.size(), 4);
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the numeric types are what their names say")]
pub enum DType {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float16,
    Float32,
    Float64,
    /// C's `long double` in 16 bytes. Its bits depend on the machine that wrote it, so they are
    /// carried and never interpreted.
    Float128,
    /// Two `f32`.
    Complex64,
    /// Two `f64`.
    Complex128,
    /// Two [`DType::Float128`].
    Complex256,
    /// An `i64` count of units since 1970. `i64::MIN` is NaT, "not a time".
    DateTime(TimeUnit),
    /// An `i64` count of units. `i64::MIN` is NaT.
    TimeDelta(TimeUnit),
    /// Up to this many bytes, padded with zeros.
    Bytes(usize),
    /// Up to this many UTF-32 code points, padded with zeros.
    Unicode(usize),
    /// Exactly this many bytes, with no meaning.
    Void(usize),
    /// Named fields at fixed offsets.
    Record(Record),
}

impl DType {
    /// The size of one element in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Bool | Self::Int8 | Self::UInt8 => 1,
            Self::Int16 | Self::UInt16 | Self::Float16 => 2,
            Self::Int32 | Self::UInt32 | Self::Float32 => 4,
            Self::Int64 | Self::UInt64 | Self::Float64 | Self::Complex64 => 8,
            Self::DateTime(_) | Self::TimeDelta(_) => 8,
            Self::Float128 | Self::Complex128 => 16,
            Self::Complex256 => 32,
            Self::Bytes(len) | Self::Void(len) => *len,
            Self::Unicode(len) => len.saturating_mul(4),
            Self::Record(record) => record.size(),
        }
    }

    /// The fields, if this is a record type.
    pub fn as_record(&self) -> Option<&Record> {
        match self {
            Self::Record(record) => Some(record),
            _ => None,
        }
    }
}
