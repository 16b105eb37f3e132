//! The `table` format: one PyTables table of the index, blocks of columns of one type, and data columns.

use std::collections::HashMap;
use std::sync::Arc;

use sourcebook_core::arrow_array::{ArrayRef, Float64Array};
use sourcebook_core::{Error, Result};
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::hints::{self, Hints};
use sourcebook_hdf5_read::logical_type::ElementType;
use sourcebook_hdf5_read::tree::Node;
use sourcebook_hdf5_read::value::{Value, literal};

use super::conversion::ColumnAttributes;
use super::store::{Store, UnnamedColumn, assemble, damaged, missing_label};
use crate::cell::Cell;
use crate::frame::{Frame, Values};

/// Categories are held in memory, and pandas' codes could count no more.
const MAX_CATEGORIES: usize = 1 << 28;

struct StoredTable<'a> {
    store: &'a Store<'a>,
    table: Node,
    /// The offset and type of each field of the table.
    fields: HashMap<String, (usize, ElementType)>,
    info: Value,
    /// The labels of the columns that are levels of the index.
    levels: Value,
}

pub(super) fn frame(store: &Store<'_>) -> Result<Frame> {
    let group = store.group;
    let table = store.group.required_child("table")?;
    let dataset = Dataset::open(&table, store.place, None)?;
    let fields = dataset
        .element
        .fields()
        .into_iter()
        .map(|(field, kind)| (field.name.clone(), (field.offset, kind)));
    let fields = fields.filter(|_| dataset.has_fields()).collect();
    let stored = StoredTable {
        store,
        table,
        fields,
        info: group.attribute("info"),
        levels: group.attribute("levels"),
    };

    let axes = group.attribute("non_index_axes");
    let [Value::Int(1), labels] =
        axes.items().first().ok_or_else(|| damaged("it lists no columns"))?.items()
    else {
        return Err(Error::unsupported(
            "a pandas store that is saved along its columns cannot be read",
        ));
    };
    let mut found = HashMap::<String, Vec<UnnamedColumn>>::new();
    for name in group.attribute("values_cols").items().iter().rev() {
        for draft in stored.block(&name.to_name())?.into_iter().rev() {
            found.entry(draft.label.to_string()).or_default().push(draft);
        }
    }
    let mut take = |label: &Value| {
        found
            .get_mut(&label.to_string())
            .and_then(Vec::pop)
            .ok_or_else(|| damaged(&format!("the column {label} is missing")))
    };
    let levels = stored.levels.items();
    let mut index = levels.iter().map(&mut take).collect::<Result<Vec<_>>>()?;
    let columns = labels
        .items()
        .iter()
        .filter(|label| !levels.contains(label))
        .map(take)
        .collect::<Result<_>>()?;
    for (number, level) in index.iter_mut().enumerate() {
        if level.label.as_text() == Some(&format!("level_{number}")) {
            level.label = Value::None;
        }
    }
    if index.is_empty() {
        index.push(UnnamedColumn::new(
            stored.info.get("index").get("index_name").clone(),
            stored.index(),
        ));
    }
    let hints = Some(hints::of_frame(&literal(stored.info.at(&Value::Int(1)).get("names"))?, None));
    assemble(
        Frame { rows: dataset.rows(), datasets: vec![dataset], hints, ..Frame::default() },
        index,
        columns,
    )
}

impl StoredTable<'_> {
    fn field(&self, name: &str) -> Result<&(usize, ElementType)> {
        self.fields.get(name).ok_or_else(|| damaged(&format!("the field '{name}' is missing")))
    }

    fn notes(&self, name: &str, dtype: &str, missing: Option<String>) -> Result<ColumnAttributes> {
        let info = self.info.get(name);
        let dtype = self.table.text(&format!("{name}_{dtype}"));
        Ok(ColumnAttributes {
            dtype: dtype
                .ok_or_else(|| damaged(&format!("the type of the field '{name}' is missing")))?,
            zone: info.get("tz").clone(),
            freq: info.get("freq").clone(),
            categories: self.categories(name)?,
            is_ordered: info.get("ordered").is_true(),
            missing,
        })
    }

    fn values(
        &self,
        offset: usize,
        kind: ElementType,
        notes: &ColumnAttributes,
    ) -> Result<(Values, Hints)> {
        let (kind, hints) = notes.apply(kind, self.store.encoding)?;
        Ok((Values::Stored(Cell { dataset: 0, offset, kind }), hints))
    }

    fn index(&self) -> Result<(Values, Hints)> {
        let (offset, kind) = self.field("index")?.clone();
        self.values(
            offset,
            kind,
            &self.notes("index", "kind", missing_label(&self.table, "index_nan_rep"))?,
        )
    }

    /// The columns in one field.
    fn block(&self, name: &str) -> Result<Vec<UnnamedColumn>> {
        let group = self.store.group;
        let (first, block) = self.field(name)?;
        let is_level = self.levels.items().iter().any(|level| level.as_text() == Some(name));
        let has_own_marker = group.attribute("data_col_nan_rep").is_true()
            || (is_level && group.attribute("mi_level_nan_rep").is_true());
        let missing = match has_own_marker {
            true => self.table.text(&format!("{name}_nan_rep")),
            false => Some(group.text("nan_rep").unwrap_or_else(|| "nan".to_owned())),
        };
        let notes = self.notes(name, "dtype", missing)?;
        let labels = self.table.attribute(&format!("{name}_kind"));
        if labels.items().len() != block.shape.iter().product::<usize>() {
            return Err(damaged(&format!("the field '{name}' does not fit its columns' names")));
        }
        let column = |(at, label): (usize, &Value)| {
            let kind = ElementType { shape: Vec::new(), ..block.clone() };
            let mut draft = UnnamedColumn::new(
                label.clone(),
                self.values(first + at * kind.stored.dtype().size(), kind, &notes),
            );
            if self
                .table
                .text(&format!("{}_meta", label.to_name()))
                .is_some_and(|dtype| dtype == "string")
            {
                draft.hints.dtype = Some("string".to_owned());
            }
            draft
        };
        Ok(labels.items().iter().enumerate().map(column).collect())
    }

    /// A field's categories are a series in a store of their own, unless there are none.
    fn categories(&self, name: &str) -> Result<Option<ArrayRef>> {
        if self.store.is_inner
            || self.table.text(&format!("{name}_meta")).is_none_or(|meta| meta != "category")
        {
            return Ok(None);
        }
        let Some(group) = self.store.group.child(&format!("meta/{name}/meta"))? else {
            return Ok(Some(Arc::new(Float64Array::from_iter_values([]))));
        };
        let series = frame(&Store { group: &group, is_inner: true, ..*self.store })?;
        if series.columns.len() != 2 || series.rows > MAX_CATEGORIES {
            return Err(damaged(&format!("the categories of the field '{name}' cannot be read")));
        }
        Ok(series.read(0..series.rows, &[1])?.pop())
    }
}
