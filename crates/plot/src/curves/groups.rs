//! Splits a table by the values of a column, and traces each group.

use std::cmp::Ordering;

use arrow_array::{RecordBatch, UInt64Array};
use arrow_select::take::take_record_batch;
use sourcebook_core::{Error, Result};

use super::choice::Choice;
use super::group_key::{Key, keys};
use super::limits::Room;
use super::tracer::Tracer;
use crate::settings::Settings;

struct Group {
    key: Key<'static>,
    tracer: Tracer,
}

/// A label and a tracer for each value of `column`, in the order of the values.
pub(super) fn trace(
    settings: &Settings,
    choice: &Choice,
    column: &str,
    room: &mut Room,
) -> Result<Vec<(String, Tracer)>> {
    let mut groups = Vec::new();
    for block in settings.source.stream_rows(&choice.selection)? {
        for batch in block?.data.into_table()?.batches() {
            let new_tracer = || {
                let too_many = |limit| settings.refuse(format!("{limit}; '{column}' makes more"));
                room.take(choice).map_err(too_many).map(|()| Tracer::new(choice, settings, 0))
            };
            let rows = rows_by_group(settings, batch, column, &mut groups, new_tracer)?;
            for (group, rows) in groups.iter_mut().zip(rows) {
                if rows.len() == batch.num_rows() {
                    group.tracer.add(batch)?;
                } else if !rows.is_empty() {
                    let rows = take_record_batch(batch, &UInt64Array::from(rows));
                    group.tracer.add(&rows.map_err(Error::invalid_data)?)?;
                }
            }
        }
    }
    groups.sort_by(|a, b| a.key.partial_cmp(&b.key).unwrap_or(Ordering::Equal));
    let labelled = |group: Group| (format!("{column}={}", group.key), group.tracer);
    Ok(groups.into_iter().map(labelled).collect())
}

/// The rows of a batch that belong to each group. A value that is new adds a group.
fn rows_by_group(
    settings: &Settings,
    batch: &RecordBatch,
    column: &str,
    groups: &mut Vec<Group>,
    mut new_tracer: impl FnMut() -> Result<Tracer>,
) -> Result<Vec<Vec<u64>>> {
    let keys = batch.column_by_name(column).and_then(keys).ok_or_else(|| {
        settings.refuse(format!("rows cannot be grouped by '{column}': it has no single values"))
    })?;
    let mut rows = vec![Vec::new(); groups.len()];
    for (key, row) in keys.iter().zip(0..) {
        match groups.iter().position(|group| group.key == *key) {
            Some(at) => rows[at].push(row),
            None => {
                groups.push(Group { key: key.to_owned_key(), tracer: new_tracer()? });
                rows.push(vec![row]);
            }
        }
    }
    Ok(rows)
}
