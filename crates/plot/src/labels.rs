//! The coordinate of a dataset's axis, as the labels of a plot's axis.

use arrow_array::cast::AsArray;
use sourcebook_core::dataset::Coordinate;
use sourcebook_core::text::escape_controls;
use sourcebook_core::{ErrorKind, Result};

use crate::column::{Column, Kind, Values};
use crate::indices::Indices;
use crate::scale::{Scale, Tick, Unit, time_format, time_label};
use crate::settings::Settings;
use crate::text::shorten;

const MAX_TEXT_WIDTH: usize = 20;
/// A round value labels a position if it is within this share of a step from the position's own.
const TOLERANCE: f64 = 1e-3;
const NORTHINGS: [&str; 4] = ["lat", "latitude", "rlat", "y"];

/// A value for each position along an axis of what is drawn.
#[derive(Clone, Debug)]
pub(crate) struct Labels {
    name: String,
    pub(crate) units: Option<String>,
    values: LabelValues,
}

#[derive(Clone, Debug)]
enum LabelValues {
    /// With the decimals that tell neighbours apart.
    Numbers(Vec<f64>, usize),
    /// Seconds since 1970, and the shortest format that shows them all in full.
    Times(Vec<f64>, &'static str),
    Texts(Vec<String>),
}

impl Labels {
    /// The labels along an axis, if it has a coordinate. One that cannot be read gets a note.
    pub(crate) fn read(
        settings: &Settings,
        indices: &Indices,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let labels = |coordinate| Self::of(coordinate, indices);
        match settings
            .source
            .coordinate(indices.axis())
            .and_then(|found| found.map_or(Ok(None), labels))
        {
            Err(error) if error.kind() != ErrorKind::Interrupted => {
                notes.push(format!("'{}' is labelled with indices: {error}", indices.name()));
                Ok(None)
            }
            labels => labels,
        }
    }

    fn of(
        Coordinate { name, values, mut units, .. }: Coordinate,
        indices: &Indices,
    ) -> Result<Option<Self>> {
        let batch = values.to_batch()?;
        let positions = indices.positions();
        if values.dtype().as_record().is_some()
            || positions.is_empty()
            || positions.end > batch.num_rows()
        {
            return Ok(None);
        }
        let column = batch.column(0).slice(positions.start, positions.len());
        let kind = Column::within(batch.schema().field(0)).next().map(|column| column.kind);
        let values = match (Values::of(&column), column.as_string_opt::<i32>()) {
            (Some(Values { numbers, .. }), _) if kind == Some(Kind::Time) => {
                let format = time_format(&numbers);
                LabelValues::Times(numbers, format)
            }
            (Some(Values { numbers, .. }), _) => {
                let decimals = decimals(&numbers);
                LabelValues::Numbers(numbers, decimals)
            }
            (_, Some(texts)) => {
                let label = |text: Option<&str>| {
                    shorten(&escape_controls(text.unwrap_or_default()), MAX_TEXT_WIDTH)
                };
                LabelValues::Texts(texts.iter().map(label).collect())
            }
            _ => return Ok(None),
        };
        if kind == Some(Kind::Duration) {
            units = Some("s".to_owned());
        }
        Ok(Some(Self { name, units, values }))
    }

    /// The name of the axis, with its units.
    pub(crate) fn title(&self) -> String {
        with_units(&self.name, self.units.as_deref())
    }

    /// The values, unless they are text.
    pub(crate) fn numbers(&self) -> Option<&[f64]> {
        match &self.values {
            LabelValues::Numbers(numbers, _) | LabelValues::Times(numbers, _) => Some(numbers),
            LabelValues::Texts(_) => None,
        }
    }

    /// The values, if they are finite and only rise or only fall.
    pub(crate) fn in_order(&self) -> Option<&[f64]> {
        self.numbers().filter(|numbers| {
            numbers.iter().all(|number| number.is_finite())
                && (numbers.is_sorted_by(f64::lt) || numbers.is_sorted_by(f64::gt))
        })
    }

    pub(crate) fn unit(&self) -> Unit {
        match &self.values {
            LabelValues::Times(..) => Unit::Time,
            LabelValues::Numbers(numbers, _) if numbers.iter().all(|it| it.fract() == 0.0) => {
                Unit::Integer
            }
            _ => Unit::Number,
        }
    }

    /// Whether this is a latitude or the like, and starts in the south.
    pub(crate) fn runs_north(&self) -> bool {
        let is_northing = NORTHINGS.contains(&self.name.to_lowercase().as_str())
            || matches!(
                self.units.as_deref(),
                Some("degrees_north" | "degree_north" | "degrees_N")
            );
        is_northing && self.in_order().is_some_and(|numbers| numbers.first() < numbers.last())
    }

    pub(crate) fn label(&self, position: usize) -> String {
        match &self.values {
            LabelValues::Numbers(numbers, decimals) => number_label(numbers[position], *decimals),
            LabelValues::Times(seconds, format) => time_label(seconds[position], format),
            LabelValues::Texts(texts) => texts[position].clone(),
        }
    }

    /// The positions of round values, at least `spacing` apart on a line whose ends are the first and the
    /// last position. There are none unless each of those values is that of a position.
    pub(crate) fn round_positions(&self, length: f32, spacing: f32) -> Option<Vec<usize>> {
        let numbers = self.in_order().filter(|numbers| numbers.len() > 1)?;
        let first = numbers[0];
        let last = numbers[numbers.len() - 1];
        let tolerance = TOLERANCE * least_step(numbers);
        let direction = (last - first).signum();
        let position = |(value, _): Tick| {
            let at = numbers.partition_point(|number| (value - number) * direction > tolerance);
            numbers.get(at).filter(|number| (value - *number).abs() <= tolerance).map(|_| at)
        };
        // The margin keeps a round value at an end that a 32-bit float just misses.
        let bounds = (first.min(last) - tolerance / 2.0, first.max(last) + tolerance / 2.0);
        let scale = Scale::new(bounds, self.unit());
        let ticks = scale.ticks_fitting(length, spacing, |_| 0.0);
        let mut positions = ticks.into_iter().map(position).collect::<Option<Vec<_>>>()?;
        positions.sort_unstable();
        // Cells are equally wide, however uneven the values are.
        let step = length / (numbers.len() - 1) as f32;
        let is_roomy = positions.is_sorted_by(|a, b| (b - a) as f32 * step >= spacing * 0.999);
        (is_roomy && positions.len() > 1).then_some(positions)
    }
}

pub(crate) fn with_units(name: &str, units: Option<&str>) -> String {
    units
        .filter(|units| !units.is_empty())
        .map_or(name.to_owned(), |units| format!("{name} ({units})"))
}

/// The least difference between neighbours that differ.
fn least_step(numbers: &[f64]) -> f64 {
    let steps = numbers.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    steps.filter(|step| *step > 0.0).fold(f64::INFINITY, f64::min)
}

/// Enough for three digits of the least step, which hides the rounding of 32-bit floats.
fn decimals(numbers: &[f64]) -> usize {
    let step =
        Some(least_step(numbers)).filter(|step| step.is_finite()).unwrap_or(numbers[0].abs());
    if step > 0.0 { (2.0 - step.log10().floor()).max(0.0) as usize } else { 0 }
}

fn number_label(value: f64, decimals: usize) -> String {
    if value != 0.0 && (decimals > 9 || value.abs() >= 1e15) {
        return format!("{:e}", value as f32);
    }
    let text = format!("{value:.*}", decimals.min(9));
    let text =
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    if text == "-0" { "0" } else { text }.to_owned()
}
