use std::ops::Range;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{Args, ArrayRequest, c_strides};
use sourcebook_core::{Error, Result};

use crate::archive;
use crate::header::{FIRST_READ, FirstHeader, Header};

/// One stored array: a `.npy` file, or a member of an `.npz`.
pub(crate) struct NpyFile {
    pub(crate) object: Object,
    pub(crate) header: Header,
}

impl NpyFile {
    pub(crate) fn open(
        args: &Args,
        mut object: Object,
        key: Option<&str>,
        first: &FirstHeader,
    ) -> Result<Self> {
        let mut start = object.read_start(FIRST_READ)?;
        if archive::is_zip(&start) {
            object = archive::open_member(args, &object, key)?;
            start = object.read_start(FIRST_READ)?;
        } else if let Some(key) = key {
            return Err(Error::invalid_argument(format!(
                "`key` is '{key}', but this is not an .npz archive"
            )));
        }
        let header = first.read(&object, &start).map_err(|error| error.in_file(&object))?;
        Ok(Self { object, header })
    }

    /// Fills `out` with elements of this array, counted in C order.
    pub(crate) fn read(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let Header { stored, shape, is_transposed, data_offset } = &self.header;
        if *is_transposed {
            let read = |request: &ArrayRequest, out: &mut [u8]| self.read_slice(request, out);
            return ArrayRequest::read_range(shape, elements, out, &read);
        }
        self.object.read_at(data_offset + (elements.start * stored.dtype().size()) as u64, out)?;
        stored.make_native(out);
        Ok(())
    }

    pub(crate) fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        let Header { stored, shape, is_transposed, data_offset } = &self.header;
        // An array in Fortran order is one in C order with its axes reversed.
        let in_file_order = |mut lengths: Vec<usize>| {
            if *is_transposed {
                lengths.reverse();
            }
            lengths
        };
        let strides =
            in_file_order(c_strides(&in_file_order(shape.clone()), stored.dtype().size()));
        request.read_contiguous(&self.object, *data_offset, &strides, out)?;
        stored.make_native(out);
        Ok(())
    }
}
