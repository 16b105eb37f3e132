use std::sync::{Mutex, MutexGuard, PoisonError};

use sourcebook_core::ndarray::{ArrayD, ArrayViewD, Axis};
use sourcebook_core::plugin::Shape;
use sourcebook_core::{Error, Result};

use crate::{Recorder, Value, Writes};

type Reduce = Box<dyn Fn(ArrayViewD<'_, f64>) -> Result<ArrayD<f64>> + Send + Sync>;

/// Reduces every N values to one, which goes to another series under the last one's index.
///
/// Fewer than N values wait in memory, and are lost unless [`Recorder::flush`] is called.
pub struct Accumulator {
    series: Box<dyn Recorder>,
    every: usize,
    reduce: Option<Reduce>,
    pending: Mutex<Pending>,
}

#[derive(Clone, Default)]
struct Pending {
    indexes: Vec<Vec<i64>>,
    /// The shape of each value.
    shape: Vec<usize>,
    numbers: Vec<f64>,
}

impl Accumulator {
    /// Reduces by the mean, which for arrays is taken element by element.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if `every` is zero.
    pub fn new(series: impl Recorder + 'static, every: usize) -> Result<Self> {
        if every == 0 {
            return Err(Error::invalid_argument(
                "an accumulator reduces every 1 or more values, not 0",
            ));
        }
        Ok(Self { series: Box::new(series), every, reduce: None, pending: Mutex::default() })
    }

    /// Reduces by a function instead, which gets the values along the first axis.
    #[must_use]
    pub fn reduce(
        self,
        function: impl Fn(ArrayViewD<'_, f64>) -> Result<ArrayD<f64>> + Send + Sync + 'static,
    ) -> Self {
        Self { reduce: Some(Box::new(function)), ..self }
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reduces a copy of the pending values and forwards the result. The first `taken` values are
    /// dropped once that is written. No lock is held meanwhile, since the caller's function may do
    /// anything.
    fn reduce_and_forward<'s>(
        &'s self,
        pending: Pending,
        taken: usize,
        writes: &mut Writes<'s>,
    ) -> Result<()> {
        let Some(index) = pending.indexes.last() else { return Ok(()) };
        let shape = [&[pending.indexes.len()], &*pending.shape].concat();
        let values =
            ArrayViewD::from_shape(shape, &pending.numbers).map_err(Error::invalid_argument)?;
        let reduced = match &self.reduce {
            Some(function) => function(values)?,
            None => values.sum_axis(Axis(0)) / pending.indexes.len() as f64,
        };
        self.series.prepare(index, &reduced.view().into(), writes)?;
        writes.push(move || {
            let mut pending = self.pending();
            let taken = taken.min(pending.indexes.len());
            let size = pending.size();
            pending.indexes.drain(..taken);
            pending.numbers.drain(..taken * size);
            Ok(())
        });
        Ok(())
    }
}

impl Pending {
    fn size(&self) -> usize {
        self.shape.iter().product()
    }

    fn check(&self, value: &ArrayViewD<'_, f64>) -> Result<()> {
        if self.indexes.is_empty()
            || self.shape == value.shape()
            || (self.size(), value.len()) == (1, 1)
        {
            return Ok(());
        }
        let expected = Shape(&self.shape);
        let found = Shape(value.shape());
        Err(Error::invalid_argument(format!(
            "the accumulator holds values of shape {expected}, not {found}"
        )))
    }

    fn push(&mut self, index: Vec<i64>, value: &ArrayViewD<'_, f64>) -> Result<()> {
        self.check(value)?;
        if self.indexes.is_empty() {
            self.shape = value.shape().to_vec();
        }
        self.indexes.push(index);
        self.numbers.extend(value);
        Ok(())
    }
}

impl Recorder for Accumulator {
    fn check(&self, index: &[i64], value: Option<&Value<'_>>) -> Result<()> {
        // The caller's function may turn single numbers into several.
        self.series
            .check(index, value.filter(|value| self.reduce.is_none() || value.count() != 1))?;
        value.map_or(Ok(()), |value| self.pending().check(&value.to_array()?.view()))
    }

    fn prepare<'s>(
        &'s self,
        index: &[i64],
        value: &Value<'_>,
        writes: &mut Writes<'s>,
    ) -> Result<()> {
        self.check(index, Some(value))?;
        let index = index.to_vec();
        let value = value.to_array()?.into_owned();
        let full = Some(self.pending())
            .filter(|pending| pending.indexes.len() + 1 >= self.every)
            .map(|pending| pending.clone());
        let Some(mut full) = full else {
            writes.push(move || self.pending().push(index, &value.view()));
            return Ok(());
        };
        let taken = full.indexes.len();
        full.push(index, &value.view())?;
        self.reduce_and_forward(full, taken, writes)
    }

    fn last_index(&self) -> Result<Option<Vec<i64>>> {
        self.series.last_index()
    }

    fn truncate_after(&self, index: &[i64]) -> Result<()> {
        self.series.truncate_after(index)?;
        let mut pending = self.pending();
        let kept = pending
            .indexes
            .iter()
            .rposition(|pending| **pending <= *index)
            .map_or(0, |last| last + 1);
        let size = pending.size();
        pending.indexes.truncate(kept);
        pending.numbers.truncate(kept * size);
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        let pending = self.pending().clone();
        let mut writes = Writes::default();
        let taken = pending.indexes.len();
        self.reduce_and_forward(pending, taken, &mut writes)?;
        writes.run()?;
        self.series.flush()
    }

    fn keeps_rows(&self) -> bool {
        self.series.keeps_rows()
    }
}
