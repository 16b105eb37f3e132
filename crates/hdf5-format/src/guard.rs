//! Calls into `hdf5-reader`, which parses a few structures of fixed form for us.

use hdf5_reader::io::Cursor;
use sourcebook_core::plugin::guarded;
use sourcebook_core::{Error, Result};

/// Runs one of that crate's parsers, and turns its errors and any panic into ours.
pub(crate) fn parse_guarded<'a, T>(
    what: &str,
    bytes: &'a [u8],
    parse: impl FnOnce(&mut Cursor<'a>) -> hdf5_reader::error::Result<T>,
) -> Result<T> {
    guarded(|| {
        parse(&mut Cursor::new(bytes)).map_err(|error| {
            Error::invalid_data(format!("its {what} is cut short or damaged: {error}"))
        })
    })
}
