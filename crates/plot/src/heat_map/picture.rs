//! A heat map as a picture: the cells, an axis on two sides, and the colour bar on the right.

use std::borrow::Cow;

use sourcebook_core::{Array, Error, Result};

use super::cells::Cells;
use super::colours::{ColourScale, colour_at};
use super::{HeatMap, reduction_note};
use crate::colour::Rgb;
use crate::scale::Tick;
use crate::scene::{Anchor, FONT_SIZE, HEADER, INK, LINE_HEIGHT, MARGIN, MUTED, Scene, text_width};

/// The most rows and columns of pixels that the cells take if no size is given.
const DEFAULT_AREA: [f32; 2] = [720.0, 1000.0];
/// Cells are square by default, unless the map would then be narrower than this.
const LEAST_DEFAULT_SIDE: f32 = 240.0;
const LEAST_DEFAULT_WIDTH: f32 = 560.0;
const LEAST_SIDE: f32 = 16.0;
/// Bounds the memory of the largest pictures, whose cells then take several pixels.
const MAX_CELLS_A_SIDE: usize = 2048;
/// The usual height and width of everything around the cells.
const USUAL_MARGINS: [usize; 2] = [180, 180];
/// The space under the cells, for the ticks' labels and the axis's name.
const X_AXIS_HEIGHT: f32 = 46.0;
const BAR_GAP: f32 = 16.0;
const BAR_WIDTH: f32 = 18.0;
const TICK_LENGTH: f32 = 4.0;
/// The distance from the foot of a tick to its label.
const LABEL_OFFSET: f32 = 7.0;
const SWATCH_SIDE: f32 = 12.0;

/// The most rows and columns of cells that are worth reading for a picture of this size.
pub(super) fn most_cells(array_shape: [usize; 2], size: Option<(u32, u32)>) -> [usize; 2] {
    let Some((width, height)) = size else {
        return default_shape(array_shape).map(|side| side as usize);
    };
    let cells =
        |side: u32, margin| (side as usize).saturating_sub(margin).clamp(1, MAX_CELLS_A_SIDE);
    [cells(height, USUAL_MARGINS[0]), cells(width, USUAL_MARGINS[1])]
}

/// The height and width in pixels that keep an array's proportions as far as is practical.
fn default_shape(array_shape: [usize; 2]) -> [f32; 2] {
    let shape = array_shape.map(|len| len as f32);
    let zoom = (DEFAULT_AREA[0] / shape[0]).min(DEFAULT_AREA[1] / shape[1]);
    // A whole number of pixels for each value keeps all cells the same size.
    let zoom = if zoom > 1.0 { zoom.floor() } else { zoom };
    shape.map(|len| (len * zoom).round().max(LEAST_DEFAULT_SIDE))
}

/// A rectangle of whole pixels.
#[derive(Clone, Copy)]
struct Area {
    left: f32,
    top: f32,
    width: f32,
    height: f32,
}

impl Area {
    fn right(self) -> f32 {
        self.left + self.width
    }

    fn bottom(self) -> f32 {
        self.top + self.height
    }

    fn shape(self) -> [usize; 2] {
        [self.height as usize, self.width as usize]
    }

    /// Gives each pixel the colour for its row and column, and draws a frame around them.
    fn fill(self, scene: &mut Scene<'_>, colour: &dyn Fn([usize; 2]) -> Rgb) -> Result<()> {
        let [rows, columns] = self.shape();
        let points = (0..rows).flat_map(|row| (0..columns).map(move |column| [row, column]));
        let pixels =
            Array::from_slice(&[rows, columns, 3], &Vec::from_iter(points.flat_map(colour)))?;
        let corner = (self.left as u32, self.top as u32);
        scene.framed_picture(Cow::Owned(pixels), corner, MUTED);
        Ok(())
    }
}

impl HeatMap {
    pub(crate) fn to_scene(&self, size: Option<(u32, u32)>) -> Result<Scene<'static>> {
        let (area, (width, height)) = self.lay_out(size)?;
        let cells = self.cells.coarsened(area.shape());
        let colours = ColourScale::new(cells.values(), self.unit);

        let mut scene = Scene::new(width, height);
        let room = width as f32 - 2.0 * MARGIN;
        scene.text(&self.heading(&cells), (MARGIN, HEADER + 8.0), Anchor::Start, room, MUTED);
        area.fill(&mut scene, &|point| colours.colour(self.value_at(&cells, area.shape(), point)))?;
        self.draw_y_axis(&mut scene, area, &cells, room);
        self.draw_x_axis(&mut scene, area, &cells);
        draw_colour_bar(&mut scene, area, &colours, width as f32)?;
        self.draw_legend(&mut scene, area, width as f32)?;
        Ok(scene)
    }

    fn heading(&self, cells: &Cells) -> String {
        let summary = self.summary();
        reduction_note(cells).map_or(summary.clone(), |note| format!("{summary}; {note}"))
    }

    /// Where the cells go, and the width and height of the whole picture.
    fn lay_out(&self, size: Option<(u32, u32)>) -> Result<(Area, (u32, u32))> {
        // The summary and the name of the y axis each have a line above the cells.
        let top = HEADER + 2.0 * LINE_HEIGHT;
        let below = X_AXIS_HEIGHT + if self.not_drawn() > 0 { LINE_HEIGHT + 6.0 } else { 6.0 };
        let default_shape = default_shape(self.cells.array_shape);
        let height = size.map_or(default_shape[0], |size| size.1 as f32 - top - below);

        let left = (MARGIN + text_width(&self.y().widest_label(), FONT_SIZE) + LABEL_OFFSET).ceil();
        let ticks = bar_ticks(&ColourScale::new(self.cells.values(), self.unit), height);
        let widest = ticks.iter().map(|tick| text_width(&tick.1, FONT_SIZE)).fold(0.0, f32::max);
        let right = (BAR_GAP + BAR_WIDTH + LABEL_OFFSET + widest + MARGIN).ceil();
        let width = size.map_or(default_shape[1], |size| size.0 as f32 - left - right);

        if width.min(height) < LEAST_SIDE {
            let least_width = left + LEAST_SIDE + right;
            return Err(Error::invalid_argument(format!(
                "the labels of this heat map need a width of at least {least_width} pixels"
            )));
        }
        let heading_width = text_width(&self.heading(&self.cells), FONT_SIZE) + 2.0 * MARGIN + 1.0;
        let natural_width =
            (left + width + right).max(heading_width.ceil()).max(LEAST_DEFAULT_WIDTH);
        let natural_size = (natural_width as u32, (top + height + below) as u32);
        Ok((Area { left, top, width, height }, size.unwrap_or(natural_size)))
    }

    fn draw_y_axis(&self, scene: &mut Scene<'_>, area: Area, cells: &Cells, room: f32) {
        scene.text(&self.y().title(), (MARGIN, area.top - 11.0), Anchor::Start, room, INK);
        for (position, label) in self.y().ticks(area.height, 2.5 * FONT_SIZE) {
            let y = (area.top + self.y_place(cells, position) * area.height).floor() + 0.5;
            scene.lines(vec![vec![(area.left - TICK_LENGTH, y), (area.left, y)]], MUTED, 1.0);
            scene.text(&label, (area.left - LABEL_OFFSET, y + 4.0), Anchor::End, area.left, MUTED);
        }
    }

    fn draw_x_axis(&self, scene: &mut Scene<'_>, area: Area, cells: &Cells) {
        let label_width = text_width(&self.x().widest_label(), FONT_SIZE);
        let y = area.bottom();
        for (position, label) in self.x().ticks(area.width, label_width + 24.0) {
            let x = (area.left + cells.place(1, position) * area.width).floor() + 0.5;
            scene.lines(vec![vec![(x, y), (x, y + TICK_LENGTH)]], MUTED, 1.0);
            // A date is wider than the margin beside the first cell.
            let x = x.max(text_width(&label, FONT_SIZE) / 2.0 + 1.0);
            scene.text(&label, (x, y + 19.0), Anchor::Middle, f32::INFINITY, MUTED);
        }
        let middle = area.left + area.width / 2.0;
        scene.text(&self.x().title(), (middle, y + 39.0), Anchor::Middle, area.width + MARGIN, INK);
    }

    fn draw_legend(&self, scene: &mut Scene<'_>, area: Area, width: f32) -> Result<()> {
        let top = area.bottom() + X_AXIS_HEIGHT + 2.0;
        let mut left = MARGIN;
        for (kind, label) in self.legend() {
            let swatch = Area { left, top, width: SWATCH_SIDE, height: SWATCH_SIDE };
            swatch.fill(scene, &|_| kind.colour())?;
            let start = swatch.right() + 6.0;
            let used = scene.text(
                &label,
                (start, swatch.bottom() - 1.0),
                Anchor::Start,
                width - start,
                INK,
            );
            left = (start + used + 18.0).ceil();
        }
        Ok(())
    }
}

fn bar_ticks(colours: &ColourScale, height: f32) -> Vec<Tick> {
    colours
        .scale
        .map_or(Vec::new(), |scale| scale.ticks_fitting(height, 2.0 * FONT_SIZE, |_| FONT_SIZE))
}

fn draw_colour_bar(
    scene: &mut Scene<'_>,
    beside: Area,
    colours: &ColourScale,
    width: f32,
) -> Result<()> {
    let Some(scale) = colours.scale else { return Ok(()) };
    let bar = Area { left: beside.right() + BAR_GAP, width: BAR_WIDTH, ..beside };
    let last_row = bar.height - 1.0;
    bar.fill(scene, &|[row, _]| colour_at(1.0 - row as f32 / last_row))?;
    for (value, label) in bar_ticks(colours, bar.height) {
        let y = (bar.top + (1.0 - scale.place(value)) * last_row).round() + 0.5;
        scene.lines(vec![vec![(bar.right(), y), (bar.right() + TICK_LENGTH, y)]], MUTED, 1.0);
        let x = bar.right() + LABEL_OFFSET;
        scene.text(&label, (x, y + 4.0), Anchor::Start, width - x, MUTED);
    }
    Ok(())
}
