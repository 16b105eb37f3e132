//! All that one file's attributes say about the meaning of a variable's stored values.

use sourcebook_core::dataset::{Attribute, Attributes};
use sourcebook_core::{DType, TimeBase};

use super::clock::Clock;
use super::number::{Number, is_real};
use super::packing::{Packing, is_packing};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Coding {
    pub(super) packing: Packing,
    pub(crate) time: Time,
    /// Whether the numbers stand for booleans, which xarray notes in the attribute `dtype`.
    pub(super) is_boolean: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Time {
    #[default]
    None,
    Dates(Clock),
    /// Durations that xarray wrote, and the step that they had.
    Durations(Clock, TimeBase),
    /// Dates whose units or calendar are not understood.
    Unknown(String),
}

impl Coding {
    /// `inherited` has the units of the variable whose bounds these are.
    pub(crate) fn of(dtype: &DType, attributes: &Attributes, inherited: &Attributes) -> Self {
        let text =
            |name: &str| attributes.iter().chain(inherited).find(|it| it.0 == name)?.1.as_text();
        let units = text("units").filter(|_| is_real(dtype)).unwrap_or_default();
        let step = text("dtype").and_then(|name| name.strip_prefix("timedelta64"));
        let time = if units.contains("since") {
            let calendar = text("calendar").unwrap_or("standard");
            let unknown = || Time::Unknown(format!("'{units}' in the calendar '{calendar}'"));
            Clock::of_dates(units, calendar).map_or_else(unknown, Time::Dates)
        } else if let (Some(step), Some(clock)) = (step, Clock::of_durations(units)) {
            Time::Durations(
                clock,
                match step {
                    "[ns]" => TimeBase::Nanosecond,
                    "[us]" => TimeBase::Microsecond,
                    "[ms]" => TimeBase::Millisecond,
                    _ => TimeBase::Second,
                },
            )
        } else {
            Time::None
        };
        Self {
            packing: Packing::of(dtype, attributes, time != Time::None),
            time,
            is_boolean: is_real(dtype) && text("dtype") == Some("bool"),
        }
    }

    /// The coding of numbers that are not packed.
    pub(crate) fn of_time(time: Time) -> Self {
        Self { time, ..Self::default() }
    }

    /// What an element stands for, in a form that compares between files. It is `None` unless it is a real
    /// number or a time.
    pub(crate) fn meaning(&self, stored: &DType, bytes: &[u8]) -> Option<Number> {
        if matches!(stored, DType::DateTime(_) | DType::TimeDelta(_)) {
            return Some(Number::read(&DType::Int64, bytes));
        }
        let number = is_real(stored).then(|| self.packing.unpack(stored, bytes))?;
        let Some(clock) = self.time.clock() else { return Some(number) };
        Some(clock.time_of(number).map_or(Number::Float(f64::NAN), Number::Integer))
    }
}

impl Time {
    pub(super) fn clock(&self) -> Option<&Clock> {
        match self {
            Self::Dates(clock) | Self::Durations(clock, _) => Some(clock),
            Self::None | Self::Unknown(_) => None,
        }
    }

    /// Whether the numbers of one can be converted into those of the other.
    pub(crate) fn is_comparable(&self, other: &Self) -> bool {
        match (self.clock(), other.clock()) {
            (Some(one), Some(other)) => one.calendar == other.calendar,
            _ => self == other,
        }
    }

    /// Whether the same number stands for the same time in both.
    pub(super) fn counts_like(&self, other: &Self) -> bool {
        let scale = |time: &Self| time.clock().map(|clock| (clock.unit, clock.origin));
        self.is_comparable(other) && scale(self) == scale(other)
    }
}

/// Whether decoding a variable with these attributes uses up the one of this name.
pub(crate) fn describes_coding<'a>(
    name: &str,
    mut all: impl Iterator<Item = &'a (String, Attribute)>,
) -> bool {
    let marks_time = |(name, attribute): &(String, Attribute)| {
        let text = attribute.as_text().unwrap_or_default();
        (name == "units" && text.contains("since"))
            || (name == "dtype" && text.starts_with("timedelta64"))
    };
    match name {
        "units" | "calendar" => all.any(marks_time),
        _ => is_packing(name) || ["dtype", "coordinates", "_Encoding"].contains(&name),
    }
}
