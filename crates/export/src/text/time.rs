//! Dates and durations as NumPy prints them. Its range is far wider than any date crate's.

use arrow_schema::TimeUnit as ArrowUnit;
use sourcebook_core::{TimeBase, TimeUnit};

pub(super) fn duration(count: i64, unit: TimeUnit) -> String {
    let steps = i128::from(count) * i128::from(unit.multiple());
    format!("{steps} {}", unit.base().symbol()).trim_end().to_owned()
}

/// A count of units since midnight. Some databases write `24:00:00`, which must not wrap around.
pub(super) fn time_of_day(count: i64, unit: ArrowUnit) -> String {
    let decimals = 3 * unit as usize;
    let per_second = 10u64.pow(decimals as u32);
    let sign = if count < 0 { "-" } else { "" };
    let second = count.unsigned_abs() / per_second;
    let fraction = count.unsigned_abs() % per_second;
    let time = format!("{sign}{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
    if decimals == 0 { time } else { format!("{time}.{fraction:0decimals$}") }
}

/// An ISO 8601 duration. Each part has its own sign, as in PostgreSQL.
pub(super) fn interval(months: i32, days: i32, nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let count = nanoseconds.unsigned_abs();
    let seconds = format!("{}.{:09}", count / 1_000_000_000, count % 1_000_000_000);
    let seconds = seconds.trim_end_matches('0').trim_end_matches('.');
    format!("P{months}M{days}DT{sign}{seconds}S")
}

/// A count of units since 1970, down to the unit's own precision.
pub(super) fn iso_8601(count: i64, unit: TimeUnit) -> String {
    let steps = i128::from(count) * i128::from(unit.multiple());
    let split = |per: i128| (steps.div_euclid(per), steps.rem_euclid(per));
    let decimals = match unit.base() {
        TimeBase::Year => return format!("{:04}", 1970 + steps),
        TimeBase::Month => return format!("{:04}-{:02}", 1970 + split(12).0, 1 + split(12).1),
        TimeBase::Week => return date(steps * 7),
        TimeBase::Day => return date(steps),
        TimeBase::Hour => return format!("{}T{:02}", date(split(24).0), split(24).1),
        TimeBase::Minute => {
            return format!("{}T{:02}:{:02}", date(split(1440).0), split(1440).1 / 60, split(60).1);
        }
        TimeBase::Second => 0,
        TimeBase::Millisecond => 3,
        TimeBase::Microsecond => 6,
        TimeBase::Nanosecond => 9,
        TimeBase::Picosecond => 12,
        TimeBase::Femtosecond => 15,
        TimeBase::Attosecond => 18,
        _ => return steps.to_string(),
    };
    let (seconds, fraction) = split(10i128.pow(decimals as u32));
    let day = date(seconds.div_euclid(86_400));
    let second = seconds.rem_euclid(86_400);
    let time = format!("{day}T{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
    if decimals == 0 { time } else { format!("{time}.{fraction:0decimals$}") }
}

/// The Gregorian date that lies `days` after 1970-01-01.
fn date(days: i128) -> String {
    // From 1 March of year 0, each leap day ends its year, its 4 years, and its 400 years.
    let days = days + 719_468;
    let cycles = days.div_euclid(146_097);
    let day = days.rem_euclid(146_097);
    let centuries = (day / 36_524).min(3);
    let day = day - centuries * 36_524;
    let leap_periods = day / 1461;
    let day = day % 1461;
    let years = (day / 365).min(3);
    let day = day - years * 365;
    let months = (5 * day + 2) / 153;
    let year = cycles * 400 + centuries * 100 + leap_periods * 4 + years + (months + 2) / 12;
    format!("{year:04}-{:02}-{:02}", (months + 2) % 12 + 1, day - (153 * months + 2) / 5 + 1)
}
