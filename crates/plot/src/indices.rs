//! Relates each axis of a slice to the array that it was taken from, so that a plot can label it.

/// Which indices of an array lie along one axis of a slice of it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Indices {
    /// The array's axis. It is `None` for a new axis and for a list of scattered points, whose
    /// positions are simply counted.
    pub(crate) axis: Option<usize>,
    pub(crate) len: usize,
    order: Order,
}

#[derive(Clone, Debug, PartialEq)]
enum Order {
    Stepped { start: usize, step: i64 },
    Listed(Vec<usize>),
}

impl Indices {
    pub(crate) fn consecutive(axis: Option<usize>, start: usize, len: usize) -> Self {
        Self { axis, len, order: Order::Stepped { start, step: 1 } }
    }

    /// The array's index at a position along this axis.
    pub(crate) fn at(&self, position: usize) -> usize {
        match &self.order {
            Order::Stepped { start, step } => {
                (*start as i128 + position as i128 * i128::from(*step)) as usize
            }
            Order::Listed(indices) => indices[position],
        }
    }

    /// The first index and the distance to the next, unless the indices came as a list.
    pub(crate) fn start_and_step(&self) -> Option<(usize, i64)> {
        match self.order {
            Order::Stepped { start, step } => Some((start, step)),
            Order::Listed(_) => None,
        }
    }

    /// `len` of these indices: the one at `first`, and those at every `step`th position from it.
    pub(crate) fn stepped(&self, first: usize, step: i64, len: usize) -> Self {
        let positions = Self { axis: None, len, order: Order::Stepped { start: first, step } };
        let order = match self.order {
            Order::Stepped { step: outer, .. } if len > 0 => {
                Order::Stepped { start: self.at(first), step: outer.saturating_mul(step) }
            }
            _ => Order::Listed((0..len).map(|at| self.at(positions.at(at))).collect()),
        };
        Self { axis: self.axis, len, order }
    }
}
