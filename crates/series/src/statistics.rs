use std::sync::Arc;

use sourcebook_core::{Error, Result};
use sourcebook_hdf5_write::{File, Table};

use crate::recorder::delegate;
use crate::summary::Summary;
use crate::{Layout, Recorder, Series, Value, Writes};

pub(crate) const NAMES: [&str; 4] = ["mean", "min", "max", "std"];

type Function = Arc<dyn Fn(&Value<'_>) -> Result<f64> + Send + Sync>;

/// The caller's own functions, in place of any of the four statistics.
#[derive(Clone, Default)]
#[must_use]
pub struct Statistics([Option<Function>; 4]);

macro_rules! replacements {
    ($($name:ident $position:literal),*) => {$(
        #[doc = concat!("Fills the column `", stringify!($name), "` with this function of the array.")]
        pub fn $name(mut self, function: impl Fn(&Value<'_>) -> Result<f64> + Send + Sync + 'static) -> Self {
            self.0[$position] = Some(Arc::new(function));
            self
        }
    )*};
}

impl Statistics {
    /// Uses the built-in function for all four statistics.
    pub fn new() -> Self {
        Self::default()
    }

    replacements!(mean 0, min 1, max 2, std 3);

    fn of(&self, value: &Value<'_>) -> Result<[f64; 4]> {
        let has_built_in = self.0.iter().any(Option::is_none);
        let mut figures = if has_built_in { Summary::of(value).finish() } else { [0.0; 4] };
        for (figure, function) in figures.iter_mut().zip(&self.0) {
            *figure = function.as_ref().map_or(Ok(*figure), |function| function(value))?;
        }
        Ok(figures)
    }
}

/// Records an array's `mean`, `min`, `max` and `std` in each row. They are computed in `f64`, and
/// `std` is the population's standard deviation.
#[derive(Clone)]
pub struct StatisticsSeries {
    series: Series,
    statistics: Statistics,
}

impl StatisticsSeries {
    /// As [`Series::new`].
    ///
    /// # Errors
    ///
    /// Those of [`Series::new`].
    pub fn new(file: &File, name: &str, statistics: Statistics, layout: &Layout) -> Result<Self> {
        Ok(Self { series: Series::new(file, name, NAMES, layout)?, statistics })
    }

    /// Its table, for attributes and indexes.
    pub fn table(&self) -> &Table {
        self.series.table()
    }
}

impl Recorder for StatisticsSeries {
    fn check(&self, index: &[i64], value: Option<&Value<'_>>) -> Result<()> {
        if value.is_some_and(|value| value.count() == 0) {
            return Err(self
                .series
                .locate(Error::invalid_argument("an empty array has no statistics")));
        }
        self.series.check(index, None)
    }

    fn prepare<'s>(
        &'s self,
        index: &[i64],
        value: &Value<'_>,
        writes: &mut Writes<'s>,
    ) -> Result<()> {
        self.check(index, Some(value))?;
        self.series.prepare(index, &(&self.statistics.of(value)?).into(), writes)
    }

    delegate!(self => self.series);
}
