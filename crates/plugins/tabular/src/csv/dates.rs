//! The columns that `parse_dates` names.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use serde::{Deserialize, Serialize};
use sourcebook_core::{Error, Result};

use sourcebook_core::text::parse_time;

/// The forms of a date with an English month name. `%B` also reads the name's first three letters.
const MONTH_NAME_FORMATS: [&str; 4] = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];
const MIDNIGHT: &str = "0:00";

/// How all the times in a column are written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct DateStyle {
    order: DateOrder,
    pub(super) has_offset: bool,
    pub(super) has_nanoseconds: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum DateOrder {
    YearFirst,
    DayFirst,
    MonthFirst,
    MonthName,
    Format(String),
}

impl DateStyle {
    /// The one style that reads the most of these values, from the first on. If that is not all of
    /// them, reading reports the line of the next.
    pub(super) fn infer(
        values: &[&str],
        format: Option<&str>,
        dayfirst: Option<bool>,
    ) -> Result<Self> {
        use DateOrder::{DayFirst, Format, MonthFirst, MonthName, YearFirst};
        let orders = match (format, dayfirst) {
            (Some("ISO8601"), _) => vec![YearFirst],
            (Some(format), _) => vec![Format(format.to_owned())],
            (_, Some(true)) => vec![MonthName, DayFirst, YearFirst],
            (_, Some(false)) => vec![MonthName, MonthFirst, YearFirst],
            (_, None) => vec![MonthName, DayFirst, MonthFirst, YearFirst],
        };
        // The order that reads the most values comes last.
        let mut readings: Vec<(DateOrder, Vec<_>)> = Vec::new();
        for order in orders {
            let times = Vec::from_iter(values.iter().map_while(|value| order.parse(value)));
            let position = readings.partition_point(|(_, other)| other.len() <= times.len());
            readings.insert(position, (order, times));
        }
        if let [.., (_, one), (_, other)] = &readings[..]
            && let Some(example) = values.first()
            && !one.is_empty()
            && one.len() == other.len()
        {
            return Err(Error::invalid_data(format!(
                "in dates such as '{example}' the day or the month may come first; \
                 set `dayfirst` to true or false, or give `date_format`"
            )));
        }
        let (order, times) = readings.pop().unwrap_or((YearFirst, Vec::new()));
        Ok(Self {
            order,
            has_offset: times.first().is_some_and(|(_, has_offset)| *has_offset),
            has_nanoseconds: times.iter().any(|(time, _)| time.nanosecond() % 1000 != 0),
        })
    }

    /// The micro- or nanoseconds since 1970, if the text is in this style and they hold it exactly.
    pub(super) fn parse(&self, text: &str) -> Option<i64> {
        if self.order == DateOrder::YearFirst
            && !self.has_offset
            && !self.has_nanoseconds
            && let Some(time) = plain_iso_time(text.as_bytes())
        {
            return Some(time.and_utc().timestamp_micros());
        }
        let (time, _) = self.order.parse(text).filter(|(_, offset)| *offset == self.has_offset)?;
        if self.has_nanoseconds {
            return time.and_utc().timestamp_nanos_opt();
        }
        (time.nanosecond() % 1000 == 0).then(|| time.and_utc().timestamp_micros())
    }
}

impl DateOrder {
    /// The time, in UTC if it has an offset, and whether it has.
    fn parse(&self, text: &str) -> Option<(NaiveDateTime, bool)> {
        let text = text.trim_ascii();
        let (date, clock) = match self {
            Self::Format(format) => return parse_time(text, format),
            Self::MonthName => split_date_with_month_name(text)?,
            _ => self.split_numeric_date(text)?,
        };
        let (clock, rest) =
            clock.split_at(clock.find(['Z', '+', '-', ' ', 'U']).unwrap_or(clock.len()));
        let time = parse_clock(clock)?;
        let (time, offset) = match rest.trim_ascii_start() {
            "" => (time, None),
            "Z" | "UTC" => (time, Some(0)),
            half @ ("AM" | "PM") if (1..=12).contains(&time.hour()) => {
                (time.with_hour(time.hour() % 12 + if half == "PM" { 12 } else { 0 })?, None)
            }
            offset => (time, Some(offset_minutes(offset)?)),
        };
        let shift = TimeDelta::minutes(offset.unwrap_or(0));
        Some((date.and_time(time).checked_sub_signed(shift)?, offset.is_some()))
    }

    /// The date that a text starts with, and the time of day that follows it.
    fn split_numeric_date<'a>(&self, text: &'a str) -> Option<(NaiveDate, &'a str)> {
        let (date, clock) = text.split_once([' ', 'T']).unwrap_or((text, MIDNIGHT));
        let mut parts = date.splitn(3, ['-', '/', '.']);
        let (year, month, day) = match (self, parts.next()?, parts.next(), parts.next()) {
            (Self::YearFirst, all, None, _) if all.len() == 8 => {
                (all.get(..4)?, all.get(4..6)?, all.get(6..)?)
            }
            // `2020.5` is a number.
            (Self::YearFirst, _, Some(_), None) if date.contains('.') => return None,
            (Self::YearFirst, year, month, day) => (year, month.unwrap_or("1"), day.unwrap_or("1")),
            (Self::DayFirst, day, Some(month), Some(year))
            | (Self::MonthFirst, month, Some(day), Some(year)) => (year, month, day),
            _ => return None,
        };
        let year = digits(year).filter(|_| year.len() == 4)?;
        Some((NaiveDate::from_ymd_opt(year as i32, digits(month)?, digits(day)?)?, clock))
    }
}

/// A shortcut for the two forms that most files have: `2020-01-31` and `2020-01-31 14:30:00`.
fn plain_iso_time(text: &[u8]) -> Option<NaiveDateTime> {
    let pair = |tens: u8, ones: u8| {
        (tens.is_ascii_digit() && ones.is_ascii_digit())
            .then(|| u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))
    };
    let [c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1, ref clock @ ..] = *text else { return None };
    let year = pair(c0, c1)? * 100 + pair(y0, y1)?;
    let date = NaiveDate::from_ymd_opt(year as i32, pair(m0, m1)?, pair(d0, d1)?)?;
    match *clock {
        [] => Some(date.and_time(NaiveTime::MIN)),
        [b' ' | b'T', h0, h1, b':', m0, m1, b':', s0, s1] => {
            date.and_hms_opt(pair(h0, h1)?, pair(m0, m1)?, pair(s0, s1)?)
        }
        _ => None,
    }
}

/// As [`DateOrder::split_numeric_date`], for a date such as `31 Jan 2020` or `January 31, 2020`.
fn split_date_with_month_name(text: &str) -> Option<(NaiveDate, &str)> {
    let parse = |format| NaiveDate::parse_and_remainder(text, format).ok();
    // chrono would read `31-Jan-20` as a day of the year 20. We refuse it, and do not guess a century.
    let has_full_year = |(date, _): &(NaiveDate, &str)| (1000..=9999).contains(&date.year());
    let (date, rest) = MONTH_NAME_FORMATS.into_iter().find_map(parse).filter(has_full_year)?;
    Some((date, if rest.is_empty() { MIDNIGHT } else { rest.strip_prefix(' ')? }))
}

fn digits(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn parse_clock(text: &str) -> Option<NaiveTime> {
    let (hour, rest) = text.split_once(':')?;
    let (minute, rest) = rest.split_once(':').unwrap_or((rest, "0"));
    let (second, fraction) = rest.split_once('.').unwrap_or((rest, "0"));
    let nanosecond = digits(fraction)? * 10u32.pow(9u32.checked_sub(fraction.len() as u32)?);
    NaiveTime::from_hms_nano_opt(digits(hour)?, digits(minute)?, digits(second)?, nanosecond)
}

fn offset_minutes(text: &str) -> Option<i64> {
    let (hours, minutes) = text.strip_prefix(['+', '-'])?.split_at_checked(2)?;
    let minutes = if minutes.is_empty() { 0 } else { digits(minutes.trim_start_matches(':'))? };
    let hours = digits(hours).filter(|hours| *hours < 24 && minutes < 60)?;
    Some(i64::from(hours * 60 + minutes) * if text.starts_with('-') { -1 } else { 1 })
}
