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
    Error::invalid_data(format!("it inflates past its size of {size} bytes")).with_source(NoRoom)
}

/// Whether decoding might succeed with more room.
pub(crate) fn is_too_long(error: &Error) -> bool {
    std::error::Error::source(error).is_some_and(|source| source.is::<NoRoom>())
}

#[derive(Debug, thiserror::Error)]
#[error("there is no room for the decoded data")]
struct NoRoom;
