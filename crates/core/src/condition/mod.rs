//! Conditions on the rows of a table, in the language of PyTables' `read_where`.

mod bind;
mod error;
mod evaluate;
mod expression;
mod interval;
mod numbers;
mod operand;
mod partial;
mod syntax;
mod terms;
#[cfg(test)]
mod tests;
mod tokens;

use arrow_array::{ArrayRef, BooleanArray, new_null_array};
use arrow_schema::DataType;

use self::bind::Input;
use self::evaluate::Batch;
use self::expression::Test;
pub use self::interval::Interval;
use self::syntax::Precedence;
use crate::data::field_values;
use crate::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 4 << 20;

/// A condition that has been checked against a table's columns; see
/// [`Selection::filter`](crate::Selection::filter).
#[derive(Clone, Debug)]
pub struct Predicate {
    test: Test,
    inputs: Vec<Input>,
    columns: Vec<usize>,
}

impl Predicate {
    /// Parses a condition on these columns.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the syntax is wrong or the types do not fit,
    /// [`UnknownName`](ErrorKind::UnknownName) for an unknown column, and
    /// [`TooLarge`](ErrorKind::TooLarge) if the condition is too long.
    pub fn new(condition: &str, columns: &arrow_schema::Schema) -> Result<Self> {
        if condition.len() > MAX_BYTES {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("the condition is longer than {MAX_BYTES} bytes"),
            ));
        }
        let bound = tokens::tokens(condition).and_then(|tokens| {
            let bind =
                |precedence| bind::bind(&syntax::parse(&tokens, precedence)?, columns.fields());
            bind(Precedence::Python).or_else(|_| bind(Precedence::Pandas))
        });
        let (test, inputs) = bound.map_err(|error| error.into_error(condition))?;
        let mut columns = Vec::from_iter(inputs.iter().map(|input| input.column));
        columns.sort_unstable();
        columns.dedup();
        Ok(Self { test, inputs, columns })
    }

    /// The names in a condition that may be columns or their fields. There are none if it does not parse.
    #[doc(hidden)]
    pub fn names_in(condition: &str) -> Vec<String> {
        let mut names = Vec::new();
        let parsed = tokens::tokens(condition).and_then(|tokens| {
            syntax::parse(&tokens, Precedence::Python)
                .or_else(|_| syntax::parse(&tokens, Precedence::Pandas))
        });
        parsed.iter().for_each(|syntax| syntax.push_names(&mut names));
        names.sort();
        names.dedup();
        names
    }

    /// The positions of the columns that it reads, in order.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// Which of `rows` rows match, given the values of [`columns`](Self::columns). None is null.
    ///
    /// # Errors
    ///
    /// An error if the values cannot be computed with as the condition asks.
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanArray> {
        let inputs = self.input_values(|position| Some(&columns[position]), rows)?;
        Ok(BooleanArray::new(Batch { inputs: &inputs, rows }.test(&self.test)?, None))
    }

    /// The values of each input, or nulls. `column_at` takes a position in [`columns`](Self::columns).
    fn input_values<'a>(
        &self,
        column_at: impl Fn(usize) -> Option<&'a ArrayRef>,
        rows: usize,
    ) -> Result<Vec<ArrayRef>> {
        let values = |input: &Input| {
            // A part of a condition keeps the inputs of the whole, and never looks at the others.
            let position = self.columns.binary_search(&input.column).ok();
            match position.and_then(&column_at) {
                Some(column) => field_values(column, &input.fields),
                None => Ok(new_null_array(&DataType::Null, rows)),
            }
        };
        self.inputs.iter().map(values).collect()
    }
}
