//! Decides which rows make one line: those of a source, of one of its files, or of a group.

use sourcebook_core::{Error, ErrorKind, Result, Selection};

use super::axis::shared_axis;
use super::choice::{Choice, has_column};
use super::groups;
use super::limits::Room;
use super::tracer::Tracer;
use crate::run_names;
use crate::settings::Settings;

/// Rows that were traced as one line for each column.
pub(super) struct Trace {
    /// Its name in the legend, if the plot is a comparison.
    pub(super) label: Option<String>,
    pub(super) settings: Settings,
    pub(super) tracer: Tracer,
}

/// A source or one of its files, before it is read.
struct Run {
    label: String,
    settings: Settings,
    choice: Choice,
    selections: Vec<Selection>,
}

impl Run {
    fn whole(label: String, settings: Settings) -> Result<Self> {
        let choice = Choice::new(&settings)?;
        Ok(Self { label, selections: vec![choice.selection.clone()], settings, choice })
    }

    fn new_tracer(&self) -> Tracer {
        Tracer::new(&self.choice, &self.settings, self.settings.first_row())
    }

    fn read_into(&self, tracer: &mut Tracer) -> Result<()> {
        for selection in &self.selections {
            for block in self.settings.source.stream_rows(selection)? {
                let table = block?.data.into_table()?;
                table.batches().iter().try_for_each(|batch| tracer.add(batch))?;
            }
        }
        Ok(())
    }

    fn trace(&self) -> Result<Tracer> {
        let mut tracer = self.new_tracer();
        self.read_into(&mut tracer).map(|()| tracer)
    }

    fn labelled(&self, label: Option<String>, tracer: Tracer) -> Trace {
        Trace { label, settings: self.settings.clone(), tracer }
    }
}

pub(super) fn trace(settings: &Settings, notes: &mut Vec<String>) -> Result<Vec<Trace>> {
    match settings.others.is_empty() && settings.labels.is_none() {
        true => trace_source(settings, notes),
        false => trace_sources(settings, notes),
    }
}

/// One source is one line, unless it is split by a column or its index starts again in each file.
fn trace_source(settings: &Settings, notes: &mut Vec<String>) -> Result<Vec<Trace>> {
    let whole = Run::whole(String::new(), settings.clone())?;
    if settings.by.is_some() {
        return trace_each(&[whole]);
    }
    let files = files_of(&whole)?;
    let room = require_room(&files);
    if !files.is_empty() && room.is_ok() {
        if let Some(joined) = join(&files)? {
            return Ok(vec![whole.labelled(None, joined)]);
        }
        let traces = trace_each(&files)?;
        let overlaps_a_later = |(at, trace): (usize, &Trace)| {
            traces[at + 1..].iter().any(|later| trace.tracer.overlaps(&later.tracer))
        };
        // Files that are merely listed out of order do not overlap.
        if traces.iter().enumerate().any(overlaps_a_later) {
            return Ok(traces);
        }
    }
    let joined = whole.trace()?;
    if let Err(limit) = room
        && !joined.has_rising_index()
        && whole.choice.has_named_index()
    {
        notes.push(format!("{limit}, so the {} files are joined end to end", files.len()));
    }
    Ok(vec![whole.labelled(None, joined)])
}

/// Several sources are a line each, unless they are files of one table that continue each other.
fn trace_sources(settings: &Settings, notes: &mut Vec<String>) -> Result<Vec<Trace>> {
    let runs = sources_of(settings, notes)?;
    let first = &runs[0];
    let may_continue = settings.labels.is_none()
        && settings.by.is_none()
        && runs.len() > settings.others.len()
        && run_names::have_one_entry(settings.sources())
        && !first.choice.x_columns().is_empty()
        && runs.iter().all(|run| run.choice == first.choice);
    if may_continue
        && let Some(joined) = join(&runs)?
        && joined.has_rising_index()
        && shared_axis(&[&joined], &mut Vec::new()).is_some()
    {
        return Ok(vec![first.labelled(None, joined)]);
    }
    if settings.by.is_none() {
        let too_many = |limit| format!("{limit}, and there are {} sources", runs.len());
        require_room(&runs).map_err(too_many).map_err(Error::invalid_argument)?;
    }
    trace_each(&runs)
}

/// The files of a source, if it has several, and an index that could tell runs apart.
fn files_of(whole: &Run) -> Result<Vec<Run>> {
    if whole.choice.x_columns().is_empty() {
        return Ok(Vec::new());
    }
    let files = whole.settings.source.divide_by_file(&whole.choice.selection)?;
    let labels = run_names::of_files(files.iter().map(|(location, _)| location));
    let run = |(label, (_, selections))| Run {
        label,
        settings: whole.settings.clone(),
        choice: whole.choice.clone(),
        selections,
    };
    Ok(labels.into_iter().zip(files).map(run).collect())
}

/// Each source, with those of the chosen columns that it has.
fn sources_of(settings: &Settings, notes: &mut Vec<String>) -> Result<Vec<Run>> {
    let labels = match &settings.labels {
        Some(labels) if labels.len() == settings.others.len() + 1 => run_names::distinct(labels),
        Some(_) => return Err(Error::invalid_argument("a plot needs one label for each source")),
        None => run_names::of_sources(settings.sources())?,
    };
    let mut runs = Vec::new();
    let mut unused = Vec::from_iter(settings.selection.column_names().unwrap_or_default());
    for (label, source) in labels.into_iter().zip(settings.sources()) {
        let mut own = settings.for_source(source);
        if let Some(names) = settings.selection.column_names() {
            let present = Vec::from_iter(names.iter().filter(|name| has_column(&own, name)));
            if present.is_empty() {
                notes.push(format!("left out {label}, which has none of the columns"));
                continue;
            }
            unused.retain(|name| !present.contains(name));
            own.selection = own.selection.columns(present);
        }
        runs.push(Run::whole(label, own)?);
    }
    if runs.is_empty() || !unused.is_empty() {
        // The first source words the error, and suggests a name.
        let mut first = settings.for_source(&settings.source);
        first.selection = first.selection.columns(unused);
        let unknown = || Error::new(ErrorKind::UnknownName, "no source has the chosen columns");
        return Err(Choice::new(&first).err().unwrap_or_else(unknown));
    }
    Ok(runs)
}

/// Traces the runs end to end, or gives `None` once the index of one starts again.
fn join(runs: &[Run]) -> Result<Option<Tracer>> {
    let mut tracer = runs[0].new_tracer();
    for run in runs {
        tracer.start_file();
        run.read_into(&mut tracer)?;
        if tracer.has_restarted() {
            return Ok(None);
        }
    }
    Ok(Some(tracer))
}

fn require_room(runs: &[Run]) -> Result<(), String> {
    let mut room = Room::default();
    runs.iter().try_for_each(|run| room.take(&run.choice))
}

fn trace_each(runs: &[Run]) -> Result<Vec<Trace>> {
    let mut room = Room::default();
    let mut traces = Vec::new();
    for run in runs {
        let Some(column) = &run.settings.by else {
            traces.push(run.labelled(Some(run.label.clone()), run.trace()?));
            continue;
        };
        for (group, tracer) in groups::trace(&run.settings, &run.choice, column, &mut room)? {
            let label =
                if run.label.is_empty() { group } else { format!("{}, {group}", run.label) };
            traces.push(run.labelled(Some(label), tracer));
        }
    }
    if traces.is_empty() {
        traces.push(runs[0].labelled(None, runs[0].new_tracer()));
    }
    Ok(traces)
}
