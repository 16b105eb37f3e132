//! An array as a plain run of elements, for callers that bring their own memory.

use super::array::ArrayPlan;
use super::pieces::pieces;
use crate::schema::Form;
use crate::{DType, Error, ErrorKind, Result, Schema, Selection, Source};

impl Source {
    /// Fills `out` with an array's elements in C order from the element `first` on, on all cores.
    /// `out` must hold a whole number of elements, and be aligned for them.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the source is a table or `out` ends within an
    /// element, [`OutOfRange`](ErrorKind::OutOfRange) if the elements reach past the end, and those of
    /// [`read`](Self::read).
    pub fn read_elements(&self, first: usize, out: &mut [u8]) -> Result<()> {
        self.with_plugin(|plugin| {
            let (dtype, shape) = array_form(plugin.schema())?;
            let count = out.len() / dtype.size().max(1);
            let all = shape.iter().product::<usize>();
            if count * dtype.size() != out.len() {
                let cause = format!("{} bytes are no whole number of {dtype}", out.len());
                return Err(Error::invalid_argument(cause));
            }
            if first > all || count > all - first {
                let cause =
                    format!("{count} elements from {first} on are out of range: there are {all}");
                return Err(Error::new(ErrorKind::OutOfRange, cause));
            }
            let plan = ArrayPlan::new(plugin.schema(), dtype, shape, &Selection::all())?;
            plan.read_into(plugin, first..first + count, out)
        })
    }

    /// Where to end a [`read_elements`](Self::read_elements) of about `bytes` that starts at `first`,
    /// so that the next one decodes nothing again. It is never past the array's end.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the source is a table, and
    /// [`Closed`](ErrorKind::Closed) after [`close`](Self::close).
    pub fn window_end(&self, first: usize, bytes: usize) -> Result<usize> {
        self.with_plugin(|plugin| {
            let (dtype, shape) = array_form(plugin.schema())?;
            let all = shape.iter().product();
            let rest = if dtype.size() == 0 { all..all } else { first..all };
            let bytes = bytes.min(rest.len() * dtype.size());
            Ok(pieces(plugin, rest, bytes).next().map_or(all, |window| window.end))
        })
    }
}

fn array_form(schema: &Schema) -> Result<(&DType, &[usize])> {
    match &schema.form {
        Form::Array { dtype, shape } => Ok((dtype, shape)),
        Form::Table { .. } => Err(Error::invalid_argument("expected an array, found a table")),
    }
}
