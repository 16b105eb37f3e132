//! Turns the arguments into a source and a selection.

use std::ops::Range;

use sourcebook::plugin::Predicate;
use sourcebook::{Error, ErrorKind, Index, Mapping, Result, Selection, Source, SourceConfig};

use crate::args::{SelectionArgs, Target};
use crate::datasets::{choose_driver, is_dataset_driver};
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
        opener.registry.open(&adjust(self.config(opener)?))
    }

    /// Opens the source for a read of `part`. One whose table depends on the columns that are chosen,
    /// such as an HDF5 group with datasets of several lengths or in subgroups, takes them from the flags.
    pub(crate) fn open_for(&self, opener: &Opener<'_>, part: &SelectionArgs) -> Result<Source> {
        let opened = self.open(opener);
        let Some(columns) = &part.columns else { return opened };
        let tested = part.condition.as_deref().map(Predicate::names_in).unwrap_or_default();
        let is_unknown = |error: &Error| error.kind() == ErrorKind::UnknownName;
        let has_paths = columns.iter().chain(&tested).any(|name| name.contains('/'));
        let lacks_a_column =
            |source: &Source| source.schema_of(&part.all_rows()).is_err_and(|it| is_unknown(&it));
        match opened {
            Ok(source) if has_paths && lacks_a_column(&source) => self
                .open_columns(opener, columns, &tested)
                .or_else(|second| if is_unknown(&second) { Ok(source) } else { Err(second) }),
            Err(error) if error.kind() == ErrorKind::InvalidArgument => self
                .open_columns(opener, columns, &tested)
                .map_err(|second| if is_unknown(&second) { second } else { error }),
            other => other,
        }
    }

    /// Opens the source with these columns, and with those that the names in a condition stand for.
    fn open_columns(
        &self,
        opener: &Opener<'_>,
        columns: &[String],
        tested: &[String],
    ) -> Result<Source> {
        let open = |columns: &[String]| {
            self.open_with(opener, |mut config| {
                config.args.entry("columns").or_insert(columns.to_vec().into());
                config
            })
        };
        let mut columns = columns.to_vec();
        let mut source = open(&columns)?;
        for name in tested {
            // Only the source can tell a column from a field of one, or from a constant such as `nan`.
            let parents = name.rmatch_indices(['.', '/']).map(|(end, _)| &name[..end]);
            for candidate in [name.as_str()].into_iter().chain(parents) {
                if columns.iter().any(|column| column == candidate) {
                    break;
                }
                let more = [&columns[..], &[candidate.to_owned()]].concat();
                match open(&more) {
                    Err(error) if error.kind() == ErrorKind::UnknownName => continue,
                    opened => source = opened?,
                }
                columns = more;
                break;
            }
        }
        Ok(source)
    }

    /// The driver of the path itself, unless that is left to detection.
    pub(crate) fn driver_name(&self, opener: &Opener<'_>) -> Option<String> {
        self.driver.clone().or_else(|| {
            let config = opener.config(&self.path);
            let is_catalog = self.entry.is_some();
            choose_driver(opener.registry, &self.path, &config, &mapping(&self.args), is_catalog)
                .map(str::to_owned)
        })
    }

    pub(crate) fn config(&self, opener: &Opener<'_>) -> Result<SourceConfig> {
        let mut config = opener.config(&self.path);
        let args = mapping(&self.args);
        config.driver = self.driver_name(opener);
        let Some(entry) = &self.entry else { return Ok(config.with_args(&args)) };
        // The arguments say how a dataset's files are joined, and which of its groups has the entry.
        let is_dataset = config.driver.as_deref().is_some_and(is_dataset_driver);
        let (of_catalog, of_entry) =
            if is_dataset { (args, Mapping::new()) } else { (Mapping::new(), args) };
        let catalog = opener.registry.open_catalog(&config.with_args(&of_catalog))?;
        Ok(catalog.configure(entry, &mapping(&self.parameters))?.with_args(&of_entry))
    }
}

impl SelectionArgs {
    /// Applies `--slice`, and gives the source and the flags that are left for it.
    pub(crate) fn apply_slice(&self, source: Source) -> Result<(Source, Self)> {
        let (source, rest) = self.before_slice(source)?;
        let sliced = self.slice.iter().try_fold(source, |source, slice| source.sliced(slice))?;
        Ok((sliced, rest))
    }

    /// The source that `--slice` counts within, and the flags that apply after it. As in a
    /// [`Selection`], the partition and the rows come first. Without `--slice`, nothing changes.
    pub(crate) fn before_slice(&self, source: Source) -> Result<(Source, Self)> {
        if self.slice.is_none() {
            return Ok((source, self.clone()));
        }
        let rows = self.rows.map(|_| self.row_range(&source)).transpose()?;
        let mut source = source;
        if let Some(index) = self.partition {
            source = partition_as_source(&source, index)?;
        }
        if let Some(rows) = rows {
            source = source.sliced([range_index(rows)])?;
        }
        Ok((source, Self { partition: None, rows: None, slice: None, ..self.clone() }))
    }

    /// Every flag but `--slice`.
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

fn partition_as_source(source: &Source, index: usize) -> Result<Source> {
    // This reports an index that is out of range.
    source.schema_of(&Selection::all().partition(index))?;
    let partition = source.schema().partition(index).ok_or_else(|| {
        let cause = "--slice cannot count within a partition of unknown length; use --rows";
        Error::invalid_argument(cause).at(source.config().place_or_path())
    })?;
    // A partition of a stack lacks the axis of the files.
    let (files, starts) = partition.origin.split_at(partition.origin.len() - partition.shape.len());
    let mut indices = Vec::from_iter(files.iter().map(|file| Index::At(*file as i64)));
    let ranges = starts.iter().zip(&partition.shape).map(|(start, len)| *start..start + len);
    indices.extend(ranges.map(range_index));
    source.sliced(indices)
}

fn range_index(range: Range<usize>) -> Index {
    let signed = |bound: usize| i64::try_from(bound).unwrap_or(i64::MAX);
    Index::from(signed(range.start)..signed(range.end))
}
