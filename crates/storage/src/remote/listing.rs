//! Folders and globs on a store that has only keys. A wildcard lists the keys that start with the
//! text before it, and all the folders of one level are listed together.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use glob::Pattern;

use super::cached::CacheLayer;
use super::retry::RetryingClient;
use super::runtime::block_on;
use super::transport::{Entry, VersionStamp};
use crate::glob::{MATCHING, has_wildcard};
use crate::{Error, Kind, Location, PerProcess, Result, max_requests};

impl Entry {
    pub(super) fn kind(&self) -> Kind {
        if self.stamp.is_some() { Kind::File } else { Kind::Folder }
    }
}

/// The part of a key before the first wildcard in its last component.
pub(super) fn literal_start(key: &str) -> &str {
    let name = key.rfind('/').map_or(0, |slash| slash + 1);
    &key[..key[name..].find(['*', '?', '[']).map_or(key.len(), |at| name + at)]
}

pub(super) fn as_prefix(folder: &Location) -> String {
    crate::location::normalized(&format!("{}/", folder.key()))
}

/// Removes the empty objects that only mark folders. Azure and an embedder's store list them as
/// files, without a last slash.
fn drop_markers(entries: &mut Vec<Entry>) {
    let folders = entries
        .iter()
        .flat_map(|entry| entry.key.match_indices('/').map(|(at, _)| &entry.key[..at]));
    let mut folders: HashSet<&str> = folders.collect();
    let listed_folders = entries.iter().filter(|entry| entry.kind() == Kind::Folder);
    folders.extend(listed_folders.map(|entry| entry.key.as_str()));
    let is_marker = |entry: &Entry| {
        entry.stamp.as_ref().is_some_and(|stamp| stamp.size == Some(0))
            && folders.contains(&*entry.key)
    };
    let mut markers = Vec::from_iter(entries.iter().map(is_marker)).into_iter();
    entries.retain(|_| markers.next() != Some(true));
}

/// Lists the keys of one server, and remembers each listing so that it is requested only once.
pub(super) struct Listings {
    client: Arc<RetryingClient>,
    cache_layer: Option<Arc<CacheLayer>>,
    seen: PerProcess<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The version of each file that a listing described, by its key.
    listed: HashMap<String, VersionStamp>,
    /// The listings, by their prefix and by whether they include subfolders.
    listings: HashMap<(String, bool), Arc<[Entry]>>,
}

impl Listings {
    pub(super) fn new(client: Arc<RetryingClient>, cache_layer: Option<Arc<CacheLayer>>) -> Self {
        Self { client, cache_layer, seen: PerProcess::default() }
    }

    /// The version of a file, if a listing has described it.
    pub(super) fn listed_version(&self, key: &str) -> Option<VersionStamp> {
        self.seen.lock().listed.get(key).cloned()
    }

    /// Lists each prefix. Errors name the location `at`.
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
            let saved = match &self.cache_layer {
                Some(cache_layer) => cache_layer.saved_answer(question, &at.with_path(prefix))?,
                None => None,
            };
            match saved {
                Some(entries) => self.remember(prefix, deep, entries),
                None => unknown.push(prefix),
            }
        }
        let lists = stream::iter(&unknown).map(|prefix| self.client.list(prefix, deep, false));
        let lists: Vec<_> = block_on(lists.buffered(max_requests()).collect())?;
        for (prefix, listed) in unknown.into_iter().zip(lists) {
            let (entries, _) = listed.map_err(|error| self.client.error(at, error))?;
            if let Some(cache_layer) = &self.cache_layer {
                cache_layer.save_answer(question, &at.with_path(prefix), &entries);
            }
            self.remember(prefix, deep, entries);
        }
        Ok(prefixes.iter().filter_map(known).collect())
    }

    fn remember(&self, prefix: &str, deep: bool, mut entries: Vec<Entry>) {
        drop_markers(&mut entries);
        let mut seen = self.seen.lock();
        let files =
            entries.iter().filter_map(|entry| Some((entry.key.clone(), entry.stamp.clone()?)));
        // A web server's index page gives only names, and no versions.
        seen.listed.extend(files.filter(|(_, stamp)| stamp.size.is_some()));
        seen.listings.insert((prefix.to_owned(), deep), entries.into());
    }

    pub(super) fn is_folder(&self, folder: &Location) -> Result<bool> {
        let prefix = as_prefix(folder);
        let is_listed = self.seen.lock().listings.contains_key(&(prefix.clone(), false));
        if is_listed || self.cache_layer.is_some() {
            return Ok(self
                .list_all(folder, &[prefix], false)?
                .iter()
                .any(|list| !list.is_empty()));
        }
        let listed = block_on(self.client.list(&prefix, false, true))?;
        let (entries, is_all) = listed.map_err(|error| self.client.error(folder, error))?;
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
                text.split_once('/').map_or((text, None), |(first, others)| (first, Some(others)));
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
            let wanted = if rest.is_some() { Kind::Folder } else { Kind::File };
            let end = if rest.is_some() { "/" } else { "" };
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
