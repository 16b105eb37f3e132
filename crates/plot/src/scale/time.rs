//! Ticks on the calendar, in UTC.

use chrono::{DateTime, Datelike, NaiveDate, Utc};

use super::numbers::{Tick, brief, round_step, steps};

const MINUTE: f64 = 60.0;
const HOUR: f64 = 60.0 * MINUTE;
const DAY: f64 = 24.0 * HOUR;
const MONTH: f64 = 30.44 * DAY;
const FULL_FORMAT: &str = "%F %T%.f";

pub(super) fn ticks(least: f64, most: f64, count: usize) -> Vec<Tick> {
    let rough = (most - least) / count as f64;
    let of =
        |unit: f64, counts: &[f64]| counts.iter().map(|n| n * unit).find(|step| *step >= rough);
    let even = |step: f64, format: &str| {
        Vec::from_iter(steps(least, most, step).filter_map(|at| Some((at, label(at, format)?))))
    };
    if rough <= 0.5 {
        let step = round_step(rough).max(1e-6);
        even(step, if step < 1e-3 { "%F %T%.6f" } else { "%F %T%.3f" })
    } else if let Some(step) = of(1.0, &[1.0, 2.0, 5.0, 10.0, 15.0, 30.0]) {
        even(step, "%F %T")
    } else if let Some(step) =
        of(MINUTE, &[1.0, 2.0, 5.0, 10.0, 15.0, 30.0]).or(of(HOUR, &[1.0, 2.0, 3.0, 6.0, 12.0]))
    {
        even(step, "%F %R")
    } else if let Some(step) = of(DAY, &[1.0, 2.0, 4.0, 7.0, 14.0]) {
        even(step, "%F")
    } else if let Some(step) = of(MONTH, &[1.0, 2.0, 3.0, 6.0]) {
        months(least, most, (step / MONTH).round(), "%Y-%m").unwrap_or_default()
    } else {
        months(least, most, 12.0 * round_step(rough / MONTH / 12.0).max(1.0), "%Y")
            .unwrap_or_default()
    }
}

/// A time in full, or as seconds if it is beyond the calendar.
pub(super) fn exact(seconds: f64) -> String {
    time_label(seconds, FULL_FORMAT)
}

/// The shortest format that leaves nothing out of any of these times.
pub(crate) fn time_format(seconds: &[f64]) -> &'static str {
    let are_whole = |unit: f64| seconds.iter().all(|time| time.is_nan() || time % unit == 0.0);
    let formats = [(DAY, "%F"), (MINUTE, "%F %R")];
    formats.into_iter().find(|(unit, _)| are_whole(*unit)).map_or(FULL_FORMAT, |(_, format)| format)
}

/// A time in a format, or as seconds if it is beyond the calendar.
pub(crate) fn time_label(seconds: f64, format: &str) -> String {
    if seconds.is_nan() {
        return "NaT".to_owned();
    }
    label(seconds, format).unwrap_or_else(|| format!("{} s", brief(seconds)))
}

fn months(least: f64, most: f64, step: f64, format: &str) -> Option<Vec<Tick>> {
    let month = |at| moment(at).map(|it| f64::from(it.year()) * 12.0 + f64::from(it.month0()));
    let start = |month: f64| {
        let year = month.div_euclid(12.0) as i32;
        let month = month.rem_euclid(12.0) as u32 + 1;
        let at =
            NaiveDate::from_ymd_opt(year, month, 1)?.and_hms_opt(0, 0, 0)?.and_utc().timestamp();
        Some((at as f64, label(at as f64, format)?)).filter(|tick| tick.0 >= least)
    };
    Some(steps(month(least)?, month(most)?, step).filter_map(start).collect())
}

fn moment(seconds: f64) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp_micros((seconds * 1e6).round() as i64)
}

fn label(seconds: f64, format: &str) -> Option<String> {
    Some(moment(seconds)?.format(format).to_string())
}
