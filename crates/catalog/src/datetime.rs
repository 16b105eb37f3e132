//! Parameters of type `datetime`, which templates see as they do a `pandas.Timestamp`.

use std::fmt;
use std::sync::Arc;

use jiff::civil;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use minijinja::value::{Object, ObjectRepr, from_args};
use minijinja::{ErrorKind, State, Value};
use sourcebook_core::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) struct DateTime {
    civil: civil::DateTime,
    offset: Option<Offset>,
}

impl DateTime {
    /// Reads `today`, `now`, or a date that starts with its year. Empty text means 1970-01-01.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if matches!(text, "today" | "now") {
            return Ok(Self { civil: jiff::Zoned::now().datetime(), offset: None });
        }
        let (date, time) = text.split_at(text.find(['T', ' ']).unwrap_or(text.len()));
        let date = match *Vec::from_iter(date.split(['-', '.', '/'])) {
            ["" | "0"] => "1970-01-01".to_owned(),
            [year] if year.len() == 4 => format!("{year}-01-01"),
            [year, month] if year.len() == 4 => format!("{year}-{month:0>2}-01"),
            [year, month, day] if year.len() == 4 => format!("{year}-{month:0>2}-{day:0>2}"),
            _ => date.to_owned(),
        };
        let iso = format!("{date}{time}");
        let pieces = Pieces::parse(&iso).map_err(|_| {
            Error::invalid_argument(format!("'{text}' is not a date that starts with its year, such as 2020-01-31 or 2020-01-31T12:00"))
        })?;
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        Ok(Self { civil, offset: pieces.to_numeric_offset() })
    }

    fn strftime(&self, format: &str) -> Result<String, minijinja::Error> {
        let mut time = BrokenDownTime::from(self.civil);
        time.set_offset(self.offset);
        // Python's `%f` always has six digits, and its `%z` is empty without a zone.
        let zone = if self.offset.is_some() { "%z" } else { "" };
        let parts = format.split("%%").map(|part| part.replace("%f", "%6f").replace("%z", zone));
        time.to_string(Vec::from_iter(parts).join("%%"))
            .map_err(|error| minijinja::Error::new(ErrorKind::InvalidOperation, error.to_string()))
    }

    fn iso(&self, separator: char) -> String {
        let fraction = if self.civil.subsec_nanosecond() == 0 { "" } else { ".%f" };
        let zone = if self.offset.is_some() { "%:z" } else { "" };
        self.strftime(&format!("%Y-%m-%d{separator}%H:%M:%S{fraction}{zone}")).unwrap_or_default()
    }
}

impl fmt::Display for DateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iso(' '))
    }
}

impl Object for DateTime {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let time = self.civil;
        Some(Value::from(match key.as_str()? {
            "year" => i32::from(time.year()),
            "month" => time.month().into(),
            "day" => time.day().into(),
            "hour" => time.hour().into(),
            "minute" => time.minute().into(),
            "second" => time.second().into(),
            "microsecond" => time.subsec_nanosecond() / 1000,
            "quarter" => ((time.month() + 2) / 3).into(),
            "dayofyear" | "day_of_year" => time.day_of_year().into(),
            "dayofweek" | "day_of_week" => time.weekday().to_monday_zero_offset().into(),
            _ => return None,
        }))
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        method: &str,
        args: &[Value],
    ) -> Result<Value, minijinja::Error> {
        match (method, args) {
            ("strftime", _) => {
                let (format,): (&str,) = from_args(args)?;
                // A width makes up to 64 bytes, or one unit of fuel, of each byte of the format.
                state.consume_fuel(format.len() as u64)?;
                self.strftime(format).map(Value::from)
            }
            ("isoformat", []) => Ok(self.iso('T').into()),
            ("date", []) => self.strftime("%Y-%m-%d").map(Value::from),
            ("weekday", []) => Ok(self.civil.weekday().to_monday_zero_offset().into()),
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}
