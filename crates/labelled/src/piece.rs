//! One variable of one file.

use std::sync::Arc;

use sourcebook_core::dataset::{Attribute, Attributes, OpenVariable};
use sourcebook_core::plugin::storage::{Location, Object};
use sourcebook_core::plugin::{ArrayRequest, DataSource, read_request};
use sourcebook_core::{Array, DType, Error, ErrorKind, Mapping, Result};

use crate::cf::Coding;
use crate::values::Values;

/// Attributes that files share where they are equal, so that thousands of files take little memory.
pub(crate) type SharedAttributes = Vec<Arc<(String, Attribute)>>;

/// A file or a store.
pub(crate) struct File {
    pub(crate) location: Location,
    /// What its description was read from.
    pub(crate) objects: Vec<Object>,
}

/// What a file says about a variable.
#[derive(Default, PartialEq)]
pub(crate) struct Header {
    pub(crate) name: String,
    pub(crate) dims: Vec<String>,
    pub(crate) shape: Vec<usize>,
    pub(crate) dtype: Option<DType>,
    pub(crate) attributes: SharedAttributes,
    /// For the bounds of a time, its units and calendar.
    pub(crate) inherited: Attributes,
    pub(crate) coding: Coding,
    pub(crate) stored_chunks: Option<Vec<usize>>,
    pub(crate) encoding: Arc<Mapping>,
    pub(crate) unreadable: Option<String>,
    pub(crate) is_coordinate: bool,
}

#[derive(Clone)]
pub(crate) struct Piece {
    pub(crate) file: Arc<File>,
    pub(crate) header: Arc<Header>,
    pub(crate) open: OpenVariable,
    /// The values, if the files were ordered by them. They are not read again.
    pub(crate) loaded: Option<Arc<Values>>,
}

impl Header {
    /// Whether it labels the dimension of its own name. Classic netCDF stores text with one more axis.
    pub(crate) fn is_index(&self) -> bool {
        let axes = if self.dtype == Some(DType::Bytes(1)) { 2 } else { 1 };
        self.dims.first() == Some(&self.name) && self.dims.len() <= axes
    }

    /// The number of elements.
    pub(crate) fn count(&self) -> usize {
        self.shape.iter().fold(1, |count, len| count.saturating_mul(*len))
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.0 == name).map(|attribute| &attribute.1)
    }
}

impl Piece {
    pub(crate) fn location(&self) -> &Location {
        &self.file.location
    }

    /// Opens the stored values, and makes sure that they are what the header promised.
    pub(crate) fn source(&self) -> Result<Box<dyn DataSource>> {
        let source = (self.open)()?;
        let schema = source.schema();
        let has_type = self.header.dtype.is_none() || schema.dtype() == self.header.dtype.as_ref();
        if !has_type || schema.shape() != Some(&self.header.shape[..]) {
            let cause =
                format!("the variable '{}' has changed since it was described", self.header.name);
            return Err(Error::new(ErrorKind::Changed, cause).in_file(self.location()));
        }
        Ok(source)
    }

    /// Reads all the stored values.
    pub(crate) fn values(&self) -> Result<Arc<Values>> {
        if let Some(loaded) = &self.loaded {
            return Ok(loaded.clone());
        }
        let source = self.source()?;
        let shape = &self.header.shape;
        let mut stored = Array::zeros(stored_type(&*source)?.clone(), shape)?;
        let read = |request: &ArrayRequest, out: &mut [u8]| read_request(&*source, request, out);
        ArrayRequest::read_range(shape, 0..shape.iter().product(), stored.as_bytes_mut(), &read)
            .map_err(|error| error.in_file(self.location()))?;
        Ok(Arc::new(Values { stored, coding: self.header.coding.clone() }))
    }
}

pub(crate) fn stored_type(source: &dyn DataSource) -> Result<&DType> {
    source
        .schema()
        .dtype()
        .ok_or_else(|| Error::new(ErrorKind::Internal, "a variable is not an array"))
}
