//! The numbers within a table's columns, nested ones included.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, TimeUnit};

const MAX_PARTS_SEARCHED: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Integer,
    Float,
    Flag,
    /// Seconds since 1970.
    Time,
    /// Seconds.
    Duration,
}

/// One number in each row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    /// The table's column that holds it.
    pub(crate) root: String,
    /// Which field of a struct or item of a list it is, at each level below that.
    path: Vec<usize>,
}

pub(crate) struct Values {
    /// NaN where a value is missing.
    pub(crate) numbers: Vec<f64>,
    pub(crate) nulls: Option<NullBuffer>,
}

impl Values {
    /// The values of an array of single numbers, or `None` for any other array.
    pub(crate) fn of(array: &ArrayRef) -> Option<Self> {
        follow(array, &[]).map(Self::with_nan_where_missing)
    }

    fn with_nan_where_missing(mut self) -> Self {
        if let Some(nulls) = &self.nulls {
            let missing = self.numbers.iter_mut().zip(nulls).filter(|(_, is_valid)| !is_valid);
            missing.for_each(|(number, _)| *number = f64::NAN);
        }
        self
    }
}

impl Column {
    /// The numbers in a table's column, as they are asked for, since a list may have millions.
    pub(crate) fn within(field: &Field) -> impl Iterator<Item = Self> {
        let root = field.name().clone();
        leaves(field.data_type()).map(move |(suffix, path, kind)| Self {
            name: format!("{root}{suffix}"),
            kind,
            root: root.clone(),
            path,
        })
    }

    /// The number in a nested column that has this name.
    pub(crate) fn part_of(field: &Field, name: &str) -> Option<Self> {
        name.strip_prefix(field.name())?;
        Self::within(field).take(MAX_PARTS_SEARCHED).find(|part| part.name == name)
    }

    pub(crate) fn is_whole_column(&self) -> bool {
        self.path.is_empty()
    }

    pub(crate) fn values(&self, batch: &RecordBatch) -> Option<Values> {
        follow(batch.column_by_name(&self.root)?, &self.path).map(Values::with_nan_where_missing)
    }
}

type Leaf = (String, Vec<usize>, Kind);

fn leaves(data_type: &DataType) -> Box<dyn Iterator<Item = Leaf> + '_> {
    let below = |step: usize, name: String, inner| {
        leaves(inner).map(move |(rest, path, kind)| {
            (format!("{name}{rest}"), [vec![step], path].concat(), kind)
        })
    };
    let kind = match data_type {
        DataType::Struct(fields) => {
            return Box::new(fields.iter().enumerate().flat_map(move |(at, field)| {
                below(at, format!(".{}", field.name()), field.data_type())
            }));
        }
        DataType::FixedSizeList(item, len) if leaves(item.data_type()).next().is_some() => {
            let items = 0..*len as usize;
            return Box::new(
                items.flat_map(move |at| below(at, format!("[{at}]"), item.data_type())),
            );
        }
        DataType::Boolean => Some(Kind::Flag),
        DataType::Decimal128(..) => Some(Kind::Float),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => Some(Kind::Time),
        DataType::Duration(_) => Some(Kind::Duration),
        other if other.is_integer() => Some(Kind::Integer),
        other => other.is_floating().then_some(Kind::Float),
    };
    Box::new(kind.map(|kind| (String::new(), Vec::new(), kind)).into_iter())
}

fn follow(array: &ArrayRef, path: &[usize]) -> Option<Values> {
    let Some((&step, rest)) = path.split_first() else {
        return Some(Values { numbers: numbers(array)?, nulls: array.nulls().cloned() });
    };
    let inner = match array.as_fixed_size_list_opt() {
        Some(lists) => {
            let len = lists.value_length() as usize;
            let items = lists.values();
            let item = |row| follow(&items.slice(row * len + step, 1), rest);
            // Converting all items costs less than a slice for each row, unless the rows are wide.
            match len <= 64 {
                true => every(follow(items, rest)?, step, len),
                false => joined((0..lists.len()).map(item))?,
            }
        }
        None => follow(array.as_struct_opt()?.column(step), rest)?,
    };
    Some(Values { nulls: NullBuffer::union(array.nulls(), inner.nulls.as_ref()), ..inner })
}

fn every(all: Values, first: usize, step: usize) -> Values {
    Values {
        numbers: all.numbers.into_iter().skip(first).step_by(step).collect(),
        nulls: all.nulls.map(|nulls| nulls.iter().skip(first).step_by(step).collect()),
    }
}

fn joined(singles: impl Iterator<Item = Option<Values>>) -> Option<Values> {
    let pair = |one: Values| (one.numbers[0], one.nulls.is_none_or(|nulls| nulls.is_valid(0)));
    let (numbers, valid): (_, Vec<_>) = singles.map(|one| one.map(pair)).collect::<Option<_>>()?;
    Some(Values { numbers, nulls: Some(valid.into()) })
}

fn numbers(array: &ArrayRef) -> Option<Vec<f64>> {
    macro_rules! convert {
        ($arrow:ty, $to_f64:expr) => {
            array.as_primitive::<$arrow>().values().iter().copied().map($to_f64).collect()
        };
    }
    // Times of every unit are 64-bit counts.
    let seconds = |unit: &TimeUnit| {
        let per_second = match unit {
            TimeUnit::Second => 1.0,
            TimeUnit::Millisecond => 1e3,
            TimeUnit::Microsecond => 1e6,
            TimeUnit::Nanosecond => 1e9,
        };
        let data = array.to_data();
        data.buffer::<i64>(0)[..data.len()].iter().map(|count| *count as f64 / per_second).collect()
    };
    Some(match array.data_type() {
        DataType::Boolean => array.as_boolean().values().iter().map(f64::from).collect(),
        DataType::Int8 => convert!(Int8Type, f64::from),
        DataType::Int16 => convert!(Int16Type, f64::from),
        DataType::Int32 => convert!(Int32Type, f64::from),
        DataType::Int64 => convert!(Int64Type, |n| n as f64),
        DataType::UInt8 => convert!(UInt8Type, f64::from),
        DataType::UInt16 => convert!(UInt16Type, f64::from),
        DataType::UInt32 => convert!(UInt32Type, f64::from),
        DataType::UInt64 => convert!(UInt64Type, |n| n as f64),
        DataType::Float16 => convert!(Float16Type, f64::from),
        DataType::Float32 => convert!(Float32Type, f64::from),
        DataType::Float64 => convert!(Float64Type, |n| n),
        DataType::Decimal128(_, scale) => {
            convert!(Decimal128Type, |n| n as f64 / 10f64.powi((*scale).into()))
        }
        DataType::Date32 => convert!(Date32Type, |days| f64::from(days) * 86_400.0),
        DataType::Date64 => seconds(&TimeUnit::Millisecond),
        DataType::Timestamp(unit, _) | DataType::Duration(unit) => seconds(unit),
        _ => return None,
    })
}
