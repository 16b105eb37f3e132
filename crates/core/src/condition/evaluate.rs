//! Finds the rows of some columns that pass a test. A missing value behaves as NaN does in NumPy.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;

use super::expression::{Comparison, Kind, Logic, Number, Slot, Test};
use super::numbers::{Native, Values, repeated};
use crate::{Error, Result};

/// Calls a generic method with the type of a [`Kind`].
macro_rules! in_kind {
    ($kind:expr, $this:ident.$method:ident$(::<$more:ty>)?($($argument:expr),*)) => {
        match $kind {
            Kind::I32 => $this.$method::<i32 $(, $more)?>($($argument),*),
            Kind::I64 => $this.$method::<i64 $(, $more)?>($($argument),*),
            Kind::I128 => $this.$method::<i128 $(, $more)?>($($argument),*),
            Kind::F32 => $this.$method::<f32 $(, $more)?>($($argument),*),
            Kind::F64 => $this.$method::<f64 $(, $more)?>($($argument),*),
        }
    };
}

pub(super) struct Batch<'a> {
    /// The values in each slot.
    pub(super) inputs: &'a [ArrayRef],
    pub(super) rows: usize,
}

/// The rows in which every value that was looked at is present.
type Present = Option<NullBuffer>;

impl Batch<'_> {
    pub(super) fn test(&self, test: &Test) -> Result<BooleanBuffer> {
        let present = &mut None;
        let (found, if_missing) = match test {
            Test::Constant(value) => return Ok(repeated(*value, self.rows)),
            Test::Not(inner) => return Ok(!&self.test(inner)?),
            Test::Logic(logic, tests) => return self.combine(*logic, tests),
            Test::Column(slot) => {
                (self.plain(*slot, present)?.as_boolean().values().clone(), false)
            }
            Test::Missing(slot) => {
                self.column(*slot, present);
                (repeated(false, self.rows), true)
            }
            Test::NotANumber(number) => {
                (self.numbers::<f64>(number, present)?.test(self.rows, f64::is_nan), true)
            }
            Test::Numbers(comparison, kind, sides) => (
                in_kind!(kind, self.compare(*comparison, sides, present))?,
                *comparison == Comparison::Unequal,
            ),
            Test::NumberIn(kind, number, scalars) => {
                (in_kind!(kind, self.search(number, scalars, present))?, false)
            }
            Test::Text(comparison, slot, text) => {
                let column = self.column(*slot, present);
                let found = match comparison {
                    Comparison::Equal => test_texts(column, &|value| value == text),
                    _ => test_texts(column, &|value| comparison.holds(value.cmp(text))),
                };
                (found, *comparison == Comparison::Unequal)
            }
            Test::TextIn(slot, texts) => {
                (test_texts(self.column(*slot, present), &|value| texts.contains(value)), false)
            }
            Test::Texts(comparison, left, right) => {
                let left = self.plain(*left, present)?;
                let right = self.plain(*right, present)?;
                let left = texts(&**left);
                let right = texts(&**right);
                (
                    BooleanBuffer::collect_bool(self.rows, |row| {
                        comparison.holds(left(row).cmp(right(row)))
                    }),
                    *comparison == Comparison::Unequal,
                )
            }
            Test::Rank(comparison, slot, label) => {
                (rank(self.column(*slot, present), *comparison, label)?, false)
            }
        };
        Ok(match present {
            Some(present) if if_missing => &found | &!present.inner(),
            Some(present) => &found & present.inner(),
            None => found,
        })
    }

    fn combine(&self, logic: Logic, tests: &[Test]) -> Result<BooleanBuffer> {
        let mut all = repeated(logic == Logic::And, self.rows);
        for test in tests {
            all = match logic {
                Logic::And if all.count_set_bits() == 0 => break,
                Logic::And => &all & &self.test(test)?,
                Logic::Or => &all | &self.test(test)?,
                Logic::Xor => &all ^ &self.test(test)?,
            };
        }
        Ok(all)
    }

    fn column(&self, slot: Slot, present: &mut Present) -> &ArrayRef {
        *present = NullBuffer::union(present.as_ref(), self.inputs[slot].logical_nulls().as_ref());
        &self.inputs[slot]
    }

    /// A column, with a dictionary's values in place of its keys.
    fn plain(&self, slot: Slot, present: &mut Present) -> Result<Cow<'_, ArrayRef>> {
        let column = self.column(slot, present);
        Ok(match column.as_any_dictionary_opt() {
            Some(dictionary) => {
                Cow::Owned(arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?)
            }
            None => Cow::Borrowed(column),
        })
    }

    fn compare<T: Native>(
        &self,
        comparison: Comparison,
        [left, right]: &[Number; 2],
        present: &mut Present,
    ) -> Result<BooleanBuffer> {
        Ok(self.numbers::<T>(left, present)?.compare(
            comparison,
            &self.numbers(right, present)?,
            self.rows,
        ))
    }

    fn search<T: Native>(
        &self,
        number: &Number,
        sorted: &[super::expression::Scalar],
        present: &mut Present,
    ) -> Result<BooleanBuffer> {
        let is_listed = |value: T| {
            let at = sorted.partition_point(|scalar| T::from_scalar(*scalar) < value);
            sorted.get(at).is_some_and(|scalar| T::from_scalar(*scalar) == value)
        };
        Ok(self.numbers::<T>(number, present)?.test(self.rows, is_listed))
    }

    fn converted<S: Native, T: Native>(
        &self,
        number: &Number,
        present: &mut Present,
    ) -> Result<Values<T>> {
        Ok(self.numbers::<S>(number, present)?.map(|value| T::from_scalar(value.to_scalar())))
    }

    fn numbers<T: Native>(&self, number: &Number, present: &mut Present) -> Result<Values<T>> {
        Ok(match number {
            Number::Constant(scalar) => Values::Same(T::from_scalar(*scalar)),
            Number::Column(_, slot) => Values::of(&**self.plain(*slot, present)?),
            Number::Flag(test) => {
                if let Test::Column(slot) = **test {
                    self.column(slot, present);
                }
                Values::Each(self.test(test)?.iter().map(|flag| T::from_int(flag.into())).collect())
            }
            Number::Codes(slot, codes) => {
                let column = self.column(*slot, present);
                let code = |key: &usize| {
                    let known = codes.get(*key).copied();
                    T::from_int(known.or_else(|| unlabelled(column, *key)).unwrap_or_default())
                };
                Values::Each(keys(column).iter().map(code).collect())
            }
            Number::Seconds(slot, tick) => {
                let step = *tick as f64 / 1e9;
                let per_second = (1_000_000_000 / tick).max(1) as i64;
                // Whole seconds and then the rest, as PyTables adds them.
                let seconds = |ticks: i64| {
                    (ticks / per_second) as f64 * step.max(1.0) + (ticks % per_second) as f64 * step
                };
                Values::<i64>::of(&**self.plain(*slot, present)?)
                    .map(|ticks| T::from_float(seconds(ticks)))
            }
            _ if number.kind() != T::KIND => {
                in_kind!(number.kind(), self.converted::<T>(number, present))?
            }
            Number::Absolute(_, inner) => self.numbers::<T>(inner, present)?.map(T::absolute),
            Number::Function(_, function, inner) => {
                self.numbers::<f64>(inner, present)?.map(|x| T::from_float(function(x)))
            }
            Number::Arithmetic(_, operator, sides) => self
                .numbers::<T>(&sides[0], present)?
                .apply(*operator, &self.numbers(&sides[1], present)?),
        })
    }
}

/// A value of an enumeration that has no label follows the labels in the dictionary, as its number.
fn unlabelled(column: &ArrayRef, key: usize) -> Option<i128> {
    let texts = column.as_any_dictionary_opt()?.values().as_string_opt::<i32>()?;
    (key < texts.len()).then(|| texts.value(key))?.trim_start_matches('#').parse().ok()
}

/// Each row's position in a dictionary. That of a null is any.
fn keys(column: &ArrayRef) -> Vec<usize> {
    let dictionary =
        column.as_any_dictionary_opt().filter(|dictionary| !dictionary.values().is_empty());
    dictionary.map_or_else(|| vec![0; column.len()], |dictionary| dictionary.normalized_keys())
}

fn texts<'a>(column: &'a dyn Array) -> Box<dyn Fn(usize) -> &'a [u8] + 'a> {
    fn of<'a, V: AsRef<[u8]> + ?Sized + 'a>(
        column: impl arrow_array::ArrayAccessor<Item = &'a V> + 'a,
    ) -> Box<dyn Fn(usize) -> &'a [u8] + 'a> {
        Box::new(move |row| column.value(row).as_ref())
    }
    match column.data_type() {
        DataType::Utf8 => of(column.as_string::<i32>()),
        DataType::LargeUtf8 => of(column.as_string::<i64>()),
        DataType::Utf8View => of(column.as_string_view()),
        DataType::Binary => of(column.as_binary::<i32>()),
        DataType::LargeBinary => of(column.as_binary::<i64>()),
        DataType::BinaryView => of(column.as_binary_view()),
        _ => of(column.as_fixed_size_binary()),
    }
}

fn test_texts(column: &ArrayRef, holds: &impl Fn(&[u8]) -> bool) -> BooleanBuffer {
    if let Some(dictionary) = column.as_any_dictionary_opt() {
        let of_values = test_texts(dictionary.values(), holds);
        let keys = keys(column);
        return BooleanBuffer::collect_bool(keys.len(), |row| {
            keys[row] < of_values.len() && of_values.value(keys[row])
        });
    } else if let Some(column) = column.as_binary_opt::<i32>() {
        return BooleanBuffer::collect_bool(column.len(), |row| holds(column.value(row)));
    }
    let text = texts(&**column);
    BooleanBuffer::collect_bool(column.len(), |row| holds(text(row)))
}

fn rank(column: &ArrayRef, comparison: Comparison, label: &[u8]) -> Result<BooleanBuffer> {
    let labels = test_texts(column.as_any_dictionary().values(), &|value| value == label);
    let place = labels.set_indices().next().ok_or_else(|| {
        let label = String::from_utf8_lossy(label);
        Error::invalid_argument(format!(
            "'{label}' is not among the ordered categories that the condition compares it with"
        ))
    })?;
    let keys = keys(column);
    Ok(BooleanBuffer::collect_bool(keys.len(), |row| comparison.holds(keys[row].cmp(&place))))
}
