//! Finds a source's tars, and the files that its arguments name.

use sourcebook_core::plugin::storage::{Kind, Location, Object};
use sourcebook_core::plugin::{Args, parallel};
use sourcebook_core::text::natural;
use sourcebook_core::{Error, ErrorKind, Result};

const TAR_EXTENSIONS: [&str; 11] = [
    ".tar",
    ".tar.gz",
    ".tgz",
    ".tar.bz2",
    ".tbz",
    ".tbz2",
    ".tar.xz",
    ".txz",
    ".tar.zst",
    ".tar.zstd",
    ".tzst",
];

/// The tars as they are stored, which may be compressed.
pub(crate) struct Files {
    pub(crate) objects: Vec<Object>,
    /// The deepest folder that holds them all.
    pub(crate) folder: Location,
    /// Each one's path from that folder, which stays the same when the data is moved.
    pub(crate) names: Vec<String>,
    /// Whether the path is one tar, and no folder, glob or list.
    pub(crate) is_single_tar: bool,
    pub(crate) is_remote: bool,
}

impl Files {
    pub(crate) fn find(args: &Args) -> Result<Self> {
        let storage = args.storage();
        let named = args.locations()?;
        list_ahead(args, named);
        let mut tars = Vec::new();
        for location in named {
            // In a remote list, a name that ends in `.tar` is taken for a file, which saves a request each.
            let is_file = named.len() > 1 && location.is_remote() && is_tar(location);
            match is_file || storage.kind(location)? != Some(Kind::Folder) {
                true => tars.push(location.clone()),
                false => tars.extend(tars_in(args, location)?),
            }
        }
        let is_single_tar = !args.is_collection()? && tars == named;
        let folder = common_folder(&tars);
        let name = |tar: &Location| {
            tar.unescape(&tar.below(&folder).unwrap_or_else(|| tar.name())).into_owned()
        };
        let names = Vec::from_iter(tars.iter().map(name));

        let is_remote = tars.iter().any(Location::is_remote);
        let objects = parallel::map_io(is_remote, &tars, |location| Ok(storage.open(location)?))?;
        Ok(Self { objects, folder, names, is_single_tar, is_remote })
    }

    /// The location that stands for all the tars, in messages and in the cache.
    pub(crate) fn location(&self) -> &Location {
        if self.is_single_tar { self.objects[0].location() } else { &self.folder }
    }
}

/// The deepest folder that holds all the locations, or else the one that holds the first.
pub(crate) fn common_folder(locations: &[Location]) -> Location {
    let holds_all = |folder: &Location| locations.iter().all(|it| it.below(folder).is_some());
    let parent = locations[0].parent().unwrap_or_else(|| locations[0].clone());
    std::iter::successors(Some(parent.clone()), Location::parent).find(holds_all).unwrap_or(parent)
}

/// A file that an argument names: as given, or else in the data's folder, or else beside that.
pub(crate) fn open_companion_file(
    args: &Args,
    folder: &Location,
    argument: &str,
    path: &str,
) -> Result<Object> {
    let given = Location::parse(path)?;
    let folders = [Some(folder.clone()), folder.parent()];
    let beside = folders.into_iter().flatten().map(|folder| given.relative_to(&folder));
    for location in std::iter::once(args.locate(path)?).chain(beside) {
        if args.storage().kind(&location)? == Some(Kind::File) {
            args.resolve(argument, &location);
            return Ok(args.storage().open(&location)?);
        }
    }
    let cause = format!("there is no such file, as given or beside the data in {folder}");
    Err(Error::new(ErrorKind::NotFound, cause).in_file(given))
}

/// One listing tells the size and version of every remote tar in a list or a range, each of which
/// would otherwise take a request. A server that cannot be listed gets those requests.
fn list_ahead(args: &Args, named: &[Location]) {
    let config = args.absolute_config();
    let texts = ["path", "urlpath"].iter().find_map(|name| config.args.get(*name)?.as_array());
    // A glob has been listed already.
    if texts.is_some_and(|texts| texts.len() == named.len()) {
        let parents = Vec::from_iter(
            named.iter().filter(|location| location.is_remote()).map(Location::parent),
        );
        for neighbours in parents.chunk_by(Option::eq) {
            if let [Some(folder), _, ..] = neighbours {
                let _ = args.storage().files_in(folder);
            }
        }
    }
}

/// The tars in a folder. They are in natural order, so that shard 2 comes before shard 10.
fn tars_in(args: &Args, folder: &Location) -> Result<Vec<Location>> {
    let files = args.storage().files_in(folder)?;
    let named = Vec::from_iter(
        files.iter().filter(|file| is_tar(file)).map(|location| (location.name(), location)),
    );
    if named.is_empty() {
        return Err(
            Error::new(ErrorKind::NotFound, "the folder holds no .tar file").in_file(folder)
        );
    }
    let mut order = Vec::from_iter(&named);
    natural::sort(&mut order, |(name, _)| name);
    Ok(order.into_iter().map(|(_, tar)| (*tar).clone()).collect())
}

pub(crate) fn is_tar(location: &Location) -> bool {
    let name = location.name();
    !name.starts_with('.') && without_tar_extension(&name).is_some()
}

/// The name without `.tar` or the extension of a compressed tar, or `None` if it has neither.
/// Letter case is ignored.
pub(crate) fn without_tar_extension(name: &str) -> Option<&str> {
    TAR_EXTENSIONS.iter().find_map(|extension| {
        let (stem, suffix) = name.split_at_checked(name.len().checked_sub(extension.len())?)?;
        suffix.eq_ignore_ascii_case(extension).then_some(stem)
    })
}

/// A tar's file name without its extension, even if that is not a usual one for tars.
pub(crate) fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    without_tar_extension(name).or(name.rsplit_once('.').map(|(stem, _)| stem)).unwrap_or(name)
}
