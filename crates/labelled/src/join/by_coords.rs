//! Orders files by the values of their indexes.

use std::cmp::Ordering;
use std::collections::HashMap;

use sourcebook_core::{Error, Result};

use super::grid::{Grid, between};
use crate::member::Member;
use crate::options::Options;
use crate::values::{Label, Values};

/// One grid for each set of data variables.
pub(super) fn arrange<'a>(members: &'a [Member], options: &Options) -> Result<Vec<Grid<'a>>> {
    let mut positions = HashMap::new();
    let mut groups = Vec::<Vec<&Member>>::new();
    for member in members {
        let data = member.pieces.iter().filter(|piece| !piece.header.is_coordinate);
        let mut names = Vec::from_iter(data.map(|piece| piece.header.name.as_str()));
        names.sort_unstable();
        let position = *positions.entry(names).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(member);
    }
    groups.iter().map(|group| arrange_group(group, options)).collect()
}

fn arrange_group<'a>(members: &[&'a Member], options: &Options) -> Result<Grid<'a>> {
    let first = members[0];
    let mut names = Vec::new();
    let mut placed = Vec::from_iter(members.iter().map(|member| (Vec::new(), *member)));
    for (position, piece) in first.pieces.iter().enumerate().filter(|it| it.1.header.is_index()) {
        let name = piece.header.name.as_str();
        let index_of = |member: &&'a Member| {
            let missing =
                || between(format!("only some files have the coordinate '{name}'"), first, member);
            let values = member.piece(name, position).and_then(|piece| piece.loaded.as_deref());
            Ok(Index { member, values: values.ok_or_else(missing)? })
        };
        let indexes = members.iter().map(index_of).collect::<Result<Vec<_>>>()?;
        if indexes.iter().all(|index| index.values.equals(indexes[0].values)) {
            continue;
        }
        let parts = match rank(name, &indexes) {
            Err(_) if !options.compares_indexes() && !indexes[0].values.are_dates() => continue,
            ranked => ranked?,
        };
        names.push(name);
        placed.iter_mut().zip(parts).for_each(|((place, _), part)| place.push(part));
    }
    if let ([], [one, other, ..]) = (&names[..], members) {
        let cause = "the files overlap, or no coordinate tells their order; to join them as they are listed, \
                     set `combine: nested` and `concat_dim`";
        return Err(between(cause.to_owned(), one, other));
    }
    Grid::fill(&names, placed, "coordinates")
}

/// One file's index of a dimension.
pub(super) struct Index<'a> {
    pub(super) member: &'a Member,
    pub(super) values: &'a Values,
}

/// The range that an index covers.
pub(super) struct Span {
    /// The index's position in the list.
    file: usize,
    least: Label,
    greatest: Label,
}

/// The part of the dimension that each file holds.
fn rank(name: &str, indexes: &[Index<'_>]) -> Result<Vec<usize>> {
    require_comparable(name, indexes)?;
    let mut rising = None;
    let mut falling = None;
    for index in indexes {
        let labels = index.values.labels();
        if labels.is_empty() || labels.iter().any(Label::is_missing) {
            let cause = format!(
                "the files cannot be ordered, because '{name}' is empty or has missing values"
            );
            return Err(Error::invalid_data(cause).in_file(index.member.location()));
        }
        rising = rising.or(labels.windows(2).any(|pair| pair[0] < pair[1]).then_some(index.member));
        falling =
            falling.or(labels.windows(2).any(|pair| pair[0] > pair[1]).then_some(index.member));
    }
    if let (Some(rising), Some(falling)) = (rising, falling) {
        let other = indexes.iter().find(|index| !index.values.equals(indexes[0].values));
        let pair = match other.filter(|_| std::ptr::eq(rising, falling)) {
            Some(other) if std::ptr::eq(rising, indexes[0].member) => [rising, other.member],
            Some(_) => [indexes[0].member, rising],
            None => [rising, falling],
        };
        let cause = format!(
            "the coordinate '{name}' differs between the files, and neither rises nor falls in all"
        );
        return Err(between(cause, pair[0], pair[1]));
    }

    let mut spans = sorted_spans(indexes);
    let mut parts = vec![0; indexes.len()];
    for pair in spans.windows(2) {
        let is_same = indexes[pair[0].file].values.equals(indexes[pair[1].file].values);
        if !is_same {
            require_apart(name, indexes, pair)?;
        }
        parts[pair[1].file] = parts[pair[0].file] + usize::from(!is_same);
    }
    if let (Some(_), Some(last)) = (falling, spans.pop()) {
        let last = parts[last.file];
        parts.iter_mut().for_each(|part| *part = last - *part);
    }
    Ok(parts)
}

pub(super) fn require_comparable(name: &str, indexes: &[Index<'_>]) -> Result<()> {
    let Some(other) = indexes.iter().find(|it| !it.values.is_comparable(indexes[0].values)) else {
        return Ok(());
    };
    let cause = format!(
        "the coordinate '{name}' has types, units of time or calendars that cannot be compared"
    );
    Err(between(cause, indexes[0].member, other.member))
}

/// The ranges of the indexes that have any value, from the least to the greatest.
pub(super) fn sorted_spans(indexes: &[Index<'_>]) -> Vec<Span> {
    let order = |one: &Label, other: &Label| one.partial_cmp(other).unwrap_or(Ordering::Equal);
    let span = |(file, index): (usize, &Index<'_>)| {
        let mut labels = index.values.labels();
        labels.retain(|label| !label.is_missing());
        let least = labels.iter().min_by(|one, other| order(one, other))?.clone();
        Some(Span { file, least, greatest: labels.into_iter().max_by(order)? })
    };
    let mut spans = Vec::from_iter(indexes.iter().enumerate().filter_map(span));
    spans.sort_by(|one, other| order(&one.least, &other.least));
    spans
}

/// Fails if two neighbours among the sorted spans overlap.
pub(super) fn require_apart(name: &str, indexes: &[Index<'_>], pair: &[Span]) -> Result<()> {
    if pair[0].greatest < pair[1].least {
        return Ok(());
    }
    let cause = match indexes[0].values.are_dates() {
        true => format!("the files' times overlap in '{name}'"),
        false => {
            format!("the coordinate '{name}' differs between the files, and its ranges overlap")
        }
    };
    Err(between(cause, indexes[pair[0].file].member, indexes[pair[1].file].member))
}
