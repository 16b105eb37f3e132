//! The type of a dataset's elements when it is read as an array.

use sourcebook_core::{Array, DType, Error, ErrorKind, Result};

use super::Dataset;

/// An array of references is read through when it is opened, to find its longest path.
const MAX_REFERENCES: usize = 1 << 26;
const PIECE_BYTES: usize = 1 << 20;

impl Dataset {
    /// Text is as wide as its longest value can be.
    pub fn array_type(&self) -> Result<DType> {
        let width = match self.reference_width.get() {
            Some(width) => *width,
            None => self.longest_reference().map_err(|error| self.locate(error))?,
        };
        self.reference_width.get_or_init(|| width);
        let stored = self.element.stored.dtype();
        let converted = self.element.logical.element_type(stored, width);
        Ok(converted.map_err(|error| error.at(&self.place))?.unwrap_or_else(|| stored.clone()))
    }

    fn longest_reference(&self) -> Result<usize> {
        let mut longest = 1;
        if !self.element.logical.has_references() {
            return Ok(longest);
        }
        let count = self.rows() * self.row_elements();
        if count > MAX_REFERENCES {
            let cause = format!("it has {count} references, and at most {MAX_REFERENCES} are read");
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        let stored = self.element.stored.dtype();
        let mut start = 0;
        while start < count {
            let end = self.piece_end(start, PIECE_BYTES).clamp(start + 1, count);
            let mut values = Array::zeros(stored.clone(), &[end - start])?;
            self.read(start..end, values.as_bytes_mut())?;
            longest =
                longest.max(self.element.logical.longest_reference(stored, values.as_bytes())?);
            start = end;
        }
        Ok(longest)
    }
}
