//! What a part of a condition gives, and how any two such things compare.

use std::sync::Arc;

use arrow_schema::{DataType, Field, TimeUnit};
use jiff::SignedDuration;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::error::ConditionError;
use super::expression::{Arithmetic, Comparison, Kind, Number, Scalar, Slot, Test};
use crate::plugin::ENUM_VALUES_KEY;

const NANOSECONDS_A_DAY: i128 = 86_400 * 1_000_000_000;

#[derive(Clone)]
pub(super) enum Operand {
    Test(Test),
    Number(Number),
    Literal(Vec<u8>),
    Text(TextColumn),
    Time(TimeColumn),
    None,
    /// A column that can only be asked whether it is missing.
    Other(Slot, String),
}

#[derive(Clone)]
pub(super) struct TextColumn {
    pub(super) slot: Slot,
    name: String,
    is_ranked: bool,
    /// The numbers of an enumeration's labels.
    codes: Option<Vec<i128>>,
}

#[derive(Clone)]
pub(super) struct TimeColumn {
    slot: Slot,
    name: String,
    /// The nanoseconds in one tick.
    tick: i128,
    zone: Option<Arc<str>>,
    is_duration: bool,
}

impl Operand {
    pub(super) fn column(slot: Slot, field: &Field) -> Self {
        let name = field.name().clone();
        let number = |kind| Self::Number(Number::Column(kind, slot));
        let time = |tick, zone, is_duration| {
            Self::Time(TimeColumn { slot, name: name.clone(), tick, zone, is_duration })
        };
        let tick = |unit: &TimeUnit| 1000i128.pow(3 - *unit as u32);
        let values = match field.data_type() {
            DataType::Dictionary(_, values) => values,
            other => other,
        };
        use DataType::*;
        match values {
            Boolean => Self::Test(Test::Column(slot)),
            Int8 | Int16 | Int32 | UInt8 | UInt16 => number(Kind::I32),
            Int64 | UInt32 => number(Kind::I64),
            UInt64 => number(Kind::I128),
            Float16 | Float32 => number(Kind::F32),
            Float64 | Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => {
                number(Kind::F64)
            }
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView
            | FixedSizeBinary(_) => {
                let codes = field
                    .metadata()
                    .get(ENUM_VALUES_KEY)
                    .and_then(|json| serde_json::from_str(json).ok());
                Self::Text(TextColumn {
                    slot,
                    is_ranked: field.dict_is_ordered() == Some(true),
                    codes,
                    name,
                })
            }
            Timestamp(unit, zone) => time(tick(unit), zone.clone(), false),
            Date32 => time(NANOSECONDS_A_DAY, None, false),
            Date64 => time(1_000_000, None, false),
            Duration(unit) | Time32(unit) | Time64(unit) => time(tick(unit), None, true),
            Struct(_) => {
                Self::Other(slot, format!("the record '{name}' (name a field, as in {name}.field)"))
            }
            _ => Self::Other(
                slot,
                format!("the column '{name}' of {}", crate::schema::type_name(values)),
            ),
        }
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Test(_) => "a truth value".to_owned(),
            Self::Number(_) => "a number".to_owned(),
            Self::Literal(bytes) => format!("the text '{:.40}'", String::from_utf8_lossy(bytes)),
            Self::Text(column) => format!("the text column '{}'", column.name),
            Self::Time(column) => format!(
                "the {} '{}'",
                if column.is_duration { "duration" } else { "time" },
                column.name
            ),
            Self::None => "None".to_owned(),
            Self::Other(_, what) => what.clone(),
        }
    }

    /// As in PyTables, a time is its seconds since 1970, and a label its number.
    pub(super) fn into_number(self) -> Result<Number, ConditionError> {
        match self {
            Self::Number(number) => Ok(number),
            Self::Test(Test::Constant(value)) => Ok(Number::Constant(Scalar::Int(value.into()))),
            Self::Test(test) => Ok(Number::Flag(Box::new(test))),
            Self::Time(column) => Ok(Number::Seconds(column.slot, column.tick)),
            Self::Text(TextColumn { slot, codes: Some(codes), .. }) => {
                Ok(Number::Codes(slot, codes))
            }
            other => {
                Err(ConditionError::Type(format!("expected a number, found {}", other.describe())))
            }
        }
    }

    pub(super) fn into_test(self) -> Result<Test, ConditionError> {
        match self {
            Self::Test(test) => Ok(test),
            other => Err(ConditionError::Type(format!(
                "expected a comparison or a boolean column, found {}",
                other.describe()
            ))),
        }
    }

    /// Null, NaN or NaT.
    pub(super) fn into_missing(self) -> Test {
        match self {
            Self::Number(number) => Test::NotANumber(Box::new(number)),
            Self::Test(Test::Column(slot))
            | Self::Text(TextColumn { slot, .. })
            | Self::Time(TimeColumn { slot, .. })
            | Self::Other(slot, _) => Test::Missing(slot),
            Self::Test(_) | Self::Literal(_) | Self::None => {
                Test::Constant(matches!(self, Self::None))
            }
        }
    }

    pub(super) fn compare(
        self,
        comparison: Comparison,
        other: Self,
    ) -> Result<Test, ConditionError> {
        let mismatch = ConditionError::Type(format!(
            "{} cannot be compared with {}",
            self.describe(),
            other.describe()
        ));
        Ok(match (self, other) {
            (left, Self::None) if comparison == Comparison::Equal => left.into_missing(),
            (left, Self::None) if comparison == Comparison::Unequal => {
                Test::Not(Box::new(left.into_missing()))
            }
            (Self::Literal(left), Self::Literal(right)) => {
                Test::Constant(comparison.holds(left.cmp(&right)))
            }
            (left @ Self::Literal(_), right @ (Self::Text(_) | Self::Time(_))) => {
                right.compare(comparison.mirrored(), left)?
            }
            (Self::None, right) if !comparison.is_order() => {
                right.compare(comparison, Self::None)?
            }
            (Self::Text(column), Self::Literal(label))
                if column.is_ranked && comparison.is_order() =>
            {
                Test::Rank(comparison, column.slot, label)
            }
            (Self::Text(column), Self::Literal(text)) => Test::Text(comparison, column.slot, text),
            (Self::Text(left), Self::Text(right))
                if left.codes.is_none() || right.codes.is_none() =>
            {
                Test::Texts(comparison, left.slot, right.slot)
            }
            (Self::Time(column), Self::Literal(text)) if !column.is_duration => {
                column.compare(comparison, &text)?
            }
            (Self::Time(left), Self::Time(right)) if left.is_duration != right.is_duration => {
                return Err(mismatch);
            }
            (Self::Time(left), Self::Time(right)) => {
                let finest = left.tick.min(right.tick);
                Test::numbers(comparison, left.in_ticks_of(finest), right.in_ticks_of(finest))
            }
            (left, right) => match (left.into_number(), right.into_number()) {
                (Ok(left), Ok(right)) => Test::numbers(comparison, left, right),
                _ => return Err(mismatch),
            },
        })
    }
}

impl TimeColumn {
    fn in_ticks_of(&self, tick: i128) -> Number {
        let ticks = Number::Column(Kind::I64, self.slot);
        if tick == self.tick {
            return ticks;
        }
        Number::Arithmetic(
            Kind::I128,
            Arithmetic::Multiply,
            Box::new([ticks, Number::Constant(Scalar::Int(self.tick / tick))]),
        )
    }

    fn compare(&self, comparison: Comparison, text: &[u8]) -> Result<Test, ConditionError> {
        let text = String::from_utf8_lossy(text);
        let instant = self.instant(&text).map_err(ConditionError::Type)?;
        // An instant between two ticks equals neither.
        let comparison = match comparison {
            _ if instant % self.tick == 0 => comparison,
            Comparison::Less | Comparison::AtMost => Comparison::AtMost,
            Comparison::Greater | Comparison::AtLeast => Comparison::Greater,
            Comparison::Equal => return Ok(self.never()),
            Comparison::Unequal => return Ok(Test::Not(Box::new(self.never()))),
        };
        Ok(Test::numbers(
            comparison,
            self.in_ticks_of(self.tick),
            Number::Constant(Scalar::Int(instant.div_euclid(self.tick))),
        ))
    }

    /// A test that no row passes. Unlike a constant it shows that it depends on the column, which may have
    /// finer ticks in a file that is not open yet.
    fn never(&self) -> Test {
        let least = Number::Constant(Scalar::Int(i64::MIN.into()));
        Test::numbers(Comparison::Less, self.in_ticks_of(self.tick), least)
    }

    /// Nanoseconds since 1970. A time with no offset is one on the column's own clock.
    fn instant(&self, text: &str) -> Result<i128, String> {
        let completed = match text.len() {
            4 => format!("{text}-01-01"),
            7 => format!("{text}-01"),
            _ => text.to_owned(),
        };
        let unreadable = |_| {
            format!("'{text:.40}' is not a time; write it as '2024-03-01' or '2024-03-01T12:30:00'")
        };
        let pieces = Pieces::parse(&completed).map_err(unreadable)?;
        let zone = match (pieces.to_numeric_offset(), self.zone.as_deref()) {
            (Some(offset), _) => TimeZone::fixed(offset),
            (None, None | Some("UTC")) => TimeZone::UTC,
            (None, Some(name)) => {
                jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).map_err(|_| {
                    format!(
                        "this system does not know the time zone {name}; give '{text}' an offset"
                    )
                })?
            }
        };
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let AmbiguousOffset::Unambiguous { offset } = zone.to_ambiguous_timestamp(local).offset()
        else {
            return Err(format!(
                "the clocks of the column '{}' skip or repeat '{text}'; give it an offset",
                self.name
            ));
        };
        // jiff's instants end a day before its dates do, which would leave out 9999-12-31.
        let since_epoch = local.duration_since(jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0));
        Ok((since_epoch - SignedDuration::from_secs(offset.seconds().into())).as_nanos())
    }
}
