//! The errors that several codecs share.

use sourcebook_core::Error;

/// Why a compressed stream could not be decompressed.
pub(crate) enum StreamError {
    TooLong,
    Damaged,
}

impl StreamError {
    pub(crate) fn too_long_if(is_too_long: bool) -> Self {
        if is_too_long { Self::TooLong } else { Self::Damaged }
    }
}

pub(crate) fn too_long(size: usize) -> Error {
    Error::invalid_data(format!("it inflates past its size of {size} bytes"))
}
