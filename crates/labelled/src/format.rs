use sourcebook_core::Result;
use sourcebook_core::dataset::{Dataset, Variable};
use sourcebook_core::plugin::storage::{Location, Object, Storage};

/// A file format that holds labelled arrays.
pub trait Format: Sync {
    /// Describes a node of one file or store, and reads none of its values.
    ///
    /// # Errors
    ///
    /// Those of `Registry::open`. A variable that cannot be read does not fail its group.
    fn describe(&self, request: &Request<'_>) -> Result<Node>;

    /// For a format whose stores are folders: the files that mark a folder as one, so that globs can match
    /// it. The default is none.
    fn markers(&self) -> &[&str] {
        &[]
    }
}

/// What a [`Format`] is asked to describe.
#[derive(Debug)]
pub struct Request<'a> {
    /// The storage that holds the file.
    pub storage: &'a Storage,
    /// The file or store.
    pub location: &'a Location,
    /// The path of a group or a variable, without slashes at its ends. It is empty for the root.
    pub path: &'a str,
    /// Whether a Zarr store's consolidated metadata must be used, must not, or is used if it is there.
    pub consolidated: Option<bool>,
    /// The version of Zarr, if the user states it.
    pub zarr_format: Option<u8>,
}

/// What a path leads to.
#[derive(Debug)]
pub enum Node {
    /// A group.
    Group {
        /// Its description.
        dataset: Dataset,
        /// The files that the description was read from. If they are unchanged, so is the description.
        files: Vec<Object>,
    },
    /// One array.
    Array(Box<Variable>),
}
