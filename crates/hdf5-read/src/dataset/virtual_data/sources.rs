//! Opens the sources of a virtual dataset, and settles the mappings that depend on what they hold.
//!
//! A mapping may have no limit on one axis. It then takes all that its source has there, or else it has a
//! pattern, which names one source for each of its blocks. Either way, the sources decide the length of
//! the virtual dataset.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use sourcebook_core::plugin::{Runs, parallel};
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::File;
use sourcebook_hdf5_format::cursor::damaged;
use sourcebook_hdf5_format::selection::Selection;
use sourcebook_hdf5_format::virtual_mapping::{SAME_FILE, VirtualMapping};

use crate::dataset::named_files::NamedFiles;
use crate::dataset::{Dataset, Linked};
use crate::tree::{Node, NodeRef, is_transient, normalize};

/// How many virtual datasets may be sources of each other.
const MAX_DEPTH: usize = 16;
/// The most mappings that a virtual dataset may have, with those of a virtual source counted each time
/// that it is mapped. A read may have to follow them all.
const MAX_LEAVES: usize = 1 << 24;
/// The most sources that one pattern may name.
const MAX_BLOCKS: usize = 1 << 20;
/// The sources of a pattern are looked for this many at a time.
const BLOCKS_AT_A_TIME: usize = 16;

/// The location of a dataset's file, and its address there.
type Key = (String, u64);

/// What opening a dataset shares with opening its sources.
#[derive(Default)]
pub(crate) struct Opening {
    /// The virtual datasets that this one is a source of.
    above: Vec<Key>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    opened: Mutex<HashMap<Key, Arc<Dataset>>>,
    /// Whether a limit on nesting was passed, which fails all the datasets above too.
    is_refused: AtomicBool,
}

#[derive(Clone)]
pub(super) enum Source {
    Found(Arc<Dataset>),
    /// With the names that the mapping gives.
    Missing(String),
    /// It fails only the reads that need it.
    Unreadable(Arc<Error>),
}

impl Source {
    /// How many reads of stored datasets one read of it may become.
    pub(super) fn leaves(&self) -> usize {
        match self {
            Self::Found(dataset) => match &dataset.linked {
                Some(Linked::Virtual(data)) => data.leaves.max(1),
                _ => 1,
            },
            _ => 1,
        }
    }
}

/// A mapping whose selections both have limits.
pub(super) struct Settled {
    pub(super) source: Source,
    pub(super) taken: Selection,
    pub(super) target: Selection,
}

/// Gives the mappings in their order, and sets the lengths of the unlimited axes in `shape`.
pub(super) fn settle(
    node: &Node,
    mappings: &[VirtualMapping],
    shape: &mut [usize],
    opening: &Opening,
) -> Result<Vec<Settled>> {
    let finder = Finder::new(node, mappings, opening)?;
    let is_remote = node.file.object().is_remote();
    let names = |it: &VirtualMapping| (expand(&it.file, 0), expand(&it.dataset, 0));
    let mut distinct = Vec::from_iter(mappings.iter().filter(|it| !is_pattern(it)).map(names));
    distinct.sort();
    distinct.dedup();
    let find = |(file, path): &(String, String)| finder.find(file, path);
    let sources = parallel::map_io(is_remote, &distinct, find)?;

    let mut settled = Vec::new();
    let mut unlimited_axes = Vec::new();
    for mapping in mappings {
        unlimited_axes.extend(mapping.target.unlimited().map(|(axis, _)| axis));
        if is_pattern(mapping) {
            finder.settle_pattern(mapping, &mut settled)?;
        } else if let Ok(at) = distinct.binary_search(&names(mapping)) {
            settled.push(settle_one(mapping, sources[at].clone())?);
        }
    }
    if settled.iter().map(|it| it.source.leaves()).fold(0, usize::saturating_add) > MAX_LEAVES {
        opening.shared.is_refused.store(true, Relaxed);
        let cause = format!("with those of its sources, it has more than {MAX_LEAVES} mappings");
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    for axis in HashSet::<usize>::from_iter(unlimited_axes) {
        let len = shape.get_mut(axis).ok_or_else(|| damaged("virtual mapping"))?;
        *len = settled.iter().map(|it| it.target.end(axis)).fold(0, usize::max);
    }
    Ok(settled)
}

fn settle_one(mapping: &VirtualMapping, source: Source) -> Result<Settled> {
    let VirtualMapping { source: taken, target, .. } = mapping;
    let (source_axis, source_runs, target_runs) = match (taken.unlimited(), target.unlimited()) {
        (None, None) => {
            return Ok(Settled { source, taken: taken.clone(), target: target.clone() });
        }
        (Some((axis, source_runs)), Some((_, target_runs))) => (axis, source_runs, target_runs),
        _ => return Err(damaged("virtual mapping")),
    };
    let len = match &source {
        Source::Found(dataset) => dataset.shape.get(source_axis).copied().unwrap_or(0),
        Source::Missing(_) => 0,
        // Without it, the shape is not known.
        Source::Unreadable(error) => return Err(super::repeat(error)),
    };
    let count = source_runs.count_below(len);
    let taken = taken.limited_to(source_runs.first(count));
    Ok(Settled { source, taken, target: target.limited_to(target_runs.first(count)) })
}

fn is_pattern(mapping: &VirtualMapping) -> bool {
    [&mapping.file, &mapping.dataset].iter().any(|name| expand(name, 0) != expand(name, 1))
}

fn expand(name: &str, block: usize) -> String {
    let parts = name.split("%%").map(|part| part.replace("%b", &block.to_string()));
    Vec::from_iter(parts).join("%")
}

struct Finder {
    root: NodeRef,
    /// For the sources.
    opening: Opening,
    files: NamedFiles,
}

impl Finder {
    fn new(node: &Node, mappings: &[VirtualMapping], opening: &Opening) -> Result<Self> {
        let own = key(node);
        if opening.above.contains(&own) || opening.above.len() == MAX_DEPTH {
            opening.shared.is_refused.store(true, Relaxed);
            return Err(Error::invalid_data(format!(
                "virtual datasets form a cycle, or a chain of more than {MAX_DEPTH}"
            )));
        }
        // Two blocks of a pattern show whether only its folder varies.
        let names = mappings.iter().flat_map(|it| [0, 1].map(|block| expand(&it.file, block)));
        Ok(Self {
            root: node.at_address(node.file.root()),
            files: NamedFiles::new(node.to_ref(), names),
            opening: Opening {
                above: [&opening.above[..], &[own]].concat(),
                shared: opening.shared.clone(),
            },
        })
    }

    /// As in libhdf5, the first source that is missing ends a pattern.
    fn settle_pattern(&self, mapping: &VirtualMapping, settled: &mut Vec<Settled>) -> Result<()> {
        let VirtualMapping { file, dataset, source: taken, target, .. } = mapping;
        let (_, runs) = target.unlimited().ok_or_else(|| damaged("virtual mapping"))?;
        let find = |block| self.find(&expand(file, block), &expand(dataset, block));
        for first in (0..MAX_BLOCKS).step_by(BLOCKS_AT_A_TIME) {
            let blocks = first..first + BLOCKS_AT_A_TIME;
            let sources = parallel::map_io(self.root.object().is_remote(), blocks.clone(), find)?;
            for (block, source) in blocks.zip(sources) {
                let run = match (&source, runs.run(block)) {
                    // A pattern that names nothing is kept, with no elements, to be reported.
                    (Source::Missing(_), _) if block == 0 => {
                        let target = target.limited_to(Runs::consecutive(0..0));
                        settled.push(Settled { source, taken: taken.clone(), target });
                        return Ok(());
                    }
                    (Source::Missing(_), _) | (_, None) => return Ok(()),
                    // Without it, the shape is not known.
                    (Source::Unreadable(error), _) => return Err(super::repeat(error)),
                    (_, Some(run)) => Runs::consecutive(run),
                };
                settled.push(Settled {
                    source,
                    taken: taken.clone(),
                    target: target.limited_to(run),
                });
            }
        }
        Err(Error::new(ErrorKind::TooLarge, format!("a pattern names over {MAX_BLOCKS} sources")))
    }

    fn find(&self, file: &str, path: &str) -> Result<Source> {
        let path = normalize(path);
        let missing = || {
            let file = if file == SAME_FILE { "the same file" } else { file };
            Source::Missing(format!("{path} in {file}"))
        };
        let opened = self.root_of(file).and_then(|root| match root {
            Some(root) => self.open(&root, &path).map_err(|error| root.locate(error, &path)),
            None => Ok(None),
        });
        match opened {
            Ok(found) => Ok(found.map_or_else(missing, Source::Found)),
            Err(error) if is_transient(&error) || self.opening.shared.is_refused.load(Relaxed) => {
                Err(error.at("its source"))
            }
            Err(error) => Ok(Source::Unreadable(error.at("its source").into())),
        }
    }

    fn root_of(&self, file: &str) -> Result<Option<NodeRef>> {
        if file == SAME_FILE {
            return Ok(Some(self.root.clone()));
        }
        let Some(location) = self.files.locate(file)? else { return Ok(None) };
        let storage = self.root.storage();
        match storage.open(&location).map_err(Error::from) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            object => Ok(Some(NodeRef::root(File::open(object?)?, storage))),
        }
    }

    fn open(&self, root: &NodeRef, path: &str) -> Result<Option<Arc<Dataset>>> {
        let node = match root.find(path) {
            Ok(Some(found)) => found.open()?,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => return Ok(None),
        };
        if node.header.is_group() {
            return Err(Error::invalid_data("it is a group"));
        }
        let opened = || self.opening.shared.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(dataset) = opened().get(&key(&node)) {
            return Ok(Some(dataset.clone()));
        }
        let dataset = Dataset::open_within(&node, &root.describe(path), None, &self.opening)?;
        Ok(Some(opened().entry(key(&node)).or_insert(Arc::new(dataset)).clone()))
    }
}

fn key(node: &Node) -> Key {
    (node.file.object().location().to_full_text(), node.address)
}
