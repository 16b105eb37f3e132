//! Finds a source's index in the cache, or has it built and keeps it there.

mod build;
mod first_rules;
mod format;

use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use sourcebook_core::plugin::Args;
use sourcebook_core::plugin::storage::{CacheKey, Object, notice};
use sourcebook_core::{Error, ErrorKind, Result};

use self::build::Builder;
pub(crate) use self::format::{Entry, Index};
use crate::files::Files;
use crate::options::Options;
use crate::scan::ScanRequest;

/// An index with one valid and current entry for each of the files, in their order.
pub(crate) fn obtain(
    args: &Args,
    options: &Options,
    files: &Files,
    portable: Option<&Object>,
) -> Result<Index> {
    let by_folder = options.whole.as_ref().map_or(files.is_single_tar, |whole| whole.by_folder);
    let choices = &options.choices();
    let request =
        ScanRequest { choices, layout: options.layout()?, order: options.sample_order, by_folder };
    let builder = Builder { storage: args.storage(), files, request, portable };
    if options.whole.as_ref().is_some_and(|whole| !whole.is_shared) {
        return builder.build(None);
    }

    // `earlier` may be out of date, but its entries still serve the tars that have not changed.
    let earlier = RefCell::new(None);
    let ready = RefCell::new(None);
    let is_valid = |path: &Path| {
        let found = File::open(path).ok().and_then(|file| Index::map(&file).ok());
        let is_current = found.as_ref().is_some_and(|index| is_current(index, files));
        if is_current { &ready } else { &earlier }.replace(found);
        is_current
    };
    let mut was_built = false;
    let make = |mut file: &File| {
        was_built = true;
        let mut ready = ready.borrow_mut();
        let index = ready.insert(builder.build(earlier.borrow().as_ref())?);
        file.write_all(index.as_bytes())?;
        *index = Index::map(file)?;
        Ok::<_, Error>(())
    };
    let key = cache_key(args, &builder);
    let cache = args.storage().cache().map_err(Error::from);
    let failure = cache.and_then(|cache| cache.get_or_make(&key, is_valid, make)).err();
    match (ready.into_inner(), failure) {
        (Some(index), None) => Ok(index),
        (_, Some(error)) if error.kind() == ErrorKind::Interrupted => Err(error),
        (None, Some(error)) if was_built => Err(error),
        (index, failure) => {
            let cause = failure.map(|error| format!(": {error}")).unwrap_or_default();
            notice(format!("the index of {} cannot be kept in the cache{cause}", files.location()));
            index.map_or_else(|| builder.build(earlier.borrow().as_ref()), Ok)
        }
    }
}

/// The key uses the path as it was given, so that a folder or a glob that grows keeps its cache entry.
fn cache_key(args: &Args, builder: &Builder<'_>) -> CacheKey {
    let config = args.absolute_config();
    let files = builder.files;
    let path = ["path", "urlpath"].map(|name| config.args.get(name)).into_iter().flatten();
    let path = String::from_iter(path.map(|path| match path.as_str() {
        Some(text) => text.trim_end_matches('/').to_owned(),
        None if path.is_null() => String::new(),
        None => path.to_string(),
    }));
    let key = CacheKey::new("index", files.location()).and(&path);
    let ScanRequest { choices, layout, order, by_folder } = builder.request;
    let request = serde_json::json!([choices, layout, order, by_folder]);
    let key = key.and(&format!("{} {} {request}", format::VERSION, format::RULES_REVISION));
    builder
        .portable
        .iter()
        .fold(key, |key, file| key.and(&file.to_string()).version(file.version()))
}

fn is_current(index: &Index, files: &Files) -> bool {
    let is_of = |(entry, (file, name)): (&Entry, (&Object, &String))| {
        let identity = &entry.identity;
        (&identity.name, identity.size, &*identity.version) == (name, file.size(), file.version())
    };
    index.entries().len() == files.objects.len()
        && index.entries().iter().zip(files.objects.iter().zip(&files.names)).all(is_of)
        && index.valid_blocks().is_ok_and(|valid| !valid.contains(&false))
}
