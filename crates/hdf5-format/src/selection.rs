//! A selection: some elements of a dataset, as a virtual dataset or a region reference names them.

use std::ops::Range;

use sourcebook_core::plugin::{ElementSet, Runs, c_strides};
use sourcebook_core::{Error, ErrorKind, Result};

use crate::cursor::Cursor;
use crate::dataspace::MAX_RANK;

/// The most runs of neighbouring elements that a selection is spelt out into.
const MAX_RUNS: usize = 1 << 22;
/// An axis without a limit ends here.
const ENDLESS: usize = isize::MAX as usize;

// The kinds of selection.
const NOTHING: usize = 0;
const POINTS: usize = 1;
const HYPERSLAB: usize = 2;
const ALL: usize = 3;

/// Some elements of a dataset.
#[derive(Clone, Debug)]
pub enum Selection {
    /// No element.
    Nothing,
    /// Every element, whatever the dataset's shape.
    All,
    /// Single elements, as a list of positions for each axis.
    Points(Vec<Vec<usize>>),
    /// Every combination of some positions on each axis.
    Product {
        /// The positions on each axis.
        axes: Vec<Runs>,
        /// The axis on which they go on as far as the dataset does.
        unlimited: Option<usize>,
    },
    /// Boxes that are not such a product, each as a range on every axis.
    Boxes(Vec<Vec<Range<usize>>>),
}

impl Selection {
    pub(crate) fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        let kind = cursor.size(4)?;
        let mut is_regular = false;
        let width = match (kind, cursor.size(4)?) {
            (NOTHING, 1) => return cursor.skip(8).map(|()| Self::Nothing),
            (ALL, 1) => return cursor.skip(8).map(|()| Self::All),
            (POINTS | HYPERSLAB, 1) => cursor.skip(8).map(|()| 4)?,
            (POINTS, 2) => cursor.size(1)?,
            (HYPERSLAB, version @ (2 | 3)) => {
                is_regular = cursor.byte()? & 1 != 0;
                if version == 2 { cursor.skip(4).map(|()| 8)? } else { cursor.size(1)? }
            }
            _ => return Err(cursor.damaged()),
        };
        let rank = cursor.size(4)?;
        cursor.ensure(matches!(width, 2 | 4 | 8) && (1..=MAX_RANK).contains(&rank))?;
        if is_regular {
            return Self::parse_regular(cursor, rank, width);
        }
        let count = cursor.size(width)?;
        let mut corner = || (0..rank).map(|_| cursor.size(width)).collect::<Result<Vec<_>>>();
        if kind == POINTS {
            let mut lists = vec![Vec::new(); rank];
            for _ in 0..count {
                lists.iter_mut().zip(corner()?).for_each(|(list, at)| list.push(at));
            }
            return Ok(Self::Points(lists));
        }
        let mut boxes = Vec::new();
        for _ in 0..count {
            let ranges = corner()?.into_iter().zip(corner()?);
            boxes.push(Vec::from_iter(ranges.map(|(first, last)| first..last.saturating_add(1))));
        }
        cursor.ensure(!boxes.iter().flatten().any(Range::is_empty))?;
        Ok(Self::of_boxes(boxes, rank))
    }

    fn parse_regular(cursor: &mut Cursor<'_>, rank: usize, width: usize) -> Result<Self> {
        let no_limit = usize::MAX >> (usize::BITS as usize).saturating_sub(8 * width);
        let mut unlimited = None;
        let mut axes = Vec::with_capacity(rank);
        for axis in 0..rank {
            let start = cursor.size(width)?;
            let stride = cursor.size(width)?;
            let count = cursor.size(width)?;
            let block = cursor.size(width)?;
            if count == no_limit || block == no_limit {
                cursor.ensure(unlimited.replace(axis).is_none())?;
            }
            let room = ENDLESS.saturating_sub(start);
            let count = if count == no_limit { room / stride.max(1) } else { count };
            let block = if block == no_limit { room } else { block };
            axes.push(Runs::even(start, stride, block, count).ok_or_else(|| cursor.damaged())?);
        }
        Ok(Self::Product { axes, unlimited })
    }

    /// Old files spell even a plain stride out as boxes, so this looks for the product that they form.
    fn of_boxes(mut boxes: Vec<Vec<Range<usize>>>, rank: usize) -> Self {
        let key = |range: &Range<usize>| (range.start, range.end);
        boxes.sort_by(|a, b| a.iter().map(key).cmp(b.iter().map(key)));
        boxes.dedup();
        let mut combinations = 1usize;
        let runs = |axis: usize| {
            let mut ranges = Vec::from_iter(boxes.iter().map(|ranges| ranges[axis].clone()));
            ranges.sort_by_key(key);
            ranges.dedup();
            combinations = combinations.saturating_mul(ranges.len());
            Runs::listed(&ranges)
        };
        match (0..rank).map(runs).collect() {
            Some(axes) if combinations == boxes.len() => Self::Product { axes, unlimited: None },
            _ => Self::Boxes(boxes),
        }
    }

    /// The axis on which the selection has no limit, and its positions there.
    pub fn unlimited(&self) -> Option<(usize, &Runs)> {
        match self {
            Self::Product { axes, unlimited: Some(axis) } => Some((*axis, &axes[*axis])),
            _ => None,
        }
    }

    /// The same selection with these positions on its unlimited axis.
    #[must_use]
    pub fn limited_to(&self, runs: Runs) -> Self {
        let mut limited = self.clone();
        if let Self::Product { axes, unlimited } = &mut limited
            && let Some(axis) = unlimited.take()
        {
            axes[axis] = runs;
        }
        limited
    }

    /// The position after the last selected one on an axis, or zero if the selection does not say.
    pub fn end(&self, axis: usize) -> usize {
        let end = match self {
            Self::Product { axes, .. } => axes.get(axis).map(Runs::end),
            Self::Boxes(boxes) => boxes.iter().filter_map(|it| Some(it.get(axis)?.end)).max(),
            _ => None,
        };
        end.unwrap_or(0)
    }

    /// The selected elements of a dataset, in C order. Fails unless all lie within its shape.
    pub fn elements(&self, shape: &[usize]) -> Result<ElementSet> {
        let fits = |rank: usize| {
            rank == shape.len() && (0..rank).all(|axis| self.end(axis) <= shape[axis])
        };
        match self {
            Self::Nothing => Ok(ElementSet::product([Runs::consecutive(0..0)])),
            Self::All => Ok(ElementSet::product([]).with_axes(shape)),
            Self::Points(_) => Err(Error::unsupported("a mapping of single points cannot be read")),
            Self::Product { axes, .. } if fits(axes.len()) => Ok(ElementSet::product(axes.clone())),
            Self::Boxes(boxes)
                if boxes.iter().all(|it| it.len() == shape.len()) && fits(shape.len()) =>
            {
                Ok(ElementSet::flat(shape, flatten(boxes, shape)?))
            }
            _ => Err(Error::invalid_data(format!("a mapping does not fit the shape {shape:?}"))),
        }
    }

    /// The selection in the notation of NumPy, such as `[1:3, 0:5:2]`. Where NumPy has none, `|` joins
    /// the ranges of an axis, or whole boxes.
    pub fn to_text(&self) -> Result<String> {
        let bracketed = |axes: Vec<String>| format!("[{}]", axes.join(", "));
        Ok(match self {
            Self::Nothing => "[]".to_owned(),
            Self::All => "[...]".to_owned(),
            Self::Points(lists) => format!("{lists:?}"),
            Self::Product { axes, .. } => {
                bracketed(axes.iter().map(axis_text).collect::<Result<_>>()?)
            }
            Self::Boxes(boxes) => {
                let text = |ranges: &Vec<_>| bracketed(ranges.iter().map(range_text).collect());
                Vec::from_iter(boxes.iter().map(text)).join("|")
            }
        })
    }
}

fn too_many_runs() -> Error {
    Error::new(ErrorKind::TooLarge, format!("a selection has more than {MAX_RUNS} separate runs"))
}

fn range_text(range: &Range<usize>) -> String {
    format!("{}:{}", range.start, range.end)
}

fn axis_text(runs: &Runs) -> Result<String> {
    let whole = range_text(&(runs.run(0).map_or(0, |run| run.start)..runs.end()));
    match runs.step() {
        Some(1) => Ok(whole),
        Some(step) => Ok(format!("{whole}:{step}")),
        None if runs.run(MAX_RUNS).is_some() => Err(too_many_runs()),
        None => {
            let all = (0..).map_while(|number| runs.run(number));
            Ok(Vec::from_iter(all.map(|run| range_text(&run))).join("|"))
        }
    }
}

/// The elements of boxes that lie within a shape, by their numbers in C order.
fn flatten(boxes: &[Vec<Range<usize>>], shape: &[usize]) -> Result<Runs> {
    let strides = c_strides(shape, 1);
    let mut runs = Vec::new();
    for (last, outer) in boxes.iter().filter_map(|ranges| ranges.split_last()) {
        let count = outer.iter().map(Range::len).fold(1, usize::saturating_mul);
        if count > MAX_RUNS - runs.len() {
            return Err(too_many_runs());
        }
        let mut starts = vec![0];
        for (range, stride) in outer.iter().zip(&strides) {
            let shifted = |start| range.clone().map(move |position| start + position * stride);
            starts = starts.into_iter().flat_map(shifted).collect();
        }
        runs.extend(starts.into_iter().map(|start: usize| start + last.start..start + last.end));
    }
    runs.sort_by_key(|run| run.start);
    Runs::listed(&runs).ok_or_else(|| Error::invalid_data("the boxes of a selection overlap"))
}
