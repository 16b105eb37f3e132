//! Joins files in the order in which they are listed.

use sourcebook_core::Result;

use super::by_coords::{Index, require_apart, require_comparable, sorted_spans};
use super::grid::{Axis, Grid};
use crate::member::Member;
use crate::options::Options;

pub(super) fn arrange<'a>(members: &'a [Member], dim: &str, options: &Options) -> Result<Grid<'a>> {
    let cells = Vec::from_iter(members);
    let axis = Axis::new(dim, &cells)?;
    // Other indexes may well repeat, such as a count that starts anew in each file.
    let times = |member: &'a Member| {
        let values = member.piece(dim, 0)?.loaded.as_deref()?;
        (values.are_dates() && options.compares_indexes()).then_some(Index { member, values })
    };
    let indexes = Vec::from_iter(members.iter().filter_map(times));
    require_comparable(dim, &indexes)?;
    sorted_spans(&indexes).windows(2).try_for_each(|pair| require_apart(dim, &indexes, pair))?;
    Ok(Grid { axes: vec![axis], cells })
}
