//! A picture as a list of shapes, so that one layout serves SVG and PNG.

mod font;
mod png;
mod svg;

use std::borrow::Cow;

use sourcebook_core::Array;
use sourcebook_core::text::escape_controls;

pub(crate) use self::font::text_width;
use crate::colour::Rgb;
use crate::text::shorten_by;

/// Pixels from the left and from the top.
pub(crate) type Position = (f32, f32);

pub(crate) const INK: Rgb = [0x22, 0x22, 0x22];
pub(crate) const MUTED: Rgb = [0x66, 0x66, 0x66];
pub(crate) const FONT_SIZE: f32 = 13.0;
pub(crate) const LINE_HEIGHT: f32 = 20.0;
pub(crate) const MARGIN: f32 = 16.0;
pub(crate) const DEFAULT_WIDTH: u32 = 1200;
/// The room above all else, for the title.
pub(crate) const HEADER: f32 = 40.0;
const TITLE_SIZE: f32 = 17.0;

pub(crate) struct Scene<'a> {
    width: u32,
    height: u32,
    shapes: Vec<Shape<'a>>,
}

/// Which part of a text lies at its position.
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

enum Shape<'a> {
    /// Runs of joined points.
    Lines {
        runs: Vec<Vec<Position>>,
        colour: Rgb,
        width: f32,
    },
    Dots {
        centres: Vec<Position>,
        colour: Rgb,
        radius: f32,
    },
    /// Text whose baseline runs through its position.
    Text {
        text: String,
        at: Position,
        anchor: Anchor,
        size: f32,
        colour: Rgb,
    },
    /// An image of `u8` and shape `(H, W, 3)`, which is drawn without scaling.
    Picture {
        pixels: Cow<'a, Array>,
        corner: (u32, u32),
    },
}

impl<'a> Scene<'a> {
    pub(crate) fn new(width: u32, height: u32) -> Self {
        Self { width, height, shapes: Vec::new() }
    }

    pub(crate) fn lines(&mut self, runs: Vec<Vec<Position>>, colour: Rgb, width: f32) {
        self.shapes.extend((!runs.is_empty()).then_some(Shape::Lines { runs, colour, width }));
    }

    pub(crate) fn dots(&mut self, centres: Vec<Position>, colour: Rgb, radius: f32) {
        self.shapes.extend((!centres.is_empty()).then_some(Shape::Dots {
            centres,
            colour,
            radius,
        }));
    }

    /// Adds an image, with a frame of one pixel just outside it.
    pub(crate) fn framed_picture(
        &mut self,
        pixels: Cow<'a, Array>,
        corner: (u32, u32),
        frame: Rgb,
    ) {
        let (width, height) = size_of(&pixels);
        let left = corner.0 as f32 - 0.5;
        let top = corner.1 as f32 - 0.5;
        let right = left + width as f32 + 1.0;
        let bottom = top + height as f32 + 1.0;
        self.shapes.push(Shape::Picture { pixels, corner });
        let outline = vec![(left, top), (right, top), (right, bottom), (left, bottom), (left, top)];
        self.lines(vec![outline], frame, 1.0);
    }

    /// Adds text, cut to `room`, and gives its width.
    pub(crate) fn text(
        &mut self,
        text: &str,
        at: Position,
        anchor: Anchor,
        room: f32,
        colour: Rgb,
    ) -> f32 {
        let text = fit(text, room, FONT_SIZE);
        let width = text_width(&text, FONT_SIZE);
        if width <= room {
            self.shapes.push(Shape::Text { text, at, anchor, size: FONT_SIZE, colour });
        }
        width
    }

    pub(crate) fn set_title(&mut self, title: &str) {
        let text = fit(title, self.width as f32 - 2.0 * MARGIN, TITLE_SIZE);
        let at = (MARGIN, HEADER - 12.0);
        let anchor = Anchor::Start;
        self.shapes.push(Shape::Text { text, at, anchor, size: TITLE_SIZE, colour: INK });
    }
}

fn fit(text: &str, room: f32, size: f32) -> String {
    shorten_by(&escape_controls(text), room, |c| text_width(c.encode_utf8(&mut [0; 4]), size))
}

/// The width and height of a picture.
pub(crate) fn size_of(pixels: &Array) -> (u32, u32) {
    (pixels.shape()[1] as u32, pixels.shape()[0] as u32)
}
