//! Lists the files in a tar, and in the tars within it.

use std::collections::HashMap;
use std::ops::Range;

use sourcebook_core::Result;
use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::{Object, Progress};

use super::headers::Kind;
use super::names::{self, push_text};
pub(super) use super::walk::Member;
use super::walk::{MAX_CLASS_BYTES, Segment, walk};
use crate::record::Extent;

/// How many levels of tars within a tar are read.
const MAX_DEPTH: usize = 2;

/// The files of one tar that may be part of a sample, in its own order.
pub(super) struct Listing {
    /// The tar's path within the file, which is empty for the file itself.
    pub(super) inner_tar: String,
    pub(super) members: Vec<Member>,
    /// How many other files and links it has.
    pub(super) skipped: usize,
    /// A description of the damage, if the list of members is incomplete.
    pub(super) damage: Option<String>,
    text: String,
}

/// The file's own listing, and then those of its inner tars. `is_parallel` lets several threads walk it.
pub(super) fn list(file: &Object, is_parallel: bool, progress: &Progress) -> Result<Vec<Listing>> {
    let segment = walk(file, 0..file.size(), is_parallel, progress)?;
    with_inner_tars(file, segment, String::new(), 0)
}

fn with_inner_tars(
    file: &Object,
    Segment { members, text, damage, .. }: Segment,
    inner_tar: String,
    depth: usize,
) -> Result<Vec<Listing>> {
    let mut listing = Listing { inner_tar, members, skipped: 0, damage, text };
    listing.follow_links(file)?;
    let inner = listing.take_inner_tars(depth);
    listing.damage = listing.damage.take().map(|problem| listing.with_inner_tar(&problem));
    let progress =
        Progress::start("Indexing", inner.iter().map(|(_, tar)| tar.end - tar.start).sum());
    let inner = parallel::map(inner, |(inner_tar, tar)| {
        with_inner_tars(file, walk(file, tar, false, &progress)?, inner_tar, depth + 1)
    })?;
    Ok(std::iter::once(listing).chain(inner.into_iter().flatten()).collect())
}

impl Listing {
    pub(super) fn name(&self, member: &Member) -> &str {
        &self.text[member.name.clone()]
    }

    /// The value of a `.cls` member.
    pub(super) fn class(&self, member: &Member) -> &str {
        &self.text[member.target_or_class.clone()]
    }

    /// Reads the members of a field as labels. The walk has read only those that end in `.cls`.
    pub(super) fn read_labels(&mut self, file: &Object, field: &str) -> Result<()> {
        let is_label = |member: &&mut Member| {
            let name = names::split_key(&self.text[member.name.clone()]).unwrap_or_default().1;
            name.to_lowercase() == field && member.extent.size <= MAX_CLASS_BYTES
        };
        let members = Vec::from_iter(self.members.iter_mut().filter(is_label));
        let mut contents =
            Vec::from_iter(members.iter().map(|it| vec![0; it.extent.size as usize]));
        let offsets = members.iter().map(|member| member.extent.offset);
        file.read_ranges(&mut Vec::from_iter(
            offsets.zip(contents.iter_mut().map(Vec::as_mut_slice)),
        ))?;
        for (member, content) in members.into_iter().zip(contents) {
            member.target_or_class = push_text(&mut self.text, names::trimmed_class(&content));
        }
        Ok(())
    }

    /// Puts the inner tar's path, if there is one, in front of a message.
    pub(super) fn with_inner_tar(&self, problem: &str) -> String {
        match self.inner_tar.as_str() {
            "" => problem.to_owned(),
            inner_tar => format!("in the inner tar '{inner_tar}', {problem}"),
        }
    }

    /// Gives each hard link the content of the latest earlier member with its target's name.
    fn follow_links(&mut self, file: &Object) -> Result<()> {
        if !self.members.iter().any(|member| member.kind == Kind::HardLink) {
            return Ok(());
        }
        let paths = self.text.clone();
        let mut earlier = HashMap::new();
        for position in 0..self.members.len() {
            let (before, [link, ..]) = self.members.split_at_mut(position) else { break };
            let name = &paths[link.name.clone()];
            if link.kind == Kind::HardLink {
                let path = &paths[link.target_or_class.clone()];
                let Some(target): Option<&Member> = earlier.get(path).map(|at| &before[*at]) else {
                    let problem =
                        format!("the member '{name}' links to '{path}', which is not in the tar");
                    self.damage = Some(problem);
                    self.members.truncate(position);
                    break;
                };
                link.extent = target.extent;
                link.header_crc = target.header_crc;
                link.target_or_class = target.target_or_class.clone();
                let Extent { offset, size } = link.extent;
                if target.kind == Kind::SymbolicLink {
                    link.kind = Kind::SymbolicLink;
                } else if names::is_class(name)
                    && link.target_or_class.is_empty()
                    && size <= MAX_CLASS_BYTES
                {
                    let content = file.read_range(offset..offset + size)?;
                    link.target_or_class =
                        push_text(&mut self.text, names::trimmed_class(&content));
                }
            }
            earlier.insert(name, position);
        }
        Ok(())
    }

    /// Removes symbolic links, hidden files and inner tars from the members. Returns the path and
    /// the byte range of each inner tar.
    fn take_inner_tars(&mut self, depth: usize) -> Vec<(String, Range<u64>)> {
        let mut inner = Vec::new();
        self.members.retain(|member| {
            let name = &self.text[member.name.clone()];
            let Extent { offset, size } = member.extent;
            if member.kind == Kind::SymbolicLink || names::is_hidden(name) {
                self.skipped += 1;
                return false;
            }
            let problem = if !names::is_tar(name) {
                return true;
            } else if !names::has_extension(name, "tar") {
                "a compressed tar, which has no random access; extract the outer tar"
            } else if member.kind == Kind::HardLink {
                "a link to another tar"
            } else if depth == MAX_DEPTH {
                "a tar more than two levels down"
            } else {
                inner.push((names::join(&self.inner_tar, name), offset..offset + size));
                return false;
            };
            self.damage.get_or_insert_with(|| format!("the member '{name}' is {problem}"));
            false
        });
        inner
    }
}
