//! CF's calendars, as counts of days.

const MONTH_LENGTHS: [i128; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
/// The standard calendar went from the first of these dates straight to the second.
const LAST_JULIAN_DATE: (i128, i128, i128) = (1582, 10, 4);
const FIRST_GREGORIAN_DATE: (i128, i128, i128) = (1582, 10, 15);
/// On the first of January 1970, the Julian calendar was this many days behind.
const JULIAN_LAG: i128 = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Calendar {
    /// Julian until 1582, and Gregorian since.
    Standard,
    ProlepticGregorian,
    Julian,
    NoLeap,
    AllLeap,
    Days360,
}

impl Calendar {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_ascii_lowercase().as_str() {
            "standard" | "gregorian" => Self::Standard,
            "proleptic_gregorian" => Self::ProlepticGregorian,
            "julian" => Self::Julian,
            "noleap" | "365_day" => Self::NoLeap,
            "all_leap" | "366_day" => Self::AllLeap,
            "360_day" => Self::Days360,
            _ => return None,
        })
    }

    /// The calendar whose days this one counts. The two Gregorian ones count NumPy's.
    pub(super) fn timeline(self) -> Self {
        if self == Self::Standard { Self::ProlepticGregorian } else { self }
    }

    /// The days from the start of 1970 to a date, if the calendar has that date.
    pub(super) fn days_to(self, year: i128, month: i128, day: i128) -> Option<i128> {
        if self == Self::Standard {
            return match (year, month, day) {
                date if date >= FIRST_GREGORIAN_DATE => self.timeline().days_to(year, month, day),
                date if date > LAST_JULIAN_DATE => None,
                _ => Some(Self::Julian.days_to(year, month, day)? + JULIAN_LAG),
            };
        }
        // The Julian calendar has no year zero.
        let year = match (self, year) {
            (Self::Julian, 0) => return None,
            (Self::Julian, ..0) => year + 1,
            _ => year,
        };
        let is_leap = self.days_before(year + 1) - self.days_before(year) == 366;
        let length_of = |month: i128| match self {
            Self::Days360 => 30,
            _ => MONTH_LENGTHS[month as usize - 1] + i128::from(is_leap && month == 2),
        };
        if !(1..=12).contains(&month) || !(1..=length_of(month)).contains(&day) {
            return None;
        }
        let within_year = (1..month).map(length_of).sum::<i128>() + day - 1;
        Some(self.days_before(year) - self.days_before(1970) + within_year)
    }

    /// The days from the start of the year 1 to the start of `year`.
    fn days_before(self, year: i128) -> i128 {
        let years = year - 1;
        match self {
            Self::Standard | Self::ProlepticGregorian => {
                365 * years + years.div_euclid(4) - years.div_euclid(100) + years.div_euclid(400)
            }
            Self::Julian => 365 * years + years.div_euclid(4),
            Self::NoLeap => 365 * years,
            Self::AllLeap => 366 * years,
            Self::Days360 => 360 * years,
        }
    }
}
