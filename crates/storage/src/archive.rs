//! An archive as a tree of files, for `zip://member::archive` and its like.

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::sync::Arc;

use crate::location::{Format, normalized};
use crate::object::Window;
use crate::store::{Child, Kind, Store};
use crate::unpack::Compression;
use crate::zip::Spools;
use crate::{Error, Location, Object, ObjectReader, Result, ZipArchive, glob};

pub(crate) struct Archive {
    /// The archive, with any compression around it undone.
    file: Object,
    zip: Option<ZipArchive>,
    members: BTreeMap<String, Member>,
}

#[derive(Clone)]
enum Member {
    /// A member of a zip archive, under the name that the archive gives it.
    Zipped(String),
    Stored {
        start: u64,
        size: u64,
    },
    Sparse,
}

impl Format {
    /// Detects the kind of archive from the first bytes of the file, once it is unpacked.
    pub(crate) fn of(file: &Object, unpacked: &Object) -> Result<Self> {
        let start = unpacked.read_start(512)?;
        if start.starts_with(b"PK") {
            Ok(Self::Zip)
        } else if start.get(257..262) == Some(b"ustar") || file.location().has_extension("tar") {
            Ok(Self::Tar)
        } else if Compression::of(file)?.is_some() {
            Ok(Self::Packed)
        } else {
            Err(Error::damaged(file, "it is neither an archive nor a compressed file"))
        }
    }
}

impl Archive {
    /// Lists the members of the archive at `location`. `file` is its unpacked content.
    pub(crate) fn open(
        format: Format,
        location: &Location,
        file: Object,
        spools: &Arc<Spools>,
    ) -> Result<Self> {
        let open_zip = || ZipArchive::new(file.clone(), spools.clone());
        let zip = (format == Format::Zip).then(open_zip).transpose()?;
        let members = match &zip {
            Some(zip) => {
                let files = zip.names()?.into_iter().filter(|name| !name.ends_with('/'));
                files.map(|name| (normalized(&name), Member::Zipped(name))).collect()
            }
            None if format == Format::Tar => tar_members(&file)?,
            None => {
                let whole = Member::Stored { start: 0, size: file.size() };
                BTreeMap::from([(location.stem().into_owned(), whole)])
            }
        };
        Ok(Self { file, zip, members })
    }

    /// The rest of the name of each member below a folder.
    fn below(&self, folder: &Location) -> impl Iterator<Item = &str> {
        let prefix = normalized(&format!("{}/", folder.key()));
        let after = self.members.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        after.map_while(move |(name, _)| name.strip_prefix(&prefix))
    }
}

fn tar_members(file: &Object) -> Result<BTreeMap<String, Member>> {
    let name = |bytes: &[u8]| normalized(&String::from_utf8_lossy(bytes));
    let read = || -> io::Result<_> {
        let mut members = BTreeMap::new();
        let mut end = 0;
        let mut archive = tar::Archive::new(ObjectReader::new(file.clone(), true));
        for entry in archive.entries_with_seek()? {
            let entry = entry?;
            let kind = entry.header().entry_type();
            let start = entry.raw_file_position();
            let size = entry.size();
            let member = if kind.is_file() || kind.is_contiguous() {
                end = start.saturating_add(size);
                Some(Member::Stored { start, size })
            } else if kind.is_hard_link() {
                entry.link_name_bytes().and_then(|target| members.get(&name(&target)).cloned())
            } else {
                kind.is_gnu_sparse().then_some(Member::Sparse)
            };
            members.extend(member.map(|member| (name(&entry.path_bytes()), member)));
        }
        Ok((members, end))
    };
    let (members, end) = read().map_err(|error| {
        error.downcast::<Error>().unwrap_or_else(|error| {
            Error::damaged(file, format!("the tar archive is cut short or damaged ({error})"))
        })
    })?;
    // Without the block that marks the end, members may be missing.
    file.require(end.checked_next_multiple_of(512).unwrap_or(end).saturating_add(512))?;
    Ok(members)
}

impl Store for Archive {
    fn kind(&self, location: &Location) -> Result<Option<Kind>> {
        Ok(match self.members.contains_key(&*location.key()) {
            true => Some(Kind::File),
            false => self.below(location).next().map(|_| Kind::Folder),
        })
    }

    fn list(&self, folder: &Location) -> Result<Vec<Child>> {
        let mut names = Vec::from_iter(self.below(folder).map(|rest| match rest.split_once('/') {
            Some((name, _)) => (name, Kind::Folder),
            None => (rest, Kind::File),
        }));
        names.dedup();
        let child = |(name, kind)| Child { location: folder.join(name), kind, is_link: false };
        Ok(names.into_iter().map(child).collect())
    }

    fn is_glob(&self, location: &Location) -> Result<bool> {
        glob::is_glob(self, location)
    }

    fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        glob::expand(self, pattern)
    }

    fn open(&self, location: &Location) -> Result<Object> {
        let (whole, start, size) = match (self.members.get(&*location.key()), &self.zip) {
            (Some(Member::Zipped(name)), Some(zip)) => {
                let member = zip.clone().open(name)?;
                (member.clone(), 0, member.size())
            }
            (Some(&Member::Stored { start, size }), _) => (self.file.clone(), start, size),
            (Some(_), _) => return Err(Error::unsupported(location, "the member is sparse")),
            (None, _) if self.kind(location)?.is_some() => {
                return Err(Error::invalid(location, "expected a file, found a folder"));
            }
            (None, _) => return Err(Error::NotFound { location: location.to_string() }),
        };
        let version = self.file.version().to_owned();
        Ok(Object::new(location.clone(), size, version, Window { whole, start }))
    }
}
