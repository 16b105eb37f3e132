//! The description of a labelled dataset, in the form that the package hands on to xarray.

use pyo3::prelude::*;
use sourcebook::dataset::{self, Attributes};
use sourcebook::{Catalog, Error, Result};

use crate::call::to_json;
use crate::data::Array;

#[derive(IntoPyObject)]
pub(crate) struct Dataset<'a> {
    driver: Option<&'a str>,
    /// The path or URL, with its secrets masked, unless it is a list.
    source: Option<String>,
    /// Each one's name and length, and whether it is unlimited.
    dimensions: Vec<(&'a str, usize, bool)>,
    variables: Vec<Variable<'a>>,
    attributes: Vec<(&'a str, Attribute<'a>)>,
}

#[derive(IntoPyObject)]
struct Variable<'a> {
    name: &'a str,
    dims: &'a [String],
    shape: &'a [usize],
    dtype: Option<String>,
    attributes: Vec<(&'a str, Attribute<'a>)>,
    stored_chunks: Option<&'a [usize]>,
    encoding: String,
    unreadable: Option<&'a str>,
}

#[derive(IntoPyObject)]
enum Attribute<'a> {
    Text(&'a str),
    Typed(Array),
    /// JSON, and the pointers to its floats that JSON cannot hold.
    Json(String, Vec<String>),
}

pub(crate) fn dataset_of(catalog: &Catalog) -> Result<&dataset::Dataset> {
    catalog.dataset().ok_or_else(|| Error::invalid_argument("this catalog is not a dataset"))
}

pub(crate) fn describe(catalog: &Catalog) -> Result<Dataset<'_>> {
    let dataset = dataset_of(catalog)?;
    let args = catalog.config().shown_args();
    let path = args.get("path").or(args.get("urlpath"));
    let dimensions = dataset.dimensions.iter();
    Ok(Dataset {
        driver: catalog.config().driver.as_deref(),
        source: path.and_then(|path| path.as_str()).map(str::to_owned),
        dimensions: dimensions.map(|it| (it.name.as_str(), it.len, it.is_unlimited)).collect(),
        variables: dataset.variables.iter().map(variable).collect::<Result<_>>()?,
        attributes: attributes(&dataset.attributes),
    })
}

fn variable(variable: &dataset::Variable) -> Result<Variable<'_>> {
    Ok(Variable {
        name: &variable.name,
        dims: &variable.dims,
        shape: &variable.shape,
        dtype: variable.dtype.as_ref().map(|dtype| dtype.to_json().to_string()),
        attributes: attributes(&variable.attributes),
        stored_chunks: variable.stored_chunks.as_deref(),
        encoding: to_json(&variable.encoding)?,
        unreadable: variable.unreadable.as_deref(),
    })
}

fn attributes(attributes: &Attributes) -> Vec<(&str, Attribute<'_>)> {
    attributes.iter().map(|(name, value)| (name.as_str(), attribute(value))).collect()
}

fn attribute(attribute: &dataset::Attribute) -> Attribute<'_> {
    if let dataset::Attribute::Typed(array) = attribute {
        return Attribute::Typed(array.clone().into());
    }
    attribute.as_text().map(Attribute::Text).unwrap_or_else(|| {
        let (value, non_finite) = attribute.to_json();
        Attribute::Json(value.to_string(), non_finite)
    })
}
