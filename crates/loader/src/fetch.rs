//! Reads the rows of a batch.
//!
//! A source that is stored in blocks is read a window of positions at a time, so that a block is decoded
//! once for all the batches in the window.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use sourcebook_core::plugin::storage::PerProcess;
use sourcebook_core::{Error, ErrorKind, Result};

use crate::blocks::Blocks;
use crate::collate::Collate;
use crate::order::Order;
use crate::stored::Stored;

pub(crate) struct Fetcher<C: Collate> {
    pub(crate) collate: C,
    pub(crate) order: Order,
    pub(crate) skips_broken: bool,
    /// The units that damage is narrowed down to. Without them, it is single rows.
    blocks: Option<Blocks>,
    windows: PerProcess<BTreeMap<usize, Arc<Slot<C::Stored>>>>,
}

/// A thread holds the lock while it reads the window, so the others wait for it.
type Slot<S> = Mutex<Option<Arc<Window<S>>>>;

/// Parts in ascending order of their rows.
type Window<S> = Vec<Part<S>>;

struct Part<S> {
    /// In ascending order, without repeats.
    rows: Vec<usize>,
    /// The error is about damage that affects all these rows.
    stored: Result<S>,
}

pub(crate) struct Fetched<S> {
    pub(crate) rows: Vec<usize>,
    /// The position of each of them in the order.
    pub(crate) positions: Vec<usize>,
    pub(crate) stored: S,
    /// An error for each row that could not be read, and is not among `rows`.
    pub(crate) skipped: Vec<Error>,
}

impl<C: Collate> Fetcher<C> {
    pub(crate) fn new(
        collate: C,
        order: Order,
        blocks: Option<Blocks>,
        skips_broken: bool,
    ) -> Self {
        Self { collate, order, skips_broken, blocks, windows: PerProcess::default() }
    }

    /// The rows at some positions, of which there is at least one.
    pub(crate) fn fetch(&self, positions: Range<usize>) -> Result<Fetched<C::Stored>> {
        let rows = self.order.rows(positions.clone());
        if let Some(len) = self.order.window() {
            let first = positions.start / len;
            let numbers = first..positions.end.div_ceil(len);
            let windows = numbers.map(|number| self.window(number, len));
            let windows = windows.collect::<Result<Vec<_>>>()?;
            return self.pick(positions, &rows, |position| &windows[position / len - first]);
        }
        match self.collate.read(&rows) {
            Err(error) if self.skips_broken && is_damage(&error) => {
                let window = self.read_window(rows.clone())?;
                self.pick(positions, &rows, |_| &window)
            }
            stored => {
                let positions = positions.collect();
                Ok(Fetched { stored: stored?, rows, positions, skipped: Vec::new() })
            }
        }
    }

    /// Reads the window after the one with this position, unless another thread does.
    pub(crate) fn read_ahead(&self, position: usize) {
        let Some(len) = self.order.window() else { return };
        let number = position / len + 1;
        if number.saturating_mul(len) < self.order.len()
            && !self.windows.lock().contains_key(&number)
        {
            // A batch that needs the window tries again, and reports the error.
            let _ = self.window(number, len);
        }
    }

    /// Frees the windows that end before this position.
    pub(crate) fn release_before(&self, position: usize) {
        let Some(len) = self.order.window() else { return };
        let is_finished = position >= self.order.len();
        self.windows.lock().retain(|number, _| !is_finished && *number >= position / len);
    }

    fn window(&self, number: usize, len: usize) -> Result<Arc<Window<C::Stored>>> {
        let slot = self.windows.lock().entry(number).or_default().clone();
        let mut held = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(window) = &*held {
            return Ok(window.clone());
        }
        let start = number * len;
        let window = self.read_window(self.order.rows(start..start.saturating_add(len)))?;
        Ok(held.insert(Arc::new(window)).clone())
    }

    /// If the rows cannot be read because of damage, it is narrowed down by halving them.
    fn read_window(&self, mut rows: Vec<usize>) -> Result<Window<C::Stored>> {
        rows.sort_unstable();
        rows.dedup();
        let mut parts = Vec::new();
        let mut pending = vec![rows];
        while let Some(mut rows) = pending.pop() {
            match self.collate.read(&rows) {
                Err(error) if !is_damage(&error) => return Err(error),
                Err(error) => match self.middle(&rows) {
                    Some(middle) => pending.extend([rows.split_off(middle), rows]),
                    None => parts.push(Part { rows, stored: Err(error) }),
                },
                stored => parts.push(Part { rows, stored }),
            }
        }
        Ok(parts)
    }

    /// A place near the middle of ascending rows where they can be cut, if there is any.
    fn middle(&self, rows: &[usize]) -> Option<usize> {
        let unit_end = |row: usize| self.blocks.as_ref().map_or(row + 1, |it| it.end_of(row));
        let end = unit_end(rows[rows.len() / 2]);
        let before = rows.partition_point(|row| unit_end(*row) < end);
        let after = rows.partition_point(|row| *row < end);
        [before, after].into_iter().find(|place| (1..rows.len()).contains(place))
    }

    /// Copies each row out of the window that `window_of` gives for its position.
    fn pick<'w>(
        &self,
        positions: Range<usize>,
        rows: &[usize],
        window_of: impl Fn(usize) -> &'w Window<C::Stored>,
    ) -> Result<Fetched<C::Stored>> {
        let mut picks = Vec::<(&C::Stored, Vec<usize>)>::new();
        let mut kept = Vec::with_capacity(rows.len());
        let mut kept_positions = Vec::with_capacity(rows.len());
        let mut skipped = Vec::new();
        for (position, &row) in positions.zip(rows) {
            let window = window_of(position);
            let part = &window[window.partition_point(|part| part.rows[0] <= row) - 1];
            let stored = match &part.stored {
                Ok(stored) => stored,
                Err(error) if self.skips_broken => {
                    skipped.push(copy_of(error).at(format!("row {row}")));
                    continue;
                }
                Err(error) => return Err(copy_of(error)),
            };
            let index = part.rows.partition_point(|other| *other < row);
            match picks.last_mut() {
                Some((last, indices)) if std::ptr::eq(*last, stored) => indices.push(index),
                _ => picks.push((stored, vec![index])),
            }
            kept.push(row);
            kept_positions.push(position);
        }
        let stored = if picks.is_empty() { self.collate.read(&[]) } else { Stored::gather(&picks) };
        Ok(Fetched { rows: kept, positions: kept_positions, stored: stored?, skipped })
    }
}

fn is_damage(error: &Error) -> bool {
    error.kind() == ErrorKind::InvalidData
}

fn copy_of(error: &Error) -> Error {
    error.file().into_iter().fold(Error::new(error.kind(), error), Error::with_file)
}
