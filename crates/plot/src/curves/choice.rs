//! Which columns to read, as far as the schema can tell. Only the values tell whether an index is in order.

use arrow_schema::{FieldRef, Fields, SchemaRef};
use sourcebook_core::plugin::{Shape, column_positions};
use sourcebook_core::{Error, Result, Selection};

use crate::column::{Column, Kind};
use crate::settings::Settings;

pub(super) const DEFAULT_CURVES: usize = 8;
const MAX_CURVES: usize = 32;
const MAX_INDEX_COLUMNS: usize = 4;
/// A first column of floats counts as an index only if it has one of these names. An integer index
/// with one of these names is never drawn as a curve.
const INDEX_NAMES: [&str; 9] =
    ["epoch", "minibatch", "batch", "step", "iteration", "index", "time", "t", "x"];

#[derive(Clone, PartialEq)]
pub(super) struct Choice {
    pub(super) selection: Selection,
    pub(super) x: X,
    /// The columns that may be drawn. Unless the caller named them, they include the index columns
    /// and one spare.
    pub(super) curves: Vec<Column>,
    pub(super) were_named: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum X {
    Row,
    Named(Column),
    /// The columns of the index, the outermost first.
    Index(Vec<Column>),
}

impl Choice {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let all = columns_of(settings)?;
        let ungrouped = without_group_column(settings, all.fields())?;
        let x = match settings.x.as_deref() {
            None => X::Index(index_of(&ungrouped)),
            Some("row") if all.fields().find("row").is_none() => X::Row,
            Some(name) => {
                match <[_; 1]>::try_from(named(settings, all.fields(), &[name.into()])?) {
                    Ok([column]) => X::Named(column),
                    Err(_) => {
                        return Err(
                            settings.refuse(format!("column '{name}' has several numbers a row"))
                        );
                    }
                }
            }
        };
        let curves = match settings.selection.column_names() {
            Some(names) => named(settings, all.fields(), names)?,
            None => default_curves(&ungrouped, &x),
        };
        if curves.is_empty() {
            return Err(settings.refuse("there is no column of numbers to draw"));
        }
        let mut choice = Self {
            selection: settings.selection.clone(),
            were_named: settings.selection.column_names().is_some(),
            x,
            curves,
        };
        if settings.source.schema().dtype().is_none_or(|dtype| dtype.as_record().is_some()) {
            let used = || choice.x_columns().iter().chain(&choice.curves);
            let names = all.fields().iter().map(|field| field.name());
            let is_read = |name: &&String| {
                settings.by.as_ref() == Some(*name) || used().any(|found| found.root == **name)
            };
            let roots = Vec::from_iter(names.filter(is_read));
            choice.selection = choice.selection.columns(roots);
        } else {
            choice.selection = choice.selection.all_columns();
        }
        Ok(choice)
    }

    /// Whether the index was chosen, or has a name such as `epoch`. Any other may be no index.
    pub(super) fn has_named_index(&self) -> bool {
        matches!(self.x, X::Named(_)) || self.x_columns().iter().any(has_index_name)
    }

    pub(super) fn x_columns(&self) -> &[Column] {
        match &self.x {
            X::Row => &[],
            X::Named(column) => std::slice::from_ref(column),
            X::Index(columns) => columns,
        }
    }
}

pub(super) fn has_index_name(column: &Column) -> bool {
    INDEX_NAMES.contains(&column.name.to_lowercase().as_str())
}

/// Whether the source has a column of this name, or a part of one.
pub(super) fn has_column(settings: &Settings, name: &str) -> bool {
    let is_it = |field: &FieldRef| field.name() == name || Column::part_of(field, name).is_some();
    // A source whose columns cannot be listed says why when it is read.
    columns_of(settings).ok().is_none_or(|all| all.fields().iter().any(is_it))
}

/// The column that splits the rows is neither an index nor, by default, a curve.
fn without_group_column(settings: &Settings, all: &Fields) -> Result<Fields> {
    let Some(by) = &settings.by else { return Ok(all.clone()) };
    let valid = Vec::from_iter(all.iter().map(|field| field.name().as_str()));
    column_positions(std::slice::from_ref(by), &valid)
        .map_err(|error| error.at(settings.source.config().place_or_path()))?;
    Ok(all.iter().filter(|field| field.name() != by).cloned().collect())
}

/// All columns of a table, or of an array taken as one.
fn columns_of(settings: &Settings) -> Result<SchemaRef> {
    let schema = settings.source.schema_of(&settings.selection.clone().all_columns())?;
    if let Some(shape) = schema.shape().filter(|shape| shape.len() > 2) {
        let shape = Shape(shape);
        return Err(settings.refuse(format!(
            "an array of shape {shape} has too many axes for curves; take a slice of one or two axes, \
             or in a stack of files, choose a partition"
        )));
    }
    Ok(schema.empty_data()?.into_table()?.schema().clone())
}

/// A name is a column's, or that of a part of one, such as `position[2]` or `wind.speed`.
fn named(settings: &Settings, all: &Fields, names: &[String]) -> Result<Vec<Column>> {
    let mut found = Vec::new();
    for name in names {
        let room = MAX_CURVES + 1 - found.len();
        let parts = match all.find(name) {
            Some((_, field)) => Vec::from_iter(Column::within(field).take(room)),
            None => Vec::from_iter(all.iter().find_map(|field| Column::part_of(field, name))),
        };
        if parts.is_empty() {
            let valid = Vec::from_iter(all.iter().map(|field| field.name().as_str()));
            let at_source = |error: Error| error.at(settings.source.config().place_or_path());
            let at = column_positions(std::slice::from_ref(name), &valid).map_err(at_source)?;
            let held = all[at[0]].data_type();
            return Err(
                settings.refuse(format!("column '{name}' holds {held}, which cannot be drawn"))
            );
        }
        found.extend(parts);
        if found.len() > MAX_CURVES {
            return Err(settings
                .refuse(format!("a plot has at most {MAX_CURVES} curves; '{name}' makes more")));
        }
    }
    Ok(found)
}

/// The columns that may be the index. If a table has integer columns and then only floats, as a
/// series does, they are the integers. Otherwise it is a first column that looks like an index, or
/// else the first column of times.
fn index_of(all: &Fields) -> Vec<Column> {
    let whole = |field| Column::within(field).next().filter(Column::is_whole_column);
    let columns = Vec::from_iter(all.iter().map(|field| whole(field)));
    let is = |kind| {
        move |column: &&Option<Column>| column.as_ref().is_some_and(|found| found.kind == kind)
    };
    let leading = columns.iter().take_while(is(Kind::Integer)).count();
    let floats = columns[leading..].iter().take_while(is(Kind::Float)).count();
    if (1..=MAX_INDEX_COLUMNS).contains(&leading) && floats > 0 && leading + floats == columns.len()
    {
        return columns.into_iter().take(leading).flatten().collect();
    }
    let first = columns.first().and_then(Option::as_ref).filter(|first| {
        matches!(first.kind, Kind::Integer | Kind::Duration) || has_index_name(first)
    });
    let time = columns.iter().find(is(Kind::Time)).and_then(Option::as_ref);
    Vec::from_iter(first.or(time).cloned())
}

fn default_curves(all: &Fields, x: &X) -> Vec<Column> {
    let of_kinds = |kinds: &[Kind]| {
        let columns = all.iter().flat_map(|field| {
            Column::within(field)
                .take(DEFAULT_CURVES + 1)
                .filter(|found| kinds.contains(&found.kind))
        });
        let others = columns.filter(|column| !matches!(x, X::Named(x) if x == column));
        let spare = if let X::Index(index) = x { index.len() } else { 0 };
        // One more than is drawn tells that some are left out.
        Vec::from_iter(others.take(DEFAULT_CURVES + spare + 1))
    };
    let numbers = of_kinds(&[Kind::Integer, Kind::Float, Kind::Duration]);
    if numbers.is_empty() { of_kinds(&[Kind::Flag]) } else { numbers }
}
