//! Moves an array's memory to and from `Vec` and `ndarray`, and casts its elements.

use ndarray::{ArrayView, Dimension};

use super::element::sealed::Plain;
use super::element::with_element;
use super::memory::Buffer;
use super::{Array, Element};
use crate::dtype::Shape;
use crate::plugin::{c_strides, parallel};
use crate::{Data, Error, Result};

/// How many elements one thread casts at a time.
const CAST_PIECE: usize = 1 << 20;

impl Array {
    /// An array that takes over `values`, which are in C order. Nothing is copied.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the values do not fill the shape, and
    /// [`TooLarge`](crate::ErrorKind::TooLarge) if no array can have that shape.
    pub fn from_vec<T: Element>(shape: &[usize], values: Vec<T>) -> Result<Self> {
        Self::from_buffer(T::DTYPE, shape, Buffer::from_vec(T::into_stored_vec(values)))
    }

    /// The elements in C order, without a copy. Dates and durations are given as `i64`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the elements are not of type `T`. Use
    /// [`cast`](Self::cast) to convert them.
    pub fn into_vec<T: Element>(self) -> Result<Vec<T>> {
        self.require::<T>()?;
        Ok(T::from_stored_vec(self.into_buffer().into_vec()))
    }

    /// An owned [`ndarray`] array, without a copy. Dates and durations are given as `i64`.
    ///
    /// ```
    /// use sourcebook_core::Array;
    /// use sourcebook_core::ndarray::{Array2, array};
    ///
    /// let read = Array::from_vec(&[2, 2], vec![1.0f32, 2.0, 3.0, 4.0])?;
    /// let matrix: Array2<f32> = read.into_ndarray()?;
    /// assert_eq!(matrix, array![[1.0, 2.0], [3.0, 4.0]]);
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the elements are not of type `T`, or
    /// if `D` has another number of axes. [`ArrayD`](ndarray::ArrayD) takes any number.
    pub fn into_ndarray<T: Element, D: Dimension>(self) -> Result<ndarray::Array<T, D>> {
        let shape = self.dimension::<T, D>()?;
        ndarray::Array::from_shape_vec(shape, self.into_vec()?).map_err(Error::internal)
    }

    /// The same values as elements of type `T`, converted on all cores. If they have that type
    /// already, nothing is copied.
    ///
    /// An integer never changes its value, and a float becomes an integer only if it is whole. A float
    /// is rounded to the nearest value of a narrower float type. `false` and `true` are 0 and 1.
    ///
    /// ```
    /// use sourcebook_core::Array;
    ///
    /// let counts = Array::from_vec(&[3], vec![7i64, 200, 300])?;
    /// assert_eq!(counts.clone().cast::<f32>()?.into_vec::<f32>()?, [7.0, 200.0, 300.0]);
    ///
    /// let error = counts.cast::<u8>().unwrap_err();
    /// assert_eq!(error.to_string(), "the int64 value 300 at [2] does not fit uint8");
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the elements are not numbers, or at
    /// the first value that `T` cannot hold. [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the
    /// result would not fit beside this array.
    pub fn cast<T: Element>(self) -> Result<Self> {
        if *self.dtype() == T::DTYPE {
            return Ok(self);
        }
        with_element!(self.dtype(), Old => self.converted::<Old, T>(), _ => {
            let cause = format!("an array of {} cannot be cast to {}", self.dtype(), T::DTYPE);
            Err(Error::invalid_argument(cause))
        })
    }

    fn converted<Old: Element, New: Element>(&self) -> Result<Self> {
        let mut result = Self::zeros(New::DTYPE, self.shape())?;
        let inputs = self.as_bytes().chunks(CAST_PIECE * size_of::<Old>());
        let outputs = result.as_bytes_mut().chunks_mut(CAST_PIECE * size_of::<New>());
        parallel::map(inputs.zip(outputs).enumerate(), |(piece, (input, output))| {
            let values = bytemuck::cast_slice::<u8, <Old as Plain>::Stored>(input);
            let slots = output.chunks_exact_mut(size_of::<New>());
            for (index, (value, slot)) in values.iter().zip(slots).enumerate() {
                let number = Old::from_stored(*value).to_number();
                let Some(new) = New::from_number(number) else {
                    let index = self.index_of(piece * CAST_PIECE + index);
                    return Err(Error::invalid_argument(format!(
                        "the {} value {number} at {index:?} does not fit {}",
                        Old::DTYPE,
                        New::DTYPE
                    )));
                };
                slot.copy_from_slice(bytemuck::bytes_of(&new));
            }
            Ok(())
        })?;
        Ok(result)
    }

    /// The index on each axis of the element at a position in C order.
    fn index_of(&self, position: usize) -> Vec<usize> {
        let strides = c_strides(self.shape(), 1);
        self.shape().iter().zip(strides).map(|(len, stride)| position / stride % len).collect()
    }

    /// The shape as `ndarray` spells it, if the array is what `T` and `D` describe.
    fn dimension<T: Element, D: Dimension>(&self) -> Result<D> {
        let axes = self.shape().len();
        if let Some(wanted) = D::NDIM.filter(|wanted| *wanted != axes) {
            let count = |axes: usize| format!("{axes} {}", if axes == 1 { "axis" } else { "axes" });
            return Err(Error::invalid_argument(format!(
                "the array holds {} on {}, of shape {}, not {} on {}",
                self.dtype(),
                count(axes),
                Shape(self.shape()),
                T::DTYPE,
                count(wanted)
            )));
        }
        let mut dimension = D::zeros(axes);
        for (axis, len) in self.shape().iter().enumerate() {
            dimension[axis] = *len;
        }
        Ok(dimension)
    }
}

/// As [`Array::into_ndarray`].
impl<T: Element, D: Dimension> TryFrom<Array> for ndarray::Array<T, D> {
    type Error = Error;

    fn try_from(array: Array) -> Result<Self> {
        array.into_ndarray()
    }
}

/// As [`Data::into_array`], and then [`Array::into_ndarray`].
impl<T: Element, D: Dimension> TryFrom<Data> for ndarray::Array<T, D> {
    type Error = Error;

    fn try_from(data: Data) -> Result<Self> {
        data.into_array()?.into_ndarray()
    }
}

/// As [`Array::view`], with a fixed number of axes if `D` has one.
impl<'a, T: Element, D: Dimension> TryFrom<&'a Array> for ArrayView<'a, T, D> {
    type Error = Error;

    fn try_from(array: &'a Array) -> Result<Self> {
        Self::from_shape(array.dimension::<T, D>()?, array.as_slice()?).map_err(Error::internal)
    }
}

/// As [`Array::into_vec`].
impl<T: Element> TryFrom<Array> for Vec<T> {
    type Error = Error;

    fn try_from(array: Array) -> Result<Self> {
        array.into_vec()
    }
}

/// Takes over the memory of an array in C order, and copies any other.
impl<T: Element, D: Dimension> TryFrom<ndarray::Array<T, D>> for Array {
    type Error = Error;

    fn try_from(array: ndarray::Array<T, D>) -> Result<Self> {
        if !array.is_standard_layout() {
            return array.view().try_into();
        }
        let shape = array.raw_dim();
        // An array that was sliced in place still owns the elements around it.
        let (mut values, first) = array.into_raw_vec_and_offset();
        values.drain(..first.unwrap_or(0));
        values.truncate(shape.size());
        Self::from_vec(&shape.as_array_view().to_vec(), values)
    }
}

/// Copies the elements into C order.
impl<T: Element, D: Dimension> TryFrom<ArrayView<'_, T, D>> for Array {
    type Error = Error;

    fn try_from(view: ArrayView<'_, T, D>) -> Result<Self> {
        let mut array = Self::zeros(T::DTYPE, view.shape())?;
        array.view_mut()?.assign(&view.into_dyn());
        Ok(array)
    }
}

/// An array of one axis, without a copy.
impl<T: Element> TryFrom<Vec<T>> for Array {
    type Error = Error;

    fn try_from(values: Vec<T>) -> Result<Self> {
        Self::from_vec(&[values.len()], values)
    }
}
