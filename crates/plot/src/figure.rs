use std::io::Write;
use std::path::Path;

use sourcebook_core::plugin::NewFile;
use sourcebook_core::text::escape_controls;
use sourcebook_core::{Error, Result};

use crate::curves::{Chart, Curve};
use crate::heat_map::HeatMap;
use crate::scene::Scene;
use crate::sheet::Sheet;
use crate::text::shorten;

/// What a [`Plot`](crate::Plot) read. It is small, and can be rendered any number of times.
#[derive(Debug)]
pub struct Figure {
    pub(crate) title: String,
    pub(crate) size: Option<(u32, u32)>,
    pub(crate) content: Content,
    pub(crate) notes: Vec<String>,
}

#[derive(Debug)]
pub(crate) enum Content {
    Chart(Chart),
    HeatMap(Box<HeatMap>),
    Sheet(Sheet),
}

pub(crate) enum Format {
    Svg,
    Png,
}

impl Format {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|end| end.to_string_lossy().to_lowercase()).as_deref() {
            Some("svg") => Ok(Self::Svg),
            Some("png") => Ok(Self::Png),
            _ => Err(Error::invalid_argument("a plot's name must end in .svg or .png")
                .in_file(path.display())),
        }
    }
}

impl Figure {
    /// What the reader should know, such as columns that were left out. The text is not escaped.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The name of the x axis, unless this is a contact sheet.
    pub fn x_name(&self) -> Option<&str> {
        match &self.content {
            Content::Chart(chart) => Some(&chart.x.name),
            Content::HeatMap(map) => Some(map.x().name()),
            Content::Sheet(_) => None,
        }
    }

    /// The curves, as they were thinned. A heat map and a contact sheet have none.
    pub fn curves(&self) -> &[Curve] {
        match &self.content {
            Content::Chart(chart) => &chart.curves,
            Content::HeatMap(_) | Content::Sheet(_) => &[],
        }
    }

    /// The cells and axes, if this is a heat map.
    pub fn heat_map(&self) -> Option<&HeatMap> {
        match &self.content {
            Content::HeatMap(map) => Some(map),
            Content::Chart(_) | Content::Sheet(_) => None,
        }
    }

    /// The row and class of each image on a contact sheet.
    pub fn images(&self) -> Vec<(usize, &str)> {
        match &self.content {
            Content::Chart(_) | Content::HeatMap(_) => Vec::new(),
            Content::Sheet(sheet) => {
                sheet.tiles.iter().map(|tile| (tile.row, &*tile.class)).collect()
            }
        }
    }

    /// Lines for a terminal of this size, with ANSI colours if `colour` is set. Widths are kept
    /// between 40 and 1,000, and a figure with many panels or images takes more lines.
    pub fn to_text(&self, width: usize, height: usize, colour: bool) -> String {
        let width = width.clamp(40, 1000);
        let height = height.min(1000);
        let mut lines = vec![shorten(&escape_controls(&self.title), width)];
        lines.extend(match &self.content {
            Content::Chart(chart) => chart.to_lines(width, height, colour),
            Content::HeatMap(map) => map.to_lines(width, height, colour),
            Content::Sheet(sheet) => sheet.to_lines(width, colour),
        });
        Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n")
    }

    /// An SVG document that refers to nothing outside itself.
    ///
    /// # Errors
    ///
    /// An error if a picture within the figure cannot be encoded.
    pub fn to_svg(&self) -> Result<String> {
        self.scene()?.to_svg()
    }

    /// The bytes of a PNG file.
    ///
    /// # Errors
    ///
    /// An error if the picture cannot be drawn or encoded.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        self.scene()?.to_png()
    }

    /// Writes the format that the extension names: `.svg` or `.png`. The file appears whole or not at all.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the extension is neither, and
    /// those of [`to_png`](Self::to_png). [`NotFound`](sourcebook_core::ErrorKind::NotFound),
    /// [`PermissionDenied`](sourcebook_core::ErrorKind::PermissionDenied) or
    /// [`Io`](sourcebook_core::ErrorKind::Io) if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let bytes = match Format::of(path)? {
            Format::Svg => self.to_svg()?.into_bytes(),
            Format::Png => self.to_png()?,
        };
        let write = || {
            let target = NewFile::create(path)?;
            target.file().write_all(&bytes)?;
            target.commit()
        };
        write().map_err(|error| {
            error.with_file(path.display()).at(format!("writing {}", path.display()))
        })
    }

    fn scene(&self) -> Result<Scene<'_>> {
        let mut scene = match &self.content {
            Content::Chart(chart) => chart.to_scene(self.size)?,
            Content::HeatMap(map) => map.to_scene(self.size)?,
            Content::Sheet(sheet) => sheet.to_scene(self.size),
        };
        scene.set_title(&self.title);
        Ok(scene)
    }
}
