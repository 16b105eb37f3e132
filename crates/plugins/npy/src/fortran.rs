//! Reads a box of a Fortran-ordered file into C order, one cache-sized tile at a time.

use sourcebook_core::Result;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{Region, c_strides, copy_strided};

use crate::header::Header;

const TILE_BYTES: usize = 256 << 10;
/// Each tile costs a round trip.
const REMOTE_TILE_BYTES: usize = 8 << 20;
/// Reading through a gap up to this size is cheaper than another read.
const MAX_GAP: usize = 4096;
/// A tile's first axis is halved only when it holds this many bytes for each index of any other.
const FIRST_AXIS_BIAS: usize = 64;

pub(crate) fn read(object: &Object, header: &Header, region: Region, out: &mut [u8]) -> Result<()> {
    let size = header.stored.dtype().size();
    let steps =
        header.shape.iter().scan(size, |step, len| Some(std::mem::replace(step, *step * len)));
    let file_strides = steps.collect();
    let out_strides = c_strides(&region.shape, size);
    let data_offset = header.data_offset;
    Tiler { object, data_offset, size, file_strides, out_strides, scratch: Vec::new() }
        .fill(region, out)
}

struct Tiler<'a> {
    object: &'a Object,
    data_offset: u64,
    size: usize,
    file_strides: Vec<usize>,
    out_strides: Vec<usize>,
    scratch: Vec<u8>,
}

impl Tiler<'_> {
    /// `out` starts at the tile's first element.
    fn fill(&mut self, mut tile: Region, out: &mut [u8]) -> Result<()> {
        let (run_axes, run_bytes) = self.run_of(&tile.shape);
        let runs: usize = tile.shape[run_axes..].iter().product();
        let weight = |&axis: &usize| match axis {
            0 => tile.shape[0] * self.size / FIRST_AXIS_BIAS,
            _ => tile.shape[axis],
        };
        let longest = (0..tile.shape.len()).filter(|&axis| tile.shape[axis] > 1).max_by_key(weight);
        let most = if self.object.is_remote() { REMOTE_TILE_BYTES } else { TILE_BYTES };
        let Some(axis) = longest.filter(|_| runs * run_bytes > most) else {
            return self.copy(&tile, run_axes, run_bytes, out);
        };
        let mut second = tile.clone();
        let half = tile.shape[axis] / 2;
        tile.shape[axis] = half;
        second.shape[axis] -= half;
        second.origin[axis] += half;
        self.fill(tile, out)?;
        self.fill(second, &mut out[half * self.out_strides[axis]..])
    }

    /// How many leading axes one read covers, and how many bytes that takes.
    fn run_of(&self, shape: &[usize]) -> (usize, usize) {
        let mut bytes = self.size;
        for (axis, (len, step)) in shape.iter().zip(&self.file_strides).enumerate() {
            if *len > 1 && step - bytes > MAX_GAP {
                return (axis, bytes);
            }
            bytes += (len - 1) * step;
        }
        (shape.len(), bytes)
    }

    fn copy(
        &mut self,
        tile: &Region,
        run_axes: usize,
        run_bytes: usize,
        out: &mut [u8],
    ) -> Result<()> {
        let first: usize =
            tile.origin.iter().zip(&self.file_strides).map(|(at, step)| at * step).sum();
        let mut offsets = vec![self.data_offset + first as u64];
        let mut strides = self.file_strides.clone();
        for (stride, len) in strides.iter_mut().zip(&tile.shape).skip(run_axes) {
            let step = std::mem::replace(stride, offsets.len() * run_bytes) as u64;
            let shifted = |index| offsets.iter().map(move |offset| offset + index * step);
            offsets = (0..*len as u64).flat_map(shifted).collect();
        }
        self.scratch.resize(offsets.len() * run_bytes, 0);
        let mut ranges: Vec<_> =
            offsets.into_iter().zip(self.scratch.chunks_exact_mut(run_bytes)).collect();
        self.object.read_ranges(&mut ranges)?;
        copy_strided(&tile.shape, self.size, (&self.scratch, &strides), (out, &self.out_strides));
        Ok(())
    }
}
