//! How little of an image is enough for its caller. Only a JPEG's decoder can save work by it.

use crate::geometry::Size;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Needs {
    /// How many rows from the top are used. The others may be left undecoded.
    pub(crate) rows: u32,
    /// The image may be decoded smaller by up to this factor on each axis.
    pub(crate) reduction: u32,
}

impl Needs {
    pub(crate) const EVERYTHING: Self = Self { rows: u32::MAX, reduction: 1 };
}

/// What was decoded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decoded {
    /// The size of the image in its file.
    pub(crate) size: Size,
    /// Each decoded pixel stands for a square of this many stored pixels on a side.
    pub(crate) reduction: u32,
}
