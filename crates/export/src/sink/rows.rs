//! Every format but `.npy` writes row by row, and a stream cuts rows that are larger than a block.

use sourcebook_core::{Array, Data, Error, ErrorKind, Result, Schema};

use super::Sink;

/// The most values in a row of a table format.
const MAX_ROW_VALUES: usize = 1 << 26;

pub(super) fn check_width(schema: &Schema) -> Result<()> {
    let values: usize =
        schema.shape().unwrap_or_default().iter().skip(1).map(|len| len.max(&1)).product();
    if values > MAX_ROW_VALUES {
        let cause = format!(
            "a row of {values} values is past the limit of {MAX_ROW_VALUES} for this format; \
             export to .npy, or one partition at a time"
        );
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    Ok(())
}

/// Joins the blocks of a large row before it passes them on.
pub(super) struct WholeRows<'a> {
    sink: Box<dyn Sink + 'a>,
    row_shape: Vec<usize>,
    /// The row that is being joined, and how many of its bytes have come.
    partial: Option<(Array, usize)>,
}

impl<'a> WholeRows<'a> {
    pub(super) fn new(sink: Box<dyn Sink + 'a>, schema: &Schema) -> Self {
        let row_shape =
            schema.shape().and_then(|shape| shape.get(1..)).unwrap_or_default().to_vec();
        Self { sink, row_shape, partial: None }
    }
}

impl Sink for WholeRows<'_> {
    fn write(&mut self, data: Data) -> Result<()> {
        let part = match data {
            Data::Array(array)
                if array.shape().get(1..).is_some_and(|shape| shape != self.row_shape) =>
            {
                array
            }
            whole_rows => return self.sink.write(whole_rows),
        };
        let (mut row, mut filled) = match self.partial.take() {
            Some(partial) => partial,
            None => (Array::zeros(part.dtype().clone(), &[&[1], &self.row_shape[..]].concat())?, 0),
        };
        row.as_bytes_mut()[filled..][..part.as_bytes().len()].copy_from_slice(part.as_bytes());
        filled += part.as_bytes().len();
        if filled == row.as_bytes().len() {
            return self.sink.write(row.into());
        }
        self.partial = Some((row, filled));
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<usize> {
        self.sink.finish()
    }
}
