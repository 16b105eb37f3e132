//! Units, zones and steps of time, from their names and from the pickles of their classes.

use sourcebook_core::arrow_schema::{DataType, TimeUnit};
use sourcebook_core::{Error, Result};
use sourcebook_hdf5_read::value::{Instance, Value};

use super::store::damaged;

const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];

/// The Arrow type of a `datetime64` or a `timedelta64`. Old stores name no unit, and mean nanoseconds.
pub(super) fn data_type(name: &str, zone: &Value) -> Result<DataType> {
    let unit = match name.split(['[', ']', ',']).nth(1) {
        Some("s") => TimeUnit::Second,
        Some("ms") => TimeUnit::Millisecond,
        Some("us") => TimeUnit::Microsecond,
        Some("ns") | None => TimeUnit::Nanosecond,
        Some(_) => return Err(damaged(&format!("it has times of the type {name}"))),
    };
    if name.starts_with("timedelta") {
        return Ok(DataType::Duration(unit));
    } else if *zone == Value::None {
        return Ok(DataType::Timestamp(unit, None));
    }
    let found = zone_name(zone)
        .ok_or_else(|| Error::unsupported(format!("the time zone {zone} cannot be read")))?;
    Ok(DataType::Timestamp(unit, Some(found.into())))
}

pub(super) fn symbol(unit: TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Second => "s",
        TimeUnit::Millisecond => "ms",
        TimeUnit::Microsecond => "us",
        TimeUnit::Nanosecond => "ns",
    }
}

/// A time in ISO 8601.
pub(super) fn text(count: i64, unit: TimeUnit) -> Option<String> {
    let nanoseconds = i128::from(count) * 1000i128.pow(3 - unit as u32);
    let seconds = i64::try_from(nanoseconds.div_euclid(1_000_000_000)).ok()?;
    let time = jiff::Timestamp::new(seconds, nanoseconds.rem_euclid(1_000_000_000) as i32).ok()?;
    Some(time.to_string().trim_end_matches('Z').to_owned())
}

fn zone_name(zone: &Value) -> Option<String> {
    if let Some(name) = zone.as_text() {
        // dateutil's zones are named by their files.
        let name = name.strip_prefix("dateutil/").unwrap_or(name);
        return name.rsplit("zoneinfo/").next().map(str::to_owned);
    }
    let zone = zone.as_instance()?;
    match (zone.name(), &zone.arguments[..]) {
        ("_UTC" | "tzutc", _) => Some("UTC".to_owned()),
        ("_p" | "_unpickle" | "ZoneInfo", [name, ..]) => zone_name(name),
        ("FixedOffset", [minutes]) => offset(minutes.as_int::<i32>()?.checked_mul(60)?),
        ("timezone", [delta, ..]) => offset(seconds(delta)?),
        ("_reconstructor", [class, ..]) => match class.as_instance()?.name() {
            "tzutc" => Some("UTC".to_owned()),
            "tzoffset" => offset(seconds(zone.state.get("_offset"))?),
            _ => None,
        },
        _ => None,
    }
}

fn seconds(delta: &Value) -> Option<i32> {
    let [days, seconds, Value::Int(0)] = &delta.as_instance()?.arguments[..] else { return None };
    days.as_int::<i32>()?.checked_mul(86_400)?.checked_add(seconds.as_int()?)
}

fn offset(seconds: i32) -> Option<String> {
    let sign = if seconds < 0 { '-' } else { '+' };
    let minutes = seconds.unsigned_abs() / 60;
    match seconds {
        0 => Some("UTC".to_owned()),
        _ => (seconds % 60 == 0).then(|| format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)),
    }
}

/// A step's multiple, its letters, and its anchor such as `-DEC`.
fn step(offset: &Instance) -> Option<(i64, &'static str, String)> {
    let anchor = |names: &[&str], first: usize| match offset.arguments.get(2) {
        Some(Value::Int(_)) => Some(format!(
            "-{}",
            names.get(offset.arguments[2].as_int::<usize>()?.checked_sub(first)?)?
        )),
        _ => Some(String::new()),
    };
    let (letters, anchor) = match offset.name() {
        "Nano" => ("ns", None),
        "Micro" => ("us", None),
        "Milli" => ("ms", None),
        "Second" => ("s", None),
        "Minute" => ("min", None),
        "Hour" => ("h", None),
        "Day" => ("D", None),
        "BusinessDay" => ("B", None),
        "BusinessHour" => ("bh", None),
        "MonthEnd" => ("ME", None),
        "MonthBegin" => ("MS", None),
        "BusinessMonthEnd" => ("BME", None),
        "BusinessMonthBegin" => ("BMS", None),
        "Week" => ("W", Some(anchor(&WEEKDAYS, 0)?)),
        "QuarterEnd" => ("QE", Some(anchor(&MONTHS, 1)?)),
        "QuarterBegin" => ("QS", Some(anchor(&MONTHS, 1)?)),
        "YearEnd" => ("YE", Some(anchor(&MONTHS, 1)?)),
        "YearBegin" => ("YS", Some(anchor(&MONTHS, 1)?)),
        _ => return None,
    };
    Some((offset.arguments.first()?.as_int()?, letters, anchor.unwrap_or_default()))
}

/// The `freq` of an index of times, if it is a common one.
pub(super) fn frequency(offset: &Value) -> Option<String> {
    step(offset.as_instance()?).map(|(count, letters, anchor)| format!("{count}{letters}{anchor}"))
}

/// The type of periods of this length.
pub(super) fn period(offset: &Value) -> Result<String> {
    let found = offset.as_instance().and_then(step);
    let (count, letters, anchor) =
        found.ok_or_else(|| Error::unsupported(format!("periods of {offset} cannot be read")))?;
    Ok(format!("period[{count}{}{anchor}]", letters.trim_end_matches('E')))
}
