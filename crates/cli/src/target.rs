//! Turns the arguments into a source and a selection.

use std::ops::Range;

use sourcebook::{Error, Mapping, Result, Selection, Source, SourceConfig};

use crate::args::{SelectionArgs, Target};
use crate::opener::Opener;
use crate::progress::Progress;

pub(crate) fn mapping(pairs: &[(String, String)]) -> Mapping {
    pairs.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect()
}

impl Target {
    pub(crate) fn open(&self, opener: &Opener<'_>) -> Result<Source> {
        self.open_with(opener, |config| config)
    }

    pub(crate) fn open_with(
        &self,
        opener: &Opener<'_>,
        adjust: impl FnOnce(SourceConfig) -> SourceConfig,
    ) -> Result<Source> {
        let _progress = Progress::start("Opening");
        let registry = opener.registry;
        let mut config = opener.config(&self.path);
        config.driver.clone_from(&self.driver);
        if let Some(entry) = &self.entry {
            config =
                registry.open_catalog(&config)?.configure(entry, &mapping(&self.parameters))?;
        }
        registry.open(&adjust(config.with_args(&mapping(&self.args))))
    }
}

impl SelectionArgs {
    pub(crate) fn selection(&self, source: &Source) -> Result<Selection> {
        let selection = self.all_rows();
        Ok(if self.rows.is_some() { selection.rows(self.row_range(source)?) } else { selection })
    }

    /// The partition, columns and condition, whatever `--rows` says.
    pub(crate) fn all_rows(&self) -> Selection {
        self.condition.iter().fold(self.unfiltered(), Selection::filter)
    }

    fn unfiltered(&self) -> Selection {
        let selection = self.partition.into_iter().fold(Selection::all(), Selection::partition);
        self.columns.iter().fold(selection, Selection::columns)
    }

    /// `--rows`, with negative bounds counted from the end.
    pub(crate) fn row_range(&self, source: &Source) -> Result<Range<usize>> {
        let resolve = |bound: Option<i64>, default: usize| match bound {
            None => Ok(default),
            Some(bound @ 0..) => Ok(bound as usize),
            Some(bound) => match source.schema_of(&self.unfiltered())?.num_rows() {
                Some(count) => Ok(count.saturating_sub(bound.unsigned_abs() as usize)),
                None => Err(Error::invalid_argument(
                    "--rows cannot count from the end of a source of unknown length",
                )),
            },
        };
        let (start, end) = self.rows.unwrap_or_default();
        Ok(resolve(start, 0)?..resolve(end, usize::MAX)?)
    }
}
