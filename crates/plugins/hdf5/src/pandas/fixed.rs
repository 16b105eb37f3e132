//! The `fixed` format: an array for each axis, and one for each block of columns of one type.

use std::collections::HashMap;
use std::sync::Arc;

use sourcebook_core::arrow_array::cast::AsArray;
use sourcebook_core::arrow_array::types::Int32Type;
use sourcebook_core::arrow_array::{Array, ArrayRef};
use sourcebook_core::arrow_schema::DataType;
use sourcebook_core::plugin::StoredType;
use sourcebook_core::{DType, Error, Result};
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::hints::{self, Hints};
use sourcebook_hdf5_read::logical_type::{ElementType, LogicalType};
use sourcebook_hdf5_read::tree::Node;
use sourcebook_hdf5_read::value::{Value, literal, scalar};

use super::conversion::{ColumnAttributes, Conversion};
use super::store::{Store, UnnamedColumn, assemble, damaged, missing_label};
use crate::cell::Cell;
use crate::frame::{Frame, Values};
use crate::pickled_array::PickledArray;

/// Labels and levels are held in memory, so a damaged length must not be trusted.
const MAX_LABELS: usize = 1 << 28;

pub(super) fn frame(store: &Store<'_>) -> Result<Frame> {
    let mut builder = Builder::new(store);
    let index = builder.axis("axis1")?;
    let mut found = HashMap::<String, Vec<UnnamedColumn>>::new();
    for block in (0..store
        .group
        .attribute("nblocks")
        .as_int::<u32>()
        .ok_or_else(|| damaged("it counts no blocks"))?)
        .rev()
    {
        let labels = Builder::new(store).labels(&format!("block{block}_items"))?.all;
        for draft in builder.block(&format!("block{block}_values"), labels)?.into_iter().rev() {
            found.entry(draft.label.to_string()).or_default().push(draft);
        }
    }
    let labels = Builder::new(store).labels("axis0")?;
    let take = |label: &Value| {
        found
            .get_mut(&label.to_string())
            .and_then(Vec::pop)
            .ok_or_else(|| damaged(&format!("the column {label} is missing")))
    };
    let columns = labels.all.iter().map(take).collect::<Result<_>>()?;
    builder.frame.hints =
        Some(hints::of_frame(&literal(&Value::List(labels.names))?, labels.dtype.as_deref()));
    assemble(builder.frame, index, columns)
}

pub(super) fn series(store: &Store<'_>) -> Result<Frame> {
    let mut builder = Builder::new(store);
    let index = builder.axis("index")?;
    // The `table` format calls a series without a name `values` too.
    let label = Some(store.group.attribute("name")).filter(|name| *name != Value::None);
    let columns =
        builder.block("values", vec![label.unwrap_or(Value::Text("values".to_owned()))])?;
    assemble(builder.frame, index, columns)
}

/// The labels of some columns.
struct Labels {
    all: Vec<Value>,
    /// The name of each level.
    names: Vec<Value>,
    /// The type, if the labels are times.
    dtype: Option<String>,
}

struct Builder<'a> {
    store: &'a Store<'a>,
    frame: Frame,
    /// Whether the number of rows is known yet. The first array gives it.
    is_counted: bool,
}

impl<'a> Builder<'a> {
    fn new(store: &'a Store<'a>) -> Self {
        Self { store, frame: Frame::default(), is_counted: false }
    }

    fn count(&mut self, rows: usize) -> Result<()> {
        if std::mem::replace(&mut self.is_counted, true) && rows != self.frame.rows {
            return Err(damaged("its arrays differ in length"));
        }
        self.frame.rows = rows;
        Ok(())
    }

    /// The `width` columns in an array.
    fn columns(
        &mut self,
        node: &Node,
        width: usize,
        mut notes: ColumnAttributes,
    ) -> Result<Vec<Result<(Values, Hints)>>> {
        let dataset = Dataset::open(node, self.store.place, None)?;
        let dtype = node.text("value_type");
        if matches!(dataset.element.logical, LogicalType::Pickled) {
            let is_text = matches!(dtype.as_deref(), Some("str" | "string")) && self.is_counted;
            let objects = PickledArray::new(
                dataset,
                (self.is_counted.then_some(self.frame.rows), width),
                is_text,
            );
            if !self.is_counted {
                self.count(objects.column(0)?.len())?;
            }
            let hints = dtype
                .filter(|dtype| dtype == "string")
                .map(|dtype| Hints::of_dtype(&dtype))
                .unwrap_or_default();
            return Ok((0..width)
                .map(|at| Ok((Values::Pickled(objects.clone(), at), hints.clone())))
                .collect());
        }
        let mut kind = dataset.element.clone();
        if node.has_attribute("shape") {
            // An empty array is stored as one float, with its real type in an attribute.
            let stored =
                dtype.as_deref().and_then(|name| name.parse().ok()).unwrap_or(DType::Bytes(1));
            let stored = if let DType::DateTime(_) | DType::TimeDelta(_) = stored {
                DType::Int64
            } else {
                stored
            };
            kind = ElementType {
                stored: StoredType::new(stored, false),
                shape: Vec::new(),
                logical: LogicalType::Plain,
            };
            self.count(0)?;
        } else if dataset.shape.contains(&0) {
            self.count(0)?;
        } else if dataset.row_elements() != width
            || (dataset.shape.len() > 1 && !node.attribute("transposed").is_true())
        {
            return Err(damaged("a block does not fit its columns' names"));
        } else {
            self.count(dataset.rows())?;
        }
        if notes.dtype.is_empty() {
            notes.dtype = dtype.unwrap_or_default();
        }
        notes.zone = node.attribute("tz");
        let number = self.frame.datasets.len();
        let size = kind.stored.dtype().size();
        self.frame.datasets.push(dataset);
        let column = |at| {
            let (kind, hints) = notes.apply(kind.clone(), self.store.encoding)?;
            Ok((Values::Stored(Cell { dataset: number, offset: at * size, kind }), hints))
        };
        Ok((0..width).map(column).collect())
    }

    fn block(&mut self, name: &str, labels: Vec<Value>) -> Result<Vec<UnnamedColumn>> {
        let columns = self.columns(
            &self.store.group.required_child(name)?,
            labels.len(),
            ColumnAttributes::default(),
        )?;
        Ok(labels
            .into_iter()
            .zip(columns)
            .map(|(label, made)| UnnamedColumn::new(label, made))
            .collect())
    }

    /// The levels of an index.
    fn axis(&mut self, name: &str) -> Result<Vec<UnnamedColumn>> {
        let group = self.store.group;
        if group.text(&format!("{name}_variety")).is_none_or(|variety| variety != "multi") {
            return Ok(vec![self.index(name)?]);
        }
        let count: u8 = group
            .attribute(&format!("{name}_nlevels"))
            .as_int()
            .ok_or_else(|| damaged("it counts no levels"))?;
        let level = |level| {
            let (label, hints, values) =
                Self::new(self.store).whole_index(&format!("{name}_level{level}"))?;
            let codes = group.required_child(&format!("{name}_label{level}"))?;
            let mut made = self.columns(&codes, 1, ColumnAttributes::default())?.swap_remove(0)?.0;
            let Values::Stored(cell) = &mut made else {
                return Err(damaged("its codes are not integers"));
            };
            cell.kind.logical = LogicalType::Converted(Arc::new(Conversion::Level(values)));
            Ok(UnnamedColumn::new(label, Ok((made, Hints { freq: None, ..hints }))))
        };
        (0..count).map(level).collect()
    }

    fn index(&mut self, name: &str) -> Result<UnnamedColumn> {
        let node = self.store.group.required_child(name)?;
        let dtype = node
            .text("kind")
            .ok_or_else(|| damaged(&format!("the type of '{name}' is missing")))?;
        let categories = (dtype == "category")
            .then(|| Self::new(self.store).whole_index(&format!("{name}_categories")));
        let notes = ColumnAttributes {
            categories: categories.transpose()?.map(|(.., values)| values),
            is_ordered: node.attribute("ordered").is_true(),
            freq: node.attribute("freq"),
            missing: missing_label(&node, "nan_rep"),
            dtype,
            ..ColumnAttributes::default()
        };
        Ok(UnnamedColumn::new(
            node.attribute("name"),
            self.columns(&node, 1, notes)?.swap_remove(0),
        ))
    }

    /// An index's name, hints and values.
    fn whole_index(mut self, name: &str) -> Result<(Value, Hints, ArrayRef)> {
        let UnnamedColumn { label, values, mut hints } = self.index(name)?;
        let column = self.read(vec![values])?.swap_remove(0);
        hints.dtype = hints.dtype.or(Hints::of(&self.frame.columns[0].field).dtype);
        Ok((label, hints, column))
    }

    fn read(&mut self, all: Vec<Result<Values>>) -> Result<Vec<ArrayRef>> {
        let positions = Vec::from_iter(0..all.len());
        all.into_iter()
            .for_each(|values| self.frame.push("labels".to_owned(), values, |field| field));
        match self.frame.refused.pop() {
            Some(refused) => Err(refused.error),
            None if self.frame.rows > MAX_LABELS => Err(damaged("it has too many labels")),
            None => self.frame.read(0..self.frame.rows, &positions),
        }
    }

    fn labels(mut self, name: &str) -> Result<Labels> {
        let (names, values): (Vec<_>, Vec<_>) =
            self.axis(name)?.into_iter().map(|level| (level.label, level.values)).unzip();
        let levels = self.read(values)?;
        let dtype = match levels.iter().map(Array::data_type).collect::<Vec<_>>()[..] {
            [DataType::Timestamp(unit, _)] => {
                Some(format!("datetime64[{}]", super::time::symbol(*unit)))
            }
            _ => None,
        };
        let values =
            self.frame.columns.iter().zip(&levels).map(|(column, level)| match &column.values {
                Values::Pickled(objects, _) => objects.values(),
                _ => (0..level.len()).map(|row| label_at(level, row)).collect(),
            });
        let all = match &values.collect::<Result<Vec<_>>>()?[..] {
            [only] => only.clone(),
            levels => (0..self.frame.rows)
                .map(|row| Value::Tuple(levels.iter().map(|level| level[row].clone()).collect()))
                .collect(),
        };
        Ok(Labels { all, names, dtype })
    }
}

fn label_at(labels: &ArrayRef, row: usize) -> Result<Value> {
    let data = labels.to_data();
    let cell = |size: usize| &data.buffers()[0][(data.offset() + row) * size..][..size];
    let label = match labels.data_type() {
        _ if labels.is_null(row) => Some(Value::None),
        DataType::Utf8 => Some(Value::Text(labels.as_string::<i32>().value(row).to_owned())),
        DataType::LargeUtf8 => Some(Value::Text(labels.as_string::<i64>().value(row).to_owned())),
        DataType::Binary => Some(Value::Bytes(labels.as_binary::<i32>().value(row).to_vec())),
        DataType::Boolean => Some(Value::Bool(labels.as_boolean().value(row))),
        DataType::Dictionary(..) => {
            let dictionary = labels.as_dictionary::<Int32Type>();
            return label_at(dictionary.values(), dictionary.keys().value(row) as usize);
        }
        DataType::Timestamp(unit, None) => {
            super::time::text(bytemuck::pod_read_unaligned(cell(8)), *unit).map(Value::Text)
        }
        other if other.is_numeric() => other
            .to_string()
            .to_lowercase()
            .parse()
            .ok()
            .and_then(|dtype: DType| scalar(&dtype, cell(dtype.size()))),
        _ => None,
    };
    label.ok_or_else(|| {
        Error::unsupported(format!(
            "columns that are named by values of {} cannot be read",
            labels.data_type()
        ))
    })
}
