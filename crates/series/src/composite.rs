//! Series that are made of several others, or of none.

use std::collections::HashSet;

use sourcebook_core::{Error, Result};
use sourcebook_hdf5_write::{self as write, File, Mode, Node, NodeKind};

use crate::recorder::delegate_all;
use crate::statistics::NAMES;
use crate::table::resumable;
use crate::value::require_count;
use crate::{Layout, Recorder, Statistics, StatisticsSeries, Value, Writes};

/// Hands N values to N series.
#[derive(Default)]
pub struct SeriesArray(Vec<Box<dyn Recorder>>);

impl SeriesArray {
    /// Combines these series.
    pub fn new(series: impl IntoIterator<Item = impl Recorder + 'static>) -> Self {
        series.into_iter().fold(Self::default(), Self::with)
    }

    /// Adds a series, which may be of another type than the others.
    #[must_use]
    pub fn with(mut self, series: impl Recorder + 'static) -> Self {
        self.0.push(Box::new(series));
        self
    }

    fn parts<'a>(&self, value: &Value<'a>) -> Result<Vec<Value<'a>>> {
        let parts = value.parts();
        require_count("value", self.0.len(), parts.len()).map(|()| parts)
    }
}

impl Recorder for SeriesArray {
    fn check(&self, index: &[i64], value: Option<&Value<'_>>) -> Result<()> {
        let parts = value.map(|value| self.parts(value)).transpose()?.unwrap_or_default();
        self.0.iter().enumerate().try_for_each(|(at, series)| series.check(index, parts.get(at)))
    }

    fn prepare<'s>(
        &'s self,
        index: &[i64],
        value: &Value<'_>,
        writes: &mut Writes<'s>,
    ) -> Result<()> {
        let mut pairs = self.0.iter().zip(self.parts(value)?);
        pairs.try_for_each(|(series, part)| series.prepare(index, &part, writes))
    }

    /// The last index of the series that is furthest behind, since a kill may have come between two
    /// of them.
    fn last_index(&self) -> Result<Option<Vec<i64>>> {
        let all =
            self.0.iter().filter(|series| series.keeps_rows()).map(|series| series.last_index());
        Ok(all.collect::<Result<Vec<_>>>()?.into_iter().min().flatten())
    }

    fn truncate_after(&self, index: &[i64]) -> Result<()> {
        self.check(index, None)?;
        self.0.iter().try_for_each(|series| series.truncate_after(index))
    }

    fn flush(&self) -> Result<()> {
        self.0.iter().try_for_each(|series| series.flush())
    }

    fn keeps_rows(&self) -> bool {
        self.0.iter().any(|series| series.keeps_rows())
    }
}

/// A group with a [`StatisticsSeries`] for each of a model's parameter arrays.
pub struct ParamsStatistics {
    group: Node,
    tables: SeriesArray,
}

impl ParamsStatistics {
    /// Makes the group, which gets the layout's title, and its tables. In [`Mode::Append`], those that
    /// exist are resumed.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if a parameter's name repeats or
    /// is not valid, and those of [`Series::new`](crate::Series::new).
    pub fn new(
        file: &File,
        name: &str,
        parameter_names: impl IntoIterator<Item = impl Into<String>>,
        statistics: Statistics,
        layout: &Layout,
    ) -> Result<Self> {
        let path = layout.path(name)?;
        let names = Vec::from_iter(parameter_names.into_iter().map(Into::into));
        let within = layout.clone().group(&path);
        let mut seen = HashSet::new();
        let row_type = layout.row_type(&NAMES.map(String::from))?.dtype;
        for name in &names {
            write::check_name(name)?;
            if !seen.insert(name) {
                return Err(Error::invalid_argument(format!(
                    "the parameter '{name}' occurs twice"
                )));
            }
            resumable(file, &within.path(name)?, &row_type)?;
        }
        let group = match file.find(&path)? {
            Some(group) if group.kind() == NodeKind::Group && file.mode() == Mode::Append => group,
            _ => file.create_group(&path, &layout.title)?,
        };
        let table = |name: &String| {
            StatisticsSeries::new(file, name, statistics.clone(), &within.clone().title(name))
        };
        Ok(Self {
            group,
            tables: SeriesArray::new(names.iter().map(table).collect::<Result<Vec<_>>>()?),
        })
    }

    /// Its group, for attributes.
    pub fn group(&self) -> &Node {
        &self.group
    }
}

impl Recorder for ParamsStatistics {
    delegate_all!(self => self.tables);
}

/// Takes anything, and does nothing.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct DummySeries;

impl Recorder for DummySeries {
    fn check(&self, _: &[i64], _: Option<&Value<'_>>) -> Result<()> {
        Ok(())
    }

    fn prepare<'s>(&'s self, _: &[i64], _: &Value<'_>, _: &mut Writes<'s>) -> Result<()> {
        Ok(())
    }

    fn last_index(&self) -> Result<Option<Vec<i64>>> {
        Ok(None)
    }

    fn truncate_after(&self, _: &[i64]) -> Result<()> {
        Ok(())
    }

    fn keeps_rows(&self) -> bool {
        false
    }
}
