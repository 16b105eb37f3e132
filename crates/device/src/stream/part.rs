//! One step of a stream, and what produces the steps.

use sourcebook_core::{Error, ErrorKind, Result};

use crate::{DeviceArray, Uploader};

/// One step of a stream: an array's partition, the columns of a table's, or the arrays of a batch.
#[derive(Debug)]
pub struct Part {
    pub(super) arrays: Vec<DeviceArray>,
    pub(super) names: Vec<String>,
}

impl Part {
    /// The arrays, in order.
    pub fn arrays(&self) -> &[DeviceArray] {
        &self.arrays
    }

    /// The arrays, in order.
    pub fn into_arrays(self) -> Vec<DeviceArray> {
        self.arrays
    }

    /// The only array, or an error if there are more.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) unless the part has exactly one array.
    pub fn into_array(self) -> Result<DeviceArray> {
        let count = self.arrays.len();
        let several = |_| Error::invalid_argument(format!("the part has {count} arrays, not one"));
        <[_; 1]>::try_from(self.arrays).map(|[array]| array).map_err(several)
    }

    /// The arrays' names if they are columns, or else nothing.
    pub fn column_names(&self) -> &[String] {
        &self.names
    }

    /// The column of this name.
    ///
    /// # Errors
    ///
    /// [`UnknownName`](ErrorKind::UnknownName) if there is no such column.
    pub fn column(&self, name: &str) -> Result<&DeviceArray> {
        let position = self.names.iter().position(|candidate| candidate == name);
        let unknown = || Error::unknown_name("column", name, &self.names);
        position.map(|position| &self.arrays[position]).ok_or_else(unknown)
    }
}

/// Reads a little more and starts sending it, and gives the parts that this completes. `None` is the end.
pub(super) type Feed<'a> = Box<dyn FnMut(&mut Uploader) -> Result<Option<Vec<Part>>> + Send + 'a>;

/// Names the partition in an error of making its buffer.
pub(super) fn in_partition(index: usize, error: Error) -> Error {
    match error.kind() {
        ErrorKind::TooLarge => {
            let cause =
                format!("partition {index}: {error}; set `chunks` to make partitions smaller");
            Error::new(ErrorKind::TooLarge, cause)
        }
        _ => error.at(format!("partition {index}")),
    }
}
