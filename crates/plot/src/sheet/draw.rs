//! A contact sheet as a picture, and for a terminal.

use std::borrow::Cow;

use sourcebook_core::Array;
use sourcebook_core::text::escape_controls;
use unicode_width::UnicodeWidthStr;

use super::grid::{FOOTER, GAP, Grid, LABELS};
use super::{Sheet, Tile, fitted};
use crate::colour::{Rgb, half_blocks};
use crate::scene::{Anchor, DEFAULT_WIDTH, HEADER, INK, MARGIN, MUTED, Scene, size_of};
use crate::text::shorten;

const FRAME: Rgb = [0xDD, 0xDD, 0xDD];
/// A tile's width in a terminal's cells. Each cell is two pixels high.
const CELLS: usize = 18;
const SHADES: [char; 5] = [' ', '░', '▒', '▓', '█'];

impl Sheet {
    pub(crate) fn to_scene(&self, size: Option<(u32, u32)>) -> Scene<'_> {
        let Grid { columns, side } = self.grid;
        let bottom =
            HEADER as u32 + (self.tiles.len() as u32).div_ceil(columns) * (side + LABELS + GAP);
        let (width, height) = size.unwrap_or((DEFAULT_WIDTH, bottom + FOOTER));
        let mut scene = Scene::new(width, height);
        for (at, tile) in (0..).zip(&self.tiles) {
            let left = MARGIN as u32 + at % columns * (side + GAP);
            let top = HEADER as u32 + at / columns * (side + LABELS + GAP);
            let (image_width, image_height) = size_of(&tile.pixels);
            let corner = (left + (side - image_width) / 2, top + (side - image_height) / 2);
            // The frame shows where a white image ends.
            scene.framed_picture(Cow::Borrowed(&tile.pixels), corner, FRAME);

            let middle = left as f32 + side as f32 / 2.0;
            let under = (top + side) as f32;
            let room = (side + GAP - 2) as f32;
            scene.text(&tile.class, (middle, under + 17.0), Anchor::Middle, room, INK);
            scene.text(
                &format!("#{}", tile.row),
                (middle, under + 33.0),
                Anchor::Middle,
                room,
                MUTED,
            );
        }
        let room = width as f32 - 2.0 * MARGIN;
        scene.text(&self.caption(), (MARGIN, bottom as f32 + 10.0), Anchor::Start, room, MUTED);
        scene
    }

    pub(crate) fn to_lines(&self, width: usize, colour: bool) -> Vec<String> {
        let mut lines = Vec::new();
        for row in self.tiles.chunks((width + 2) / (CELLS + 2)) {
            let tiles = Vec::from_iter(row.iter().map(|tile| tile.to_lines(colour)));
            let line = |at: usize| Vec::from_iter(tiles.iter().map(|tile| &*tile[at])).join("  ");
            lines.extend((0..tiles[0].len()).map(line));
        }
        lines.push(shorten(&self.caption(), width));
        lines
    }
}

impl Tile {
    /// Lines that are all [`CELLS`] wide.
    fn to_lines(&self, colour: bool) -> Vec<String> {
        let cell = |x, y| match ([y, y + 1].map(|y| shrunk_pixel(&self.pixels, x, y)), colour) {
            ([None, None], _) => " ".to_owned(),
            ([upper, lower], true) => half_blocks(upper, lower),
            (halves, false) => {
                let values = || halves.iter().flatten().flatten().map(|value| usize::from(*value));
                SHADES[values().sum::<usize>() / values().count() * SHADES.len() / 256].to_string()
            }
        };
        let line = |y| String::from_iter((0..CELLS as u32).map(|x| cell(x, y)));
        let number = format!(" #{}", self.row);
        let class = shorten(&escape_controls(&self.class), CELLS.saturating_sub(number.len()));
        let padding = CELLS.saturating_sub(class.width() + number.len());
        let label = format!("{class}{number}{:padding$}", "");
        (0..CELLS as u32).step_by(2).map(line).chain([label]).collect()
    }
}

/// A pixel of the image when it is shrunk and centred in a square of [`CELLS`], if it covers that place.
fn shrunk_pixel(pixels: &Array, x: u32, y: u32) -> Option<Rgb> {
    let (width, height) = size_of(pixels);
    let small = fitted((width, height), CELLS as u32);
    let span = |at: u32, small: u32, len: u32| {
        let at = at.checked_sub((CELLS as u32 - small) / 2).filter(|at| *at < small)?;
        Some(at * len / small..((at + 1) * len).div_ceil(small))
    };
    let xs = span(x, small.0, width)?;
    let ys = span(y, small.1, height)?;
    let places = || ys.clone().flat_map(|y| xs.clone().map(move |x| 3 * (y * width + x) as usize));
    let sum =
        |channel| places().map(|at| usize::from(pixels.as_bytes()[at + channel])).sum::<usize>();
    Some([0, 1, 2].map(|channel| (sum(channel) / (xs.len() * ys.len())) as u8))
}
