//! Opens a source: lists its images, and numbers the classes.

use sourcebook_core::plugin::storage::{Kind, Location, notice};
use sourcebook_core::plugin::{Args, Partitioning};
use sourcebook_core::{Error, ErrorKind, Mapping, Result, Schema};

use super::listing::is_image;
use super::options::{FolderLayout, Options};
use super::rows::Rows;
use super::source::ImageFolder;
use super::walk::{Walk, Walker};
use super::{index, report};
use crate::class_map::ClassMap;
use crate::columns;
use crate::files::{common_folder, open_companion_file};

/// A larger class is several partitions, so that each fits in a worker's memory.
const MAX_PARTITION_ROWS: usize = 5000;

pub(super) fn open(args: &Args) -> Result<ImageFolder> {
    let options: Options = args.parse()?;
    let root = root_of(args)?;
    let open_map = |path: &str| open_companion_file(args, &root, "class_map", path);
    let map =
        options.class_map.as_ref().map(|argument| ClassMap::from_argument(argument, open_map));
    let map = map.transpose()?;

    let mut walk = list(args, &root, &options)?;
    let listing = std::mem::take(&mut walk.listing);
    if options.pinned_listing.is_some_and(|pinned| pinned != listing.checksum()) {
        let cause = "the folder has changed since the source was opened; open it again";
        return Err(Error::new(ErrorKind::Changed, cause).in_file(&root));
    }
    let rows = Rows::arrange(listing, &options, map.as_ref());
    // A worker makes no report, since the process that opened the whole source has made one.
    let metadata = match options.pinned_listing {
        Some(_) => Mapping::new(),
        None => report::make(&root, &rows, walk, &options)?,
    };
    let partitioning =
        Partitioning::parts(rows.runs().map(|(_, len)| len)).chunked(MAX_PARTITION_ROWS);
    let columns = columns::schema(&[]);
    Ok(ImageFolder {
        schema: Schema::table(columns.clone(), partitioning)?.with_metadata(metadata),
        columns,
        storage: args.storage().clone(),
        root,
        rows,
        skips_broken: options.skips_broken(),
        usual_image_bytes: 0.into(),
    })
}

/// The folder that the path names, or else the deepest one that holds all that it names.
fn root_of(args: &Args) -> Result<Location> {
    Ok(match args.locations()? {
        [only]
            if !is_image(only.name().as_bytes())
                || args.storage().kind(only)? == Some(Kind::Folder) =>
        {
            only.clone()
        }
        named => common_folder(named),
    })
}

/// An index is only believed where there is no way to check it, so a folder that can be listed is.
fn list(args: &Args, root: &Location, options: &Options) -> Result<Walk> {
    let descends = options.layout != Some(FolderLayout::Flat);
    let walk = Walker { storage: args.storage(), root, descends }.walk(args.locations()?);
    let Some(path) = &options.index else { return walk };
    let file = open_companion_file(args, root, "index", path);
    let file = file.map_err(|error| error.at("argument 'index'"))?;
    let is_refused = |error: &Error| {
        root.is_remote()
            && matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied)
    };
    match walk {
        Err(error) if is_refused(&error) => {
            let mut listing = index::load(&file).map_err(|error| error.in_file(&file))?;
            listing.folders.retain(|folder| descends || folder.path.is_empty());
            Ok(Walk { listing, ..Walk::default() })
        }
        Ok(walk) if options.pinned_listing.is_none() => {
            match index::load(&file) {
                Ok(listing) if listing == walk.listing => {}
                Ok(_) => notice(format!("{file} is out of date, so {root} is read as it is now")),
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    notice(format!("{file} cannot be used, so {root} is listed: {error}"));
                }
                Err(error) => return Err(error),
            }
            Ok(walk)
        }
        other => other,
    }
}
