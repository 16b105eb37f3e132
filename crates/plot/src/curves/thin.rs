//! Thins curves in one pass and fixed memory, without knowing how far x will reach.
//!
//! x is cut into equal ranges, and each keeps its first, least, greatest and last point. A line through
//! those covers the pixels that a line through all would. When x outgrows the ranges, neighbours merge.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use super::curve::Curve;
use crate::colour::Rgb;
use crate::column::Values;
use crate::scale::bounds;

type Point = (f64, f64);

pub(super) struct Thinner {
    /// The most ranges on either side of the first x.
    ranges: f64,
    log: bool,
    /// Half of the first x. Values are halved so that their differences cannot overflow.
    origin: f64,
    /// The width of a range is 2 to this power, in halved values.
    exponent: i32,
    /// For each range that has rows, a cell for each curve.
    cells: BTreeMap<i64, Vec<Cell>>,
    pub(super) bounds: Option<(f64, f64)>,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    kept: Option<Kept>,
    not_drawn: usize,
    mark: Option<f64>,
}

#[derive(Clone, Copy)]
struct Kept {
    first: Point,
    least: Point,
    most: Point,
    last: Point,
}

impl Kept {
    fn of(point: Point) -> Self {
        Self { first: point, least: point, most: point, last: point }
    }

    fn merge(&mut self, later: Self) {
        if later.first.0 < self.first.0 {
            self.first = later.first;
        }
        if later.least.1 < self.least.1 {
            self.least = later.least;
        }
        if later.most.1 > self.most.1 {
            self.most = later.most;
        }
        if later.last.0 >= self.last.0 {
            self.last = later.last;
        }
    }
}

impl Cell {
    fn of(xs: &[f64], ys: &Values, rows: Range<usize>, log: bool) -> Self {
        let mut cell = Self::default();
        let floor = if log { 0.0 } else { f64::NEG_INFINITY };
        for row in rows {
            let x = xs[row];
            let y = ys.numbers[row];
            if floor < y && y < f64::INFINITY {
                cell.keep(Kept::of((x, y)));
            } else if ys.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                cell.not_drawn += 1;
                cell.mark.get_or_insert(x);
            }
        }
        cell
    }

    fn keep(&mut self, later: Kept) {
        self.kept.get_or_insert(later).merge(later);
    }

    fn merge(&mut self, later: Self) {
        later.kept.into_iter().for_each(|kept| self.keep(kept));
        self.not_drawn += later.not_drawn;
        self.mark = self.mark.or(later.mark);
    }
}

impl Thinner {
    pub(super) fn new(ranges: u32, log: bool) -> Self {
        let origin = 0.0;
        let exponent = f64::MIN_EXP;
        Self { ranges: ranges.into(), log, origin, exponent, cells: BTreeMap::new(), bounds: None }
    }

    /// Adds rows, in any order of x. Those whose x is not finite are left out.
    pub(super) fn add(&mut self, xs: &[f64], curves: &[Values]) {
        let mut finite = xs.iter().copied().filter(|x| x.is_finite());
        let Some((least, most)) = bounds(finite.clone()) else { return };
        if self.bounds.is_none() {
            self.origin = finite.next().unwrap_or_default() / 2.0;
        }
        self.bounds = Some(self.bounds.map_or((least, most), |(a, b)| (a.min(least), b.max(most))));
        self.widen((self.origin - least / 2.0).max(most / 2.0 - self.origin));

        let origin = self.origin;
        let per_width = 2f64.powi(-self.exponent);
        let offset = |x: f64| (x / 2.0 - origin) * per_width;
        let mut start = 0;
        while let Some(&x) = xs.get(start) {
            let key = offset(x).floor();
            let same =
                xs[start + 1..].iter().take_while(|x| (key..key + 1.0).contains(&offset(**x)));
            let rows = start..start + 1 + same.count();
            start = rows.end;
            if x.is_finite() {
                let log = self.log;
                self.merge(key as i64, curves.iter().map(|ys| Cell::of(xs, ys, rows.clone(), log)));
            }
        }
    }

    fn widen(&mut self, reach: f64) {
        let before = self.exponent;
        while reach / self.ranges > 2f64.powi(self.exponent) {
            self.exponent += 1;
        }
        if self.exponent > before {
            for (key, cells) in std::mem::take(&mut self.cells) {
                self.merge(key >> (self.exponent - before).min(63), cells.into_iter());
            }
        }
    }

    fn merge(&mut self, key: i64, cells: impl Iterator<Item = Cell>) {
        match self.cells.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(cells.collect())),
            Entry::Occupied(entry) => {
                entry.into_mut().iter_mut().zip(cells).for_each(|(cell, later)| cell.merge(later));
            }
        }
    }

    pub(super) fn curve(&self, position: usize, name: &str) -> Curve {
        let mut points = Vec::<Point>::new();
        let mut marks = Vec::new();
        let mut not_drawn = 0;
        for cell in self.cells.values().map(|cells| cells[position]) {
            if let Some(Kept { first, least, most, last }) = cell.kept {
                let (a, b) = if most.0 < least.0 { (most, least) } else { (least, most) };
                points.extend([first, a, b, last]);
            } else if points.last().is_some_and(|point| !point.1.is_nan()) {
                points.extend(cell.mark.map(|x| (x, f64::NAN)));
            }
            marks.extend(cell.mark);
            not_drawn += cell.not_drawn;
        }
        points.dedup();
        let column = name.to_owned();
        let colour = Rgb::default();
        Curve { name: column.clone(), column, group: None, points, not_drawn, marks, colour }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thinned(points: &[Point], batch: usize) -> Curve {
        let mut thinner = Thinner::new(64, false);
        for rows in points.chunks(batch) {
            let (xs, numbers): (Vec<_>, _) = rows.iter().copied().unzip();
            thinner.add(&xs, &[Values { numbers, nulls: None }]);
        }
        thinner.curve(0, "")
    }

    #[test]
    fn the_result_depends_on_neither_batches_nor_the_direction_of_x() {
        let noise = |n: u32| f64::from(n.wrapping_mul(0x9E37_79B9));
        for direction in [1.0, -1e-9, 1e300] {
            let points = Vec::from_iter((0..10_000).map(|n| (f64::from(n) * direction, noise(n))));
            let whole = thinned(&points, usize::MAX);
            assert!((64..=4 * 65).contains(&whole.points.len()));
            assert!(whole.points.is_sorted_by_key(|point| point.0));
            assert_eq!(bounds(whole.values()), bounds(points.iter().map(|point| point.1)));
            assert!([1, 7, 4096].iter().all(|batch| thinned(&points, *batch) == whole));
        }
    }

    #[test]
    fn any_float_is_safe() {
        let odd = [f64::MAX, f64::MIN, 0.0, 5e-324, f64::NAN, f64::INFINITY];
        let points = Vec::from_iter(odd.iter().flat_map(|x| odd.map(|y| (*x, y))));
        let curve = thinned(&points, 5);
        assert_eq!((curve.not_drawn, bounds(curve.values())), (8, Some((f64::MIN, f64::MAX))));
    }
}
