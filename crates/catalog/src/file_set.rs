//! Several files as one catalog: a glob, a list or a folder.

use std::collections::HashMap;

use serde_json::{Value, json};
use sourcebook_core::plugin::storage::{Kind, Location};
use sourcebook_core::plugin::{Args, CatalogProvider, parallel};
use sourcebook_core::{Entry, Error, Mapping, Parameter, Registry, Result, SourceConfig};

use crate::builder::{self, CatalogBuilder};
use crate::document::{self, Document};
use crate::driver_names::CATALOG_FILE;
use crate::infer::Purpose;
use crate::{field, yaml};

pub(crate) struct FileSet {
    name: String,
    description: String,
    documents: Vec<Document>,
    entries: Vec<Entry>,
    /// Each entry's document, and its position there.
    places: Vec<(usize, usize)>,
    parameters: Vec<Parameter>,
}

impl FileSet {
    pub(crate) fn open(args: &Args, registry: &Registry) -> Result<Self> {
        let config = args.config();
        let first = &args.locations()?[0];
        let mut files = load_all(args)?;
        // A generated catalog has no file, so it is treated as if it lay in the first folder.
        let generated = |top| vec![(first.join("catalog"), top)];
        if files.is_empty() {
            let found = CatalogBuilder::survey(args, registry, Purpose::Opening)?;
            files = generated(found.document(None));
        } else if ["false", "no"]
            .contains(&field::text(config.args.get("flatten")).to_lowercase().as_str())
        {
            files = generated(json!({"sources": nested(&files)?}));
        }

        let read = |(file, top): (Location, Value)| {
            Document::new(top, &file, args, registry)
                .map_err(|error| error.in_file(&file))
                .map(|document| (file, document))
        };
        let (files, documents): (Vec<_>, Vec<_>) =
            files.into_iter().map(read).collect::<Result<_>>()?;
        let mut entries = Vec::new();
        let mut places = Vec::new();
        let mut owners = HashMap::new();
        for (owner, document) in documents.iter().enumerate() {
            for (index, entry) in document.entries().iter().enumerate() {
                if let Some(other) = owners.insert(&entry.name, owner) {
                    return Err(Error::invalid_data(format!(
                        "the entry '{}' is in both {} and {}; rename one, or set `flatten` to false",
                        entry.name, files[other], files[owner]
                    )));
                }
                entries.push(entry.clone());
                places.push((owner, index));
            }
        }
        let parameters =
            documents.iter().flat_map(|document| document.parameters()).cloned().collect();
        let name = config
            .args
            .get("name")
            .map_or_else(|| first.stem().into_owned(), |name| field::text(Some(name)));
        Ok(Self {
            name,
            description: field::text(config.args.get("description")),
            documents,
            entries,
            places,
            parameters,
        })
    }
}

/// Every file that was named, and in a folder every YAML file that is a catalog.
fn load_all(args: &Args) -> Result<Vec<(Location, Value)>> {
    let storage = args.storage();
    let mut files = Vec::new();
    for location in args.locations()? {
        match storage.kind(location)? {
            Some(Kind::Folder) => files.extend(
                storage
                    .files_in(location)?
                    .into_iter()
                    .filter(yaml::has_yaml_name)
                    .map(|file| (file, false)),
            ),
            _ => files.push((location.clone(), true)),
        }
    }
    let is_remote = files.iter().any(|(file, _)| file.is_remote());
    let load = |(file, is_named)| {
        let top = document::load(&storage.open(&file)?)?;
        Ok((is_named || document::is_catalog(&top)).then_some((file, top)))
    };
    let loaded = parallel::map_io(is_remote, files, load)?;
    Ok(loaded.into_iter().flatten().collect())
}

/// An entry for each file, named after it.
fn nested(files: &[(Location, Value)]) -> Result<Mapping> {
    let mut sources = Mapping::new();
    for (file, top) in files {
        let args = json!({"path": builder::literal(&file.to_full_text())});
        let definition =
            json!({"driver": CATALOG_FILE[0], "description": top.get("description"), "args": args});
        if sources.insert(file.stem().into_owned(), definition).is_some() {
            return Err(Error::invalid_data(format!("two catalogs are named '{}'", file.stem()))
                .in_file(file));
        }
    }
    Ok(sources)
}

impl CatalogProvider for FileSet {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        let document = &self.documents[self.places[index].0];
        let index = self.places[index].1;
        let declares =
            |all: &[Parameter], name: &str| all.iter().any(|parameter| parameter.name == name);
        // A parameter that only another file declares is not passed to this entry.
        let mut relevant = parameters.clone();
        relevant.retain(|name, _| {
            !declares(&self.parameters, name)
                || declares(document.parameters(), name)
                || declares(&document.entries()[index].parameters, name)
        });
        document.configure(index, &relevant)
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }
}
