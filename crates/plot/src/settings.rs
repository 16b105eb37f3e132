//! What a [`Plot`](crate::Plot) was asked to draw, as each kind of figure reads it.

use sourcebook_core::{DType, Error, Result, Selection, Slice, Source};

use crate::run_names::entry_of;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) source: Source,
    /// The sources that are compared with the first.
    pub(crate) others: Vec<Source>,
    pub(crate) labels: Option<Vec<String>>,
    pub(crate) by: Option<String>,
    pub(crate) smooth: Option<usize>,
    pub(crate) selection: Selection,
    pub(crate) slice: Option<Slice>,
    pub(crate) title: Option<String>,
    pub(crate) size: Option<(u32, u32)>,
    pub(crate) x: Option<String>,
    pub(crate) log: bool,
    pub(crate) overlay: bool,
    pub(crate) images: Option<usize>,
    pub(crate) heat_map: Option<bool>,
}

impl Settings {
    pub(crate) fn new(source: &Source) -> Self {
        Self {
            source: source.clone(),
            others: Vec::new(),
            labels: None,
            by: None,
            smooth: None,
            selection: Selection::all(),
            slice: None,
            title: None,
            size: None,
            x: None,
            log: false,
            overlay: false,
            images: None,
            heat_map: None,
        }
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        std::iter::once(&self.source).chain(&self.others)
    }

    /// The same settings for one of the sources alone.
    pub(crate) fn for_source(&self, source: &Source) -> Self {
        Self { source: source.clone(), others: Vec::new(), labels: None, ..self.clone() }
    }

    /// Whether a setting applies only to curves, and is one of those for comparing runs.
    pub(crate) fn compares_or_smooths(&self) -> bool {
        !self.others.is_empty()
            || self.labels.is_some()
            || self.by.is_some()
            || self.smooth.is_some()
    }

    /// The same settings, whose source is the slice, and which say whether that is a heat map.
    pub(crate) fn with_slice_taken(&self) -> Result<Self> {
        if self.selection.is_sliced() {
            return Err(
                self.refuse("a plot takes its slice through `Plot::slice`, not in its selection")
            );
        }
        let has_rows = self.selection.partition_index().is_some()
            || self.selection.row_range() != (0..usize::MAX);
        if self.slice.is_some() && has_rows {
            return Err(self.refuse("a plot takes a slice or else rows and a partition, not both"));
        }
        let sliced = |whole: &Source| match &self.slice {
            Some(slice) => whole.sliced(slice),
            None => Ok(whole.clone()),
        };
        let source = sliced(&self.source)?;
        let axes = |source: &Source| source.schema().shape().map_or(1, <[_]>::len);
        let is_plane = axes(&source) == 2
            && (axes(&self.source) > 2 || matches!(source.coordinate(1), Ok(Some(_))));
        // Of a record, a column is the field to draw. Otherwise it is a curve.
        let has_fields = source.schema().dtype().and_then(DType::as_record).is_some();
        let names_curves = self.selection.column_names().is_some() && !has_fields;
        let asks_for_curves =
            names_curves || self.x.is_some() || self.overlay || self.compares_or_smooths();
        let heat_map = self.heat_map.or(Some(is_plane && !asks_for_curves));
        let others = self.others.iter().map(sliced).collect::<Result<_>>()?;
        Ok(Self { source, others, heat_map, ..self.clone() })
    }

    fn is_variable(&self) -> bool {
        matches!(self.source.config().driver.as_deref(), Some("netcdf" | "zarr"))
    }

    /// Whether the source is a variable whose stored values still need a scale or an offset.
    pub(crate) fn is_packed(&self) -> bool {
        let metadata = self.source.schema().metadata();
        self.is_variable()
            && ["scale_factor", "add_offset"].iter().any(|name| metadata.contains_key(*name))
    }

    /// Whether the source is a variable that marks missing values with a number. Zero does not count,
    /// since it is Zarr's default.
    pub(crate) fn has_fill_value(&self) -> bool {
        let metadata = self.source.schema().metadata();
        let mut marks =
            ["_FillValue", "missing_value"].iter().filter_map(|name| metadata.get(*name)?.as_f64());
        self.is_variable() && marks.any(|mark| mark != 0.0)
    }

    /// The units of a variable's values as they are drawn, if it states them.
    pub(crate) fn units(&self) -> Option<&str> {
        self.source.schema().metadata().get("units")?.as_str().filter(|_| !self.is_packed())
    }

    /// The name of a dataset's variable.
    pub(crate) fn variable_name(&self) -> Option<&str> {
        self.source.config().args.get("key")?.as_str()?.rsplit('/').next()
    }

    pub(crate) fn default_title(&self) -> String {
        let name = if self.others.is_empty() { self.source_name() } else { self.shared_name() };
        self.slice.as_ref().map_or(name.clone(), |slice| format!("{name} [{slice}]"))
    }

    /// The entry that several sources share, or else all their entries.
    fn shared_name(&self) -> String {
        let mut entries = Vec::new();
        for entry in self.sources().filter_map(entry_of) {
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        match entries.is_empty() {
            true => format!("{} sources", self.others.len() + 1),
            false => entries.join(", "),
        }
    }

    fn source_name(&self) -> String {
        let title = self.source.schema().metadata().get("title").and_then(|title| title.as_str());
        if let Some(title) = title.filter(|title| !title.trim().is_empty()) {
            return title.to_owned();
        }
        // Only the name is shown, since pictures get shared and a folder or a query may be private.
        let config = self.source.config();
        let place = config.place_or_path();
        if let Some((_, entry)) = place.rsplit_once(", entry '") {
            return entry.trim_end_matches('\'').to_owned();
        }
        let path = place.split('?').next().unwrap_or_default().trim_end_matches('/');
        let name = path.rsplit('/').next().unwrap_or_default();
        let key = config.args.get("key").and_then(|key| key.as_str());
        key.map_or_else(|| name.to_owned(), |key| format!("{name} {key}"))
    }

    pub(crate) fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        Error::invalid_argument(cause).at(self.source.config().place_or_path())
    }

    /// The number of the selection's first row. Rows that meet a condition are counted from 0.
    pub(crate) fn first_row(&self) -> usize {
        if self.selection.is_filtered() {
            return 0;
        }
        self.partition_start() + self.selection.row_range().start
    }

    pub(crate) fn partition_start(&self) -> usize {
        let schema = self.source.schema();
        let partition = self.selection.partition_index().and_then(|index| schema.partition(index));
        // In a stack, the partition's rows lie on the second axis.
        partition.map_or(0, |partition| {
            partition.origin.get(partition.origin.len() - partition.shape.len()).map_or(0, |at| *at)
        })
    }
}
