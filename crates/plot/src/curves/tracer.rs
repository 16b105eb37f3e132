//! Thins the curves of one run in a single pass. Whether a column is in order is known only at the
//! end, so the curves are thinned against every column that may become the axis, and against the
//! row number.

use arrow_array::RecordBatch;
use sourcebook_core::plugin::parallel;
use sourcebook_core::{Error, Result};

use super::choice::{Choice, DEFAULT_CURVES, X, has_index_name};
use super::curve::Curve;
use super::smooth::RunningMean;
use super::span::Span;
use super::thin::Thinner;
use crate::column::{Column, Kind, Values};
use crate::scale::Unit;
use crate::scene::DEFAULT_WIDTH;
use crate::settings::Settings;

/// Past this many values of an index, the rows of one share a pixel anyway.
const MAX_RUNS: usize = 2048;
/// Rows are converted this many at a time, so that they stay in the cache.
const STEP_ROWS: usize = 8192;

#[derive(Debug)]
pub(crate) struct Axis {
    pub(crate) name: String,
    pub(super) unit: Unit,
    pub(super) bounds: Option<(f64, f64)>,
    /// Whether x is the number of a row in the source.
    pub(super) is_row_number: bool,
}

pub(super) struct Tracer {
    pub(super) choice: Choice,
    first_row: usize,
    rows: usize,
    by_row: Thinner,
    candidates: Vec<Candidate>,
    /// One for each curve, if they are smoothed.
    means: Vec<RunningMean>,
    span: Span,
}

/// A column that may become the x axis.
pub(super) struct Candidate {
    pub(super) column: Column,
    thinner: Thinner,
    last: f64,
    pub(super) is_in_order: bool,
    pub(super) not_finite: usize,
    /// How many runs of one value there are, and the row and value that start the first ones.
    run_count: usize,
    runs: Vec<(f64, f64)>,
}

/// One axis's share of the work on a batch.
enum Job<'a> {
    Row(&'a mut Thinner),
    Column(&'a mut Candidate),
}

impl Candidate {
    fn watch(&mut self, xs: &[f64], first_row: usize) {
        for (row, &x) in (first_row..).zip(xs) {
            if !x.is_finite() {
                self.not_finite += 1;
            } else if x != self.last {
                self.is_in_order &= x > self.last;
                self.last = x;
                self.run_count += 1;
                self.runs.extend((self.run_count <= MAX_RUNS).then_some((row as f64, x)));
            }
        }
    }

    pub(super) fn can_be_index(&self) -> bool {
        self.is_in_order && self.not_finite == 0
    }

    pub(super) fn varies(&self) -> bool {
        self.run_count > 1 || !self.can_be_index()
    }
}

impl Tracer {
    pub(super) fn new(choice: &Choice, settings: &Settings, first_row: usize) -> Self {
        // The ranges' width doubles as x grows, so at least half of them are in use: one for each pixel.
        let ranges = 2 * settings.size.map_or(0, |size| size.0).max(DEFAULT_WIDTH);
        let log = settings.log;
        let candidate = |column: &Column| Candidate {
            column: column.clone(),
            thinner: Thinner::new(ranges, log),
            last: f64::NEG_INFINITY,
            is_in_order: true,
            not_finite: 0,
            run_count: 0,
            runs: Vec::new(),
        };
        Self {
            choice: choice.clone(),
            first_row,
            rows: 0,
            by_row: Thinner::new(ranges, log),
            candidates: choice.x_columns().iter().map(candidate).collect(),
            means: choice
                .curves
                .iter()
                .filter_map(|_| settings.smooth)
                .map(RunningMean::new)
                .collect(),
            span: Span::new(choice.has_named_index()),
        }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    /// Says that the next rows come from another file.
    pub(super) fn start_file(&mut self) {
        self.span.start_file();
    }

    /// Whether the index started again in one of the files.
    pub(super) fn has_restarted(&self) -> bool {
        self.span.has_restarted
    }

    /// Whether the two are runs over the same part of the index.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.span.overlaps(&other.span, self.has_rising_index() && other.has_rising_index())
    }

    /// Whether the outermost index column that varies is in order so far.
    pub(super) fn has_rising_index(&self) -> bool {
        self.candidates
            .iter()
            .find(|candidate| candidate.varies())
            .is_none_or(Candidate::can_be_index)
    }

    pub(super) fn candidate(&self, name: &str) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| candidate.column.name == name)
    }

    pub(super) fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let Some(last_row) = batch.num_rows().checked_sub(1) else { return Ok(()) };
        let choice = &self.choice;
        let position = |row| -> Result<Vec<f64>> {
            let row = batch.slice(row, 1);
            choice.x_columns().iter().map(|column| Ok(values(column, &row)?.numbers[0])).collect()
        };
        let was_rising = self.has_rising_index();
        self.span.extend(position(0)?, position(last_row)?, was_rising);

        let first_row = self.first_row + self.rows;
        let is_named = matches!(choice.x, X::Named(_));
        let steps = || {
            (0..batch.num_rows()).step_by(STEP_ROWS).map(|start| {
                (first_row + start, batch.slice(start, STEP_ROWS.min(batch.num_rows() - start)))
            })
        };
        let curves = |rows: &_| {
            choice.curves.iter().map(|column| values(column, rows)).collect::<Result<Vec<_>>>()
        };
        // A mean depends on the rows before it, so it is computed once and not by each job.
        let mut smoothed = Vec::new();
        if !self.means.is_empty() {
            for (_, rows) in steps() {
                let mut ys = curves(&rows)?;
                self.means.iter_mut().zip(&mut ys).for_each(|(mean, ys)| mean.apply(ys));
                smoothed.push(ys);
            }
        }

        let by_row = &mut self.by_row;
        let candidates = self.candidates.iter_mut();
        let jobs =
            candidates.filter(|candidate| is_named || candidate.can_be_index()).map(Job::Column);
        parallel::map(
            (!is_named).then_some(Job::Row(by_row)).into_iter().chain(jobs),
            |mut job| {
                for (step, (first, rows)) in steps().enumerate() {
                    let ys = match smoothed.get(step) {
                        Some(ys) => ys,
                        None => &curves(&rows)?,
                    };
                    match &mut job {
                        Job::Row(by_row) => {
                            let xs = Vec::from_iter(
                                (first..first + rows.num_rows()).map(|row| row as f64),
                            );
                            by_row.add(&xs, ys);
                        }
                        Job::Column(candidate) => {
                            let xs = values(&candidate.column, &rows)?.numbers;
                            candidate.watch(&xs, first);
                            candidate.thinner.add(&xs, ys);
                        }
                    }
                }
                Ok(())
            },
        )?;
        self.rows += batch.num_rows();
        Ok(())
    }

    /// Gives the curves against the column `x`, or else against the row number.
    pub(super) fn finish(self, x: Option<&str>, notes: &mut Vec<String>) -> (Axis, Vec<Curve>) {
        let chosen = x.and_then(|name| self.candidate(name));
        let spread = chosen.filter(|candidate| {
            let is_index =
                matches!(self.choice.x, X::Index(_)) && candidate.column.kind == Kind::Integer;
            is_index && candidate.run_count < self.rows && candidate.run_count <= MAX_RUNS
        });
        let thinner = chosen
            .filter(|_| spread.is_none())
            .map_or(&self.by_row, |candidate| &candidate.thinner);
        let drawn = self.drawn(chosen, notes).into_iter();
        let mut curves =
            Vec::from_iter(drawn.map(|(at, column)| thinner.curve(at, &label(column))));
        let mut bounds = thinner.bounds;
        if let Some(index) = spread {
            let place = spread_runs(&index.runs, self.first_row + self.rows, self.first_row > 0);
            for curve in &mut curves {
                let xs = curve.points.iter_mut().map(|point| &mut point.0).chain(&mut curve.marks);
                xs.for_each(|x| *x = place(*x));
            }
            bounds = bounds.map(|(least, most)| (place(least), place(most)));
        }
        let (name, unit) = match chosen.map(|candidate| &candidate.column) {
            None if self.choice.selection.is_filtered() => ("matching row".into(), Unit::Integer),
            None => ("row".into(), Unit::Integer),
            Some(column) => match column.kind {
                Kind::Time => (label(column), Unit::Time),
                Kind::Integer => (label(column), Unit::Integer),
                _ => (label(column), Unit::Number),
            },
        };
        let is_row_number = chosen.is_none() && !self.choice.selection.is_filtered();
        (Axis { name, unit, bounds, is_row_number }, curves)
    }

    /// The columns to draw, and their positions among those that were thinned.
    fn drawn(&self, x: Option<&Candidate>, notes: &mut Vec<String>) -> Vec<(usize, &Column)> {
        let is_index = |column: &Column| {
            let Some(candidate) =
                self.candidates.iter().find(|candidate| candidate.column == *column)
            else {
                return false;
            };
            let is_constant = candidate.run_count <= 1 && candidate.can_be_index();
            // A later column is part of the index if it tells rows apart that the axis does not.
            let is_inner = x.is_some_and(|x| x.run_count < self.rows || has_index_name(column));
            x.is_some_and(|x| x.column == *column)
                || !self.choice.were_named && (is_constant || is_inner)
        };
        let all = || self.choice.curves.iter().enumerate();
        let mut drawn = Vec::from_iter(all().filter(|(_, column)| !is_index(column)));
        if drawn.is_empty() {
            drawn = all().collect();
        }
        if !self.choice.were_named && drawn.len() > DEFAULT_CURVES {
            drawn.truncate(DEFAULT_CURVES);
            notes.push(format!(
                "drew the first {DEFAULT_CURVES} curves; choose columns to see others"
            ));
        }
        drawn
    }
}

fn values(column: &Column, rows: &RecordBatch) -> Result<Values> {
    let changed = || Error::invalid_data(format!("column '{}' changed its type", column.name));
    column.values(rows).ok_or_else(changed)
}

fn label(column: &Column) -> String {
    match column.kind {
        Kind::Duration => format!("{} (s)", column.name),
        _ => column.name.clone(),
    }
}

/// Turns a row into a place on the axis, so that the rows of epoch 3 lie evenly from 3 up to 4. An
/// unfinished last run, and a first one that was cut, keep the pace of their neighbours.
fn spread_runs(runs: &[(f64, f64)], end: usize, is_cut: bool) -> impl Fn(f64) -> f64 {
    let len = move |run: usize| runs.get(run + 1).map_or(end as f64, |next| next.0) - runs[run].0;
    move |row| {
        let run = runs.partition_point(|run| run.0 <= row).saturating_sub(1);
        let (start, value) = runs[run];
        let (skipped, whole) = match run {
            0 if is_cut && runs.len() > 1 => ((len(1) - len(0)).max(0.0), len(0).max(len(1))),
            1.. if run + 1 == runs.len() => (0.0, len(run).max(len(run - 1))),
            _ => (0.0, len(run)),
        };
        value + (skipped + row - start) / whole
    }
}
