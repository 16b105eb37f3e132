//! How the images of a contact sheet are arranged.

use sourcebook_core::{Error, Result};

use crate::scene::{DEFAULT_WIDTH, HEADER, MARGIN};

pub(super) const GAP: u32 = 12;
/// The space under each image, for its class and its row.
pub(super) const LABELS: u32 = 36;
pub(super) const FOOTER: u32 = 24;
const LEAST_SIDE: u32 = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub(super) columns: u32,
    /// The side of each square.
    pub(super) side: u32,
}

impl Grid {
    pub(super) fn new(count: usize, size: Option<(u32, u32)>) -> Result<Self> {
        let count = count.max(1) as u32;
        let width = size.map_or(DEFAULT_WIDTH, |size| size.0);
        let with = |columns: u32| {
            let across = ((width + GAP - 2 * MARGIN as u32) / columns).saturating_sub(GAP);
            let each_row =
                |(_, height)| (height - HEADER as u32 - FOOTER) / count.div_ceil(columns);
            let down = size.map_or(across, |size| each_row(size).saturating_sub(LABELS + GAP));
            Self { columns, side: across.min(down) }
        };
        let grid = match size {
            None => with((count * 3 / 2).isqrt().clamp(6, 16)),
            Some(_) => (1..=count).map(with).max_by_key(|grid| grid.side).unwrap_or(with(1)),
        };
        if grid.side < LEAST_SIDE {
            return Err(Error::invalid_argument(format!("{count} images need a larger size")));
        }
        Ok(grid)
    }
}
