//! Combines the attributes of joined files, as xarray's `combine_attrs` says.

use std::collections::{HashMap, HashSet};

use sourcebook_core::dataset::Attributes;
use sourcebook_core::plugin::storage::Location;
use sourcebook_core::{Error, Result};

use crate::cf::describes_coding;
use crate::options::CombineAttributes;
use crate::piece::SharedAttributes;

/// `lists` is not empty. The attributes that say how values are stored are always the first file's, since
/// xarray has applied them before it combines the rest.
pub(super) fn combine(
    lists: &[(&Location, &SharedAttributes)],
    how: CombineAttributes,
) -> Result<Attributes> {
    let (first_file, first) = lists[0];
    let mut combined = Attributes::from_iter(first.iter().map(|attribute| (**attribute).clone()));
    let is_combined = |name: &str| !describes_coding(name, first.iter().map(|it| &**it));
    if matches!(how, CombineAttributes::Override | CombineAttributes::Drop) {
        combined.retain(|(name, _)| how == CombineAttributes::Override || !is_combined(name));
        return Ok(combined);
    }
    let mut positions: HashMap<_, _> = first.iter().map(|it| it.0.as_str()).zip(0..).collect();
    let mut conflicting = HashSet::new();
    for (file, list) in &lists[1..] {
        let conflict = |name: &str| {
            let cause = format!("the attribute '{name}' differs, which `combine_attrs` forbids");
            Error::invalid_data(format!("{cause} (compare {first_file} with {file})"))
        };
        if how == CombineAttributes::Identical {
            let lacking = |one: &SharedAttributes, other: &SharedAttributes| {
                one.iter()
                    .find(|it| is_combined(&it.0) && !other.contains(it))
                    .map(|it| conflict(&it.0))
            };
            lacking(first, list).or_else(|| lacking(list, first)).map_or(Ok(()), Err)?;
        }
        for attribute in list.iter().filter(|attribute| is_combined(&attribute.0)) {
            let position = *positions.entry(attribute.0.as_str()).or_insert(combined.len());
            match combined.get(position) {
                None => combined.push((**attribute).clone()),
                Some(known) if *known == **attribute => {}
                Some(_) if how == CombineAttributes::NoConflicts => {
                    return Err(conflict(&attribute.0));
                }
                Some(_) => drop(conflicting.insert(attribute.0.as_str())),
            }
        }
    }
    combined.retain(|(name, _)| !conflicting.contains(name.as_str()));
    Ok(combined)
}
