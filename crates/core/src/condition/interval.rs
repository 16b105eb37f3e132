//! What a condition asks of single columns, for sources that have an index.

use std::ops::Range;

use arrow_array::{ArrayRef, BooleanArray};

use super::evaluate::Batch;
use super::expression::{Comparison, Kind, Logic, Number, Slot, Test};
use super::numbers::repeated;
use super::{Input, Predicate};
use crate::Result;

/// A longer list of values is not worth a search for each.
const MAX_LOOKUPS: usize = 256;

/// Ranges of rows in order, which do not overlap.
type Rows = Vec<Range<usize>>;
type Lookup<'a> = &'a mut dyn FnMut(&Interval) -> Result<Option<Rows>>;

/// The values of one column between two bounds; see [`Predicate::candidates`].
#[derive(Clone, Debug)]
pub struct Interval {
    input: Input,
    slot: Slot,
    /// A value that passes any of these lies below the interval.
    below: Vec<Test>,
    above: Vec<Test>,
    /// Whether the value in slot 0 is at most that in slot 1.
    in_order: Test,
    /// Whether it holds NaN alone, which only [`Predicate::candidates_with_nan`] asks for.
    is_nan: bool,
}

impl Interval {
    /// The column's position in the table.
    pub fn column(&self) -> usize {
        self.input.column
    }

    /// If the column is a record, the positions that lead down to the field that is meant.
    pub fn fields(&self) -> &[usize] {
        &self.input.fields
    }

    /// The interval for texts that were sorted as C strings, so that those which agree up to a zero byte
    /// lie in any order. It is widened to hold either all or none of such texts.
    #[doc(hidden)]
    #[must_use]
    pub fn for_c_strings(&self) -> Self {
        let c_string = |text: &[u8]| Vec::from_iter(text.iter().copied().take_while(|it| *it != 0));
        let below = |test: &Test| match test {
            Test::Text(_, slot, text) => Test::Text(Comparison::Less, *slot, c_string(text)),
            other => other.clone(),
        };
        let above = |test: &Test| match test {
            Test::Text(Comparison::AtLeast, _, text) if !text.contains(&0) => test.clone(),
            Test::Text(_, slot, text) => {
                Test::Text(Comparison::AtLeast, *slot, [c_string(text), vec![1]].concat())
            }
            other => other.clone(),
        };
        Self {
            below: self.below.iter().map(below).collect(),
            above: self.above.iter().map(above).collect(),
            ..self.clone()
        }
    }

    /// Where the interval lies among values of the column's type that ascend, with NaN last. Those
    /// before the answer are below it, and those after are above. Nulls may lie anywhere.
    ///
    /// # Errors
    ///
    /// An error if the values cannot be compared as the column's type.
    pub fn span(&self, sorted: &ArrayRef) -> Result<Range<usize>> {
        let batch = Batch { inputs: &vec![sorted.clone(); self.slot + 1], rows: sorted.len() };
        let mut start = 0;
        let mut end = sorted.len();
        for test in &self.below {
            start = start.max(batch.test(test)?.set_slices().last().map_or(0, |(_, end)| end));
        }
        for test in &self.above {
            let is_present = |row: &usize| sorted.is_valid(*row);
            end = end.min(batch.test(test)?.set_indices().find(is_present).unwrap_or(end));
        }
        Ok(start.min(end)..end)
    }

    /// Which of some sets of values may have one in the interval, given a lower and an upper bound of
    /// each in the column's type. Bounds that are null, NaN or out of order rule nothing out. Neither
    /// NaN nor null lies in any interval, so the bounds need not cover them.
    ///
    /// # Errors
    ///
    /// An error if the values cannot be compared as the column's type.
    pub fn overlaps(&self, least: &ArrayRef, greatest: &ArrayRef) -> Result<BooleanArray> {
        let rows = least.len();
        let mut is_outside = repeated(false, rows);
        for (bound, tests) in [(greatest, &self.below), (least, &self.above)] {
            let batch = Batch { inputs: &vec![bound.clone(); self.slot + 1], rows };
            for test in tests {
                is_outside = &is_outside | &batch.test(test)?;
            }
        }
        let both = Batch { inputs: &[least.clone(), greatest.clone()], rows };
        Ok(BooleanArray::new(!&(&is_outside & &both.test(&self.in_order)?), None))
    }
}

impl Predicate {
    /// The rows outside which none can match, or `None` if no index tells.
    ///
    /// `lookup` gives ranges, in order and not overlapping, that hold every row whose value lies in an
    /// interval; or `None` if it cannot say.
    ///
    /// # Errors
    ///
    /// Those of `lookup`.
    pub fn candidates(
        &self,
        mut lookup: impl FnMut(&Interval) -> Result<Option<Vec<Range<usize>>>>,
    ) -> Result<Option<Vec<Range<usize>>>> {
        self.candidates_with_nan(
            |interval| if interval.is_nan { Ok(None) } else { lookup(interval) },
        )
    }

    /// As [`candidates`](Self::candidates), for an index that sorts NaN last in columns without nulls.
    /// `isnan(x)` is then an interval too.
    ///
    /// # Errors
    ///
    /// Those of `lookup`.
    #[doc(hidden)]
    pub fn candidates_with_nan(
        &self,
        mut lookup: impl FnMut(&Interval) -> Result<Option<Vec<Range<usize>>>>,
    ) -> Result<Option<Vec<Range<usize>>>> {
        self.rows_of(&self.test, &mut lookup)
    }

    fn rows_of(&self, test: &Test, lookup: Lookup<'_>) -> Result<Option<Rows>> {
        match test {
            Test::Constant(false) => Ok(Some(Vec::new())),
            Test::Logic(Logic::And, tests) => self.rows_of_all(tests, lookup),
            Test::Logic(Logic::Or, tests) if tests.len() <= MAX_LOOKUPS => {
                self.rows_of_any(tests, lookup)
            }
            Test::NumberIn(kind, number, scalars) if scalars.len() <= MAX_LOOKUPS => {
                let equal = |scalar: &_| {
                    Test::Numbers(
                        Comparison::Equal,
                        *kind,
                        Box::new([(**number).clone(), Number::Constant(*scalar)]),
                    )
                };
                self.rows_of_any(&Vec::from_iter(scalars.iter().map(equal)), lookup)
            }
            Test::TextIn(slot, texts) if texts.len() <= MAX_LOOKUPS => {
                let equal = |text: &Vec<u8>| Test::Text(Comparison::Equal, *slot, text.clone());
                self.rows_of_any(&Vec::from_iter(texts.iter().map(equal)), lookup)
            }
            Test::NotANumber(number) => match **number {
                Number::Column(kind, slot) if kind.is_float() => lookup(&Interval {
                    input: self.inputs[slot].clone(),
                    slot,
                    below: vec![Test::Not(Box::new(test.clone()))],
                    above: Vec::new(),
                    in_order: Test::Constant(false),
                    is_nan: true,
                }),
                _ => Ok(None),
            },
            _ => self.interval(test).map_or(Ok(None), |interval| lookup(&interval)),
        }
    }

    fn rows_of_any(&self, tests: &[Test], lookup: Lookup<'_>) -> Result<Option<Rows>> {
        let mut all = Rows::new();
        for test in tests {
            let Some(rows) = self.rows_of(test, lookup)? else { return Ok(None) };
            all.extend(rows);
        }
        all.sort_unstable_by_key(|rows| rows.start);
        all.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        Ok(Some(all))
    }

    /// The bounds on one column make one interval, which is far narrower than either.
    fn rows_of_all(&self, tests: &[Test], lookup: Lookup<'_>) -> Result<Option<Rows>> {
        let mut pending = Vec::from_iter(tests);
        let mut intervals = Vec::<Interval>::new();
        let mut found = Vec::new();
        while let Some(test) = pending.pop() {
            match (test, self.interval(test)) {
                (Test::Logic(Logic::And, inner), _) => pending.extend(inner),
                (_, None) => found.extend(self.rows_of(test, lookup)?),
                (_, Some(new)) => match intervals.iter_mut().find(|known| known.slot == new.slot) {
                    Some(known) => {
                        known.below.extend(new.below);
                        known.above.extend(new.above);
                    }
                    None => intervals.push(new),
                },
            }
        }
        for interval in &intervals {
            found.extend(lookup(interval)?);
        }
        Ok(found.into_iter().reduce(intersection))
    }

    fn interval(&self, test: &Test) -> Option<Interval> {
        let (comparison, slot, nan, in_order) = match test {
            Test::Column(slot) => {
                let below = vec![Test::Not(Box::new(test.clone()))];
                return Some(Interval {
                    input: self.inputs[*slot].clone(),
                    slot: *slot,
                    below,
                    above: Vec::new(),
                    in_order: in_order(Kind::I32, |at| Number::Flag(Box::new(Test::Column(at)))),
                    is_nan: false,
                });
            }
            Test::Text(comparison, slot, _) => {
                (comparison, *slot, None, Test::Texts(Comparison::AtMost, 0, 1))
            }
            Test::Numbers(comparison, kind, sides) => match &**sides {
                [
                    column @ (Number::Column(_, slot) | Number::Seconds(slot, _)),
                    Number::Constant(_),
                ] => (
                    comparison,
                    *slot,
                    kind.is_float().then(|| Test::NotANumber(Box::new(column.clone()))),
                    in_order(column.kind(), |at| match column {
                        Number::Seconds(_, tick) => Number::Seconds(at, *tick),
                        _ => Number::Column(column.kind(), at),
                    }),
                ),
                _ => return None,
            },
            _ => return None,
        };
        let (below, above) = match comparison {
            Comparison::Equal => (Some(Comparison::Less), Some(Comparison::Greater)),
            Comparison::Less => (None, Some(Comparison::AtLeast)),
            Comparison::AtMost => (None, Some(Comparison::Greater)),
            Comparison::Greater => (Some(Comparison::AtMost), None),
            Comparison::AtLeast => (Some(Comparison::Less), None),
            Comparison::Unequal => return None,
        };
        let with = |comparison| {
            let mut test = test.clone();
            if let Test::Text(operator, ..) | Test::Numbers(operator, ..) = &mut test {
                *operator = comparison;
            }
            test
        };
        let below = below.map(with).into_iter().collect();
        let above = above.map(with).into_iter().chain(nan).collect();
        let input = self.inputs[slot].clone();
        Some(Interval { input, slot, below, above, in_order, is_nan: false })
    }
}

/// Tests that the number in slot 0 is at most that in slot 1.
fn in_order(kind: Kind, number_in: impl Fn(Slot) -> Number) -> Test {
    Test::Numbers(Comparison::AtMost, kind, Box::new([number_in(0), number_in(1)]))
}

fn intersection(one: Rows, other: Rows) -> Rows {
    let shared = one.iter().flat_map(|rows| {
        let later = &other[other.partition_point(|range| range.end <= rows.start)..];
        later
            .iter()
            .take_while(|range| range.start < rows.end)
            .map(|range| range.start.max(rows.start)..range.end.min(rows.end))
    });
    shared.collect()
}
