//! From a driver's arguments to an array or a catalog.

use std::sync::{Arc, OnceLock};

use serde_json::json;
use sourcebook_core::dataset::Variable;
use sourcebook_core::plugin::path_fields::PathField;
use sourcebook_core::plugin::storage::{Location, Object};
use sourcebook_core::plugin::{
    Args, CatalogProvider, DataSource, Opened, OpenedByDriver, parallel,
};
use sourcebook_core::{Error, Mapping, Result};

use crate::array::Context;
use crate::catalog::{DatasetCatalog, Group};
use crate::cf::Goal;
use crate::coordinates::Coordinates;
use crate::files::{Describer, split_path};
use crate::format::{Format, Node};
use crate::join::Joined;
use crate::member::{Member, alone};
use crate::options::Options;
use crate::reader::verify;
use crate::variable;

/// Opens the array that the arguments name.
///
/// # Errors
///
/// Those of `Registry::open`.
pub fn open_array(format: &'static dyn Format, args: &Args) -> Result<Box<dyn DataSource>> {
    match Opening::new(format, args, Options::parse(args)?)?.open()? {
        Opened::Source(variable) => variable.open(),
        Opened::Dataset(catalog) => {
            let names = catalog.entries().iter().map(|entry| entry.name.as_str());
            let error = Error::choice_needed("this is a dataset; set `key` to one of", names);
            Err(error.in_file(&args.patterns()?[0]))
        }
    }
}

/// Opens the dataset that the arguments name.
///
/// # Errors
///
/// Those of `Registry::open_catalog`.
pub fn open_catalog(format: &'static dyn Format, args: &Args) -> Result<Box<dyn CatalogProvider>> {
    match Opening::new(format, args, Options::parse(args)?)?.open()? {
        Opened::Source(_) => Err(Error::invalid_argument("it is an array, and not a dataset")),
        Opened::Dataset(catalog) => Ok(catalog),
    }
}

/// Opens the dataset or the store of one array that the arguments name, unless they have a `key`.
///
/// # Errors
///
/// Those of `Registry::open_catalog`.
pub fn open_dataset(format: &'static dyn Format, args: &Args) -> Result<Option<OpenedByDriver>> {
    let options = Options::parse(args)?;
    if options.key.is_some() {
        return Ok(None);
    }
    Ok(match Opening::new(format, args, options)?.open()? {
        Opened::Source(variable) => Some(Opened::Source(variable.open()?)),
        Opened::Dataset(catalog) => Some(Opened::Dataset(catalog)),
    })
}

struct Opening<'a> {
    args: &'a Args,
    options: Options,
    describer: Describer,
    fields: Vec<Vec<PathField>>,
    /// The path of the node within each file.
    path: String,
    is_joined: bool,
}

/// The group that was described.
struct Described {
    joined: Joined,
    files: Vec<Object>,
    /// The variable that is asked for, unless it is the group.
    wanted: Option<String>,
}

impl<'a> Opening<'a> {
    fn new(format: &'static dyn Format, args: &'a Args, options: Options) -> Result<Self> {
        let describer = Describer::new(format, args, &options);
        let fields = describer.find(args, &options)?;
        let has_several = args.locations()?.len() > 1;
        let gains_dimension = !fields.is_empty() || !options.concat_dim.is_empty();
        let is_joined = has_several || (gains_dimension && options.partition_rows.is_none());
        Ok(Self { args, path: options.path(), options, describer, fields, is_joined })
    }

    fn open(&self) -> Result<Opened<Variable, Box<dyn CatalogProvider>>> {
        let described = if self.is_joined { self.describe_all()? } else { self.describe_one()? };
        let Described { joined, files, wanted } = described;
        joined.tilings.iter().filter(|tiling| tiling.is_verified_at_once()).try_for_each(verify)?;

        let group = match wanted {
            // A store of one array has no group.
            Some(_) => (!self.path.is_empty()).then(|| split_path(&self.path).0),
            None => Some(self.path.as_str()),
        };
        let context = Arc::new(self.context(&joined, group, &files)?);
        if let Some(name) = wanted {
            let known = joined.tilings.iter().map(|tiling| tiling.name());
            let found = joined.tilings.iter().find(|tiling| tiling.name() == name);
            let found = found.ok_or_else(|| Error::unknown_name("variable", &name, known))?;
            return Ok(Opened::Source(variable::describe(found, &context)));
        }
        let group = Arc::new(Group { joined, files, path: self.path.clone() });
        let config = self.args.absolute_config();
        Ok(Opened::Dataset(Box::new(DatasetCatalog::new(group, context, config))))
    }

    fn context(&self, joined: &Joined, group: Option<&str>, files: &[Object]) -> Result<Context> {
        let indexes = joined.tilings.iter().filter(|tiling| tiling.dims == [tiling.name()]);
        let location = self.args.locations()?[0].clone();
        let search = group.map(|group| (self.describer.clone(), location, group.to_owned()));
        let fields = (!self.fields.is_empty()).then(|| ("_fields".to_owned(), json!(self.fields)));
        Ok(Context {
            goal: self.options.goal(),
            coordinates: Coordinates {
                known: indexes.cloned().collect(),
                search: search.filter(|_| !self.is_joined),
            },
            args_for_whole: Mapping::from_iter(fields),
            partition_rows: self.options.partition_rows,
            joined_files: self.is_joined.then(|| files.to_vec()),
        })
    }

    fn describe_one(&self) -> Result<Described> {
        let location = self.args.location()?;
        let variable = match self.describer.describe(location, &self.path)? {
            Node::Array(variable) => *variable,
            Node::Group { dataset, files } => {
                let member =
                    Member::new(location, dataset, Vec::new(), &self.options.drop_variables, None);
                return Ok(Described { joined: Joined::of_one(member), files, wanted: None });
            }
        };
        let wanted = Some(variable.name.clone());
        // Bounds take their units from a time, which only their group can tell.
        let may_be_bounds = self.options.goal() != Goal::Stored
            && !self.path.is_empty()
            && variable.shape.last() == Some(&2)
            && (variable.attribute("units").is_none() || variable.attribute("calendar").is_none());
        let group =
            may_be_bounds.then(|| self.describer.look_for(location, split_path(&self.path).0));
        let dataset = match group.transpose()?.flatten() {
            Some(Node::Group { dataset, .. }) if dataset.variable(&variable.name).is_some() => {
                dataset
            }
            _ => alone(variable),
        };
        let member = Member::new(location, dataset, Vec::new(), &[], None);
        Ok(Described { joined: Joined::of_one(member), files: Vec::new(), wanted })
    }

    fn describe_all(&self) -> Result<Described> {
        // Only some files may hold the variable, and its group has the coordinates that order them.
        let (group, name) = split_path(&self.path);
        let has_key = self.options.key.is_some() && !name.is_empty();
        let mut members = self.members(if has_key { group } else { &self.path }, name)?;
        let mut wanted = has_key.then(|| name.to_owned());
        if has_key && members[0].0.groups.iter().any(|group| group == name) {
            members = self.members(&self.path, "")?;
            wanted = None;
        }
        if let Some((array, _)) = members.iter().find(|(_, is_array)| *is_array) {
            if let Some((group, _)) = members.iter().find(|(_, is_array)| !is_array) {
                let cause = format!(
                    "{} is an array, and {} is a group",
                    array.location(),
                    group.location()
                );
                return Err(Error::invalid_data(cause));
            }
            wanted.get_or_insert_default();
        }
        let members = Vec::from_iter(members.into_iter().map(|(member, _)| member));
        Ok(Described {
            joined: Joined::of(&members, &self.fields, &self.options)?,
            files: members.iter().flat_map(|member| member.file.objects.clone()).collect(),
            wanted,
        })
    }

    /// Describes a node of every file, on all cores, and tells whether it is an array and not a group.
    /// The variable `kept` is not dropped.
    fn members(&self, path: &str, kept: &str) -> Result<Vec<(Member, bool)>> {
        let mut dropped = self.options.drop_variables.clone();
        dropped.retain(|name| self.options.key.is_none() || name != kept);
        let model = OnceLock::new();
        let describe = |location: &Location| {
            let (dataset, files, is_array) = match self.describer.describe(location, path)? {
                Node::Group { dataset, files } => (dataset, files, false),
                Node::Array(mut variable) => {
                    // Stores of one array name it after themselves, and it must have one name in all.
                    variable.name.clear();
                    let files = variable.open()?.files();
                    (alone(*variable), files, true)
                }
            };
            let mut member = Member::new(location, dataset, files, &dropped, model.get());
            member.load_indexes(&self.options.concat_dim, model.get())?;
            model.get_or_init(|| member.clone());
            Ok((member, is_array))
        };
        let locations = self.args.locations()?;
        let named = |location| describe(location).map_err(|error: Error| error.in_file(location));
        parallel::map_io(locations.iter().any(Location::is_remote), locations, named)
    }
}
