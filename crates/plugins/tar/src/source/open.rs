//! Opens a source: finds its tars, gets their index, and numbers the classes.

use sourcebook_core::plugin::{Args, Partitioning, parallel};
use sourcebook_core::{Mapping, Result, Schema};

use super::state::TarImages;
use super::workers;
use crate::class_map::ClassMap;
use crate::classes::Classes;
use crate::columns;
use crate::files::{Files, open_companion_file};
use crate::index::{self, Index};
use crate::options::Options;
use crate::report::Report;
use crate::rows::{Part, Rows, classes_in, layout_of};
use crate::scan::require_few_fields;
use crate::tar_file::TarFile;

impl TarImages {
    pub(crate) fn open(args: &Args) -> Result<Self> {
        let options: Options = args.parse()?;
        let files = Files::find(args)?;
        // The class map is read first, so that an error in it does not wait for the index to be
        // built.
        let open_map = |path: &str| open_companion_file(args, &files.folder, "class_map", path);
        let map = options
            .class_map
            .as_ref()
            .map(|argument| ClassMap::from_argument(argument, open_map))
            .transpose()?;
        let portable = options
            .index
            .as_ref()
            .map(|path| open_companion_file(args, &files.folder, "index", path));
        let portable = portable.transpose().map_err(|error| error.at("argument 'index'"))?;
        let index = index::obtain(args, &options, &files, portable.as_ref())?;

        let found = classes_in(&index);
        let layout = layout_of(&index);
        let whole = options.whole.as_ref();
        let classes = match (whole.and_then(|whole| whole.classes.clone()), map) {
            (Some(by_spelling), _) => Classes { by_spelling, ..Classes::default() },
            (None, Some(map)) => Classes::mapped(&found, layout, &map),
            (None, None) => Classes::number(&found, layout, options.class_order),
        };
        let fields = whole.map_or_else(|| fields_in(&index), |whole| whole.fields.clone());
        require_few_fields(fields.len()).map_err(|error| error.in_file(files.location()))?;
        let rows = Rows::arrange(index, classes)?;
        // A worker makes no report, since the process that opened the whole source has made one.
        let metadata =
            if whole.is_some() { Mapping::new() } else { Report::make(&rows, &files, &options)? };

        let mut partitioning = Partitioning::parts(rows.parts.iter().map(Part::len));
        if let Some(parts_by_tar) = workers::parts_by_tar(&rows) {
            partitioning = partitioning.by_file(parts_by_tar.iter().map(|(_, parts)| parts.len()));
        }
        let columns = columns::schema(&fields);
        Ok(Self {
            schema: Schema::table(columns.clone(), partitioning)?.with_metadata(metadata),
            tars: open_tars(args, &files, &rows.index)?,
            columns,
            fields,
            rows,
            is_remote: files.is_remote,
            by_folder: files.is_single_tar,
            skips_broken: options.skips_broken(),
        })
    }
}

fn fields_in(index: &Index) -> Vec<String> {
    let all = index.entries().iter().flat_map(|entry| &entry.summary.fields);
    let mut fields = Vec::from_iter(all.map(String::as_str));
    fields.sort_unstable();
    fields.dedup();
    fields.into_iter().map(str::to_owned).collect()
}

fn open_tars(args: &Args, files: &Files, index: &Index) -> Result<Vec<TarFile>> {
    let identities = || index.entries().iter().map(|entry| &entry.identity);
    let mut tars =
        Vec::from_iter(files.objects.iter().zip(identities()).map(|(file, identity)| TarFile {
            file: file.clone(),
            content: file.clone(),
            is_indexed_from_copy: identity.is_indexed_from_copy,
        }));
    let compressed =
        tars.iter_mut().zip(identities()).filter(|(_, identity)| identity.is_compressed);
    parallel::map_io(files.is_remote, compressed, |(tar, _)| {
        tar.content = args.storage().unpacked(&tar.file)?;
        Ok(())
    })?;
    Ok(tars)
}
