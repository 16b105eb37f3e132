//! Chooses the x axis that all the runs of a plot share, once they have been read.

use super::choice::{X, has_index_name};
use super::tracer::{Candidate, Tracer};
use crate::column::Kind;
use crate::text::counted;

/// The name of the column that is the axis. Without one, the axis counts rows.
pub(super) fn shared_axis(runs: &[&Tracer], notes: &mut Vec<String>) -> Option<String> {
    let choice = &runs.first()?.choice;
    let in_every_run =
        |name: &str| runs.iter().map(|run| run.candidate(name)).collect::<Option<Vec<_>>>();
    let mut shared = choice.x_columns().iter().filter_map(|column| in_every_run(&column.name));
    if let X::Named(column) = &choice.x {
        note_disorder(&column.name, &shared.next()?, notes);
        return Some(column.name.clone());
    }

    let shared = Vec::from_iter(shared);
    if shared.is_empty() && runs.iter().any(|run| !run.choice.x_columns().is_empty()) {
        notes.push("the sources share no index, so the x axis counts rows".into());
    }
    // A constant column is skipped: within one epoch, the minibatch is the axis.
    let has_single_rows = runs.iter().all(|run| run.rows() <= 1);
    let varies = |all: &&Vec<&Candidate>| has_single_rows || all.iter().any(|it| it.varies());
    let index = shared.iter().find(varies)?;
    let column = &index[0].column;
    let is_in_order = index.iter().all(|candidate| candidate.can_be_index());
    if !is_in_order && (has_index_name(column) || column.kind == Kind::Time) {
        notes.push(format!("'{}' is not in order, so the x axis counts rows", column.name));
    }
    let has_a_curve = choice.curves.iter().any(|curve| curve != column);
    (is_in_order && has_a_curve).then(|| column.name.clone())
}

fn note_disorder(name: &str, runs: &[&Candidate], notes: &mut Vec<String>) {
    if runs.iter().any(|run| !run.is_in_order) {
        notes.push(format!("the rows are not in order of '{name}', and are drawn in that order"));
    }
    let not_finite = runs.iter().map(|run| run.not_finite).sum();
    if not_finite > 0 {
        let rows = counted(not_finite, "row");
        notes.push(format!("left out {rows} where '{name}' is missing or not finite"));
    }
}
