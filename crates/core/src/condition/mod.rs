//! Conditions on the rows of a table, in the language of PyTables' `read_where`.

mod bind;
mod evaluate;
mod expression;
mod interval;
mod numbers;
mod operand;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray};

use self::evaluate::Batch;
use self::expression::Test;
pub use self::interval::Interval;
use self::syntax::Precedence;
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

/// A column that a condition names, or a field within one.
#[derive(Clone, Debug, PartialEq)]
struct Input {
    column: usize,
    fields: Vec<usize>,
}

enum Fault {
    /// With the byte at which it was found.
    Syntax(usize, String),
    Type(String),
    Name(Error),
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
        let (test, inputs) = bound.map_err(|fault| fault.into_error(condition))?;
        let mut columns = Vec::from_iter(inputs.iter().map(|input| input.column));
        columns.sort_unstable();
        columns.dedup();
        Ok(Self { test, inputs, columns })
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
        let input = |input: &Input| {
            let mut values = columns[self.columns.partition_point(|at| *at < input.column)].clone();
            for field in &input.fields {
                let record = values.as_struct();
                let inner = record.column(*field);
                values = match values.nulls() {
                    Some(nulls) => arrow_select::nullif::nullif(
                        inner,
                        &BooleanArray::new(!nulls.inner(), None),
                    )?,
                    None => inner.clone(),
                };
            }
            Ok(values)
        };
        let inputs = self.inputs.iter().map(input).collect::<Result<Vec<_>>>()?;
        Ok(BooleanArray::new(Batch { inputs: &inputs, rows }.test(&self.test)?, None))
    }
}

impl Fault {
    fn into_error(self, condition: &str) -> Error {
        let more = if condition.chars().count() > 80 { "…" } else { "" };
        let place = format!("where \"{condition:.80}{more}\"");
        match self {
            Self::Syntax(at, cause) if at == condition.len() => {
                Error::invalid_argument(format!("{place}, at the end: {cause}"))
            }
            Self::Syntax(at, cause) => Error::invalid_argument(format!(
                "{place}, character {}: {cause}",
                condition[..at].chars().count() + 1
            )),
            Self::Type(cause) => Error::invalid_argument(format!("{place}: {cause}")),
            Self::Name(error) => error.at(place),
        }
    }
}
