//! The stretch of the index that some rows cover, which tells runs from the parts of one table.

/// The values of the index columns in one row, the outermost first.
pub(super) type Position = Vec<f64>;

#[derive(Default)]
pub(super) struct Span {
    /// Whether the columns are known to be an index, even if they are out of order.
    is_named: bool,
    /// The first row of the latest file that had rows.
    first: Option<Position>,
    last: Option<Position>,
    is_at_new_file: bool,
    pub(super) has_restarted: bool,
}

impl Span {
    pub(super) fn new(is_named: bool) -> Self {
        Self { is_named, is_at_new_file: true, ..Self::default() }
    }

    pub(super) fn start_file(&mut self) {
        self.is_at_new_file = true;
    }

    /// Adds rows by their ends. `was_rising` tells whether the rows before them were in order.
    pub(super) fn extend(&mut self, first: Position, last: Position, was_rising: bool) {
        if std::mem::take(&mut self.is_at_new_file) {
            let first = Some(first);
            self.has_restarted |=
                (was_rising && first < self.last) || (self.is_named && first == self.first);
            self.first = first;
        }
        self.last = Some(last);
    }

    /// Whether two files cover the same part of the index. Rows that are out of order, as in a run
    /// that went back to a checkpoint, tell that only by starting alike.
    pub(super) fn overlaps(&self, other: &Self, are_rising: bool) -> bool {
        let starts_alike = self.is_named && self.first.is_some() && self.first == other.first;
        starts_alike || (are_rising && self.first < other.last && other.first < self.last)
    }
}
