//! szip, the Rice coding of CCSDS 121, as HDF5 frames it.

use hdf5_reader::filters::szip::decompress_with_limit;
use sourcebook_core::plugin::guarded;
use sourcebook_core::{Error, Result};

use crate::buffer::{Limits, Scratch};

/// The settings of szip: its options, the pixels in a block, their bits, and the pixels in a line.
#[derive(Clone, Copy, Debug)]
pub struct Szip([u32; 4]);

impl Szip {
    /// From the values of the HDF5 filter.
    pub fn new(values: &[u32]) -> Result<Self> {
        let damaged = |_| Error::invalid_data("the settings of its szip filter are damaged");
        values.try_into().map(Self).map_err(damaged)
    }

    pub(crate) fn decode(&self, input: &[u8], limits: Limits, out: &mut Scratch) -> Result<usize> {
        let decoded = guarded(|| Ok(decompress_with_limit(input, &self.0, limits.max_bytes).ok()));
        let decoded = decoded.ok().flatten();
        out.0 = decoded.ok_or_else(|| Error::invalid_data("its szip data is damaged"))?;
        Ok(out.0.len())
    }
}
