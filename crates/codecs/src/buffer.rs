//! The buffer that a codec decodes into, the limits on its output, and what it reports of that output.

use sourcebook_core::{Error, ErrorKind, Result};

use crate::error::too_long;

/// A reusable buffer whose old contents do not matter.
#[derive(Default)]
pub struct Scratch(pub(crate) Vec<u8>);

impl Scratch {
    /// The first `len` bytes. The buffer grows if it is shorter, and fails if memory runs out.
    pub fn take(&mut self, len: usize) -> Result<&mut [u8]> {
        if len > self.0.len() {
            self.0 = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| {
                let cause = format!("there is no memory for its {len} bytes");
                Error::new(ErrorKind::OutOfMemory, cause)
            })?;
        }
        Ok(&mut self.0[..len])
    }
}

/// What a codec is allowed to produce.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) max_bytes: usize,
    /// Elements of this size may stay shuffled.
    pub(crate) planes_of: Option<usize>,
}

impl Limits {
    pub(crate) fn check(self, len: usize) -> Result<usize> {
        if len > self.max_bytes { Err(too_long(self.max_bytes)) } else { Ok(len) }
    }
}

/// What a codec produced.
pub(crate) struct Output {
    pub(crate) len: usize,
    /// The size of the blocks, if each is still shuffled.
    pub(crate) shuffled_blocks: Option<usize>,
}

impl Output {
    pub(crate) fn plain(len: usize) -> Self {
        Self { len, shuffled_blocks: None }
    }
}
