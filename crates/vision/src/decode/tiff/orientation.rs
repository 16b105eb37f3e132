//! Turns a TIFF upright. Pillow does so for this format, and for no other.

use crate::decode::raster::Stored;
use crate::geometry::Size;

/// Rearranges the pixels as the value of the `Orientation` tag says.
pub(super) fn apply(orientation: u16, stored: &mut Stored, values: &mut [u8]) {
    if !(2..=8).contains(&orientation) {
        return;
    }
    let is_transposed = orientation >= 5;
    let reverses_rows = matches!(orientation, 3 | 4 | 6 | 7);
    let reverses_columns = matches!(orientation, 2 | 3 | 7 | 8);
    let height = stored.size.height as usize;
    let width = stored.size.width as usize;
    let pixel_bytes = stored.pixel_bytes();
    for (at, pixel) in values.to_vec().chunks_exact(pixel_bytes).enumerate() {
        let row = if reverses_rows { height - 1 - at / width } else { at / width };
        let column = if reverses_columns { width - 1 - at % width } else { at % width };
        let place = if is_transposed { column * height + row } else { row * width + column };
        values[place * pixel_bytes..][..pixel_bytes].copy_from_slice(pixel);
    }
    if is_transposed {
        stored.size = Size { height: stored.size.width, width: stored.size.height };
    }
}
