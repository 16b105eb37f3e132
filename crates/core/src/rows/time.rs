//! Counts of a unit of time, as the text and the standard types that serde knows.

use std::time::Duration;

use arrow_schema::{DataType, TimeUnit as ArrowUnit};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, civil};

use crate::{DType, TimeBase};

const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

/// What the counts of a column mean.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub(super) kind: Kind,
    nanoseconds_per_count: i128,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A time with a zone, which is counted in UTC.
    Instant,
    DateTime,
    Date,
    TimeOfDay,
    Duration,
}

impl Clock {
    pub(super) fn of_column(data_type: &DataType) -> Option<Self> {
        let length = |unit: &ArrowUnit| match unit {
            ArrowUnit::Second => SECOND,
            ArrowUnit::Millisecond => 1_000_000,
            ArrowUnit::Microsecond => 1_000,
            ArrowUnit::Nanosecond => 1,
        };
        let (kind, nanoseconds_per_count) = match data_type {
            DataType::Timestamp(unit, Some(_)) => (Kind::Instant, length(unit)),
            DataType::Timestamp(unit, None) => (Kind::DateTime, length(unit)),
            DataType::Date32 => (Kind::Date, DAY),
            DataType::Date64 => (Kind::Date, length(&ArrowUnit::Millisecond)),
            DataType::Time32(unit) | DataType::Time64(unit) => (Kind::TimeOfDay, length(unit)),
            DataType::Duration(unit) => (Kind::Duration, length(unit)),
            _ => return None,
        };
        Some(Self { kind, nanoseconds_per_count })
    }

    /// Only the units that Arrow has too, so that a count means the same when it is read back.
    pub(super) fn of_elements(dtype: &DType) -> Option<Self> {
        let (kind, unit) = match dtype {
            DType::DateTime(unit) => (Kind::DateTime, unit),
            DType::TimeDelta(unit) => (Kind::Duration, unit),
            _ => return None,
        };
        let nanoseconds_per_count = match unit.base() {
            TimeBase::Day if kind == Kind::DateTime => DAY,
            TimeBase::Second => SECOND,
            TimeBase::Millisecond => 1_000_000,
            TimeBase::Microsecond => 1_000,
            TimeBase::Nanosecond => 1,
            _ => return None,
        };
        (unit.multiple() == 1).then_some(Self { kind, nanoseconds_per_count })
    }

    fn signed_duration(self, count: i64) -> Option<SignedDuration> {
        let nanoseconds = i128::from(count) * self.nanoseconds_per_count;
        let seconds = (nanoseconds / SECOND).try_into().ok()?;
        Some(SignedDuration::new(seconds, (nanoseconds % SECOND) as i32))
    }

    /// The time since 1970, or the duration itself, unless it is negative.
    pub(super) fn duration(self, count: i64) -> Option<Duration> {
        self.signed_duration(count)?.try_into().ok()
    }

    /// ISO 8601 text, for the years from -9999 to 9999.
    pub(super) fn text(self, count: i64) -> Option<String> {
        let duration = self.signed_duration(count)?;
        // The range of `Timestamp` ends a day before that of a civil time, and so lacks 9999-12-31.
        let date_time = || EPOCH.checked_add(duration).ok();
        Some(match self.kind {
            Kind::Instant => format!("{}Z", date_time()?),
            Kind::DateTime => date_time()?.to_string(),
            Kind::Date => date_time()?.date().to_string(),
            Kind::TimeOfDay => date_time()?.time().to_string(),
            Kind::Duration => duration.to_string(),
        })
    }

    /// The count for ISO 8601 text. A time with an offset is counted in UTC.
    pub(super) fn count_of_text(self, text: &str) -> Option<i64> {
        if self.kind == Kind::Duration {
            return self.count_of_nanoseconds(text.parse::<SignedDuration>().ok()?.as_nanos());
        }
        let pieces = Pieces::parse(text).ok()?;
        let offset = pieces.to_numeric_offset().map_or(0, Offset::seconds);
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let nanoseconds = local.duration_since(EPOCH).as_nanos();
        self.count_of_nanoseconds(nanoseconds - i128::from(offset) * SECOND)
    }

    pub(super) fn count_of_parts(self, seconds: u64, nanoseconds: u32) -> Option<i64> {
        self.count_of_nanoseconds(i128::from(seconds) * SECOND + i128::from(nanoseconds))
    }

    /// Gives `None` unless the count is exact.
    fn count_of_nanoseconds(self, nanoseconds: i128) -> Option<i64> {
        let count = (nanoseconds / self.nanoseconds_per_count).try_into().ok()?;
        (nanoseconds % self.nanoseconds_per_count == 0).then_some(count)
    }
}
