use half::f16;
use num_complex::{Complex32, Complex64};

use crate::DType;

/// A Rust type that an [`Array`](crate::Array) can be viewed as: `bool`, the integers, [`f16`](struct@f16),
/// `f32`, `f64`, [`Complex32`] and [`Complex64`].
pub trait Element: sealed::Plain {
    /// The element type that this Rust type stands for.
    const DTYPE: DType;
}

mod sealed {
    pub trait Plain: bytemuck::CheckedBitPattern + bytemuck::NoUninit {}
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),* $(,)?) => {$(
        impl sealed::Plain for $rust {}
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements! {
    bool => Bool,
    i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64,
    u8 => UInt8, u16 => UInt16, u32 => UInt32, u64 => UInt64,
    f16 => Float16, f32 => Float32, f64 => Float64,
    Complex32 => Complex64, Complex64 => Complex128,
}
