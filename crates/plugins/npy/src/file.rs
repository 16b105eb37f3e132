use std::ops::Range;

use sourcebook_core::plugin::Region;
use sourcebook_core::plugin::storage::{Object, Storage};
use sourcebook_core::{Error, Result};

use crate::header::{FIRST_READ, FirstHeader, Header};
use crate::{archive, fortran};

/// One stored array: a `.npy` file, or a member of an `.npz`.
pub(crate) struct NpyFile {
    pub(crate) object: Object,
    pub(crate) header: Header,
}

impl NpyFile {
    pub(crate) fn open(
        storage: &Storage,
        mut object: Object,
        key: Option<&str>,
        first: &FirstHeader,
    ) -> Result<Self> {
        let mut start = object.read_start(FIRST_READ)?;
        if archive::is_zip(&start) {
            object = archive::open_member(storage, &object, key)?;
            start = object.read_start(FIRST_READ)?;
        } else if let Some(key) = key {
            return Err(Error::invalid_argument(format!(
                "`key` is '{key}', but this is not an .npz archive"
            )));
        }
        let header = first.read(&object, &start).map_err(|error| error.at(&object))?;
        Ok(Self { object, header })
    }

    /// Fills `out` with elements of this array, counted in C order.
    pub(crate) fn read(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let Header { stored, shape, is_transposed, data_offset } = &self.header;
        let size = stored.dtype().size();
        if *is_transposed {
            let mut filled = 0;
            for region in Region::cover(shape, elements) {
                let len = region.count() * size;
                fortran::read(&self.object, &self.header, region, &mut out[filled..][..len])?;
                filled += len;
            }
        } else {
            self.object.read_at(data_offset + (elements.start * size) as u64, out)?;
        }
        stored.make_native(out);
        Ok(())
    }
}
