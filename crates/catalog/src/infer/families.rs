//! Turns a family of files with similar names into entries.

use sourcebook_core::plugin::storage::{Location, Object, notice};
use sourcebook_core::plugin::{Args, Opened, parallel};
use sourcebook_core::{Catalog, Error, ErrorKind, Mapping, Result, Source};

use super::dataset::{self, NETCDF, ZARR, with_urlpath};
use super::description;
use super::names::{Family, identifier};
use super::sequence::{Join, Plan, Timing};
use super::survey::{Purpose, Survey};
use crate::driver_names::opens_as_catalog;

/// A file with more nodes is large.
const MAX_NODES: usize = 20;

/// The path of a source within a file, and the arguments that choose it.
type Node = (String, Mapping);

impl Survey<'_> {
    /// Joins a family's files if they are a sequence. The members of an ensemble become smaller families,
    /// and files that do not open together are added one by one.
    pub(super) fn family(&mut self, driver: &str, family: &Family) -> Result<()> {
        let is_netcdf4 = driver == "hdf5"
            && self.purpose == Purpose::Writing
            && dataset::is_named_netcdf(&family.files[0])
            && self.registry.driver(NETCDF).is_ok();
        match driver {
            ZARR | NETCDF => self.dataset_family(driver, family, None),
            _ if is_netcdf4 => self.dataset_family(NETCDF, family, Some(driver)),
            _ => self.source_family(driver, family),
        }
    }

    /// Adds a family as one dataset if its coordinates advance, and otherwise in smaller parts. The driver
    /// `by_node`, which joins each variable in its own way, gets the files that have no such coordinate.
    fn dataset_family(
        &mut self,
        driver: &str,
        family: &Family,
        by_node: Option<&str>,
    ) -> Result<()> {
        let name = self.entry_name(family);
        if let [only] = &family.files[..] {
            let name = name.strip_suffix(".zarr").unwrap_or(&name);
            return self.add_or_skip(|survey| survey.add_dataset(driver, name, only));
        }
        let error =
            match dataset::open_sequence(self.registry, &self.config().driver(driver), family) {
                Ok(catalog) => {
                    let form = catalog.dataset().map(description::of_dataset).unwrap_or_default();
                    self.push(
                        &name,
                        format!("{form} in {} files", family.files.len()),
                        catalog.config(),
                    );
                    return Ok(());
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => error,
            };
        if self.purpose == Purpose::Writing {
            notice(format!("{} are not joined as one dataset: {error}", self.describe(family)));
        }
        let smaller = match (family.split_by_member(), by_node) {
            (Some(members), _) => members,
            (None, Some(driver)) => return self.source_family(driver, family),
            (None, None) => family.split_into_files(),
        };
        smaller.iter().try_for_each(|family| self.dataset_family(driver, family, by_node))
    }

    /// Adds one Zarr store or netCDF file.
    pub(super) fn add_dataset(
        &mut self,
        driver: &str,
        name: &str,
        location: &Location,
    ) -> Result<()> {
        let config = with_urlpath(self.config().driver(driver), &[location.to_full_text()]);
        let source = match self.registry.open_if_dataset(&config)? {
            Some(Opened::Dataset(catalog)) => {
                let form = catalog.dataset().map(description::of_dataset).unwrap_or_default();
                self.push(name, form, catalog.config());
                return Ok(());
            }
            Some(Opened::Source(source)) => source,
            None => self.registry.open(&config)?,
        };
        self.push(name, description::of_source(&source), source.config());
        Ok(())
    }

    fn source_family(&mut self, driver: &str, family: &Family) -> Result<()> {
        if family.files.len() == 1 {
            return self.add_or_skip(|survey| survey.add(driver, family, false).map(drop));
        }
        let is_written = self.purpose == Purpose::Writing;
        let members = family.split_by_member().filter(|_| is_written);
        let (smaller, reason) = match (self.add(driver, family, members.is_some()), members) {
            (Ok(Added::All), _) => return Ok(()),
            (Err(error), _) if error.kind() == ErrorKind::Interrupted => return Err(error),
            (_, Some(members)) => (members, "their names number the members of an ensemble".into()),
            (Ok(Added::NoSequence(times)), None) => (
                family.split_by_times(&times),
                "they repeat each other's times, as the members of an ensemble do".into(),
            ),
            (Ok(Added::TooManyNodes), None) => {
                (family.split_into_files(), format!("each has more than {MAX_NODES} datasets"))
            }
            (Err(error), None) => (family.split_into_files(), error.to_string()),
        };
        if is_written {
            notice(format!("{} are not joined as one: {reason}", self.describe(family)));
        }
        smaller.iter().try_for_each(|family| self.family(driver, family))
    }

    fn entry_name(&self, family: &Family) -> String {
        let folder = family.files[0].parent().map(|it| self.relative(&it)).unwrap_or_default();
        let name = format!("{folder}/{}", family.stem());
        if identifier(&name).is_empty() { self.root.name().into_owned() } else { name }
    }

    fn describe(&self, family: &Family) -> String {
        let files = &family.files;
        format!("the {} files such as {}", files.len(), self.relative(&files[0]))
    }

    /// Adds files as one entry, or as one for each source within them; or else adds nothing. Files that are
    /// named as the members of an ensemble are only joined if their times advance.
    fn add(&mut self, driver: &str, family: &Family, has_member_names: bool) -> Result<Added> {
        let files = &family.files[..];
        let name = self.entry_name(family);
        let first_error = match self.open_exactly(driver, family, &Mapping::new()) {
            Ok(source) => {
                let nodes = (files.len() > 1).then(|| self.nodes(driver, &files[0]).ok()).flatten();
                if let Some([(path, _)]) = nodes.as_deref() {
                    let only = [(path.clone(), Mapping::new())];
                    return self.add_nodes(
                        driver,
                        family,
                        &|_| name.clone(),
                        &only,
                        has_member_names,
                    );
                } else if has_member_names {
                    return Ok(Added::NoSequence(Vec::new()));
                }
                let description = description::of_source(&source) + &span(files, "text");
                self.push(&name, description, source.config());
                return Ok(Added::All);
            }
            Err(error) => error,
        };

        let nodes = self.nodes(driver, &files[0]);
        let count = nodes.as_ref().map(Vec::len);
        // Joined nodes are kept while they make fewer entries than the files would.
        let is_large = count.map_or_else(
            |error| error.kind() == ErrorKind::TooLarge,
            |count| count > MAX_NODES.max(files.len()),
        );
        if let Some(nesting) = self.nesting_driver(driver).filter(|_| is_large) {
            let [only] = files else { return Ok(Added::TooManyNodes) };
            let catalog = self.open_catalog(&nesting, only)?;
            self.push(
                &name,
                description::of_file(&catalog.metadata(), count.ok()),
                catalog.config(),
            );
            return Ok(Added::All);
        }
        let Some(nodes) = nodes.ok().filter(|nodes| !nodes.is_empty()) else {
            return Err(first_error);
        };
        if parallel::map(&files[1..], |file| Ok(self.nodes(driver, file)? == nodes))?
            .contains(&false)
        {
            return Err(first_error);
        }
        self.add_nodes(driver, family, &|path| format!("{name}/{path}"), &nodes, has_member_names)
    }

    /// Adds an entry for each of the nodes that all files of a family have.
    fn add_nodes(
        &mut self,
        driver: &str,
        family: &Family,
        entry_name: &dyn Fn(&str) -> String,
        nodes: &[Node],
        has_member_names: bool,
    ) -> Result<Added> {
        let files = &family.files[..];
        let open_in = |node: usize, file: usize| {
            self.open_exactly(driver, &Family::new(vec![files[file].clone()]), &nodes[node].1)
        };
        let paths = Vec::from_iter(nodes.iter().map(|(path, _)| path.as_str()));
        let plan = (files.len() > 1).then(|| Plan::new(&paths, &family.natural_order(), &open_in));
        let Plan { timing, joins } = match plan {
            Some(Ok(plan)) => plan,
            Some(Err(error)) if error.kind() == ErrorKind::Interrupted => return Err(error),
            // Values that cannot be compared may still be joined.
            _ => Plan::usual(nodes.len()),
        };
        let disorder = match &timing {
            Timing::Advancing | Timing::AdvancingInNaturalOrder => None,
            Timing::Repeated(times) if self.purpose == Purpose::Writing => {
                return Ok(Added::NoSequence(times.clone()));
            }
            _ if has_member_names => return Ok(Added::NoSequence(Vec::new())),
            Timing::Repeated(_) => Some("they repeat each other's times".to_owned()),
            Timing::Disordered(name) => {
                Some(format!("their times in '{name}' overlap or run backwards"))
            }
            Timing::Unknown => None,
        };
        let reordered =
            (timing == Timing::AdvancingInNaturalOrder).then(|| family.in_natural_order());
        let (ordered, order) = reordered.as_ref().map_or((family, "text"), |it| (it, "natural"));
        let open = |(node, join): (usize, Join)| {
            let args = &nodes[node].1;
            let stacked = || {
                let mut args = args.clone();
                args.insert("combine".into(), "stack".into());
                self.open_exactly(driver, ordered, &args)
            };
            let usual = || self.open_exactly(driver, ordered, args);
            let source = match join {
                Join::FirstFile => {
                    return Ok((open_in(node, 0)?, format!(", the same in {} files", files.len())));
                }
                // A first axis whose length differs between the files is one that grows.
                Join::Stack => stacked().or_else(|_| usual())?,
                Join::Usual => usual()?,
            };
            Ok((source, span(&ordered.files, order)))
        };
        // An open source takes far more memory than its entry does.
        let describe = |(source, note): (Source, String)| {
            (description::of_source(&source) + &note, source.config().clone())
        };
        let mut opened: Vec<Result<_>> =
            joins.into_iter().enumerate().map(|node| open(node).map(describe)).collect();
        if let Some(failed) = opened.iter().position(Result::is_err).filter(|_| files.len() > 1) {
            opened.swap_remove(failed)?;
        }
        if let Some(disorder) = disorder {
            notice(format!("{} are joined, although {disorder}", self.describe(family)));
        }
        for (path, opened) in paths.iter().zip(opened) {
            self.add_or_skip(|survey| {
                let (description, config) = opened?;
                survey.push(&entry_name(path), description, &config);
                Ok(())
            })?;
        }
        Ok(Added::All)
    }

    /// The driver that names a whole file of this format in a catalog, as `hdf5_cat` does for `hdf5`.
    fn nesting_driver(&self, driver: &str) -> Option<String> {
        let name = format!("{driver}_cat");
        let is_offered = opens_as_catalog(&name) && self.registry.driver(&name).is_ok();
        (self.purpose == Purpose::Writing && is_offered).then_some(name)
    }

    fn open_catalog(&self, driver: &str, file: &Location) -> Result<Catalog> {
        self.registry.open_catalog(&self.config().arg("path", file.to_full_text()).driver(driver))
    }

    /// The sources that a file holds.
    fn nodes(&self, driver: &str, file: &Location) -> Result<Vec<Node>> {
        let catalog = self.open_catalog(driver, file)?;
        let leaves = catalog.walk()?.into_iter().filter(|(entry, _)| !entry.is_catalog);
        let node = |name: String| {
            let mut args = catalog.configure(&name, &Mapping::new())?.args;
            args.shift_remove("path");
            Ok((name, args))
        };
        leaves.map(|(entry, _)| node(entry.name)).collect()
    }

    /// Opens the first of a family's paths that matches exactly its files. Each is tried with the files
    /// joined as the driver does by default, and then with them concatenated, unless `args` says how.
    fn open_exactly(&self, driver: &str, family: &Family, args: &Mapping) -> Result<Source> {
        let files = &family.files[..];
        let paths = family.paths();
        let mut joined = args.clone();
        joined.entry("combine").or_insert("concat".into());
        let mut failure = None;
        for (path, args) in paths.iter().flat_map(|path| [(path, args), (path, &joined)]) {
            match self.open(driver, path, args) {
                Ok(source) if self.names_exactly(&source, files)? => return Ok(source),
                Ok(_) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or_else(|| {
            Error::invalid_data("no path names just this file").in_file(&files[0])
        }))
    }

    /// Whether a source's path names these files and no others. The source may read further files, to
    /// which these link.
    fn names_exactly(&self, source: &Source, files: &[Location]) -> Result<bool> {
        let is_named = |args: Args| args.locations().is_ok_and(|named| named == files);
        Ok(source.files()?.iter().map(Object::location).eq(files)
            || self.registry.args(source.config()).is_ok_and(is_named))
    }
}

/// What became of a family. Unless it is `All`, nothing was added.
enum Added {
    All,
    /// With a number for the times of each file, if they repeat.
    NoSequence(Vec<u64>),
    TooManyNodes,
}

/// The end of the description of joined files.
fn span(files: &[Location], order: &str) -> String {
    let [first, .., last] = files else { return String::new() };
    format!(" in {} files, from {} to {} in {order} order", files.len(), first.name(), last.name())
}
