//! CF's units of time, such as `hours since 1900-01-01`. Every time here is a count of nanoseconds.

use std::sync::OnceLock;

use regex_lite::Regex;

use super::calendar::Calendar;
use super::number::Number;

pub(super) const MICROSECOND: i128 = 1_000;
pub(super) const MILLISECOND: i128 = 1_000_000;
pub(super) const SECOND: i128 = 1_000_000_000;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = 24 * HOUR;

/// Each unit's name in the singular, its abbreviations, and its length.
const UNITS: [(&str, &[&str], i128); 7] = [
    ("nanosecond", &[], 1),
    ("microsecond", &["microsec", "microsecs"], MICROSECOND),
    ("millisecond", &["millisec", "millisecs", "msec", "msecs", "ms"], MILLISECOND),
    ("second", &["sec", "secs", "s"], SECOND),
    ("minute", &["min", "mins"], MINUTE),
    ("hour", &["hr", "hrs", "h"], HOUR),
    ("day", &["d"], DAY),
];

/// A date with or without separators, then perhaps a time of day, and then perhaps a zone.
const REFERENCE: &str = r"(?x) ^
    (?: (?<y>\d{4})(?<m>\d\d)(?<d>\d\d) | (?<year>[-+]?\d{1,6}) (?:[-/](?<month>\d\d?) (?:[-/](?<day>\d\d?))?)? )
    (?: (?:T|_|\s+) (?<hour>\d\d?) (?: :?(?<minute>\d\d?) (?: :?(?<second>\d\d?) (?:\.(?<fraction>\d*))? )? )? )?
    \s* (?:Z|UTC|GMT)? (?: (?<sign>[-+]) (?<hours>\d\d?) (?: :?(?<minutes>\d\d))? | \s00?:00 )? $";

/// What a number of a time variable counts, and from when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Clock {
    pub(super) unit: i128,
    /// The time that zero stands for, from the start of 1970.
    pub(super) origin: i128,
    /// A duration has none.
    pub(super) calendar: Option<Calendar>,
    /// Whether xarray leaves such times to cftime, which rounds them to microseconds.
    is_coarse: bool,
}

impl Clock {
    /// Parses the attributes of dates.
    pub(super) fn of_dates(units: &str, calendar: &str) -> Option<Self> {
        let calendar = Calendar::named(calendar)?;
        let (name, reference) = units.split_once(" since ")?;
        let name = name.trim().to_ascii_lowercase();
        let abbreviated = UNITS.iter().find(|unit| unit.1.contains(&name.as_str()));
        let rare_unit = match (name.trim_end_matches('s'), calendar) {
            ("month", Calendar::Days360) => Some(30 * DAY),
            ("common_year", Calendar::NoLeap) => Some(365 * DAY),
            _ => abbreviated.map(|unit| unit.2),
        };
        let origin = parse_reference(reference.trim(), calendar)?;
        let timeline = calendar.timeline();
        let is_numpys = timeline == Calendar::ProlepticGregorian && i64::try_from(origin).is_ok();
        Some(Self {
            unit: rare_unit.or(unit_named(&name))?,
            origin,
            calendar: Some(timeline),
            is_coarse: rare_unit.is_some() || !is_numpys,
        })
    }

    pub(super) fn of_durations(units: &str) -> Option<Self> {
        Some(Self { unit: unit_named(units)?, origin: 0, calendar: None, is_coarse: false })
    }

    pub(super) fn with_unit(self, unit: i128) -> Self {
        Self { unit, ..self }
    }

    /// Whether NumPy's dates are of this calendar.
    pub(super) fn is_gregorian(&self) -> bool {
        self.calendar == Some(Calendar::ProlepticGregorian)
    }

    /// The time that a number stands for, unless it is missing.
    pub(super) fn time_of(&self, number: Number) -> Option<i128> {
        let elapsed = match number {
            Number::Integer(count) if count == i128::from(i64::MIN) => return None,
            Number::Integer(count) => count.saturating_mul(self.unit),
            Number::Float(count) if count.is_nan() => return None,
            Number::Float(count) => self.elapsed(count),
        };
        Some(self.origin.saturating_add(elapsed))
    }

    /// The number that stands for a time. It is an integer if that is exact.
    pub(super) fn number_of(&self, time: i128) -> Number {
        let elapsed = time.saturating_sub(self.origin);
        match elapsed % self.unit {
            0 => Number::Integer(elapsed / self.unit),
            rest => Number::Float((elapsed / self.unit) as f64 + rest as f64 / self.unit as f64),
        }
    }

    fn elapsed(&self, count: f64) -> i128 {
        let nanoseconds = count * self.unit as f64;
        if !nanoseconds.is_finite() || (!self.is_coarse && nanoseconds.abs() < i64::MAX as f64) {
            return nanoseconds as i128;
        }
        let whole = (count.trunc() as i128).saturating_mul(self.unit);
        let fraction = count.fract() * (self.unit as f64 / MICROSECOND as f64);
        let rounded = fraction.round_ties_even();
        // One microsecond beside a whole second, cftime rounds towards that second.
        let microseconds = match rounded.rem_euclid(1e6) {
            1.0 if self.unit >= SECOND => fraction.floor(),
            999_999.0 if self.unit >= SECOND => fraction.ceil(),
            _ => rounded,
        };
        whole.saturating_add(microseconds as i128 * MICROSECOND)
    }
}

fn unit_named(name: &str) -> Option<i128> {
    let singular = name.strip_suffix('s').unwrap_or(name);
    UNITS.iter().find(|unit| unit.0 == singular).map(|unit| unit.2)
}

fn parse_reference(text: &str, calendar: Calendar) -> Option<i128> {
    static PATTERN: OnceLock<Regex> = OnceLock::new();
    // It is built outside the lock, so that a forked child never waits for its parent's thread.
    if PATTERN.get().is_none() {
        let _ = PATTERN.set(Regex::new(REFERENCE).ok()?);
    }
    // A clone has its own scratch space, and so takes no lock either.
    let parts = PATTERN.get()?.clone().captures(text)?;
    let number = |name: &str| parts.name(name).and_then(|part| part.as_str().parse::<i128>().ok());
    let below = |name: &str, limit: i128| Some(number(name).unwrap_or(0)).filter(|it| *it < limit);

    let days = calendar.days_to(
        number("year").or(number("y"))?,
        number("month").or(number("m")).unwrap_or(1),
        number("day").or(number("d")).unwrap_or(1),
    )?;
    let digits = parts.name("fraction").map_or("", |digits| digits.as_str());
    let fraction: i128 = format!("{digits:0<9.9}").parse().ok()?;
    let of_day =
        below("hour", 24)? * HOUR + below("minute", 60)? * MINUTE + below("second", 60)? * SECOND;
    let zone = below("hours", 24)? * HOUR + below("minutes", 60)? * MINUTE;
    let is_west = parts.name("sign").is_some_and(|sign| sign.as_str() == "-");
    Some(days * DAY + of_day + fraction + if is_west { zone } else { -zone })
}
