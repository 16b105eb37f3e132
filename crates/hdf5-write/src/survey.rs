//! Walks the nodes below a group, checks their structures, and finds the space that they take.
//!
//! The structures that the writer changes have no checksums. A damaged address could make it write over
//! another node, or reuse that node's space, so a file is surveyed before anything is added to it. The
//! same walk finds the space of an index that is replaced.

use std::collections::HashSet;
use std::ops::Range;

use sourcebook_core::{ErrorKind, Interrupt, Result};
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::superblock::{ENCODED_BYTES, GroupFanout};
use sourcebook_hdf5_format::{DataLayout, layout};

use crate::disk::Disk;
use crate::structures::chunk_tree::ChunkTree;
use crate::structures::extents::Extents;
use crate::structures::header::{Header, kind};
use crate::structures::symbols::{self, Children};

/// How many structures are checked on opening, which keeps that quick for a file of any size.
const MAX_READS_ON_OPENING: usize = 20_000;

/// What a node and all below it take up.
pub(crate) struct Footprint {
    pub(crate) headers: HashSet<u64>,
    pub(crate) pieces: Vec<Range<u64>>,
}

struct Survey<'a> {
    disk: &'a Disk,
    fanout: GroupFanout,
    extents: Extents,
    headers: HashSet<u64>,
    /// Whether a node has a second name, which may lie outside the walk.
    has_shared_node: bool,
}

/// Fails if the file's structures are damaged, or overlap each other or its unused space.
pub(crate) fn check_file(disk: &Disk, fanout: GroupFanout, root: u64) -> Result<()> {
    let mut extents = Survey::run(disk, fanout, root, "", MAX_READS_ON_OPENING)?.extents;
    extents.add(0..ENCODED_BYTES as u64);
    disk.retired().for_each(|piece| extents.add(piece));
    extents.into_disjoint().map(drop)
}

/// What becomes unused if a node loses its name. `None` means that some of it has another name.
pub(crate) fn footprint(
    disk: &Disk,
    fanout: GroupFanout,
    node: u64,
    path: &str,
) -> Result<Option<Footprint>> {
    let survey = Survey::run(disk, fanout, node, path, usize::MAX)?;
    let pieces = survey.extents.into_disjoint()?;
    Ok((!survey.has_shared_node).then_some(Footprint { headers: survey.headers, pieces }))
}

impl<'a> Survey<'a> {
    fn run(
        disk: &'a Disk,
        fanout: GroupFanout,
        start: u64,
        path: &str,
        max_reads: usize,
    ) -> Result<Self> {
        let extents = Extents::new(max_reads);
        let mut survey =
            Self { disk, fanout, extents, headers: HashSet::new(), has_shared_node: false };
        let mut pending = vec![(path.to_owned(), start)];
        while let Some((path, address)) = pending.pop()
            && survey.extents.may_read_more()
        {
            Interrupt::check()?;
            match survey.visit(address) {
                Ok(children) => pending.extend(
                    children.into_iter().map(|(name, child)| (format!("{path}/{name}"), child)),
                ),
                // The writer never changes a node in a form that it lacks.
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                Err(error) if path.is_empty() => return Err(error),
                Err(error) => return Err(error.at(format!("node {path}"))),
            }
        }
        Ok(survey)
    }

    /// Checks one node, and gives the names and addresses of its children.
    fn visit(&mut self, address: u64) -> Result<Vec<(String, u64)>> {
        if !self.headers.insert(address) {
            return Ok(Vec::new());
        }
        let mut header = Header::load(self.disk, address)?;
        self.has_shared_node |= header.links > 1;
        header.extents().for_each(|block| self.extents.add_structure(block));
        if symbols::is_group(&header) {
            let children = Children::load(self.disk, &header, self.fanout)?;
            return children.survey(self.disk, &header, &mut self.extents);
        }
        self.visit_values(&mut header).map(|()| Vec::new())
    }

    fn visit_values(&mut self, header: &mut Header) -> Result<()> {
        let space = header.dataspace()?;
        let (Some(space), Some(message)) = (space, header.find(kind::LAYOUT)?) else {
            return Ok(());
        };
        match DataLayout::parse(message, Widths::FULL, 0, &space)? {
            DataLayout::Contiguous { offset, size: Some(size) } => {
                self.extents.add_values(self.disk, offset, size)
            }
            DataLayout::Chunked(chunking) if layout::is_chunked_version3(message) => {
                let tree = ChunkTree { header, chunk_shape: &chunking.shape };
                tree.survey(self.disk, &mut self.extents)
            }
            _ => Ok(()),
        }
    }
}
