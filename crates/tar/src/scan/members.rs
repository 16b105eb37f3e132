//! Lists the files in a tar, and in the tars within it, from their headers.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::ops::Range;

use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::{Object, Progress};
use sourcebook_core::{Error, ErrorKind, Result};

use super::headers::{Entry, Headers, Kind};
use super::names;
use super::window::Window;
use crate::record::Extent;

/// Tars within the tars within a tar are still read.
const MAX_DEPTH: usize = 2;
const MAX_CLASS_BYTES: u64 = 1024;

pub(super) struct Member {
    name: Range<usize>,
    /// The trimmed content of a `.cls` member.
    class: Range<usize>,
    pub(super) extent: Extent,
    pub(super) check: [u8; 2],
}

/// The files of one tar, in its own order.
#[derive(Default)]
pub(super) struct Listing {
    /// The tar's path within the file, which is empty for the file itself.
    pub(super) within: String,
    pub(super) members: Vec<Member>,
    /// How many files and links can be no part of a sample.
    pub(super) skipped: usize,
    /// Why the members are not all that there should be.
    pub(super) damage: Option<String>,
    /// The members' names and classes, joined.
    text: String,
}

impl Listing {
    pub(super) fn name(&self, member: &Member) -> &str {
        &self.text[member.name.clone()]
    }

    pub(super) fn class(&self, member: &Member) -> &str {
        &self.text[member.class.clone()]
    }

    /// A fault, as it is told of the whole file.
    pub(super) fn locate(&self, fault: &str) -> String {
        match self.within.as_str() {
            "" => fault.to_owned(),
            within => format!("in the inner tar '{within}', {fault}"),
        }
    }

    /// Names that are not UTF-8 get escapes, so that they stay apart.
    fn push_text(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.text.len();
        for chunk in bytes.utf8_chunks() {
            self.text.push_str(chunk.valid());
            for byte in chunk.invalid() {
                let _ = write!(self.text, "\\x{byte:02x}");
            }
        }
        start..self.text.len()
    }

    fn push_name(&mut self, mut path: &[u8]) -> Range<usize> {
        while let [b'.', b'/', rest @ ..] | [b'/', rest @ ..] = path {
            path = rest;
        }
        self.push_text(path)
    }
}

/// The file's own listing, and then those of its inner tars.
pub(super) fn list(file: &Object, progress: &Progress) -> Result<Vec<Listing>> {
    list_tar(file, 0..file.size(), String::new(), 0, progress)
}

fn list_tar(
    file: &Object,
    tar: Range<u64>,
    within: String,
    depth: usize,
    progress: &Progress,
) -> Result<Vec<Listing>> {
    let headers = Headers::new(Window::new(file, tar.clone(), progress), tar);
    let listing = Listing { within, ..Listing::default() };
    let mut walk = Walk { headers, listing, depth, inner: Vec::new(), links: Links::default() };
    match walk.run() {
        Err(fault) if fault.kind() == ErrorKind::InvalidData => {
            walk.listing.damage = Some(walk.listing.locate(&fault.to_string()));
        }
        other => other?,
    }
    let Walk { mut listing, inner, .. } = walk;
    let (mut members, count) = (std::mem::take(&mut listing.members), inner.len());
    let before = members.len();
    members.retain(|member| names::is_data(listing.name(member)));
    listing.skipped += before - members.len() - count;
    listing.members = members;

    let inner = parallel::map(inner, |(name, extent): (String, Extent)| {
        let within = names::join(&listing.within, &name);
        list_tar(file, extent.offset..extent.offset + extent.size, within, depth + 1, progress)
    })?;
    Ok(std::iter::once(listing).chain(inner.into_iter().flatten()).collect())
}

struct Walk<'a> {
    headers: Headers<'a>,
    listing: Listing,
    depth: usize,
    inner: Vec<(String, Extent)>,
    links: Links,
}

/// What hard links may point to. It is filled only once a tar has one.
#[derive(Default)]
struct Links {
    /// A member's position, or `None` for a symbolic link.
    targets: HashMap<String, Option<usize>>,
    known: usize,
}

impl Walk<'_> {
    fn run(&mut self) -> Result<()> {
        let mut entry = Entry::default();
        while self.headers.next(&mut entry)? {
            let name = self.listing.push_name(&entry.path);
            let content = match entry.kind {
                Kind::File => Some((entry.extent, entry.check)),
                Kind::HardLink => self.follow(&entry)?,
                Kind::SymbolicLink => None,
            };
            match content {
                Some((extent, check)) => {
                    self.add(Member { name, class: 0..0, extent, check }, &entry)?
                }
                None => {
                    self.links.targets.insert(self.listing.text[name].to_owned(), None);
                    self.listing.skipped += 1;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, mut member: Member, entry: &Entry) -> Result<()> {
        let (name, Extent { offset, size }) = (self.listing.name(&member), member.extent);
        if names::is_class(name) && size <= MAX_CLASS_BYTES {
            let text = self.headers.window.read(offset..offset + size)?;
            member.class = self.listing.push_text(names::trimmed_class(text));
        } else if names::is_inner_tar(name) {
            let refuse = |why| Err(Error::invalid_data(format!("the member '{name}' is {why}")));
            if !names::has_extension(name, "tar") {
                return refuse(
                    "a compressed tar, which has no random access; extract the outer tar",
                );
            } else if entry.kind != Kind::File {
                return refuse("a link to another tar");
            } else if self.depth == MAX_DEPTH {
                return refuse("a tar more than two levels down");
            }
            self.headers.window.pass_over(offset..offset + size);
            self.inner.push((name.to_owned(), member.extent));
        }
        self.listing.members.push(member);
        Ok(())
    }

    fn follow(&mut self, link: &Entry) -> Result<Option<(Extent, [u8; 2])>> {
        let target = self.listing.push_name(&link.target);
        let (listing, Links { targets, known }) = (&self.listing, &mut self.links);
        for (position, member) in listing.members.iter().enumerate().skip(*known) {
            targets.insert(listing.name(member).to_owned(), Some(position));
        }
        *known = listing.members.len();
        let target = &listing.text[target];
        let position = targets.get(target).ok_or_else(|| {
            let name = String::from_utf8_lossy(&link.path);
            Error::invalid_data(format!(
                "the member '{name}' links to '{target}', which is not in the tar"
            ))
        })?;
        Ok(position.map(|at| (listing.members[at].extent, listing.members[at].check)))
    }
}
