use std::fmt;

use bytemuck::checked::{try_cast_slice, try_cast_slice_mut};
use ndarray::{ArrayViewD, ArrayViewMutD};

use super::Element;
use super::memory::Buffer;
use crate::dtype::Shape;
use crate::plugin::copy_strided;
use crate::{DType, Error, ErrorKind, Record, Result};

/// An n-dimensional array whose element type is known at run time.
///
/// It owns its memory, which is in C order and this machine's byte order. You can borrow the elements
/// with [`view`](Self::view) and [`as_slice`](Self::as_slice), or take them with
/// [`into_ndarray`](Self::into_ndarray) and [`into_vec`](Self::into_vec). None of these copies them.
///
/// ```
/// use sourcebook_core::Array;
///
/// let array = Array::from_slice(&[2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
/// assert_eq!(array.view::<f32>()?[[1, 0]], 3.0);
/// assert!(array.view::<i32>().is_err());
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Array {
    dtype: DType,
    shape: Vec<usize>,
    buffer: Buffer,
}

/// The size of an array in bytes, if it can be addressed even with its empty axes left out.
pub(crate) fn byte_len(dtype: &DType, shape: &[usize]) -> Result<usize> {
    let span = shape.iter().try_fold(dtype.size().max(1), |n, len| n.checked_mul(*len.max(&1)));
    if span.is_none_or(|bytes| bytes > isize::MAX as usize) {
        let message = format!("an array of shape {} and type {dtype} is too large", Shape(shape));
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok(shape.iter().product::<usize>() * dtype.size())
}

fn require_len(dtype: &DType, shape: &[usize], found: usize) -> Result<()> {
    let expected = byte_len(dtype, shape)?;
    if found == expected {
        return Ok(());
    }
    let shape = Shape(shape);
    Err(Error::invalid_argument(format!(
        "an array of shape {shape} and type {dtype} takes {expected} bytes, not {found}"
    )))
}

impl Array {
    /// An array of zeros.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) if it would not fit in memory, and
    /// [`TooLarge`](ErrorKind::TooLarge) if no array can have that shape.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let buffer = Buffer::zeroed_for(&dtype, byte_len(&dtype, shape)?)?;
        Ok(Self { dtype, shape: shape.to_vec(), buffer })
    }

    /// A copy of `values`, which are in C order.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the values do not fill the shape, and those of
    /// [`zeros`](Self::zeros).
    pub fn from_slice<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        Self::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(values))
    }

    /// A copy of `bytes`, which are in C order and this machine's byte order.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the bytes do not fill the shape, and those of
    /// [`zeros`](Self::zeros).
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        require_len(&dtype, shape, bytes.len())?;
        let mut array = Self::zeros(dtype, shape)?;
        array.buffer.copy_from_slice(bytes);
        Ok(array)
    }

    pub(super) fn from_buffer(dtype: DType, shape: &[usize], buffer: Buffer) -> Result<Self> {
        require_len(&dtype, shape, buffer.len())?;
        Ok(Self { dtype, shape: shape.to_vec(), buffer })
    }

    pub(super) fn into_buffer(self) -> Buffer {
        self.buffer
    }

    /// The type of the elements.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The length of the first axis. An array with no axes counts as one row.
    pub fn num_rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The elements' bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer
    }

    /// The elements' bytes, to change.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    /// The elements in C order, without a copy. Dates and durations are viewed as `i64`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the elements are not of type `T`, and
    /// [`InvalidData`](ErrorKind::InvalidData) if a `bool` is stored as neither 0 nor 1.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.require::<T>()?;
        try_cast_slice(&self.buffer).map_err(Error::invalid_data)
    }

    /// An [`ndarray`] view, without a copy.
    ///
    /// # Errors
    ///
    /// Those of [`as_slice`](Self::as_slice).
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        ArrayViewD::from_shape(self.shape(), self.as_slice()?).map_err(Error::internal)
    }

    /// A mutable [`ndarray`] view, without a copy.
    ///
    /// # Errors
    ///
    /// Those of [`as_slice`](Self::as_slice).
    pub fn view_mut<T: Element>(&mut self) -> Result<ArrayViewMutD<'_, T>> {
        self.require::<T>()?;
        let values = try_cast_slice_mut(&mut self.buffer).map_err(Error::invalid_data)?;
        ArrayViewMutD::from_shape(&*self.shape, values).map_err(Error::internal)
    }

    /// Copies some fields of each record into `out`, packed as `target` says.
    pub(crate) fn copy_fields(&self, fields: &[usize], target: &Record, out: &mut [u8]) {
        let Some(record) = self.dtype.as_record() else { return };
        let count = [self.shape.iter().product()];
        for (&index, to) in fields.iter().zip(target.fields()) {
            if count != [0] {
                let from = (&self.buffer[record.fields()[index].offset..], &[record.size()][..]);
                copy_strided(&count, to.size(), from, (&mut out[to.offset..], &[target.size()]));
            }
        }
    }

    pub(super) fn require<T: Element>(&self) -> Result<()> {
        let is_time = matches!(self.dtype, DType::DateTime(_) | DType::TimeDelta(_));
        if self.dtype == T::DTYPE || (is_time && T::DTYPE == DType::Int64) {
            return Ok(());
        }
        Err(Error::invalid_argument(format!("the array holds {}, not {}", self.dtype, T::DTYPE)))
    }
}

/// Compares bytes, so that NaN equals NaN.
impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        self.dtype == other.dtype && self.shape == other.shape && *self.buffer == *other.buffer
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({}, {})", self.dtype, Shape(&self.shape))
    }
}
