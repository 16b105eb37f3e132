//! What the drivers of labelled datasets share.
//!
//! A [`Format`] describes one group of one file. This crate parses the arguments, joins the files, decodes
//! CF's conventions, and presents the result as a catalog or as one array.

mod catalog;
mod format;
mod open;

pub use crate::format::{Format, Node, Request};
pub use crate::open::{argument_names, open_array, open_catalog, open_dataset};
