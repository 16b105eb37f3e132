use std::ops::Range;
use std::sync::Arc;

/// The positions that a request takes on one axis, in the order of the result. All lie within the axis.
#[derive(Clone, Debug)]
pub(crate) enum Positions {
    /// With fewer than two positions the step is 1, so that multiplying it never overflows.
    Stepped {
        start: usize,
        step: isize,
        len: usize,
    },
    List(Arc<[usize]>),
}

impl Positions {
    pub(crate) fn consecutive(range: Range<usize>) -> Self {
        Self::stepped(range.start, 1, range.len())
    }

    pub(crate) fn stepped(start: usize, step: isize, len: usize) -> Self {
        let start = if len == 0 { 0 } else { start };
        let step = if len < 2 { 1 } else { step };
        Self::Stepped { start, step, len }
    }

    /// Any positions. Those that are evenly spaced are not kept as a list.
    pub(crate) fn of_list(all: Vec<usize>) -> Self {
        let distance = |pair: &[usize]| pair[1].wrapping_sub(pair[0]) as isize;
        let step = all.windows(2).next().map_or(1, distance);
        if step != 0 && all.windows(2).all(|pair| distance(pair) == step) {
            return Self::stepped(all.first().copied().unwrap_or(0), step, all.len());
        }
        Self::List(all.into())
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Stepped { len, .. } => *len,
            Self::List(all) => all.len(),
        }
    }

    pub(crate) fn get(&self, index: usize) -> usize {
        match self {
            Self::Stepped { start, step, .. } => {
                start.wrapping_add_signed(step.wrapping_mul(index as isize))
            }
            Self::List(all) => all[index],
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(crate) fn as_range(&self) -> Option<Range<usize>> {
        match *self {
            Self::Stepped { start, step: 1, len } => Some(start..start + len),
            _ => None,
        }
    }

    /// The positions at the indices that `chosen` holds.
    pub(crate) fn pick(&self, chosen: &Self) -> Self {
        match (self, chosen) {
            (Self::Stepped { step: own_step, .. }, &Self::Stepped { start, step, len }) => {
                Self::stepped(self.get(start), own_step.wrapping_mul(step), len)
            }
            _ => Self::List(chosen.iter().map(|index| self.get(index)).collect()),
        }
    }

    /// The same positions, counted from `origin`.
    pub(crate) fn relative_to(&self, origin: usize) -> Self {
        match self {
            &Self::Stepped { start, step, len } => Self::stepped(start - origin, step, len),
            Self::List(all) => Self::List(all.iter().map(|position| position - origin).collect()),
        }
    }

    /// The indices around `index` whose positions all lie within `span`, as its own must.
    pub(crate) fn run_around(&self, index: usize, span: &Range<usize>) -> Range<usize> {
        let before = match self {
            &Self::Stepped { step, .. } => {
                let position = self.get(index);
                let room = if step > 0 { position - span.start } else { span.end - 1 - position };
                index.min(room / step.unsigned_abs())
            }
            Self::List(all) => all[..index].iter().rev().take_while(|at| span.contains(at)).count(),
        };
        index - before..self.run_end(index, span)
    }

    /// The index after the last one, from `index` on, whose position is still within `span`. The
    /// position at `index` must lie within it.
    pub(crate) fn run_end(&self, index: usize, span: &Range<usize>) -> usize {
        match self {
            &Self::Stepped { step, len, .. } => {
                let position = self.get(index);
                let room = if step > 0 { span.end - 1 - position } else { position - span.start };
                len.min(index.saturating_add(room / step.unsigned_abs()).saturating_add(1))
            }
            Self::List(all) => {
                index + all[index..].iter().take_while(|position| span.contains(position)).count()
            }
        }
    }
}
