//! Follows one tar's chain of headers, on several threads if the tar is large.
//!
//! Each header gives the position of the next, so the chain is sequential. To use several threads, the
//! tar is cut into segments, and each thread but the first searches its segment for a block that looks
//! like a header. That is only a guess, because a member's content can look like a header too.
//!
//! The segments are then joined in order. A segment's members are used from the header at which the
//! chain so far arrives. If the segment does not have that header, it is read again from there.

use std::ops::Range;

use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::{Object, Progress};
use sourcebook_core::{ErrorKind, Result};

use super::headers::{Entry, Headers, Kind};
use super::names::{self, push_text};
use super::window::Window;
use crate::record::{Extent, TAR_BLOCK};

pub(super) const MAX_CLASS_BYTES: u64 = 1024;
const MIN_SEGMENT_BYTES: u64 = 8 << 20;
/// A remote tar may have more segments than there are cores, since they wait on the network.
const REMOTE_SEGMENTS: usize = 16;
const MAX_SEARCH: u64 = 4 << 20;
/// Progress is reported in steps of this many bytes, so that threads do not contend for it.
const PROGRESS_STEP: u64 = 1 << 20;

pub(super) struct Member {
    /// The offset at which the previous member ends, and this one's headers begin.
    start: u64,
    pub(super) kind: Kind,
    pub(super) name: Range<usize>,
    /// A hard link's target, or the trimmed content of a `.cls` member.
    pub(super) target_or_class: Range<usize>,
    pub(super) extent: Extent,
    pub(super) header_crc: [u8; 2],
}

/// Consecutive files and links.
#[derive(Default)]
pub(super) struct Segment {
    pub(super) members: Vec<Member>,
    /// The text that the members' `name` and `target_or_class` ranges point into.
    pub(super) text: String,
    pub(super) damage: Option<String>,
    /// The offset of the next header, or `None` at the end of the tar or at damage.
    next: Option<u64>,
}

/// Lists the members of the tar that fills the range `tar`, on several threads if `is_parallel`.
pub(super) fn walk(
    file: &Object,
    tar: Range<u64>,
    is_parallel: bool,
    progress: &Progress,
) -> Result<Segment> {
    let threads = if file.is_remote() { REMOTE_SEGMENTS } else { parallel::threads() };
    let len = tar.end - tar.start;
    let count = if is_parallel { (len / MIN_SEGMENT_BYTES).clamp(1, threads as u64) } else { 1 };
    let boundary = |n: u64| match n < count {
        true => tar.start + (len / count * n).next_multiple_of(TAR_BLOCK),
        false => u64::MAX,
    };
    let guesses = parallel::map(0..count, |n| {
        Segment::read(file, boundary(n)..boundary(n + 1), tar.end, n > 0, Some(progress))
    })?;

    let mut whole = Segment { next: Some(tar.start), ..Segment::default() };
    for (n, guess) in (0..).zip(guesses) {
        let Some(start) = whole.next.filter(|start| *start < boundary(n + 1)) else { continue };
        match guess.members.binary_search_by_key(&start, |member| member.start) {
            _ if n == 0 => whole = guess,
            Ok(first) => whole.append(guess, first),
            Err(_) => {
                whole.append(Segment::read(file, start..boundary(n + 1), tar.end, false, None)?, 0)
            }
        }
    }
    Ok(whole)
}

impl Segment {
    /// Reads the members whose headers begin within `starts`, in a tar that ends at `end`.
    fn read(
        file: &Object,
        starts: Range<u64>,
        end: u64,
        must_guess: bool,
        progress: Option<&Progress>,
    ) -> Result<Self> {
        let mut headers = Headers { window: Window::new(file, end), rest: starts.start..end };
        let last = starts.end.min(end);
        let mut counted = starts.start;
        let mut count_to = |position: u64, step: u64| {
            if let Some(progress) = progress.filter(|_| position.min(last) >= counted + step) {
                progress.advance(position.min(last) - counted);
                counted = position.min(last);
            }
        };
        if must_guess {
            headers.seek(last.min(starts.start + MAX_SEARCH))?;
        }
        let mut segment = Self::default();
        let mut entry = Entry::default();
        segment.next = loop {
            let start = headers.rest.start;
            count_to(start, PROGRESS_STEP);
            if start >= starts.end {
                break Some(start);
            }
            match headers.next(&mut entry) {
                Ok(true) => segment.push(start, &entry, &mut headers.window)?,
                Ok(false) => break None,
                Err(problem) if problem.kind() == ErrorKind::InvalidData => {
                    segment.damage = Some(problem.to_string());
                    break None;
                }
                Err(error) => return Err(error),
            }
        };
        count_to(last, 0);
        headers.window.finish().map(|()| segment)
    }

    fn push(&mut self, start: u64, entry: &Entry, window: &mut Window) -> Result<()> {
        let name = self.push_path(&entry.path);
        let &Entry { kind, extent, header_crc, .. } = entry;
        let target_or_class = match kind {
            Kind::HardLink => self.push_path(&entry.target),
            _ if names::is_class(&self.text[name.clone()]) && extent.size <= MAX_CLASS_BYTES => {
                let content = window.read(extent.offset..extent.offset + extent.size)?;
                push_text(&mut self.text, names::trimmed_class(content))
            }
            _ => 0..0,
        };
        self.members.push(Member { start, kind, name, target_or_class, extent, header_crc });
        Ok(())
    }

    fn push_path(&mut self, mut path: &[u8]) -> Range<usize> {
        while let [b'.', b'/', rest @ ..] | [b'/', rest @ ..] = path {
            path = rest;
        }
        push_text(&mut self.text, path)
    }

    fn append(&mut self, later: Self, first: usize) {
        let shift =
            |range: Range<usize>| range.start + self.text.len()..range.end + self.text.len();
        let moved = |member: Member| Member {
            name: shift(member.name),
            target_or_class: shift(member.target_or_class),
            ..member
        };
        self.members.extend(later.members.into_iter().skip(first).map(moved));
        self.text.push_str(&later.text);
        self.damage = later.damage;
        self.next = later.next;
    }
}
