//! Draws a source as text, SVG or PNG: the curves of a table, a heat map of an array, or a contact
//! sheet of images.
//!
//! The data is read once, in bounded memory. Curves are thinned so that no spike is lost, and a large
//! heat map shows the means of blocks. The font is built in.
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

mod colour;
mod column;
mod curves;
mod figure;
mod heat_map;
mod indices;
mod labels;
mod run_names;
mod scale;
mod scene;
mod settings;
mod sheet;
mod text;

use std::path::Path;

use sourcebook_core::{Error, Result, Selection, Slice, Source};

pub use crate::curves::Curve;
pub use crate::figure::Figure;
use crate::figure::{Content, Format};
pub use crate::heat_map::{HeatMap, HeatMapAxis};
use crate::settings::Settings;

const SIDES: std::ops::RangeInclusive<u32> = 200..=8192;

/// What to draw of a source, and how.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// use sourcebook::Selection;
/// use sourcebook_plot::Plot;
///
/// let weather = catalog.open("weather")?;
/// let figure = Plot::new(&weather).selection(Selection::all().columns(["temperature"])).draw()?;
/// assert!(figure.to_svg()?.contains("temperature"));
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is read until `draw` or `to_file` is called"]
pub struct Plot(Settings);

impl Plot {
    /// A plot of the whole source.
    pub fn new(source: &Source) -> Self {
        Self(Settings::new(source))
    }

    /// Adds a source to compare with. Columns of the same name share a panel, in which each source
    /// has a curve. All other settings apply to each source.
    ///
    /// ```
    /// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
    /// # let first = catalog.open("weather")?;
    /// # let second = first.clone();
    /// let plot = sourcebook_plot::Plot::new(&first).compare(&second).labels(["old", "new"]);
    /// assert_eq!(plot.draw()?.curves()[1].name, "temperature (new)");
    /// # Ok::<(), sourcebook::Error>(())
    /// ```
    pub fn compare(mut self, source: &Source) -> Self {
        self.0.others.push(source.clone());
        self
    }

    /// Names the sources in the legend, in their order. By default they are named after their
    /// entries or files, and files whose indexes continue each other are drawn as one table.
    pub fn labels(self, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Settings { labels: Some(labels.into_iter().map(Into::into).collect()), ..self.0 })
    }

    /// Splits the rows by the values of a column, and draws a curve for each of at most 32 values.
    pub fn by(self, column: impl Into<String>) -> Self {
        Self(Settings { by: Some(column.into()), ..self.0 })
    }

    /// Draws the running mean of this many rows, from 1 to 100,000, in place of each value.
    pub fn smooth(self, rows: usize) -> Self {
        Self(Settings { smooth: Some(rows), ..self.0 })
    }

    /// Draws only these rows. Columns that it names are the curves; the x axis need not be among them.
    pub fn selection(self, selection: Selection) -> Self {
        Self(Settings { selection, ..self.0 })
    }

    /// Draws only a slice, and labels it with the source's own indices. The selection may then
    /// name columns and a condition, but no rows, partition or slice.
    ///
    /// ```no_run
    /// # fn run(cube: &sourcebook_core::Source) -> sourcebook_core::Result<()> {
    /// use sourcebook_core::ndarray::s;
    ///
    /// sourcebook_plot::Plot::new(cube).slice(s![5, 100..200, ..]).to_file("plane.png")?;
    /// # Ok(()) }
    /// ```
    pub fn slice(self, slice: impl Into<Slice>) -> Self {
        Self(Settings { slice: Some(slice.into()), ..self.0 })
    }

    /// Replaces the title, which is otherwise the source's own or its name.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self(Settings { title: Some(title.into()), ..self.0 })
    }

    /// The size of an SVG or PNG in pixels, each side from 200 to 8,192.
    pub fn size(self, width: u32, height: u32) -> Self {
        Self(Settings { size: Some((width, height)), ..self.0 })
    }

    /// The column for the x axis, or `row`. The default is the table's index if that is in order.
    pub fn x(self, column: impl Into<String>) -> Self {
        Self(Settings { x: Some(column.into()), ..self.0 })
    }

    /// Makes the y axis logarithmic, or the colour bar of a heat map.
    pub fn log(self, log: bool) -> Self {
        Self(Settings { log, ..self.0 })
    }

    /// Draws all curves in one panel, instead of one each.
    pub fn overlay(self, overlay: bool) -> Self {
        Self(Settings { overlay, ..self.0 })
    }

    /// Whether to draw a 2-D array as a heat map, or else as a curve for each column.
    ///
    /// By default, only a 2-D [`slice`](Self::slice) of an array with more axes is a heat map, or
    /// a dataset's variable whose second axis has a coordinate, and only if no other setting asks for curves.
    pub fn heat_map(self, heat_map: bool) -> Self {
        Self(Settings { heat_map: Some(heat_map), ..self.0 })
    }

    /// How many images a contact sheet shows, evenly spread over the selection: 24 by default.
    pub fn images(self, count: usize) -> Self {
        Self(Settings { images: Some(count), ..self.0 })
    }

    /// Reads the data. An image archive gives a contact sheet, unless columns or an x axis are chosen.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if a setting is out of range or
    /// does not suit the source, and those of [`Source::read_selection`].
    pub fn draw(&self) -> Result<Figure> {
        let settings = &self.0.with_slice_taken()?;
        if settings.size.is_some_and(|(w, h)| !SIDES.contains(&w) || !SIDES.contains(&h)) {
            let (least, most) = SIDES.into_inner();
            let cause = format!("each side of a plot must be from {least} to {most} pixels");
            return Err(Error::invalid_argument(cause));
        }
        let mut notes = Vec::new();
        if settings.is_packed() {
            notes.push(
                "the values are drawn as they are stored; `decode` applies their scale and offset"
                    .into(),
            );
        } else if settings.has_fill_value() {
            notes.push("fill values are drawn as they are stored; `decode` masks them".into());
        }
        if settings.heat_map == Some(true) && settings.compares_or_smooths() {
            return Err(settings.refuse("a heat map shows one source, without `by` or `smooth`"));
        }
        let is_sheet = settings.x.is_none()
            && settings.selection.column_names().is_none()
            && !settings.compares_or_smooths();
        // A table that has images among its columns can have curves too.
        let shows_images = settings.source.is_sample_archive()
            || (settings.source.has_samples() && !settings.log && !settings.overlay);
        let content = if settings.heat_map == Some(true) {
            Content::HeatMap(Box::new(heat_map::read(settings, &mut notes)?))
        } else if is_sheet && shows_images {
            Content::Sheet(sheet::read(settings, &mut notes)?)
        } else {
            Content::Chart(curves::read(settings, &mut notes)?)
        };
        let title = settings.title.clone().unwrap_or_else(|| settings.default_title());
        Ok(Figure { title, size: settings.size, content, notes })
    }

    /// Draws and saves. A name that ends in neither `.svg` nor `.png` is refused before any reading.
    ///
    /// # Errors
    ///
    /// Those of [`draw`](Self::draw) and of [`Figure::save`].
    pub fn to_file(&self, path: impl AsRef<Path>) -> Result<Figure> {
        Format::of(path.as_ref())?;
        let figure = self.draw()?;
        figure.save(path).map(|()| figure)
    }
}
