//! What every exported node has in common.

use sourcebook_hdf5_write::{Compression, Options};

/// The path of the node that holds the data.
pub(super) const PATH: &str = "/data";

pub(super) fn options() -> Options {
    Options::new().compression(Compression::zlib())
}
