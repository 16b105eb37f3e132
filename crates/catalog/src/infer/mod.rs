//! Finds the data in a folder, and the fewest entries that read all of it.

mod dataset;
mod description;
mod families;
mod images;
mod names;
mod node;
mod passed_over;
mod sequence;
mod survey;

use std::collections::{BTreeMap, HashSet};

use sourcebook_core::plugin::storage::{Kind, Location, Object};
use sourcebook_core::plugin::{Args, parallel};
use sourcebook_core::{Error, ErrorKind, Mapping, Registry, Result, Source};

use self::dataset::{NETCDF, ZARR};
use self::images::ImageCounts;
use self::names::Family;
use self::passed_over::{Kind as Passed, extension};
use self::survey::Survey;
pub(crate) use self::survey::{Findings, Purpose};
use crate::yaml;

const MAX_DEPTH: usize = 16;

pub(crate) fn survey(args: &Args, registry: &Registry, purpose: Purpose) -> Result<Findings> {
    let root = args.location()?;
    let registry = registry.in_one_pass();
    let mut survey = Survey {
        root,
        registry: &registry,
        purpose,
        storage: args.storage().clone(),
        access: args.storage().access_for_entries(root)?,
        findings: Findings::default(),
        images: ImageCounts::default(),
    };
    if survey.storage.kind(root)? == Some(Kind::File) {
        return Err(Error::invalid_argument("expected a folder, found a file").in_file(root));
    }
    parallel::waiting_if(root.is_remote(), || survey.folder(root, 0))?;
    // The first entry of a name keeps it, and programs rely on the names of tables and arrays.
    survey
        .findings
        .found
        .sort_by_key(|it| matches!(it.config.driver.as_deref(), Some(ZARR | NETCDF)));
    // Folders of images come last, so that they take no other entry's name.
    survey.add_images()?;
    Ok(survey.findings)
}

impl Survey<'_> {
    /// Adds the sources in a folder and below it.
    ///
    /// The folder is first offered to the drivers as a whole. The files that are left are grouped into
    /// families, by driver and by their names without digits.
    fn folder(&mut self, folder: &Location, depth: usize) -> Result<()> {
        let driver = self.driver_of(folder).ok().flatten();
        let name = if depth == 0 { folder.name().into_owned() } else { self.relative(folder) };
        // A store is never listed, since it may have millions of chunks.
        if driver.as_deref() == Some(ZARR) {
            return self.add_dataset(ZARR, name.strip_suffix(".zarr").unwrap_or(&name), folder);
        }
        let (mut files, mut folders) = self.list(folder)?;

        // Some drivers read a folder as a whole. If it holds only one file, the entry names the
        // file instead.
        let whole = driver
            .filter(|name| name != images::DRIVER)
            .and_then(|driver| self.open(&driver, &[folder.to_full_text()], &Mapping::new()).ok());
        if let Some(source) = whole.filter(|source| {
            source.files().is_ok_and(|all| {
                (source.is_sample_archive() && !self.has_other_classes_alone(source, &all))
                    || all.iter().any(|file| file.location().parent().as_ref() != Some(folder))
            })
        }) {
            let taken =
                HashSet::from_iter(source.files()?.iter().map(|file| file.location().clone()));
            files.retain(|file| !taken.contains(file));
            let mut holders = HashSet::new();
            for file in &taken {
                let mut above = std::iter::successors(file.parent(), Location::parent);
                // The folders above a known one are known too.
                above.all(|folder| holders.insert(folder));
            }
            let has_taken = |inner: &mut Location| holders.contains(inner);
            for inner in Vec::from_iter(folders.extract_if(.., has_taken)) {
                self.add_or_skip(|survey| survey.pass_over_rest(&inner, &taken, depth + 1))?;
            }
            self.push(&name, description::of_source(&source), source.config());
        }

        let mut images = std::mem::take(&mut self.images);
        images.set_aside(folder, &mut files, &folders, |file| {
            Some(self.driver_of(file).ok()?.as_deref() == Some(images::DRIVER))
        });
        self.images = images;

        let drivers = parallel::map(&files, |file| Ok(self.driver_of(file)))?;
        let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (file, driver) in files.into_iter().zip(drivers) {
            match driver {
                Ok(Some(driver)) => {
                    families.entry((names::without_numbers(&file), driver)).or_default().push(file);
                }
                Ok(None) => self.pass_over(Passed::Unknown(extension(&file.name())), &file),
                Err(error) => self.add_or_skip(|_| Err(error))?,
            }
        }
        for ((_, driver), files) in families {
            self.family(&driver, &Family::new(files))?;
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

    fn add_images(&mut self) -> Result<()> {
        let images::Division { sets, strays } = self.images.divide(self.root);
        for file in strays {
            self.pass_over(Passed::BesideSource(extension(&file.name())), &file);
        }
        sets.into_iter().try_for_each(|(folder, layout)| {
            self.add_or_skip(|survey| {
                let args =
                    Mapping::from_iter(layout.map(|layout| ("layout".into(), layout.into())));
                let source = survey.open(images::DRIVER, &[folder.to_full_text()], &args)?;
                let is_root = folder == *survey.root;
                let name =
                    if is_root { folder.name().into_owned() } else { survey.relative(&folder) };
                survey.push(&name, description::of_source(&source), source.config());
                Ok(())
            })
        })
    }

    /// The files and the folders in a folder that may hold data.
    fn list(&mut self, folder: &Location) -> Result<(Vec<Location>, Vec<Location>)> {
        let is_hidden = |it: &mut Location| it.name().starts_with('.') || it.name() == "__MACOSX";
        let mut files = self.storage.files_in(folder)?;
        let mut folders = self.storage.folders_in(folder)?;
        files.extract_if(.., is_hidden).for_each(|file| self.pass_over(Passed::HiddenFile, &file));
        let is_yaml = |file: &mut Location| yaml::has_yaml_name(file);
        files.extract_if(.., is_yaml).for_each(|file| self.pass_over(Passed::Yaml, &file));
        folders.extract_if(.., is_hidden).for_each(|it| self.pass_over(Passed::HiddenFolder, &it));
        unlisted_links(folder).iter().for_each(|link| self.pass_over(Passed::Link, link));
        Ok((files, folders))
    }

    /// Counts the files that a source did not take from one of its own folders.
    fn pass_over_rest(
        &mut self,
        folder: &Location,
        taken: &HashSet<Location>,
        depth: usize,
    ) -> Result<()> {
        let (files, folders) = self.list(folder)?;
        for file in files.iter().filter(|file| !taken.contains(file)) {
            self.pass_over(Passed::BesideSource(extension(&file.name())), file);
        }
        let mut within_limit = folders.iter().filter(|_| depth < MAX_DEPTH);
        within_limit.try_for_each(|inner| self.pass_over_rest(inner, taken, depth + 1))
    }

    /// A tar is read as one class when its folder is opened. Opened alone, it may turn out to hold
    /// a folder for each class.
    fn has_other_classes_alone(&self, source: &Source, files: &[Object]) -> bool {
        let ([only], Some(driver)) = (files, &source.config().driver) else { return false };
        let alone = self.open(driver, &[only.location().to_full_text()], &Mapping::new());
        alone.and_then(|alone| alone.classes()).is_ok_and(|classes| classes.len() > 1)
    }
}

/// The links in a local folder that lead to no file. Storage lists them neither as files nor as folders.
fn unlisted_links(folder: &Location) -> Vec<Location> {
    let children = folder.as_path().and_then(|path| path.read_dir().ok()).into_iter().flatten();
    let links =
        children.flatten().filter(|child| child.file_type().is_ok_and(|it| it.is_symlink()));
    let mut links = Vec::from_iter(links.map(|link| link.path()).filter(|path| !path.is_file()));
    links.sort_unstable();
    links.iter().map(|link| Location::from(link.as_path())).collect()
}
