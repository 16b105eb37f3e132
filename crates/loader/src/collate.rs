use sourcebook_core::Result;

use crate::pipeline::Turn;
use crate::screening::Screening;
use crate::stored::Stored;

/// The two steps that differ between kinds of batch. Several threads call them at once.
pub trait Collate: Send + Sync + 'static {
    /// Rows as they are read.
    type Stored: Stored;
    /// What the caller gets of them.
    type Values;

    /// Whether it calls [`Screening::randoms`], for which the repeats of rows have to be counted.
    const IS_RANDOM: bool = false;

    /// Reads rows, in any order and with any repeats. There may be none.
    ///
    /// # Errors
    ///
    /// Those of reading the source.
    fn read(&self, rows: &[usize]) -> Result<Self::Stored>;

    /// Makes the values of the rows that it does not reject. Heavy work waits for its `turn`.
    ///
    /// # Errors
    ///
    /// Those of [`Screening::reject`] and of allocating the values.
    fn collate(
        &self,
        stored: Self::Stored,
        screening: &mut Screening<'_>,
        turn: Turn,
    ) -> Result<Self::Values>;
}
