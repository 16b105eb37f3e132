//! Folders and globs on a store that has only keys. A wildcard lists the keys that start with the
//! text before it, and all the folders of one level are listed together.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use glob::Pattern;

use super::Remote;
use super::runtime::block_on;
use super::transport::Entry;
use crate::glob::{MATCHING, has_wildcard};
use crate::{Error, Kind, Location, Result, max_requests};

impl Entry {
    pub(super) fn kind(&self) -> Kind {
        if self.stamp.is_some() { Kind::File } else { Kind::Folder }
    }
}

/// A key, up to the first wildcard in its last part.
pub(super) fn literal_start(key: &str) -> &str {
    let name = key.rfind('/').map_or(0, |slash| slash + 1);
    &key[..key[name..].find(['*', '?', '[']).map_or(key.len(), |at| name + at)]
}

pub(super) fn as_prefix(folder: &Location) -> String {
    crate::location::normalized(&format!("{}/", folder.key()))
}

/// An embedder's store shows the empty object that marks a folder as a file, without its last slash.
fn drop_markers(entries: &mut Vec<Entry>) {
    let folders =
        entries.iter().flat_map(|it| it.key.match_indices('/').map(|(at, _)| &it.key[..at]));
    let folders: HashSet<&str> = folders.collect();
    let is_marker = |entry: &Entry| {
        entry.stamp.as_ref().is_some_and(|it| it.size == Some(0)) && folders.contains(&*entry.key)
    };
    let mut markers = Vec::from_iter(entries.iter().map(is_marker)).into_iter();
    entries.retain(|_| markers.next() != Some(true));
}

impl Remote {
    /// The listing of each prefix. `at` is what an error names.
    pub(super) fn list_all(
        &self,
        at: &Location,
        prefixes: &[String],
        deep: bool,
    ) -> Result<Vec<Arc<[Entry]>>> {
        let known =
            |prefix: &String| self.seen.lock().listings.get(&(prefix.clone(), deep)).cloned();
        let question = if deep { "deep listing" } else { "listing" };
        let mut unknown = Vec::new();
        for prefix in prefixes.iter().filter(|prefix| known(prefix).is_none()) {
            match self.recall(question, &at.with_path(prefix))? {
                Some(entries) => self.remember(prefix, deep, entries),
                None => unknown.push(prefix),
            }
        }
        let lists = stream::iter(&unknown).map(|prefix| self.link.list(prefix, deep, false));
        let lists: Vec<_> = block_on(lists.buffered(max_requests()).collect())?;
        for (prefix, listed) in unknown.into_iter().zip(lists) {
            let (entries, _) = listed.map_err(|fault| self.link.error(at, fault))?;
            self.copies.iter().for_each(|it| it.note(question, &at.with_path(prefix), &entries));
            self.remember(prefix, deep, entries);
        }
        Ok(prefixes.iter().filter_map(known).collect())
    }

    fn remember(&self, prefix: &str, deep: bool, mut entries: Vec<Entry>) {
        drop_markers(&mut entries);
        let mut seen = self.seen.lock();
        let files = entries.iter().filter_map(|it| Some((it.key.clone(), it.stamp.clone()?)));
        // A web server's index page tells only names.
        seen.listed.extend(files.filter(|(_, stamp)| stamp.size.is_some()));
        seen.listings.insert((prefix.to_owned(), deep), entries.into());
    }

    pub(super) fn is_folder(&self, folder: &Location) -> Result<bool> {
        let prefix = as_prefix(folder);
        let is_listed = self.seen.lock().listings.contains_key(&(prefix.clone(), false));
        if is_listed || self.copies.is_some() {
            return Ok(self.list_all(folder, &[prefix], false)?.iter().any(|it| !it.is_empty()));
        }
        let listed = block_on(self.link.list(&prefix, false, true))?;
        let (entries, is_all) = listed.map_err(|fault| self.link.error(folder, fault))?;
        let exists = !entries.is_empty();
        if is_all {
            self.remember(&prefix, false, entries);
        }
        Ok(exists)
    }

    pub(super) fn expand(&self, pattern: &Location) -> Result<Vec<Location>> {
        let compile = |text| Pattern::new(text).map_err(|error| Error::invalid(pattern, error.msg));
        let whole = pattern.key();
        let mut found = vec![String::new()];
        let mut rest = Some(&*whole);
        while let Some(text) = rest {
            let (mut part, mut next) =
                text.split_once('/').map_or((text, None), |it| (it.0, Some(it.1)));
            let deep = part == "**";
            if deep {
                part = text;
                next = None;
            }
            rest = next;
            if rest.is_some() && !has_wildcard(part) {
                found.iter_mut().for_each(|folder| folder.extend([part, "/"]));
                continue;
            }
            let start = if deep { "" } else { literal_start(part) };
            let prefixes = Vec::from_iter(found.iter().map(|folder| format!("{folder}{start}")));
            let (wanted, end) = if rest.is_some() { (Kind::Folder, "/") } else { (Kind::File, "") };
            let mut matched = Vec::new();
            for (folder, entries) in found.iter().zip(self.list_all(pattern, &prefixes, deep)?) {
                let entries = entries.iter().filter(|entry| entry.kind() == wanted);
                let mut names = Vec::from_iter(entries.map(|entry| &entry.key[folder.len()..]));
                if names.contains(&part) || !has_wildcard(part) {
                    names.retain(|name| *name == part);
                } else {
                    let wild = compile(part)?;
                    names.retain(|name| wild.matches_with(name, MATCHING));
                }
                matched.extend(names.into_iter().map(|name| format!("{folder}{name}{end}")));
            }
            found = matched;
        }
        found.sort_unstable();
        found.dedup();
        Ok(found.into_iter().map(|key| pattern.with_path(key)).collect())
    }
}
