//! A dataset's extent, apart from the rest of its header.

use sourcebook_core::Result;

use super::file::File;
use crate::cursor::damaged;
use crate::dataspace::Dataspace;
use crate::header::Header;
use crate::header::kind::DATASPACE;
use crate::layout::Chunking;

impl File {
    /// The shape of the dataset that has this header, or `None` for the null dataspace.
    pub fn extent(&self, header: &Header) -> Result<Option<Vec<usize>>> {
        Ok(self.dataspace(header)?.map(|space| space.shape))
    }

    /// As [`File::extent`], with how far each axis may grow.
    pub fn dataspace(&self, header: &Header) -> Result<Option<Dataspace>> {
        let message = self.message(header, DATASPACE)?.ok_or_else(|| damaged("object header"))?;
        Dataspace::parse(&message, self.widths())
    }
}

impl Chunking {
    /// The axes along which the dataset may grow without a limit.
    pub fn unlimited_axes(&self) -> Vec<usize> {
        (0..self.limits.len()).filter(|axis| self.limits[*axis].is_none()).collect()
    }

    /// Numbers the chunks as if an unlimited axis had grown to this length.
    pub fn extend(&mut self, axis: usize, len: usize) {
        self.whole[axis] = len;
    }
}
