//! A dataset that holds one pickled NumPy array of objects, as columns. pandas' `fixed` format keeps
//! each block of strings or other objects in this way.

use std::sync::Arc;

use sourcebook_core::arrow_array::builder::LargeStringBuilder;
use sourcebook_core::arrow_array::{ArrayRef, Date32Array, LargeStringArray};
use sourcebook_core::arrow_schema::{DataType, Field};
use sourcebook_core::plugin::storage::PerProcess;
use sourcebook_core::{Error, Result};
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::hints::Hints;
use sourcebook_hdf5_read::pickle::{Id, Pickle};
use sourcebook_hdf5_read::value::{Value, refusal};

pub(crate) struct PickledArray {
    dataset: Dataset,
    /// The rows, if the index has told them, and the columns.
    shape: (Option<usize>, usize),
    /// Whether pandas noted that all are strings. Otherwise only parsing tells the types.
    is_text: bool,
    parsed: PerProcess<Option<Arc<Vec<ParsedColumn>>>>,
}

/// A column and whether it holds literals, or else the class that keeps it from being read.
type ParsedColumn = Result<(ArrayRef, bool), String>;

impl PickledArray {
    pub(crate) fn new(dataset: Dataset, shape: (Option<usize>, usize), is_text: bool) -> Arc<Self> {
        Arc::new(Self { dataset, shape, is_text, parsed: PerProcess::default() })
    }

    pub(crate) fn field(&self, name: &str, at: usize) -> Result<Field> {
        if self.is_text {
            return Ok(Field::new(name, DataType::LargeUtf8, true));
        }
        let (column, holds_literals) = self.parsed(at)?;
        let field = Field::new(name, column.data_type().clone(), true);
        Ok(match column.data_type() {
            _ if holds_literals => Hints::of_literals().attach(field),
            DataType::Date32 => Hints::of_dtype("object").attach(field),
            _ => field,
        })
    }

    pub(crate) fn column(&self, at: usize) -> Result<ArrayRef> {
        match self.parsed(at) {
            Ok((_, true)) if self.is_text => Err(damaged("its strings are not all strings")),
            other => other.map(|(column, _)| column),
        }
        .map_err(|error| self.dataset.locate(error))
    }

    /// Every object of an array of one column.
    pub(crate) fn values(&self) -> Result<Vec<Value>> {
        self.with_items(|pickle, items| items.iter().map(|id| pickle.value_of(*id)).collect())
    }

    fn parsed(&self, at: usize) -> Result<(ArrayRef, bool)> {
        let mut known = self.parsed.lock();
        let all = match &*known {
            Some(all) => all,
            None => known.insert(Arc::new(self.parse()?)),
        };
        all[at].clone().map_err(|class| refusal(&class))
    }

    fn parse(&self) -> Result<Vec<ParsedColumn>> {
        let count = self.shape.1;
        self.with_items(|pickle, items| {
            (0..count)
                .map(|at| column(pickle, items.iter().copied().skip(at).step_by(count)))
                .collect()
        })
    }

    fn with_items<T>(&self, work: impl FnOnce(&Pickle<'_>, &[Id]) -> Result<T>) -> Result<T> {
        let file = &self.dataset.file;
        let mut pointer = vec![0; file.pointer_bytes()];
        if self.dataset.shape != [1] {
            return Err(damaged("a block of objects is not one pickle"));
        }
        self.dataset.read(0..1, &mut pointer)?;
        let bytes = file.heap_values(&pointer, 1)?.bytes;
        let pickle = Pickle::parse(&bytes)?;
        let (rows, columns) = self.shape;
        let fits = |(shape, items): &(Vec<usize>, &[Id])| {
            shape.first().is_some_and(|len| {
                rows.is_none_or(|rows| rows == *len)
                    && len.checked_mul(columns) == Some(items.len())
            })
        };
        let (_, items) = pickle
            .object_array()
            .filter(fits)
            .ok_or_else(|| damaged("a block of objects has the wrong shape"))?;
        work(&pickle, items)
    }
}

fn damaged(what: &str) -> Error {
    Error::invalid_data(format!("the pandas store is damaged: {what}"))
}

fn is_missing(value: &Value) -> bool {
    matches!(value, Value::None) || matches!(value, Value::Float(x) if x.is_nan())
}

fn column(pickle: &Pickle<'_>, items: impl Iterator<Item = Id> + Clone) -> Result<ParsedColumn> {
    if let Some(texts) = texts(pickle, items.clone())? {
        return Ok(Ok((texts, false)));
    }
    let values = items.map(|id| pickle.value_of(id)).collect::<Result<Vec<_>>>()?;
    let days = values
        .iter()
        .map(|value| if is_missing(value) { Some(None) } else { day(value).map(Some) });
    if let Some(days) = days.collect::<Option<Date32Array>>() {
        return Ok(Ok((Arc::new(days), false)));
    } else if let Some(instance) = values.iter().find_map(Value::first_instance) {
        return Ok(Err(instance.class.clone()));
    }
    let literals = values.iter().map(|value| (*value != Value::None).then(|| value.to_string()));
    Ok(Ok((Arc::new(LargeStringArray::from_iter(literals)), true)))
}

fn texts(pickle: &Pickle<'_>, items: impl Iterator<Item = Id>) -> Result<Option<ArrayRef>> {
    let mut column = LargeStringBuilder::new();
    for id in items {
        match pickle.text(id)? {
            Some(text) => column.append_value(text),
            None => match pickle.value_of(id)? {
                Value::Text(text) => column.append_value(text),
                other if is_missing(&other) => column.append_null(),
                _ => return Ok(None),
            },
        }
    }
    Ok(Some(Arc::new(column.finish())))
}

/// A `datetime.date` as days since 1970.
fn day(value: &Value) -> Option<i32> {
    let date = value.as_instance().filter(|instance| instance.class == "datetime.date")?;
    let [Value::Bytes(bytes)] = &date.arguments[..] else { return None };
    let [high, low, month, day] = bytes[..] else { return None };
    let date =
        jiff::civil::Date::new(i16::from_be_bytes([high, low]), month as i8, day as i8).ok()?;
    Some(date.since(jiff::civil::date(1970, 1, 1)).ok()?.get_days())
}
