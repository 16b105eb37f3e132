//! One file's part of a dataset, in a form that takes little memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sourcebook_core::Result;
use sourcebook_core::dataset::{Attribute, Attributes, Dataset, Dimension, Variable};
use sourcebook_core::plugin::storage::{Location, Object};

use crate::cf::Coding;
use crate::piece::{File, Header, Piece, SharedAttributes};

#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) file: Arc<File>,
    pub(crate) dimensions: Vec<Dimension>,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) attributes: SharedAttributes,
    pub(crate) groups: Vec<String>,
}

impl Member {
    /// Whatever equals its counterpart in `model`, which is another of the files, is shared with it.
    pub(crate) fn new(
        location: &Location,
        mut dataset: Dataset,
        objects: Vec<Object>,
        dropped: &[String],
        model: Option<&Self>,
    ) -> Self {
        let file = Arc::new(File { location: location.clone(), objects });
        let coordinates = dataset.coordinates();
        let are_coordinates =
            Vec::from_iter(dataset.variables.iter().map(|it| coordinates.contains(&*it.name)));
        let mut inherited = units_of_bounds(&dataset.variables);
        drop_dimensions(&mut dataset, dropped);

        let mut pieces = Vec::with_capacity(dataset.variables.len());
        for (variable, is_coordinate) in dataset.variables.into_iter().zip(are_coordinates) {
            if dropped.contains(&variable.name) {
                continue;
            }
            let model = model.and_then(|model| model.piece(&variable.name, pieces.len()));
            let open = variable.opener();
            let inherited = inherited.remove(&variable.name).unwrap_or_default();
            let header = header(variable, inherited, is_coordinate, model.map(|it| &it.header));
            pieces.push(Piece { file: file.clone(), header, open, loaded: None });
        }
        let attributes = shared(dataset.attributes, model.map_or(&[], |model| &model.attributes));
        Self { file, dimensions: dataset.dimensions, pieces, attributes, groups: dataset.groups }
    }

    /// Reads the indexes, and a scalar that is to become one.
    pub(crate) fn load_indexes(
        &mut self,
        concat_dim: &[String],
        model: Option<&Self>,
    ) -> Result<()> {
        for (position, piece) in self.pieces.iter_mut().enumerate() {
            let header = &piece.header;
            if header.is_index() || (header.dims.is_empty() && concat_dim.contains(&header.name)) {
                let values = piece.values()?;
                let known =
                    model.and_then(|model| model.piece(&header.name, position)?.loaded.clone());
                piece.loaded = Some(known.filter(|known| *known == values).unwrap_or(values));
            }
        }
        Ok(())
    }

    pub(crate) fn location(&self) -> &Location {
        &self.file.location
    }

    /// The variable with a name. Files mostly have one order, so `likely` is looked at first.
    pub(crate) fn piece(&self, name: &str, likely: usize) -> Option<&Piece> {
        self.pieces.get(likely).into_iter().chain(&self.pieces).find(|it| it.header.name == name)
    }

    /// The length of a dimension that some variable has.
    pub(crate) fn length_of(&self, dim: &str) -> Option<usize> {
        let mut axes =
            self.pieces.iter().flat_map(|it| it.header.dims.iter().zip(&it.header.shape));
        axes.find(|(name, _)| *name == dim).map(|(_, len)| *len)
    }
}

/// A dataset of one variable.
pub(crate) fn alone(variable: Variable) -> Dataset {
    let mut dataset = Dataset::default();
    dataset.variables.push(variable);
    dataset
}

fn header(
    variable: Variable,
    inherited: Attributes,
    is_coordinate: bool,
    model: Option<&Arc<Header>>,
) -> Arc<Header> {
    let coding = variable.dtype.as_ref().map(|it| Coding::of(it, &variable.attributes, &inherited));
    let known_encoding = model.map(|it| it.encoding.clone()).filter(|it| **it == variable.encoding);
    let header = Header {
        name: variable.name,
        dims: variable.dims,
        shape: variable.shape,
        dtype: variable.dtype,
        attributes: shared(variable.attributes, model.map_or(&[], |model| &model.attributes)),
        inherited,
        coding: coding.unwrap_or_default(),
        stored_chunks: variable.stored_chunks,
        encoding: known_encoding.unwrap_or_else(|| Arc::new(variable.encoding)),
        unreadable: variable.unreadable,
        is_coordinate,
    };
    model.filter(|model| ***model == header).cloned().unwrap_or_else(|| Arc::new(header))
}

fn shared(attributes: Attributes, model: &[Arc<(String, Attribute)>]) -> SharedAttributes {
    let mut shared = Vec::with_capacity(attributes.len());
    for attribute in attributes {
        let known = model.get(shared.len()).filter(|known| ***known == attribute);
        shared.push(known.cloned().unwrap_or_else(|| Arc::new(attribute)));
    }
    shared
}

/// For each variable that holds the bounds of a time, the attributes that it takes from that time.
fn units_of_bounds(variables: &[Variable]) -> HashMap<String, Attributes> {
    let of_time = |time: &Variable| {
        time.attribute("units")?.as_text().filter(|units| units.contains("since"))?;
        let bounds = time.attribute("bounds")?.as_text()?.to_owned();
        let passed =
            time.attributes.iter().filter(|(name, _)| name == "units" || name == "calendar");
        Some((bounds, passed.cloned().collect()))
    };
    variables.iter().filter_map(of_time).collect()
}

/// Removes the dimensions that only dropped variables have.
fn drop_dimensions(dataset: &mut Dataset, dropped: &[String]) {
    if dropped.is_empty() {
        return;
    }
    let dims_of = |are_dropped: bool| -> HashSet<_> {
        let variables =
            dataset.variables.iter().filter(|it| dropped.contains(&it.name) == are_dropped);
        variables.flat_map(|variable| &variable.dims).collect()
    };
    let kept = dims_of(false);
    let lost = dims_of(true);
    dataset.dimensions.retain(|it| kept.contains(&it.name) || !lost.contains(&it.name));
}
