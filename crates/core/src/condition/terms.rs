//! Passes a condition on from a view to the table beneath it, which has other columns.

use super::Predicate;
use super::expression::{Logic, Number, Slot, Test};

/// A condition in two parts, each of which reads the columns on one side of a border.
pub(crate) struct Split {
    pub(crate) before: Predicate,
    pub(crate) after: Predicate,
    /// Whether the parts together are the whole condition. They leave out a term that reads both sides.
    pub(crate) is_whole: bool,
}

impl Predicate {
    /// The terms that read only columns before `border`, and those that read only the others.
    pub(crate) fn split_at(&self, border: usize) -> Split {
        let mut before = Vec::new();
        let mut after = Vec::new();
        let mut is_whole = true;
        let mut pending = vec![&self.test];
        while let Some(test) = pending.pop() {
            if let Test::Logic(Logic::And, terms) = test {
                pending.extend(terms.iter().rev());
                continue;
            }
            let columns = self.columns_of(test);
            if columns.iter().all(|column| *column >= border) {
                after.push(test.clone());
            } else if columns.iter().all(|column| *column < border) {
                before.push(test.clone());
            } else {
                is_whole = false;
            }
        }
        Split { before: self.all_of(before), after: self.all_of(after), is_whole }
    }

    /// The same condition on a table in which the column at `at` lies at `positions[at]`.
    pub(crate) fn renumbered(&self, positions: &[usize]) -> Self {
        let mut moved = self.clone();
        moved.inputs.iter_mut().for_each(|input| input.column = positions[input.column]);
        moved.columns = moved.columns_of(&self.test);
        moved
    }

    fn all_of(&self, terms: Vec<Test>) -> Self {
        let test = Test::Logic(Logic::And, terms);
        Self { columns: self.columns_of(&test), inputs: self.inputs.clone(), test }
    }

    pub(super) fn columns_of(&self, test: &Test) -> Vec<usize> {
        let mut slots = Vec::new();
        test.push_slots(&mut slots);
        let mut columns = Vec::from_iter(slots.into_iter().map(|slot| self.inputs[slot].column));
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

impl Test {
    fn push_slots(&self, slots: &mut Vec<Slot>) {
        match self {
            Self::Constant(_) => {}
            Self::Column(slot)
            | Self::Missing(slot)
            | Self::Text(_, slot, _)
            | Self::Rank(_, slot, _)
            | Self::TextIn(slot, _) => slots.push(*slot),
            Self::Texts(_, left, right) => slots.extend([left, right]),
            Self::NotANumber(number) | Self::NumberIn(_, number, _) => number.push_slots(slots),
            Self::Numbers(_, _, sides) => sides.iter().for_each(|side| side.push_slots(slots)),
            Self::Not(inner) => inner.push_slots(slots),
            Self::Logic(_, terms) => terms.iter().for_each(|term| term.push_slots(slots)),
        }
    }
}

impl Number {
    fn push_slots(&self, slots: &mut Vec<Slot>) {
        match self {
            Self::Constant(_) => {}
            Self::Column(_, slot) | Self::Codes(slot, _) | Self::Seconds(slot, _) => {
                slots.push(*slot);
            }
            Self::Flag(test) => test.push_slots(slots),
            Self::Absolute(_, inner) | Self::Function(_, _, inner) => inner.push_slots(slots),
            Self::Arithmetic(_, _, sides) => sides.iter().for_each(|side| side.push_slots(slots)),
        }
    }
}
