//! Finds the data in a folder, and the fewest entries that read all of it.

use std::collections::BTreeMap;

use serde_json::Value;
use sourcebook_core::plugin::storage::{Access, Kind, Location, Object, Storage};
use sourcebook_core::plugin::{Args, Shape, parallel};
use sourcebook_core::{Error, ErrorKind, Mapping, Registry, Result, Source, SourceConfig};

use crate::driver_names::is_catalog_driver;
use crate::yaml;

const MAX_DEPTH: usize = 16;

pub(crate) struct FoundSource {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) config: SourceConfig,
}

/// The sources, and why files that looked like data were left out.
pub(crate) fn survey(args: &Args, registry: &Registry) -> Result<(Vec<FoundSource>, Vec<String>)> {
    let root = args.location()?;
    let mut survey = Survey {
        root,
        registry,
        storage: args.storage().clone(),
        access: args.storage().access_for_entries(root)?,
        found: Vec::new(),
        skipped: Vec::new(),
    };
    if survey.storage.kind(root)? == Some(Kind::File) {
        return Err(Error::invalid_argument("expected a folder, found a file").in_file(root));
    }
    parallel::waiting_if(root.is_remote(), || survey.folder(root, 0))?;
    Ok((survey.found, survey.skipped))
}

struct Survey<'a> {
    root: &'a Location,
    registry: &'a Registry,
    storage: Storage,
    /// Carries the storage options to each source, so that they are not written into the entries.
    access: Access,
    found: Vec<FoundSource>,
    skipped: Vec<String>,
}

impl Survey<'_> {
    /// Adds the sources in a folder and below it.
    ///
    /// The folder is first offered to the drivers as a whole. The files that are left are grouped by
    /// driver and by their names without digits. A group becomes one entry if its files open together,
    /// and otherwise each file becomes one.
    fn folder(&mut self, folder: &Location, depth: usize) -> Result<()> {
        let is_visible = |location: &Location| {
            !location.name().starts_with('.') && location.name() != "__MACOSX"
        };
        let mut files = Vec::from_iter(
            self.storage
                .files_in(folder)?
                .into_iter()
                .filter(|file| is_visible(file) && !yaml::has_yaml_name(file)),
        );
        let mut folders =
            Vec::from_iter(self.storage.folders_in(folder)?.into_iter().filter(is_visible));

        // Some drivers read a folder as a whole. If it holds only one file, the entry names the
        // file instead.
        let whole = self
            .driver_of(folder)
            .and_then(|driver| self.open(&driver, &[folder.to_full_text()], &Mapping::new()).ok());
        if let Some(source) = whole.filter(|source| {
            source.files().is_ok_and(|all| {
                (source.has_samples() && !self.has_other_classes_alone(source, &all))
                    || all.iter().any(|file| file.location().parent().as_ref() != Some(folder))
            })
        }) {
            let taken = Vec::from_iter(source.files()?.iter().map(|file| file.location().clone()));
            files.retain(|file| !taken.contains(file));
            folders.retain(|inner| taken.iter().all(|file| file.below(inner).is_none()));
            let name = if depth == 0 { folder.name().into_owned() } else { self.relative(folder) };
            self.push(&name, &source, "");
        }

        let drivers = parallel::map(&files, |file| Ok(self.driver_of(file)))?;
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (file, driver) in
            files.into_iter().zip(drivers).filter_map(|(file, driver)| Some((file, driver?)))
        {
            groups.entry((fixed_parts(&file.name()), driver)).or_default().push(file);
        }
        for ((_, driver), files) in groups {
            if files.len() == 1 || self.add(&driver, &files).is_err() {
                files.iter().try_for_each(|file| {
                    self.add_or_skip(|survey| survey.add(&driver, std::slice::from_ref(file)))
                })?;
            }
        }
        folders.iter().try_for_each(|inner| {
            self.add_or_skip(|survey| match depth < MAX_DEPTH {
                true => survey.folder(inner, depth + 1),
                false => Err(Error::new(
                    ErrorKind::TooLarge,
                    format!("more than {MAX_DEPTH} folders deep"),
                )
                .in_file(inner)),
            })
        })
    }

    fn add_or_skip(&mut self, add: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match add(self) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => self.skipped.push(error.to_string()),
            Ok(()) => {}
        }
        Ok(())
    }

    fn config(&self) -> SourceConfig {
        let mut config = SourceConfig::default();
        config.access = self.access.clone();
        config
    }

    /// A tar is read as one class when its folder is opened. Opened alone, it may turn out to hold
    /// a folder for each class.
    fn has_other_classes_alone(&self, source: &Source, files: &[Object]) -> bool {
        let ([only], Some(driver)) = (files, &source.config().driver) else { return false };
        let alone = self.open(driver, &[only.location().to_full_text()], &Mapping::new());
        alone.and_then(|alone| alone.classes()).is_ok_and(|classes| classes.len() > 1)
    }

    fn driver_of(&self, location: &Location) -> Option<String> {
        let driver =
            self.registry.detect(&self.config().arg("path", location.to_full_text())).ok()?.name();
        (!is_catalog_driver(driver)).then(|| driver.to_owned())
    }

    /// Adds files as one entry, or as one for each source within them; or fails and adds nothing.
    fn add(&mut self, driver: &str, files: &[Location]) -> Result<()> {
        let (stem, paths) = stem_and_paths(files);
        let name = format!(
            "{}/{stem}",
            files[0].parent().map(|folder| self.relative(&folder)).unwrap_or_default()
        );
        let name = if identifier(&name).is_empty() { self.root.name().into_owned() } else { name };
        let note = match files {
            [first, .., last] => format!(
                " in {} files, from {} to {} in text order",
                files.len(),
                first.name(),
                last.name()
            ),
            _ => String::new(),
        };
        let first_error = match self.open_exactly(driver, files, &paths, &Mapping::new()) {
            Ok(source) => {
                self.push(&name, &source, &note);
                return Ok(());
            }
            Err(error) => error,
        };
        let Some(members) = self.members(driver, files) else { return Err(first_error) };
        let opened = members.iter().map(|(_, args)| self.open_exactly(driver, files, &paths, args));
        let opened = Vec::from_iter(opened);
        if files.len() > 1 && opened.iter().any(Result::is_err) {
            return Err(first_error);
        }
        for ((member, _), source) in members.iter().zip(opened) {
            self.add_or_skip(|survey| {
                source.map(|source| survey.push(&format!("{name}/{member}"), &source, &note))
            })?;
        }
        Ok(())
    }

    /// The sources that each of the files holds, with the arguments that choose them, if all hold the same.
    fn members(&self, driver: &str, files: &[Location]) -> Option<Vec<(String, Mapping)>> {
        let list = |file: &Location| -> Result<Vec<(String, Mapping)>> {
            let catalog = self
                .registry
                .open_catalog(&self.config().arg("path", file.to_full_text()).driver(driver))?;
            let leaves = catalog.walk()?.into_iter().filter(|(entry, _)| !entry.is_catalog);
            let member = |name: String| {
                let mut args = catalog.configure(&name, &Mapping::new())?.args;
                args.shift_remove("path");
                Ok((name, args))
            };
            leaves.map(|(entry, _)| member(entry.name)).collect()
        };
        let mut all = parallel::map(files, list).ok()?;
        all.pop().filter(|last| !last.is_empty() && all.iter().all(|other| other == last))
    }

    /// Opens the first of `paths` that matches exactly these files. Each is tried with the files stacked,
    /// and then with them concatenated.
    fn open_exactly(
        &self,
        driver: &str,
        files: &[Location],
        paths: &[Vec<String>],
        args: &Mapping,
    ) -> Result<Source> {
        let mut joined = args.clone();
        joined.insert("combine".into(), "concat".into());
        let mut failure = None;
        for (path, args) in paths.iter().flat_map(|path| [(path, args), (path, &joined)]) {
            match self.open(driver, path, args) {
                Ok(source) if source.files()?.iter().map(|file| file.location()).eq(files) => {
                    return Ok(source);
                }
                Ok(_) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or_else(|| {
            Error::invalid_data("no path names just this file").in_file(&files[0])
        }))
    }

    fn open(&self, driver: &str, path: &[String], args: &Mapping) -> Result<Source> {
        let has_braces = path.iter().any(|path| path.contains('{'));
        let path = if let [only] = path { Value::from(only.as_str()) } else { Value::from(path) };
        let config = self.config().driver(driver);
        // Intake's tabular drivers know only `urlpath`, and take braces in it for a pattern.
        let config = match (driver, has_braces) {
            ("csv" | "parquet", true) => config.arg("urlpath", path).arg("path_as_pattern", false),
            ("csv" | "parquet", false) => config.arg("urlpath", path),
            _ => config.arg("path", path),
        };
        self.registry.open(&config.with_args(args))
    }

    fn relative(&self, folder: &Location) -> String {
        folder.below(self.root).unwrap_or_default().into_owned()
    }

    fn push(&mut self, name: &str, source: &Source, note: &str) {
        let schema = source.schema();
        let summary = match (schema.dtype().zip(schema.shape()), schema.num_rows()) {
            (Some((dtype, shape)), _) if dtype.as_record().is_some() => {
                format!("Records of shape {}", Shape(shape))
            }
            (Some((dtype, shape)), _) => format!("Array of {dtype} and shape {}", Shape(shape)),
            (_, Some(rows)) if source.has_samples() => format!("{rows} images"),
            (_, Some(rows)) => format!("Table of {rows} rows"),
            _ => "Table".to_owned(),
        };
        let name =
            Some(identifier(name)).filter(|name| !name.is_empty()).unwrap_or_else(|| "data".into());
        self.found.push(FoundSource {
            name,
            description: summary + note,
            config: source.config().clone(),
        });
    }
}

/// A name that is easy to type. It has no `.` or `/`, which would be read as a path into a nested catalog.
fn identifier(text: &str) -> String {
    Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()))
        .join("_")
}

/// The runs of a name's stem, with an empty text in place of each number, followed by its extension.
/// The digits of an extension such as `.h5` are kept.
fn fixed_parts(name: &str) -> Vec<String> {
    let (stem, extension) = split_extension(name);
    let runs = stem.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let part = |run: &[u8]| {
        if run[0].is_ascii_digit() {
            String::new()
        } else {
            String::from_utf8_lossy(run).into_owned()
        }
    };
    runs.map(part).chain([extension.to_owned()]).collect()
}

fn split_extension(name: &str) -> (&str, &str) {
    let inner = name.strip_suffix(".gz").unwrap_or(name);
    name.split_at(inner.rfind('.').unwrap_or(inner.len()))
}

/// The stem that the files share, and candidates for their `path` argument: two globs, and the full list.
fn stem_and_paths(files: &[Location]) -> (String, Vec<Vec<String>>) {
    let listed = Vec::from_iter(files.iter().map(Location::to_full_text));
    let name = files[0].name();
    let folder = files[0].parent();
    let Some(folder) = folder.filter(|_| files.len() > 1) else {
        return (split_extension(&name).0.to_owned(), vec![listed]);
    };
    let parts = fixed_parts(&name);
    let glob = |number: &str| {
        let escape = |c: char| if "*?[".contains(c) { format!("[{c}]") } else { c.to_string() };
        let part = |(at, part): (usize, &String)| match part.is_empty() && at + 1 < parts.len() {
            true => number.to_owned(),
            false => part.chars().map(escape).collect(),
        };
        vec![folder.join(&String::from_iter(parts.iter().enumerate().map(part))).to_full_text()]
    };
    (parts[..parts.len() - 1].join("_"), vec![glob("*"), glob("[0-9]*"), listed])
}
