use std::fmt;
use std::num::NonZeroU32;

/// The step of NumPy's `datetime64` and `timedelta64`, before any multiple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the units are what their names say")]
pub enum TimeBase {
    /// No unit has been chosen.
    Generic,
    Year,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
    Picosecond,
    Femtosecond,
    Attosecond,
}

const SYMBOLS: [(TimeBase, &str); 13] = [
    (TimeBase::Year, "Y"),
    (TimeBase::Month, "M"),
    (TimeBase::Week, "W"),
    (TimeBase::Day, "D"),
    (TimeBase::Hour, "h"),
    (TimeBase::Minute, "m"),
    (TimeBase::Second, "s"),
    (TimeBase::Millisecond, "ms"),
    (TimeBase::Microsecond, "us"),
    (TimeBase::Nanosecond, "ns"),
    (TimeBase::Picosecond, "ps"),
    (TimeBase::Femtosecond, "fs"),
    (TimeBase::Attosecond, "as"),
];

impl TimeBase {
    /// NumPy's symbol, such as `ms`. Empty for [`TimeBase::Generic`].
    pub fn symbol(self) -> &'static str {
        SYMBOLS.iter().find(|(base, _)| *base == self).map_or("", |(_, symbol)| symbol)
    }
}

/// A multiple of a [`TimeBase`], as in `datetime64[15m]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeUnit {
    base: TimeBase,
    multiple: NonZeroU32,
}

impl TimeUnit {
    /// The step that is multiplied.
    pub fn base(self) -> TimeBase {
        self.base
    }

    /// How many steps make one unit.
    pub fn multiple(self) -> u32 {
        self.multiple.get()
    }

    /// Parses what follows `M8`: nothing, or a unit in brackets.
    pub(super) fn parse(suffix: &str) -> Option<Self> {
        if suffix.is_empty() {
            return Some(TimeBase::Generic.into());
        }
        let unit = suffix.strip_prefix('[')?.strip_suffix(']')?;
        let (digits, symbol) = unit.split_at(unit.find(|c: char| !c.is_ascii_digit())?);
        let multiple = if digits.is_empty() { NonZeroU32::MIN } else { digits.parse().ok()? };
        let (base, _) = SYMBOLS.into_iter().find(|(_, known)| *known == symbol)?;
        Some(Self { base, multiple })
    }
}

impl From<TimeBase> for TimeUnit {
    fn from(base: TimeBase) -> Self {
        Self { base, multiple: NonZeroU32::MIN }
    }
}

/// NumPy's suffix: `[ms]`, `[15m]`, or nothing for the generic unit.
impl fmt::Display for TimeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.base, self.multiple()) {
            (TimeBase::Generic, _) => Ok(()),
            (base, 1) => write!(f, "[{}]", base.symbol()),
            (base, multiple) => write!(f, "[{multiple}{}]", base.symbol()),
        }
    }
}
