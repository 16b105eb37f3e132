//! Reads times in the formats of Python's `strptime`.

use chrono::format::{Parsed, StrftimeItems, parse};
use chrono::{NaiveDateTime, TimeDelta, Timelike};

/// The time that `text` spells, and whether it has an offset, in which case it is given in UTC. As
/// in Python, what the format leaves out is that of 1900-01-01 00:00.
pub fn parse_time(text: &str, format: &str) -> Option<(NaiveDateTime, bool)> {
    // Python's `%f` is a fraction of a second, and chrono's a count of nanoseconds.
    let format = format.replace(".%f", "%.f").replace("%f", "%6f").replace("%z", "%#z");
    let mut parts = Parsed::new();
    parse(&mut parts, text, StrftimeItems::new(&format)).ok()?;
    // chrono skips a zone's name, which would shift the time.
    if format.contains("%Z") {
        return None;
    }
    if let (None, Some(year)) = (parts.year(), parts.year_mod_100()) {
        parts.set_year(i64::from(year) + if year < 69 { 2000 } else { 1900 }).ok()?;
    }
    // Each of these fails, and changes nothing, if the text gave that part.
    let _ = parts.set_year(1900);
    if parts.to_naive_date().is_err() && parts.ordinal().is_none() {
        let _ = (parts.set_month(1), parts.set_day(1));
    }
    if parts.hour_mod_12().is_none() {
        let _ = parts.set_hour(0);
    }
    let _ = parts.set_minute(0);
    let local = parts.to_naive_datetime_with_offset(0).ok()?;
    let offset = TimeDelta::seconds(parts.offset().unwrap_or(0).into());
    let is_leap_second = local.nanosecond() >= 1_000_000_000;
    Some((local.checked_sub_signed(offset).filter(|_| !is_leap_second)?, parts.offset().is_some()))
}
