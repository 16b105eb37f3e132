//! Builds an index, and scans only the tars that no earlier one knows.

use std::borrow::Cow;
use std::collections::HashMap;

use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::{Object, Progress, Storage, notice};
use sourcebook_core::{Error, ErrorKind, Result};

use super::format::{self, Entry, Index, TarIdentity};
use crate::files::{self, Files};
use crate::scan::{LayoutHint, ScanRequest, Summary, scan};
use crate::{record, tar_file};

pub(super) struct Builder<'a> {
    pub(super) storage: &'a Storage,
    pub(super) files: &'a Files,
    pub(super) request: ScanRequest<'a>,
    pub(super) portable: Option<&'a Object>,
}

type Indexed<'a> = (TarIdentity, Summary, Cow<'a, [u8]>);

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
        let mut was_scanned = vec![false; tars.len()];
        self.scan_missing(self.request, &mut tars, &mut was_scanned)?;

        // All tars must be read in the same way. One is scanned again if it looked like a class tar
        // among shards, or if its entry was made with other arguments.
        let settings =
            self.request.settings(tars.iter().flatten().map(|(_, summary, _)| summary.hint));
        for tar in &mut tars {
            tar.take_if(|(_, summary, _)| summary.settings != settings);
        }
        let request = ScanRequest { layout: Some(settings.layout), ..self.request };
        self.scan_missing(request, &mut tars, &mut was_scanned)?;

        let scanned = Vec::from_iter((0..tars.len()).filter(|position| was_scanned[*position]));
        if let (Some(file), Some(_), [first, ..]) = (self.portable, &portable, &*scanned) {
            notice(format!(
                "{file} was made from other tars, with other arguments or by an earlier release, \
                 so {} of {} tars were scanned, first {}",
                scanned.len(),
                tars.len(),
                self.files.names[*first]
            ));
        }
        Index::assemble(tars.into_iter().flatten().collect(), self.request.choices)
    }

    /// Fills the gaps in `tars` from an existing index. With `accepts_copies`, an entry is also used for a
    /// tar of the same name and size whose version differs.
    fn reuse<'a>(
        &self,
        index: &'a Index,
        accepts_copies: bool,
        tars: &mut [Option<Indexed<'a>>],
    ) -> Result<()> {
        let valid = index.entries().iter().zip(index.valid_blocks()?).filter(|(_, valid)| *valid);
        let by_name =
            HashMap::<&str, _>::from_iter(valid.map(|(entry, _)| (&*entry.identity.name, entry)));
        let files = self.files.objects.iter().zip(&self.files.names);
        let missing = tars.iter_mut().zip(files).filter(|(tar, _)| tar.is_none());
        parallel::map(missing, |(tar, (file, name))| {
            let Some(entry) = by_name
                .get(&**name)
                .filter(|entry| entry.identity.size == file.size())
                .filter(|entry| index.has_rules_for(entry, self.request))
            else {
                return Ok(());
            };
            let mut identity = entry.identity.clone();
            let block = index.block(entry);
            if identity.version != file.version() {
                if !accepts_copies || !self.seems_a_copy(file, entry, block)? {
                    return Ok(());
                }
                identity.version = file.version().to_owned();
                identity.is_indexed_from_copy = true;
            }
            *tar = Some((identity, entry.summary.clone(), block.into()));
            Ok(())
        })
        .map(drop)
    }

    /// Compares the first and the last sample with the index, unless the tar is remote. The other samples
    /// are compared when they are read.
    fn seems_a_copy(&self, file: &Object, entry: &Entry, block: &[u8]) -> Result<bool> {
        // An empty or damaged tar is scanned again, since no read would show that it has been repaired.
        let last = entry.summary.len().checked_sub(1);
        let Some(last) = last.filter(|_| entry.summary.first_error.is_none()) else {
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

    /// Scans the tars that have no entry yet, and marks them in `was_scanned`.
    fn scan_missing(
        &self,
        request: ScanRequest<'_>,
        tars: &mut [Option<Indexed<'_>>],
        was_scanned: &mut [bool],
    ) -> Result<()> {
        let missing = Vec::from_iter(tars.iter_mut().enumerate().filter(|(_, tar)| tar.is_none()));
        missing.iter().for_each(|(position, _)| was_scanned[*position] = true);
        let bytes = missing.iter().map(|(position, _)| self.files.objects[*position].size()).sum();
        let progress = Progress::start("Indexing", bytes);
        let is_parallel = missing.len() < 2 * parallel::threads();
        parallel::map_io(self.files.is_remote, missing, |(position, tar)| {
            let file = &self.files.objects[position];
            let name = &self.files.names[position];
            let indexed = self.scan_one(file, name, request, is_parallel, &progress);
            *tar = Some(indexed.map_err(|error| error.in_file(file))?);
            Ok(())
        })
        .map(drop)
    }

    fn scan_one(
        &self,
        file: &Object,
        name: &str,
        request: ScanRequest<'_>,
        is_parallel: bool,
        progress: &Progress,
    ) -> Result<Indexed<'static>> {
        let size = file.size();
        let version = file.version().to_owned();
        let mut identity = TarIdentity {
            name: name.into(),
            size,
            version,
            is_compressed: false,
            is_indexed_from_copy: false,
        };
        let tar = match self.storage.unpacked(file).map_err(Error::from) {
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                let mut summary =
                    Summary::new(request.settings([].into_iter()), LayoutHint::NoImages);
                summary.add_damage(error.to_string());
                return Ok((identity, summary, Cow::default()));
            }
            other => other?,
        };
        identity.is_compressed = tar.read_start(16)? != file.read_start(16)?;
        // The unpacked tar has more bytes than were announced.
        let _more = Progress::start("Indexing", tar.size().saturating_sub(size));
        let (summary, block) = scan(&tar, files::stem(name), request, is_parallel, progress)?;
        Ok((identity, summary, block.into()))
    }
}

/// Loads a portable index. If the file is not a valid index, this gives a notice and returns `None`.
fn load_portable(file: &Object) -> Result<Option<Index>> {
    let load = || {
        // The header is checked first, since a file that is not an index may be of any size.
        format::parse_header(&file.read_start(format::HEADER_BYTES as u64)?)?;
        Index::parse(file.read_range(0..file.size())?)
    };
    match load() {
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            notice(format!("{file} cannot be used, so the tars are scanned: {error}"));
            Ok(None)
        }
        other => other.map(Some),
    }
}
