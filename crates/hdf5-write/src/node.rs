//! What every node has: a path, a title and attributes.

use std::sync::Arc;

use sourcebook_core::{DType, Error, ErrorKind, Result};
use sourcebook_hdf5_format::names::decode_name;
use sourcebook_hdf5_format::{layout, time_units};

use crate::session::Session;
use crate::structures::header::{Header, Message, kind};
use crate::structures::{attribute, dataspace, symbols};
use crate::{Attribute, File, dataset, path};

/// Attributes that say what a node is. PyTables also keeps all that start with `FIELD_`.
const RESERVED: [&str; 12] = [
    "AUTO_INDEX",
    "CLASS",
    "DIRTY",
    "ENCODING",
    "EXTDIM",
    "FILTERS",
    "FLAVOR",
    "NROWS",
    "PSEUDOATOM",
    "PYTABLES_FORMAT_VERSION",
    "VERSION",
    time_units::ATTRIBUTE,
];
const TITLE: &str = "TITLE";

/// The kinds of node, by PyTables' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind {
    /// Holds other nodes.
    Group,
    /// Written once.
    Array,
    /// See [`CArray`](crate::CArray).
    CArray,
    /// See [`EArray`](crate::EArray).
    EArray,
    /// See [`VLArray`](crate::VLArray).
    VLArray,
    /// See [`Table`](crate::Table).
    Table,
}

impl NodeKind {
    pub(crate) fn of(header: &Header) -> Result<Self> {
        if symbols::is_group(header) {
            return Ok(Self::Group);
        }
        let space = header.dataspace()?;
        let Some(space) = space else { return Ok(Self::Array) };
        let has_records = || {
            dataset::element_type(header).is_ok_and(|element| element.dtype.as_record().is_some())
        };
        let is_table = attribute::get_text(header, "CLASS").is_some_and(|class| class == "TABLE");
        Ok(if dataset::has_rows_of_any_length(header)? {
            Self::VLArray
        } else if space.shape.len() == 1 && (is_table || has_records()) {
            Self::Table
        } else if !layout::is_chunked(header.require(kind::LAYOUT)?) {
            Self::Array
        } else if attribute::get_text(header, "CLASS").is_some_and(|class| class == "CARRAY") {
            Self::CArray
        } else {
            dataset::growing_axis(header, &space.shape, &space.limits)?
                .map_or(Self::CArray, |_| Self::EArray)
        })
    }
}

/// A group or a dataset of a [`File`]. Turn it into a [`Table`](crate::Table) or an array with `try_into`.
///
/// ```
/// use sourcebook_hdf5_write::{Attribute, File, Mode};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.h5");
/// let file = File::open(path, Mode::Replace)?;
/// file.create_group("/run", "")?.set_attribute("optimizer", "adam")?;
/// assert_eq!(file.node("/run")?.attribute("optimizer")?, Some(Attribute::from("adam")));
/// # Ok::<(), sourcebook_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) file: File,
    pub(crate) path: Arc<str>,
    pub(crate) address: u64,
    pub(crate) kind: NodeKind,
}

impl File {
    /// The node at a path.
    ///
    /// # Errors
    ///
    /// [`UnknownName`](ErrorKind::UnknownName) if there is no such node, and those of
    /// [`find`](Self::find).
    pub fn node(&self, path: &str) -> Result<Node> {
        let missing =
            || self.locate(Error::new(ErrorKind::UnknownName, "there is no such node"), path);
        self.find(path)?.ok_or_else(missing)
    }

    /// The node at a path, if there is one.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the path is malformed. Also the [errors of any
    /// call](crate::File#errors) on a file.
    pub fn find(&self, path: &str) -> Result<Option<Node>> {
        self.with(path, |session| {
            let path = path::normalized(path)?;
            let Some(address) = session.find(&path)? else { return Ok(None) };
            let kind = NodeKind::of(session.header(address)?.1)?;
            Ok(Some(Node { file: self.clone(), path: path.into(), address, kind }))
        })
    }
}

impl Node {
    /// The file that holds it.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Its path from the root.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What it is.
    pub fn kind(&self) -> NodeKind {
        self.kind
    }

    /// Its title, which may be empty.
    ///
    /// # Errors
    ///
    /// The [errors of any call](crate::File#errors) on a file.
    pub fn title(&self) -> Result<String> {
        self.with_header(|header| Ok(attribute::get_text(header, TITLE).unwrap_or_default()))
    }

    /// The length of each axis. A table and a VLArray have one.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for a group. Also the [errors of any
    /// call](crate::File#errors) on a file.
    pub fn shape(&self) -> Result<Vec<usize>> {
        self.with_header(|header| {
            self.require_data()?;
            let space = dataspace(header.require(kind::DATASPACE)?)?;
            let mut shape = space.map_or_else(|| vec![0], |space| space.shape);
            if self.kind != NodeKind::VLArray {
                shape.extend(
                    dataset::element_type(header).into_iter().flat_map(|element| element.shape),
                );
            }
            Ok(shape)
        })
    }

    /// The type of the values that it takes. Text is stored as UTF-8, and so shows as bytes.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for a group, and
    /// [`Unsupported`](ErrorKind::Unsupported) for a type that cannot be written. Also the [errors of
    /// any call](crate::File#errors) on a file.
    pub fn dtype(&self) -> Result<DType> {
        self.with_header(|header| {
            self.require_data()?;
            match attribute::get_text(header, "PSEUDOATOM").as_deref() {
                Some("vlstring") => Ok(DType::Bytes(0)),
                Some("vlunicode") => Ok(DType::Unicode(0)),
                Some(_) => Err(Error::unsupported("its rows are pickles, which are not written")),
                None => Ok(dataset::checked_element_type(header)?.dtype),
            }
        })
    }

    /// The names of its attributes in text order, without PyTables' own.
    ///
    /// # Errors
    ///
    /// The [errors of any call](crate::File#errors) on a file.
    pub fn attribute_names(&self) -> Result<Vec<String>> {
        self.with_header(|header| {
            let names = header.messages().iter().filter_map(Message::as_attribute);
            let mut names = Vec::from_iter(names.map(|parts| decode_name(parts.name)));
            names.retain(|name| !is_reserved(name) && name != TITLE);
            names.sort_unstable();
            Ok(names)
        })
    }

    /// An attribute's value, if it has one of that name.
    ///
    /// # Errors
    ///
    /// The [errors of any call](crate::File#errors) on a file.
    pub fn attribute(&self, name: &str) -> Result<Option<Attribute>> {
        self.with_header(|header| attribute::get(header, name).map_err(at_attribute(name)))
    }

    /// Adds or replaces an attribute of up to 64 KiB. `TITLE` sets the title.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the name is reserved or not valid, and an
    /// error that names the attribute if its value is too large. Also the [errors of any
    /// call](crate::File#errors) on a file.
    pub fn set_attribute(&self, name: &str, value: impl Into<Attribute>) -> Result<()> {
        let value = value.into();
        self.change(|session| {
            check_user_attribute(name)?;
            if name == TITLE && !matches!(value, Attribute::Text(_)) {
                return Err(Error::invalid_argument("a title must be text"));
            }
            let message = attribute::encode(name, &value).map_err(at_attribute(name))?;
            let (disk, header) = session.header(self.address)?;
            attribute::set(disk, header, message)
        })
    }

    /// Labels the axes, as h5py's `dims` does. An axis without a label has an empty one.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) unless there is a label for each axis. Also the
    /// [errors of any call](crate::File#errors) on a file.
    pub fn set_axis_labels(&self, labels: &[String]) -> Result<()> {
        let axes = self.shape()?.len();
        self.change(|session| {
            if labels.len() != axes {
                let cause = format!("{} labels were given for {axes} axes", labels.len());
                return Err(Error::invalid_argument(cause));
            }
            let (disk, header) = session.header(self.address)?;
            let message = attribute::texts(disk, "DIMENSION_LABELS", labels)?;
            attribute::set(disk, header, message)
        })
    }

    /// Removes an attribute, and says whether there was one.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) if the name is reserved or not valid. Also the
    /// [errors of any call](crate::File#errors) on a file.
    pub fn remove_attribute(&self, name: &str) -> Result<bool> {
        self.change(|session| {
            check_user_attribute(name)?;
            let (disk, header) = session.header(self.address)?;
            attribute::remove(disk, header, name)
        })
    }

    pub(crate) fn change<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        self.file.write(&self.path, work)
    }

    fn with_header<T>(&self, work: impl FnOnce(&Header) -> Result<T>) -> Result<T> {
        self.file.with(&self.path, |session| work(session.header(self.address)?.1))
    }

    fn require_data(&self) -> Result<()> {
        match self.kind {
            NodeKind::Group => Err(Error::invalid_argument("a group has no values")),
            _ => Ok(()),
        }
    }
}

fn is_reserved(name: &str) -> bool {
    RESERVED.contains(&name) || name.starts_with("FIELD_")
}

fn check_user_attribute(name: &str) -> Result<()> {
    if is_reserved(name) {
        return Err(Error::invalid_argument(format!("the attribute '{name}' is reserved")));
    }
    path::check_attribute_name(name)
}

fn at_attribute(name: &str) -> impl Fn(Error) -> Error {
    move |error| error.at(format!("attribute '{name}'"))
}
