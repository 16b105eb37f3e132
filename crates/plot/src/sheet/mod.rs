//! A contact sheet: some images of an archive, each with its class.

mod draw;
mod grid;
mod pick;

use sourcebook_core::plugin::parallel;
use sourcebook_core::{Array, Error, ErrorKind, Result, Sample};
use sourcebook_vision::Transform;

use self::grid::Grid;
use crate::scene::size_of;
use crate::settings::Settings;
use crate::text::counted;

const DEFAULT_IMAGES: usize = 24;
const MAX_IMAGES: usize = 1000;
/// How many encoded images are held at once.
const IMAGES_PER_READ: usize = 32;

#[derive(Debug)]
pub(crate) struct Sheet {
    pub(crate) tiles: Vec<Tile>,
    grid: Grid,
    /// How many images the selection has.
    total: usize,
}

#[derive(Debug)]
pub(crate) struct Tile {
    pub(crate) row: usize,
    pub(crate) class: String,
    /// The whole image, with its longer side that of the grid.
    pixels: Array,
}

pub(crate) fn read(settings: &Settings, notes: &mut Vec<String>) -> Result<Sheet> {
    let source = &settings.source;
    let wanted = settings.images.unwrap_or(DEFAULT_IMAGES);
    if !(1..=MAX_IMAGES).contains(&wanted) {
        return Err(settings
            .refuse(format!("a contact sheet has from 1 to {MAX_IMAGES} images, not {wanted}")));
    }
    if settings.log || settings.overlay {
        return Err(settings.refuse("log and overlay apply only to curves"));
    }
    let (rows, total) = pick::evenly(settings, wanted)?;
    let grid = Grid::new(rows.len(), settings.size)?;
    let classes = source.classes()?;
    let skips_broken = source.skips_broken_samples()?;
    let decoded = |row, sample: Result<Sample>| -> Result<_> {
        let sample = sample?;
        match thumbnail(&sample.bytes, grid.side) {
            Ok(pixels) => Ok((pixels, sample)),
            Err(error) => Err(error.at(source.sample_place(row)?)),
        }
    };
    let tile = |(&row, sample): (&usize, Result<Sample>)| match decoded(row, sample) {
        Ok((pixels, sample)) => {
            let class = usize::try_from(sample.label).ok().and_then(|label| classes.get(label));
            let unnamed =
                || if sample.label < 0 { String::new() } else { sample.label.to_string() };
            let row = source.schema().unsliced_position(0, row).map_or(row, |(_, row)| row);
            Ok(Ok(Tile { row, class: class.cloned().unwrap_or_else(unnamed), pixels }))
        }
        Err(error) if skips_broken && is_broken_image(&error) => Ok(Err(error)),
        Err(error) => Err(error),
    };
    let mut tiles = Vec::new();
    for rows in rows.chunks(IMAGES_PER_READ) {
        for outcome in parallel::map(rows.iter().zip(source.samples_or_errors(rows)?), tile)? {
            match outcome {
                Ok(tile) => tiles.push(tile),
                Err(broken) => notes.push(format!("left out {broken}")),
            }
        }
    }
    Ok(Sheet { tiles, grid, total })
}

fn is_broken_image(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::Unsupported | ErrorKind::TooLarge)
}

fn thumbnail(encoded: &[u8], side: u32) -> Result<Array> {
    let (width, height) = size_of(&Transform::new().apply(encoded)?);
    let (width, height) = fitted((width, height), side);
    Transform::new().resize_to(height, width).apply(encoded)
}

/// The size in the same proportions whose longer side is `side`.
fn fitted((width, height): (u32, u32), side: u32) -> (u32, u32) {
    let scale = f64::from(side) / f64::from(width.max(height));
    let scaled = |len: u32| ((f64::from(len) * scale).round() as u32).max(1);
    (scaled(width), scaled(height))
}

impl Sheet {
    fn caption(&self) -> String {
        match self.tiles.len() {
            shown if shown == self.total => counted(shown, "image"),
            shown => format!("{shown} of {}, evenly spread", counted(self.total, "image")),
        }
    }
}
