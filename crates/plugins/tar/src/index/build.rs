//! Builds an index, and scans only the tars that no earlier one knows.

use std::borrow::Cow;
use std::collections::HashMap;

use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::{Object, Progress, Storage, notice};
use sourcebook_core::{Error, ErrorKind, Result};

use super::format::{self, Entry, Index, Stamp};
use crate::files::{self, Files};
use crate::scan::{Look, Request, Summary, scan};
use crate::{record, tar_file};

pub(super) struct Builder<'a> {
    pub(super) storage: &'a Storage,
    pub(super) files: &'a Files,
    pub(super) request: Request,
    pub(super) portable: Option<&'a Object>,
}

type Indexed<'a> = (Stamp, Summary, Cow<'a, [u8]>);

impl Builder<'_> {
    pub(super) fn build(&self, earlier: Option<&Index>) -> Result<Index> {
        let portable = self.portable.map(load_portable).transpose()?.flatten();
        let mut tars = Vec::from_iter(self.files.objects.iter().map(|_| None));
        if let Some(earlier) = earlier {
            self.reuse(earlier, false, &mut tars)?;
        }
        if let Some(portable) = &portable {
            self.reuse(portable, true, &mut tars)?;
        }
        let mut scanned = self.scan_missing(self.request, &mut tars)?;

        // One tar may look like a class of its own among shards, or have been read for other arguments.
        let reading = self.request.reading(tars.iter().flatten().map(|(_, it, _)| it.look));
        for tar in &mut tars {
            tar.take_if(|(_, summary, _)| summary.reading != reading);
        }
        let request = Request { layout: Some(reading.layout), ..self.request };
        scanned.extend(self.scan_missing(request, &mut tars)?);

        scanned.sort_unstable();
        scanned.dedup();
        if let (Some(file), Some(_), [first, ..]) = (self.portable, &portable, &*scanned) {
            notice(format!(
                "{file} was made from other tars or with other arguments, so {} of {} tars were \
                 scanned, first {}",
                scanned.len(),
                tars.len(),
                self.files.names[*first]
            ));
        }
        Index::assemble(tars.into_iter().flatten().collect())
    }

    /// With `takes_copies`, a tar of the same name and size counts although its version differs.
    fn reuse<'a>(
        &self,
        index: &'a Index,
        takes_copies: bool,
        tars: &mut [Option<Indexed<'a>>],
    ) -> Result<()> {
        let sound = index.entries().iter().zip(index.sound_blocks()?).filter(|(_, sound)| *sound);
        let by_name = HashMap::<&str, _>::from_iter(sound.map(|(it, _)| (&*it.stamp.name, it)));
        let files = self.files.objects.iter().zip(&self.files.names);
        let missing = tars.iter_mut().zip(files).filter(|(tar, _)| tar.is_none());
        parallel::map(missing, |(tar, (file, name))| {
            let Some(entry) = by_name.get(&**name).filter(|it| it.stamp.size == file.size()) else {
                return Ok(());
            };
            let mut stamp = entry.stamp.clone();
            let block = index.block(entry);
            if stamp.version != file.version() {
                if !takes_copies || !self.seems_a_copy(file, entry, block)? {
                    return Ok(());
                }
                stamp.version = file.version().to_owned();
                stamp.is_borrowed = true;
            }
            *tar = Some((stamp, entry.summary.clone(), block.into()));
            Ok(())
        })
        .map(drop)
    }

    /// Looks at the first and the last sample, unless that takes a request. Reads check the others.
    fn seems_a_copy(&self, file: &Object, entry: &Entry, block: &[u8]) -> Result<bool> {
        // No read would ever show that such a tar has been mended or filled.
        let last = entry.summary.len().checked_sub(1);
        let Some(last) = last.filter(|_| entry.summary.first_fault.is_none()) else {
            return Ok(false);
        };
        if file.is_remote() {
            return Ok(true);
        }
        let probe = || {
            let records = [record::read(block, 0)?, record::read(block, last)?];
            tar_file::read_checked(&self.storage.unpacked(file)?, &records, Vec::new())
        };
        match probe() {
            Err(error) if matches!(error.kind(), ErrorKind::Changed | ErrorKind::InvalidData) => {
                Ok(false)
            }
            other => other.map(|()| true),
        }
    }

    /// Gives the positions of the tars that it scanned.
    fn scan_missing(
        &self,
        request: Request,
        tars: &mut [Option<Indexed<'_>>],
    ) -> Result<Vec<usize>> {
        let missing = Vec::from_iter(tars.iter_mut().enumerate().filter(|(_, tar)| tar.is_none()));
        let bytes = missing.iter().map(|(position, _)| self.files.objects[*position].size()).sum();
        let progress = Progress::start("Indexing", bytes);
        let is_shared = missing.len() < 2 * parallel::threads();
        parallel::map_io(self.files.is_remote, missing, |(position, tar)| {
            let file = &self.files.objects[position];
            let name = &self.files.names[position];
            let indexed = self.scan_one(file, name, request, is_shared, &progress);
            *tar = Some(indexed.map_err(|error| error.at(file))?);
            Ok(position)
        })
    }

    fn scan_one(
        &self,
        file: &Object,
        name: &str,
        request: Request,
        is_shared: bool,
        progress: &Progress,
    ) -> Result<Indexed<'static>> {
        let size = file.size();
        let version = file.version().to_owned();
        let mut stamp =
            Stamp { name: name.into(), size, version, is_compressed: false, is_borrowed: false };
        let tar = match self.storage.unpacked(file).map_err(Error::from) {
            Err(fault) if fault.kind() == ErrorKind::InvalidData => {
                let mut summary = Summary::new(request.reading([].into_iter()), Look::NoImages);
                summary.add_damage(fault.to_string());
                return Ok((stamp, summary, Cow::default()));
            }
            other => other?,
        };
        stamp.is_compressed = tar.read_start(16)? != file.read_start(16)?;
        // The unpacked tar has more bytes than were announced.
        let _more = Progress::start("Indexing", tar.size().saturating_sub(size));
        let (summary, block) = scan(&tar, files::stem(name), request, is_shared, progress)?;
        Ok((stamp, summary, block.into()))
    }
}

/// `None`, with a notice, if the file is not what it should be.
fn load_portable(file: &Object) -> Result<Option<Index>> {
    let load = || {
        // A file that is no index may be of any size.
        format::parse_header(&file.read_start(format::HEADER_BYTES as u64)?)?;
        Index::parse(file.read_range(0..file.size())?)
    };
    match load() {
        Err(fault) if fault.kind() == ErrorKind::InvalidData => {
            notice(format!("{file} cannot be used, so the tars are scanned: {fault}"));
            Ok(None)
        }
        other => other.map(Some),
    }
}
