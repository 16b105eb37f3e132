use sourcebook_core::plugin::{c_strides, copy_strided};
use sourcebook_core::{Array, Result};

use crate::header::Header;

/// The array in a whole `.npy` file that is in memory.
///
/// # Errors
///
/// [`InvalidData`](sourcebook_core::ErrorKind::InvalidData) if the file is damaged, and
/// [`Unsupported`](sourcebook_core::ErrorKind::Unsupported) if it holds pickles.
pub fn decode(file: &[u8]) -> Result<Array> {
    let Header { stored, shape, is_transposed, data_offset } = Header::of_file(file)?;
    let size = stored.dtype().size();
    let mut array = Array::zeros(stored.dtype().clone(), &shape)?;
    let in_array = c_strides(&shape, size);
    let mut in_file = in_array.clone();
    if is_transposed {
        in_file = c_strides(&Vec::from_iter(shape.iter().rev().copied()), size);
        in_file.reverse();
    }
    let data = &file[data_offset as usize..];
    copy_strided(&shape, size, (data, &in_file), (array.as_bytes_mut(), &in_array));
    stored.make_native(array.as_bytes_mut());
    Ok(array)
}
