//! Which rows of a batch are broken.

use sourcebook_core::{Error, ErrorKind, Result, Source};

use crate::random::Random;

/// Whether an error is about the data of some rows, and not about storage or the settings.
fn is_broken(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::TooLarge)
}

/// The rows of a batch that is being made. A *slot* is a row's place among them.
pub struct Screening<'a> {
    source: &'a Source,
    rows: Vec<usize>,
    randoms: Vec<Random>,
    skips_broken: bool,
    errors: Vec<Option<Error>>,
}

impl<'a> Screening<'a> {
    pub(crate) fn new(
        source: &'a Source,
        rows: Vec<usize>,
        randoms: Vec<Random>,
        skips_broken: bool,
    ) -> Self {
        let errors = rows.iter().map(|_| None).collect();
        Self { source, rows, randoms, skips_broken, errors }
    }

    /// The generator for the random choices about the row in each slot, rejected or not.
    pub fn randoms(&self) -> &[Random] {
        &self.randoms
    }

    /// Whether the row in a slot is still part of the batch.
    pub fn is_kept(&self, slot: usize) -> bool {
        self.errors[slot].is_none()
    }

    /// The slots that are still part of the batch.
    pub fn kept(&self) -> Vec<usize> {
        (0..self.rows.len()).filter(|slot| self.is_kept(*slot)).collect()
    }

    /// Leaves a row out, if it is broken and such rows are skipped.
    ///
    /// # Errors
    ///
    /// Otherwise the same error, with the row's place.
    pub fn reject(&mut self, slot: usize, error: Error) -> Result<()> {
        let row = self.rows[slot];
        let error = match self.source.has_samples() {
            true => error.at(self.source.sample_place(row)?),
            false => self.source.locate(error.at(format!("row {row}"))),
        };
        if !(self.skips_broken && is_broken(&error)) {
            return Err(error);
        }
        self.errors[slot].get_or_insert(error);
        Ok(())
    }

    pub(crate) fn has_samples(&self) -> bool {
        self.source.has_samples()
    }

    /// The rows that are kept, and why each of the others is not.
    pub(crate) fn finish(self) -> (Vec<usize>, Vec<Error>) {
        let rows = self.kept().into_iter().map(|slot| self.rows[slot]).collect();
        (rows, self.errors.into_iter().flatten().collect())
    }
}
