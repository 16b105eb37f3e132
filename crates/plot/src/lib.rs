//! Draws a source as text, SVG or PNG: the curves of a table, or a contact sheet of images.
//!
//! A table is read once, in bounded memory, and thinned so that no spike is lost. The font is built in.
//!
//! ```no_run
//! # fn run(source: &sourcebook_core::Source) -> sourcebook_core::Result<()> {
//! use sourcebook_core::Selection;
//! use sourcebook_plot::Plot;
//!
//! let figure = Plot::new(source).selection(Selection::all().columns(["loss"])).log(true).draw()?;
//! println!("{}", figure.to_text(80, 24, false));
//! figure.save("loss.png")?;
//! # Ok(()) }
//! ```

mod curves;
mod figure;
mod scene;
mod sheet;
mod text;

use std::path::Path;

use sourcebook_core::{Error, Result, Selection, Source};

pub use crate::curves::Curve;
pub use crate::figure::Figure;
use crate::figure::{Content, Format};

const DEFAULT_WIDTH: u32 = 1200;
const SIDES: std::ops::RangeInclusive<u32> = 200..=8192;

/// What to draw of a source, and how.
#[derive(Clone, Debug)]
#[must_use = "nothing is read until `draw` or `to_file` is called"]
pub struct Plot {
    source: Source,
    selection: Selection,
    title: Option<String>,
    size: Option<(u32, u32)>,
    x: Option<String>,
    log: bool,
    overlay: bool,
    images: Option<usize>,
}

impl Plot {
    /// A plot of the whole source.
    pub fn new(source: &Source) -> Self {
        let (selection, title, size, x, log, overlay, images) = Default::default();
        Self { source: source.clone(), selection, title, size, x, log, overlay, images }
    }

    /// Draws only these rows. Columns that it names are the curves; the x axis need not be among them.
    pub fn selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Replaces the title, which is otherwise the source's own or its name.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// The size of an SVG or PNG in pixels, each side from 200 to 8,192.
    pub fn size(self, width: u32, height: u32) -> Self {
        Self { size: Some((width, height)), ..self }
    }

    /// The column for the x axis, or `row`. The default is the table's index if that is in order.
    pub fn x(self, column: impl Into<String>) -> Self {
        Self { x: Some(column.into()), ..self }
    }

    /// Makes the y axis logarithmic.
    pub fn log(self, log: bool) -> Self {
        Self { log, ..self }
    }

    /// Draws all curves in one panel, instead of one each.
    pub fn overlay(self, overlay: bool) -> Self {
        Self { overlay, ..self }
    }

    /// How many images a contact sheet shows, evenly spread over the selection: 24 by default.
    pub fn images(self, count: usize) -> Self {
        Self { images: Some(count), ..self }
    }

    /// Reads the data. An image archive gives a contact sheet, unless columns or an x axis are chosen.
    pub fn draw(&self) -> Result<Figure> {
        if self.size.is_some_and(|(w, h)| !SIDES.contains(&w) || !SIDES.contains(&h)) {
            let (least, most) = SIDES.into_inner();
            let cause = format!("each side of a plot must be from {least} to {most} pixels");
            return Err(Error::invalid_argument(cause));
        }
        let mut notes = Vec::new();
        let is_sheet = self.x.is_none() && self.selection.column_names().is_none();
        let content = match is_sheet && self.source.has_samples() {
            true => Content::Sheet(sheet::read(self, &mut notes)?),
            false => Content::Chart(curves::read(self, &mut notes)?),
        };
        let title = self.title.clone().unwrap_or_else(|| self.own_title());
        Ok(Figure { title, size: self.size, content, notes })
    }

    /// Draws and saves. A name that ends in neither `.svg` nor `.png` is refused before any reading.
    pub fn to_file(&self, path: impl AsRef<Path>) -> Result<Figure> {
        Format::of(path.as_ref())?;
        let figure = self.draw()?;
        figure.save(path).map(|()| figure)
    }

    fn own_title(&self) -> String {
        let title = self.source.schema().metadata().get("title").and_then(|title| title.as_str());
        if let Some(title) = title.filter(|title| !title.trim().is_empty()) {
            return title.to_owned();
        }
        // Names only: a picture is shared, and a folder or a URL's query may be private.
        let config = self.source.config();
        let place = config.place_or_path();
        if let Some((_, entry)) = place.rsplit_once(", entry '") {
            return entry.trim_end_matches('\'').to_owned();
        }
        let path = place.split('?').next().unwrap_or_default().trim_end_matches('/');
        let name = path.rsplit('/').next().unwrap_or_default();
        let key = config.args.get("key").and_then(|key| key.as_str());
        key.map_or_else(|| name.to_owned(), |key| format!("{name} {key}"))
    }

    fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        Error::invalid_argument(cause).at(self.source.config().place_or_path())
    }

    /// The number of the selection's first row. Rows that meet a condition are counted from 0.
    fn first_row(&self) -> usize {
        if self.selection.is_filtered() {
            return 0;
        }
        self.partition_start() + self.selection.row_range().start
    }

    fn partition_start(&self) -> usize {
        let schema = self.source.schema();
        let partition = self.selection.partition_index().and_then(|index| schema.partition(index));
        // In a stack, the partition's rows lie on the second axis.
        partition
            .map_or(0, |it| it.origin.get(it.origin.len() - it.shape.len()).map_or(0, |at| *at))
    }
}
