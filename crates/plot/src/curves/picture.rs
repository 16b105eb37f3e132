//! Curves as a picture: panels one above another, which share the x axis.

use std::ops::Range;

use sourcebook_core::{Error, Result};

use super::{Chart, WARNING};
use crate::colour::Rgb;
use crate::scale::{Scale, Tick};
use crate::scene::{
    Anchor, DEFAULT_WIDTH, FONT_SIZE, HEADER, INK, LINE_HEIGHT, MARGIN, MUTED, Position, Scene,
    text_width,
};

const GRID: Rgb = [0xE6, 0xE6, 0xE6];
const FRAME: Rgb = [0xAA, 0xAA, 0xAA];
/// The space above each panel's heading.
const GAP: f32 = 8.0;
/// The space under the last panel, for the ticks' labels and the caption.
const FOOTER: f32 = 52.0;
/// The space between a frame and the extreme values, so that the tip of a spike stands clear of it.
const INSET: f32 = 7.0;
const LEAST_PANEL_HEIGHT: f32 = 30.0;

#[derive(Clone, Copy)]
struct Frame {
    left: f32,
    right: f32,
    top: f32,
    bottom: f32,
}

impl Frame {
    fn x(&self, scale: &Scale, value: f64) -> f32 {
        self.left + INSET + scale.place(value) * (self.right - self.left - 2.0 * INSET)
    }

    fn y(&self, scale: &Scale, value: f64) -> f32 {
        self.bottom - INSET - scale.place(value) * (self.bottom - self.top - 2.0 * INSET)
    }
}

/// The middle of a pixel, where a thin line is sharp.
fn sharp(at: f32) -> f32 {
    at.floor() + 0.5
}

impl Chart {
    pub(crate) fn to_scene(&self, size: Option<(u32, u32)>) -> Result<Scene<'static>> {
        let panels = self.panels();
        // Each curve has a line of heading, above its panel.
        let fixed =
            HEADER + FOOTER + GAP * panels.len() as f32 + LINE_HEIGHT * self.curves.len() as f32;
        let natural = (720 / panels.len()).clamp(130, 440) * panels.len();
        let (width, height) = size.unwrap_or((DEFAULT_WIDTH, fixed as u32 + natural as u32));
        let each = ((height as f32 - fixed) / panels.len() as f32).floor();
        if each < LEAST_PANEL_HEIGHT {
            let least = fixed + LEAST_PANEL_HEIGHT * panels.len() as f32;
            let count = self.curves.len();
            return Err(Error::invalid_argument(format!(
                "{count} curves need a height of at least {least} pixels, not {height}"
            )));
        }

        let ticks_of = |panel: &Range<usize>| match self.y_scale(panel.clone()) {
            Some(scale) => scale.ticks_fitting(each - 2.0 * INSET, 10.0, |_| FONT_SIZE),
            None => Vec::new(),
        };
        let y_ticks = Vec::from_iter(panels.iter().map(ticks_of));
        let widest =
            y_ticks.iter().flatten().map(|tick| text_width(&tick.1, FONT_SIZE)).fold(0.0, f32::max);
        let left = sharp(MARGIN + widest.min(width as f32 / 2.0) + 7.0);
        let mut frame =
            Frame { left, right: sharp(width as f32 - MARGIN), top: 0.0, bottom: sharp(HEADER) };
        let x_ticks = self.x_scale().map_or(Vec::new(), |scale| {
            scale.ticks_fitting(frame.right - left - 2.0 * INSET, 40.0, |text| {
                text_width(text, FONT_SIZE)
            })
        });

        let mut scene = Scene::new(width, height);
        for (panel, y_ticks) in panels.into_iter().zip(y_ticks) {
            frame.top = frame.bottom + GAP + LINE_HEIGHT * panel.len() as f32;
            frame.bottom = frame.top + each;
            self.draw_heading(&mut scene, frame, panel.clone());
            self.draw_grid(&mut scene, frame, panel.clone(), &x_ticks, &y_ticks);
            self.draw_curves(&mut scene, frame, panel);
        }
        self.draw_x_labels(&mut scene, frame, &x_ticks, width as f32);
        Ok(scene)
    }

    fn draw_heading(&self, scene: &mut Scene<'_>, frame: Frame, panel: Range<usize>) {
        for at in panel.clone() {
            let curve = &self.curves[at];
            let y = frame.top - 6.0 - LINE_HEIGHT * (panel.end - 1 - at) as f32;
            scene.lines(
                vec![vec![(frame.left, y - 4.5), (frame.left + 16.0, y - 4.5)]],
                self.curves[at].colour,
                3.0,
            );
            let mut x = frame.left + 22.0;
            let parts = [
                (Some(curve.name.clone()), INK),
                (Some(curve.summary()), MUTED),
                (self.undrawn(curve), WARNING),
            ];
            for (text, colour) in parts {
                x += text.map_or(0.0, |text| {
                    scene.text(&text, (x, y), Anchor::Start, frame.right - x, colour) + 16.0
                });
            }
        }
    }

    fn draw_grid(
        &self,
        scene: &mut Scene<'_>,
        frame: Frame,
        panel: Range<usize>,
        x_ticks: &[Tick],
        y_ticks: &[Tick],
    ) {
        let Frame { left, right, top, bottom } = frame;
        let mut grid = Vec::new();
        if let Some(scale) = self.x_scale() {
            let xs = x_ticks.iter().map(|tick| sharp(frame.x(&scale, tick.0)));
            grid.extend(xs.map(|x| vec![(x, top), (x, bottom)]));
        }
        if let Some(scale) = self.y_scale(panel) {
            for (value, label) in y_ticks {
                let y = sharp(frame.y(&scale, *value));
                grid.push(vec![(left, y), (right, y)]);
                scene.text(label, (left - 6.0, y + 4.0), Anchor::End, left, MUTED);
            }
        }
        scene.lines(grid, GRID, 1.0);
        scene.lines(
            vec![vec![(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]],
            FRAME,
            1.0,
        );
    }

    fn draw_curves(&self, scene: &mut Scene<'_>, frame: Frame, panel: Range<usize>) {
        let Some(x_scale) = self.x_scale() else { return };
        if let Some(y_scale) = self.y_scale(panel.clone()) {
            let place = |(x, y): &(f64, f64)| (frame.x(&x_scale, *x), frame.y(&y_scale, *y));
            for at in panel.clone() {
                let runs = self.curves[at].runs().map(|run| Vec::from_iter(run.iter().map(place)));
                // A line shorter than a pixel would not show.
                let is_speck = |run: &Vec<Position>| {
                    run.iter().all(|(x, y)| (x - run[0].0).hypot(y - run[0].1) < 1.0)
                };
                let (specks, lines): (Vec<_>, _) = runs.partition(is_speck);
                scene.lines(lines, self.curves[at].colour, 1.5);
                scene.dots(specks.iter().map(|run| run[0]).collect(), self.curves[at].colour, 2.0);
            }
        }
        for curve in &self.curves[panel] {
            let mut xs = Vec::from_iter(curve.marks.iter().map(|x| frame.x(&x_scale, *x)));
            xs.dedup_by(|next, kept| *next - *kept < 1.0);
            let top = frame.bottom - 3.5;
            let bottom = frame.bottom + 3.5;
            let cross = |x: f32| {
                [vec![(x - 3.5, top), (x + 3.5, bottom)], vec![(x - 3.5, bottom), (x + 3.5, top)]]
            };
            scene.lines(xs.into_iter().flat_map(cross).collect(), WARNING, 1.5);
        }
    }

    fn draw_x_labels(&self, scene: &mut Scene<'_>, frame: Frame, ticks: &[Tick], width: f32) {
        if let Some(scale) = self.x_scale() {
            for (value, label) in ticks {
                let x = frame.x(&scale, *value);
                let half = text_width(label, FONT_SIZE) / 2.0 + 2.0;
                scene.lines(
                    vec![vec![(sharp(x), frame.bottom), (sharp(x), frame.bottom + 4.0)]],
                    FRAME,
                    1.0,
                );
                let at = (x.min(width - half).max(half), frame.bottom + 19.0);
                scene.text(label, at, Anchor::Middle, width, MUTED);
            }
        }
        let middle = ((frame.left + frame.right) / 2.0, frame.bottom + 39.0);
        scene.text(&self.caption(), middle, Anchor::Middle, frame.right - frame.left, INK);
    }
}
