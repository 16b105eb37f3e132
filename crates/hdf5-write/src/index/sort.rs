//! Sorts a column's values for its index.

use sourcebook_core::{DType, half};

/// The values in order, and the number of each one's row.
///
/// NaN comes last and is kept as infinity. PyTables' search misses rows in a slice that ends in NaN,
/// and it checks whatever it finds against the table.
pub(super) fn sort(dtype: &DType, mut values: Vec<u8>, first_row: usize) -> (Vec<u8>, Vec<u64>) {
    let size = dtype.size();
    let mut order =
        Vec::from_iter(values.chunks_exact_mut(size).map(|cell| sort_key(dtype, cell)).zip(0..));
    let cell = |row: usize| &values[row * size..][..size];
    if size > 8 {
        order.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| (cell(a.1), a.1).cmp(&(cell(b.1), b.1)))
        });
    } else {
        order.sort_unstable();
    }
    let mut sorted = Vec::with_capacity(values.len());
    order.iter().for_each(|(_, row)| sorted.extend_from_slice(cell(*row)));
    (sorted, order.into_iter().map(|(_, row)| (first_row + row) as u64).collect())
}

/// A number in the order of the values, or of a string's first bytes.
fn sort_key(dtype: &DType, cell: &mut [u8]) -> u64 {
    const SIGN: u64 = 1 << 63;
    macro_rules! integer {
        ($type:ty) => {
            i64::from(bytemuck::pod_read_unaligned::<$type>(cell)) as u64 ^ SIGN
        };
    }
    macro_rules! float {
        ($type:ty) => {{
            let value = f64::from(bytemuck::pod_read_unaligned::<$type>(cell));
            if value.is_nan() {
                cell.copy_from_slice(&<$type>::INFINITY.to_ne_bytes());
                return u64::MAX;
            }
            if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | SIGN }
        }};
    }
    match dtype {
        DType::Int8 => integer!(i8),
        DType::Int16 => integer!(i16),
        DType::Int32 => integer!(i32),
        DType::Int64 => integer!(i64),
        DType::UInt16 => integer!(u16),
        DType::UInt32 => integer!(u32),
        DType::Float16 => float!(half::f16),
        DType::Float32 => float!(f32),
        DType::Float64 => float!(f64),
        _ => cell.iter().take(8).fold(0, |key, byte| key << 8 | u64::from(*byte)),
    }
}
