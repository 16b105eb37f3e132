//! What a condition gives when only some of its columns are known, as from the path of a file.

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;

use super::Predicate;
use super::evaluate::Batch;
use super::expression::{Logic, Test};
use super::numbers::repeated;
use crate::Result;

impl Predicate {
    /// Which of `rows` rows can match, given the values of some of the [`columns`](Self::columns) and
    /// `None` for the others. None is null.
    ///
    /// # Errors
    ///
    /// Those of [`evaluate`](Self::evaluate).
    pub fn may_match(&self, columns: &[Option<ArrayRef>], rows: usize) -> Result<BooleanArray> {
        let known = |column: usize| columns[self.columns.binary_search(&column).ok()?].as_ref();
        let inputs = self.input_values(|position| columns[position].as_ref(), rows)?;
        let is_known =
            |test: &Test| self.columns_of(test).into_iter().all(|at| known(at).is_some());
        let partial = Partial { batch: Batch { inputs: &inputs, rows }, is_known: &is_known };
        Ok(BooleanArray::new(partial.may_give(&self.test, true)?, None))
    }
}

struct Partial<'a> {
    batch: Batch<'a>,
    /// Whether the batch has all the columns of a test.
    is_known: &'a dyn Fn(&Test) -> bool,
}

impl Partial<'_> {
    /// The rows in which a test can have this outcome.
    fn may_give(&self, test: &Test, outcome: bool) -> Result<BooleanBuffer> {
        match test {
            Test::Not(inner) => self.may_give(inner, !outcome),
            Test::Logic(logic @ (Logic::And | Logic::Or), tests) => {
                let needs_all = (*logic == Logic::And) == outcome;
                let mut rows = repeated(needs_all, self.batch.rows);
                for test in tests {
                    let next = self.may_give(test, outcome)?;
                    rows = if needs_all { &rows & &next } else { &rows | &next };
                }
                Ok(rows)
            }
            _ if !(self.is_known)(test) => Ok(repeated(true, self.batch.rows)),
            _ if outcome => self.batch.test(test),
            _ => Ok(!&self.batch.test(test)?),
        }
    }
}
