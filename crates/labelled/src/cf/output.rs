//! Chooses what a variable gives, from what is asked for and from how each of its files stores it.

use sourcebook_core::dataset::{Attribute, Attributes};
use sourcebook_core::{DType, Mapping, TimeBase};

use super::clock::{Clock, MICROSECOND};
use super::coding::{Coding, Time};
use super::number::{common_type, is_integer, is_real};

/// What the user asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal {
    Stored,
    Decoded {
        times: bool,
    },
    /// Stored values, which xarray will decode. Only those that the files store differently are converted.
    ForXarray {
        times: bool,
        as_cftime: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Target {
    Stored,
    Unpacked,
    Booleans,
    /// NumPy's dates or durations.
    Times,
    /// Numbers that count on this clock.
    Rebased(Clock),
}

/// What a variable gives.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Output {
    pub(crate) target: Target,
    pub(crate) dtype: DType,
}

/// Why the files' values cannot be given as one array.
#[derive(Debug)]
pub(crate) struct Conflict {
    /// The position of a file that differs from the first. It is zero if the first alone is the cause.
    pub(crate) file: usize,
    pub(crate) cause: String,
}

/// One file's type and coding.
pub(crate) type Stored<'a> = (&'a DType, &'a Coding);

impl Output {
    /// `files` is not empty. `dates_fit` tells whether the first and last date are within NumPy's range.
    pub(crate) fn choose(
        goal: Goal,
        files: &[Stored<'_>],
        dates_fit: &dyn Fn() -> bool,
    ) -> Result<Self, Conflict> {
        let (_, first) = files[0];
        let require = |cause: &str, agrees: &dyn Fn(&Coding) -> bool| {
            let differing = files.iter().position(|(_, coding)| !agrees(coding));
            differing.map_or(Ok(()), |file| Err(Conflict { file, cause: cause.to_owned() }))
        };
        require(
            "has units of time or calendars that cannot be converted into each other",
            &|it| it.time.is_comparable(&first.time),
        )?;
        require("has masks or scales that differ and cannot be applied", &|it| {
            it.packing.unusable == first.packing.unusable && it.is_boolean == first.is_boolean
        })?;
        let same_clock =
            require("has different units of time", &|it| it.time.counts_like(&first.time));
        let same_packing = require("is packed differently", &|it| it.packing == first.packing);
        let is_one_clock = same_clock.is_ok();

        let (times, as_cftime) = match (goal, same_clock.and(same_packing)) {
            (Goal::Stored | Goal::ForXarray { .. }, Ok(())) => {
                return Self::common(Target::Stored, files, &|(dtype, _)| dtype.clone());
            }
            (Goal::Stored, Err(Conflict { file, cause })) => {
                let cause = format!("{cause}, so its stored values cannot be joined; set `decode`");
                return Err(Conflict { file, cause });
            }
            (Goal::Decoded { times }, _) => (times, false),
            (Goal::ForXarray { times, as_cftime }, _) => (times, as_cftime),
        };
        if let Some(cause) = first.packing.obstacle() {
            return Err(Conflict { file: 0, cause: format!("cannot be decoded, because {cause}") });
        }
        let dtype = match &first.time {
            Time::Dates(clock) if times && !as_cftime && clock.is_gregorian() && dates_fit() => {
                DType::DateTime(TimeBase::Nanosecond.into())
            }
            Time::Durations(..) if times => DType::TimeDelta(finest_step(files).into()),
            Time::Dates(clock) | Time::Durations(clock, _) if !is_one_clock => {
                let is_for_cftime = times && matches!(goal, Goal::ForXarray { .. });
                return Ok(Self::rebased(*clock, files, is_for_cftime));
            }
            _ if first.is_boolean => {
                return Ok(Self { target: Target::Booleans, dtype: DType::Bool });
            }
            _ => {
                let unpacked = |(dtype, coding): Stored<'_>| coding.packing.unpacked_type(dtype);
                return Self::common(Target::Unpacked, files, &unpacked);
            }
        };
        Ok(Self { target: Target::Times, dtype })
    }

    fn common(
        target: Target,
        files: &[Stored<'_>],
        type_of: &dyn Fn(Stored<'_>) -> DType,
    ) -> Result<Self, Conflict> {
        let mut dtype = type_of(files[0]);
        for (file, own) in files.iter().copied().map(type_of).enumerate() {
            let conflict = || Conflict { file, cause: format!("has the types {dtype} and {own}") };
            dtype = common_type(&dtype, &own).ok_or_else(conflict)?;
        }
        Ok(Self { target, dtype })
    }

    fn rebased(first: Clock, files: &[Stored<'_>], is_for_cftime: bool) -> Self {
        let stays_whole = |(dtype, coding): &Stored<'_>| {
            let divides = |own: &Clock| {
                own.unit % first.unit == 0 && (own.origin - first.origin) % first.unit == 0
            };
            is_integer(dtype)
                && !coding.packing.gives_floats()
                && coding.time.clock().is_some_and(divides)
        };
        if files.iter().all(stays_whole) {
            return Self { target: Target::Rebased(first), dtype: DType::Int64 };
        }
        // A fraction of a day would be rounded once more, and a count of microseconds is not.
        let clock = if is_for_cftime { first.with_unit(MICROSECOND) } else { first };
        Self { target: Target::Rebased(clock), dtype: DType::Float64 }
    }

    /// What the numbers that it gives stand for, where `first` is the first file's coding.
    pub(crate) fn coding(&self, first: &Coding) -> Coding {
        match self.target {
            Target::Stored => first.clone(),
            Target::Unpacked => Coding::of_time(first.time.clone()),
            Target::Booleans | Target::Times => Coding::default(),
            Target::Rebased(clock) => Coding::of_time(Time::Dates(clock)),
        }
    }

    /// Takes the attributes that have been applied out of the first file's. Those of times go to `encoding`.
    pub(crate) fn describe(
        &self,
        files: &[Stored<'_>],
        attributes: &mut Attributes,
        encoding: &mut Mapping,
    ) {
        let (dtype, coding) = files[0];
        if self.target == Target::Stored || !is_real(dtype) {
            return;
        }
        // xarray cannot save Dask arrays of times in given units without a type that holds them all.
        if let (Target::Times, Some(clock)) = (self.target, coding.time.clock()) {
            let saved = Self::rebased(*clock, files, false).dtype;
            encoding.insert("dtype".into(), saved.to_json());
        }
        attributes.retain(|attribute| !coding.packing.applies(attribute));
        attributes.retain_mut(|(name, attribute)| match (self.target, name.as_str()) {
            (Target::Booleans | Target::Times, "dtype") => false,
            (Target::Times, "units" | "calendar") => {
                encoding.insert(name.clone(), attribute.to_json().0);
                false
            }
            (Target::Rebased(clock), "units") if coding.time.clock() != Some(&clock) => {
                encoding.insert("stored_units".into(), attribute.to_json().0);
                let units = attribute.as_text().and_then(|units| units.split_once(" since "));
                let reference = units.map(|(_, reference)| reference).unwrap_or_default();
                *attribute = Attribute::text(format!("microseconds since {reference}"));
                true
            }
            _ => true,
        });
    }
}

fn finest_step(files: &[Stored<'_>]) -> TimeBase {
    let is_used = |step: &TimeBase| {
        files
            .iter()
            .any(|(_, coding)| matches!(coding.time, Time::Durations(_, own) if own == *step))
    };
    let finer = [TimeBase::Nanosecond, TimeBase::Microsecond, TimeBase::Millisecond];
    finer.into_iter().find(is_used).unwrap_or(TimeBase::Second)
}
