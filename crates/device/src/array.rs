use sourcebook_core::{Array, DType, Result};

use crate::Buffer;

/// A [`Buffer`] that holds an array in C order, with its shape and type.
#[derive(Debug)]
pub struct DeviceArray {
    pub(crate) buffer: Buffer,
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
}

impl DeviceArray {
    /// The type of the elements.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements' bytes.
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// The elements' bytes.
    pub fn into_buffer(self) -> Buffer {
        self.buffer
    }

    /// A copy on the host.
    ///
    /// # Errors
    ///
    /// Those of [`Buffer::read`].
    pub fn read(&self) -> Result<Array> {
        self.buffer.read(&self.shape, self.dtype.clone())
    }
}
