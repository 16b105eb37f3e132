//! Curves as Braille characters, each of which has two by four dots.

use std::ops::Range;

use sourcebook_core::text::escape_controls;
use unicode_width::UnicodeWidthStr;

use super::{Chart, Curve, WARNING};
use crate::colour::{Rgb, painted};
use crate::scale::Scale;
use crate::text::shorten;

/// The bit of each dot, by its column and row.
const DOTS: [[u8; 4]; 2] = [[0x01, 0x02, 0x04, 0x40], [0x08, 0x10, 0x20, 0x80]];
/// The lines that are not panels: the title, the ticks' labels, the caption and the next prompt.
const OTHER_LINES: usize = 4;
/// Without colour, these tell the curves of a comparison apart.
const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

struct Canvas {
    width: usize,
    /// Each cell's dots, and the last curve to touch it.
    cells: Vec<(u8, usize)>,
    /// The cells that show a curve's letter in place of their dots.
    letters: Vec<(usize, char)>,
}

impl Canvas {
    fn line(&mut self, from: (f32, f32), to: (f32, f32), curve: usize) {
        let steps = (to.0 - from.0).abs().max((to.1 - from.1).abs()).ceil().max(1.0);
        for step in 0..=steps as usize {
            let between = |a: f32, b: f32| (a + (b - a) * step as f32 / steps).round() as usize;
            let x = between(from.0, to.0);
            let y = between(from.1, to.1);
            let cell = &mut self.cells[y / 4 * self.width + x / 2];
            *cell = (cell.0 | DOTS[x % 2][y % 4], curve);
        }
    }

    /// Writes a letter on a cell of a curve, unless the cell has one already.
    fn put_letter(&mut self, (x, y): (f32, f32), letter: char) -> bool {
        let cell = y.round() as usize / 4 * self.width + x.round() as usize / 2;
        let is_free = self.letters.iter().all(|(taken, _)| *taken != cell);
        self.letters.extend(is_free.then_some((cell, letter)));
        is_free
    }

    fn rows(&self, curves: &[Curve], colour: bool) -> Vec<String> {
        let glyph = |dots: u8| match dots {
            0 => ' ',
            _ => char::from_u32(0x2800 + u32::from(dots)).unwrap_or(' '),
        };
        let ink = |dots: u8, curve: usize| (colour && dots != 0).then(|| curves[curve].colour);
        let shown = |&(dots, curve): &(u8, usize)| (glyph(dots), ink(dots, curve));
        let mut cells = Vec::from_iter(self.cells.iter().map(shown));
        self.letters.iter().for_each(|(cell, letter)| cells[*cell].0 = *letter);
        let line = |row: &[(char, Option<Rgb>)]| {
            let runs = row.chunk_by(|a, b| a.1 == b.1);
            runs.map(|run| painted(String::from_iter(run.iter().map(|cell| cell.0)), run[0].1))
                .collect()
        };
        cells.chunks(self.width).map(line).collect()
    }
}

/// The labels of a panel's bottom and top rows, which are its extremes.
fn ends(scale: Option<Scale>) -> [String; 2] {
    scale.map(|scale| scale.end_labels()).unwrap_or_default()
}

/// The cell in which a value of x lies.
fn cell_of(scale: &Scale, x: f64, cells: usize) -> usize {
    (scale.place(x) * (2 * cells - 1) as f32).round() as usize / 2
}

impl Chart {
    pub(crate) fn to_lines(&self, width: usize, height: usize, colour: bool) -> Vec<String> {
        let panels = self.panels();
        let rows = height.saturating_sub(OTHER_LINES + self.curves.len()) / panels.len();
        let rows = rows.saturating_sub(1).clamp(4, 40);
        let labels = Vec::from_iter(panels.iter().map(|panel| ends(self.y_scale(panel.clone()))));
        let gutter = labels.iter().flatten().map(String::len).max().unwrap_or(0) + 1;
        let cells = width - gutter - 1;
        let (ticks, tick_labels) = self.x_ticks(cells, gutter + 1);

        let mut lines = Vec::new();
        for (panel, [bottom, top]) in panels.into_iter().zip(labels) {
            let letters = LETTERS.chars().filter(|_| self.is_comparison() && !colour);
            let letters = Vec::from_iter(letters.take(panel.len()));
            for (place, at) in panel.clone().enumerate() {
                lines.extend(self.heading(at, letters.get(place), width, colour));
            }
            let is_flat = top == bottom;
            let canvas = self.canvas(panel.clone(), &letters, cells, rows);
            for (row, drawn) in canvas.rows(&self.curves, colour).into_iter().enumerate() {
                let label = match row {
                    _ if is_flat => (row == rows / 2 && !top.is_empty()).then_some(&top),
                    0 => Some(&top),
                    _ => (row + 1 == rows).then_some(&bottom),
                };
                let edge = label.map_or("│".to_owned(), |label| format!("{label} ┤"));
                lines.push(format!("{edge:>0$}{drawn}", gutter + 1));
            }
            lines.push(format!("{:gutter$}└{}", "", self.baseline(panel, cells, &ticks, colour)));
        }
        let caption = shorten(&escape_controls(&self.caption()), cells);
        let indent = gutter + 1 + cells.saturating_sub(caption.width()) / 2;
        lines.extend([tick_labels, format!("{:indent$}{caption}", "")]);
        lines
    }

    /// A curve's name and summary. Its count of undrawn values gets a second line if it does not
    /// fit.
    fn heading(&self, at: usize, letter: Option<&char>, width: usize, colour: bool) -> Vec<String> {
        let curve = &self.curves[at];
        let key = letter.map(|letter| format!("{letter} ")).unwrap_or_default();
        // The end of a long name tells the runs apart, so it gets more room than their summaries.
        let room = if curve.group.is_some() { width * 3 / 4 } else { width / 2 };
        let name = shorten(&(key + &escape_controls(&curve.name)), room);
        let summary = shorten(&curve.summary(), width - name.width() - 2);
        let used = name.width() + 2 + summary.width();
        let heading = format!("{}  {summary}", painted(name, colour.then_some(curve.colour)));
        let Some(undrawn) = self.undrawn(curve) else { return vec![heading] };
        let fits = used + 2 + undrawn.width() <= width;
        let undrawn = painted(shorten(&undrawn, width), colour.then_some(WARNING));
        if fits { vec![format!("{heading}  {undrawn}")] } else { vec![heading, undrawn] }
    }

    fn canvas(&self, panel: Range<usize>, letters: &[char], width: usize, height: usize) -> Canvas {
        let mut canvas = Canvas { width, cells: vec![(0, 0); width * height], letters: Vec::new() };
        let (Some(x_scale), Some(y_scale)) = (self.x_scale(), self.y_scale(panel.clone())) else {
            return canvas;
        };
        let right = (2 * width - 1) as f32;
        let bottom = (4 * height - 1) as f32;
        let place =
            |(x, y): (f64, f64)| (x_scale.place(x) * right, (1.0 - y_scale.place(y)) * bottom);
        for at in panel.clone() {
            for run in self.curves[at].runs() {
                for (from, to) in run[..1].iter().chain(run).zip(run) {
                    canvas.line(place(*from), place(*to), at);
                }
            }
        }
        // Each letter lies a different share of the way along its curve, so that they seldom meet.
        for ((curve, letter), share) in self.curves[panel].iter().zip(letters).zip(1..) {
            let points = Vec::from_iter(curve.runs().flatten());
            let (before, after) = points.split_at(points.len() * share / (letters.len() + 1));
            for point in after.iter().chain(before) {
                if canvas.put_letter(place(**point), *letter) {
                    break;
                }
            }
        }
        canvas
    }

    /// The line under a panel, with the ticks and the marks of values that cannot be drawn.
    fn baseline(&self, panel: Range<usize>, cells: usize, ticks: &[usize], colour: bool) -> String {
        let mut line = vec!["─".to_owned(); cells];
        ticks.iter().for_each(|cell| line[*cell] = "┬".into());
        if let Some(scale) = self.x_scale() {
            for x in self.curves[panel].iter().flat_map(|curve| &curve.marks) {
                line[cell_of(&scale, *x, cells)] = painted('×', colour.then_some(WARNING));
            }
        }
        line.concat()
    }

    /// The cells that have ticks, and the line of their labels. The first cell lies at `indent`.
    fn x_ticks(&self, cells: usize, indent: usize) -> (Vec<usize>, String) {
        let mut ticks = Vec::new();
        let mut line = String::new();
        let Some(scale) = self.x_scale() else { return (ticks, line) };
        for (value, label) in scale.ticks_fitting(cells as f32, 4.0, |label| label.len() as f32) {
            let cell = cell_of(&scale, value, cells);
            let start = (indent + cell).saturating_sub(label.len() / 2);
            let start = start.min((indent + cells).saturating_sub(label.len()));
            if line.is_empty() || start > line.len() {
                line = format!("{line:start$}{label}");
                ticks.push(cell);
            }
        }
        (ticks, line)
    }
}
