//! Conversions between stored numbers of any type and the widest integers and floats.

use half::f16;
use sourcebook_core::DType;
use sourcebook_core::plugin::nearest_f16;

/// The type and byte order of stored integers or floats.
#[derive(Clone, Debug)]
pub struct NumberType {
    dtype: DType,
    is_big_endian: bool,
}

/// Evaluates `$body` with `$stored` as the Rust type of any `DType` but `Float16`.
macro_rules! with_primitive {
    ($dtype:expr, $stored:ident => $body:expr) => {
        with_primitive!($dtype, $stored => $body; Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8,
            UInt16 u16, UInt32 u32, UInt64 u64, Float32 f32, Float64 f64)
    };
    ($dtype:expr, $stored:ident => $body:expr; $($variant:ident $primitive:ty),*) => {
        match $dtype {
            $(DType::$variant => {
                type $stored = $primitive;
                $body
            })*
            _ => {}
        }
    };
}

#[allow(clippy::unnecessary_cast, reason = "one cast serves every type")]
impl NumberType {
    /// `None` unless the type is an integer, or a float of up to 64 bits.
    pub fn new(dtype: DType, is_big_endian: bool) -> Option<Self> {
        let mut is_number = dtype == DType::Float16;
        with_primitive!(dtype, Stored => is_number = size_of::<Stored>() == dtype.size());
        is_number.then_some(Self { dtype, is_big_endian })
    }

    /// The type, whatever its byte order.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    pub(crate) fn size(&self) -> usize {
        self.dtype.size()
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self.dtype, DType::Float16 | DType::Float32 | DType::Float64)
    }

    /// The size of the float that NumPy computes in when this type meets a float.
    pub(crate) fn float_size(&self) -> usize {
        if self.is_float() { self.size() } else { (2 * self.size()).min(8) }
    }

    pub(crate) fn load_integers(&self, bytes: &[u8], values: &mut [i64]) {
        with_primitive!(self.dtype, Stored => {
            self.load(bytes, values, |word| Stored::from_le_bytes(word) as i64)
        });
    }

    pub(crate) fn store_integers(&self, values: &[i64], bytes: &mut [u8]) {
        with_primitive!(self.dtype, Stored => {
            self.store(values, bytes, |value| (value as Stored).to_le_bytes())
        });
    }

    pub(crate) fn load_floats(&self, bytes: &[u8], values: &mut [f64]) {
        if self.dtype == DType::Float16 {
            self.load(bytes, values, |word| f16::from_le_bytes(word).to_f64());
        }
        with_primitive!(self.dtype, Stored => {
            self.load(bytes, values, |word| Stored::from_le_bytes(word) as f64)
        });
    }

    pub(crate) fn store_floats(&self, values: &[f64], bytes: &mut [u8]) {
        if self.dtype == DType::Float16 {
            self.store(values, bytes, |value| nearest_f16(value).to_le_bytes());
        }
        with_primitive!(self.dtype, Stored => {
            self.store(values, bytes, |value| (value as Stored).to_le_bytes())
        });
    }

    fn load<T, const N: usize>(&self, bytes: &[u8], values: &mut [T], from: impl Fn([u8; N]) -> T) {
        for (value, word) in values.iter_mut().zip(bytes.as_chunks().0) {
            *value = from(self.reordered(*word));
        }
    }

    fn store<T: Copy, const N: usize>(
        &self,
        values: &[T],
        bytes: &mut [u8],
        to: impl Fn(T) -> [u8; N],
    ) {
        for (value, word) in values.iter().zip(bytes.as_chunks_mut().0) {
            *word = self.reordered(to(*value));
        }
    }

    /// Converts between this type's byte order and little-endian order.
    fn reordered<const N: usize>(&self, mut word: [u8; N]) -> [u8; N] {
        if self.is_big_endian {
            word.reverse();
        }
        word
    }
}
