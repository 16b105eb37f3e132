//! A heat map as text. In colour each character shows two cells, one above the other. Without
//! colour it shows one, as a shade.

use sourcebook_core::text::escape_controls;
use unicode_width::UnicodeWidthStr;

use super::cells::Cells;
use super::colours::{ColourScale, OffScale, colour_at};
use super::{HeatMap, reduction_note};
use crate::colour::{half_blocks, painted};
use crate::text::shorten;

const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];
/// The lines that are not cells: the title, the summary, the note on means, three for the axes'
/// names and labels, the baseline, the colour bar, the legend and the next prompt.
const OTHER_LINES: usize = 10;
const LEAST_LINES: usize = 4;
/// A small array is stretched to no more than this many characters for each cell, down and across.
const MAX_STRETCH: [usize; 2] = [3, 8];
const MAX_BAR_WIDTH: usize = 30;

impl HeatMap {
    pub(crate) fn to_lines(&self, width: usize, height: usize, colour: bool) -> Vec<String> {
        let gutter = self.y().widest_label().width() + 1;
        let most_lines = height.saturating_sub(OTHER_LINES).max(LEAST_LINES);
        let most_columns = width - gutter - 1;
        let rows_per_line = if colour { 2 } else { 1 };
        let cells = self.cells.coarsened([most_lines * rows_per_line, most_columns]);
        let colours = ColourScale::new(cells.values(), self.unit);

        // Every cell gets the same whole number of rows and columns.
        let [rows, columns] = cells.shape();
        let rows = rows * (most_lines * rows_per_line / rows).min(MAX_STRETCH[0] * rows_per_line);
        let columns = columns * (most_columns / columns).min(MAX_STRETCH[1]);
        let value = |row, column| self.value_at(&cells, [rows, columns], [row, column]);
        let character = |line: usize, column| {
            if !colour {
                return colours.place(value(line, column)).map_or_else(symbol, shade).to_string();
            }
            let half = |row| (row < rows).then(|| colours.colour(value(row, column)));
            half_blocks(half(2 * line), half(2 * line + 1))
        };

        let mut lines = vec![shorten(&escape_controls(&self.summary()), width)];
        lines.extend(reduction_note(&cells).map(|note| shorten(&note, width)));
        lines.push(shorten(&escape_controls(&self.y().title()), width));
        let height_in_lines = rows as f32 / rows_per_line as f32;
        let ticks = self.y().ticks(height_in_lines, 2.0);
        for line in 0..rows.div_ceil(rows_per_line) {
            let is_here = |position: usize| {
                (self.y_place(&cells, position) * height_in_lines) as usize == line
            };
            let tick = ticks.iter().find(|(position, _)| is_here(*position));
            let edge = tick.map_or("│".to_owned(), |(_, label)| format!("{label} ┤"));
            let drawn = String::from_iter((0..columns).map(|column| character(line, column)));
            lines.push(format!(
                "{:1$}{edge}{drawn}",
                "",
                (gutter + 1).saturating_sub(edge.width())
            ));
        }
        lines.extend(self.x_axis_lines(&cells, gutter, columns, width));
        lines.extend(colour_bar(&colours, width, colour));
        lines.extend(self.legend_lines(width, colour));
        lines
    }

    /// The baseline with its ticks, their labels, and the axis's name.
    fn x_axis_lines(
        &self,
        cells: &Cells,
        gutter: usize,
        columns: usize,
        width: usize,
    ) -> [String; 3] {
        let mut baseline = vec!['─'; columns];
        let mut labels = String::new();
        let spacing = self.x().widest_label().width() as f32 + 3.0;
        for (position, label) in self.x().ticks(columns as f32, spacing) {
            let column = ((cells.place(1, position) * columns as f32) as usize).min(columns - 1);
            let start =
                (gutter + 1 + column).saturating_sub(label.width() / 2).min(width - label.width());
            if labels.is_empty() || start > labels.width() {
                labels = format!("{labels}{:1$}{label}", "", start - labels.width());
                baseline[column] = '┬';
            }
        }
        let name = shorten(&escape_controls(&self.x().title()), width - gutter - 1);
        let indent = gutter + 1 + columns.saturating_sub(name.width()) / 2;
        [
            format!("{:gutter$}└{}", "", String::from_iter(baseline)),
            labels,
            format!("{:indent$}{name}", ""),
        ]
    }

    /// The legend on one line if it fits, and else on a line for each entry.
    fn legend_lines(&self, width: usize, colour: bool) -> Vec<String> {
        let entry = |(kind, label): (OffScale, String)| {
            let swatch =
                if colour { painted('█', Some(kind.colour())) } else { symbol(kind).into() };
            format!("{swatch} {}", shorten(&label, width - 2))
        };
        let entries = Vec::from_iter(self.legend().map(entry));
        let needed: usize = self.legend().map(|(_, label)| label.width() + 4).sum();
        if entries.len() > 1 && needed <= width { vec![entries.join("  ")] } else { entries }
    }
}

fn shade(place: f32) -> char {
    SHADES[((place * SHADES.len() as f32) as usize).min(SHADES.len() - 1)]
}

fn symbol(kind: OffScale) -> char {
    match kind {
        OffScale::Nan => '×',
        OffScale::Above => '+',
        OffScale::Below => '-',
    }
}

/// The colour bar between the values at its ends, or above them if they leave it no room.
fn colour_bar(colours: &ColourScale, width: usize, colour: bool) -> Vec<String> {
    let Some(scale) = colours.scale else { return Vec::new() };
    let step = |place: f32| {
        if colour { painted('█', Some(colour_at(place))) } else { shade(place).to_string() }
    };
    let [least, most] = scale.end_labels();
    if scale.least == scale.most {
        return vec![format!("{} {least}", step(scale.place(scale.least)))];
    }
    let bar = |len: usize| String::from_iter((0..len).map(|at| step(at as f32 / (len - 1) as f32)));
    match width.saturating_sub(least.len() + most.len() + 2) {
        room if room >= SHADES.len() => {
            vec![format!("{least} {} {most}", bar(room.min(MAX_BAR_WIDTH)))]
        }
        _ => vec![bar(MAX_BAR_WIDTH), format!("from {least}"), format!("to {most}")],
    }
}
