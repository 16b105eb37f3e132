//! Streams of arrays into device buffers. They need no thread: the driver sends one part while the
//! caller's thread reads the next.

mod array;
mod column;
mod part;
mod table;

use std::collections::VecDeque;
use std::fmt;
use std::iter::FusedIterator;

use sourcebook_core::{Array, ErrorKind, Result, Source};

use self::part::Feed;
pub use self::part::Part;
use crate::{Device, DeviceArray, Uploader, driver};

/// A stream of [`Part`]s. It reads ahead while a part is being sent, and ends after its first error.
#[must_use = "a stream reads nothing until it is iterated"]
pub struct Parts<'a> {
    running: Option<(Feed<'a>, Uploader)>,
    ready: VecDeque<Result<Part>>,
    /// How many parts the last read completed. They are held back, so that their bytes arrive
    /// during the next read.
    newest: usize,
}

/// Streams each partition of an array, or the numeric columns of each partition of a table.
///
/// # Errors
///
/// For a table, those of [`columns_to_device`]. The iterator gives the errors of reading and of OpenCL.
pub fn to_device(source: &Source, device: &Device) -> Result<Parts<'static>> {
    match source.schema().dtype() {
        Some(dtype) => Parts::new(array::feed(source, dtype), device),
        None => columns_to_device(source, table::numeric_columns(source)?, device),
    }
}

/// Streams these columns of each partition of a table or of a record array, each into its own buffer.
///
/// They must be numbers, booleans or fixed-size lists of those. A missing float becomes NaN, and any
/// other missing value is an error.
///
/// # Errors
///
/// [`UnknownName`](ErrorKind::UnknownName) if there is no such column, and an error that names a column
/// whose type a buffer cannot hold. The iterator gives the errors of reading and of OpenCL.
pub fn columns_to_device<S: Into<String>>(
    source: &Source,
    columns: impl IntoIterator<Item = S>,
    device: &Device,
) -> Result<Parts<'static>> {
    Parts::new(table::feed(source, columns.into_iter().map(Into::into).collect())?, device)
}

/// Streams any groups of arrays, such as the pixels and labels of image batches.
///
/// # Errors
///
/// The iterator gives the errors of `groups`, and those of [`Uploader::send`].
pub fn arrays_to_device<'a, G: IntoIterator<Item = Array>>(
    groups: impl IntoIterator<Item = Result<G>, IntoIter: Send + 'a>,
    device: &Device,
) -> Result<Parts<'a>> {
    let mut groups = groups.into_iter();
    let feed = move |uploader: &mut Uploader| {
        let Some(group) = groups.next().transpose()? else { return Ok(None) };
        let send = |array: Array| {
            let dtype = array.dtype().clone();
            let shape = array.shape().to_vec();
            Ok(DeviceArray { buffer: uploader.send(array.as_bytes())?, dtype, shape })
        };
        let arrays = group.into_iter().map(send).collect::<Result<_>>()?;
        Ok(Some(vec![Part { arrays, names: Vec::new() }]))
    };
    Parts::new(Box::new(feed), device)
}

impl<'a> Parts<'a> {
    fn new(feed: Feed<'a>, device: &Device) -> Result<Self> {
        driver::require_own_process()?;
        Ok(Self { running: Some((feed, Uploader::new(device))), ready: VecDeque::new(), newest: 0 })
    }

    fn advance(&mut self) {
        let Some((feed, uploader)) = &mut self.running else { return };
        match driver::require_own_process().and_then(|()| feed(uploader)) {
            Ok(Some(parts)) => {
                self.newest = parts.len();
                self.ready.extend(parts.into_iter().map(Ok));
            }
            Ok(None) => self.running = None,
            Err(error) => {
                self.running = None;
                // Other errors wait their turn, behind the parts that were read whole.
                if error.kind() == ErrorKind::Interrupted {
                    self.ready.clear();
                }
                self.ready.push_back(Err(error));
            }
        }
    }
}

impl Iterator for Parts<'_> {
    type Item = Result<Part>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.len() <= self.newest && self.running.is_some() {
            self.advance();
        }
        self.ready.pop_front()
    }
}

impl FusedIterator for Parts<'_> {}

impl fmt::Debug for Parts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parts").field("ready", &self.ready).finish_non_exhaustive()
    }
}
