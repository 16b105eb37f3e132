//! What the drivers of labelled datasets share.
//!
//! A [`Format`] describes one group of one file. This crate parses the arguments, joins the files, decodes
//! CF's conventions, and presents the result as a catalog or as one array.
//!
//! Each file becomes a `Member`, in which each variable is a `Piece`. Joining arranges the pieces of one
//! name into a `Tiling`, and a single file gives tilings of one piece. A `LabelledArray` reads a tiling,
//! and converts each piece by its own attributes.

mod array;
mod catalog;
mod cf;
mod coordinates;
mod files;
mod format;
mod join;
mod member;
mod open;
mod options;
mod piece;
mod reader;
mod tiling;
mod values;
mod variable;

pub use crate::format::{Format, Node, Request};
pub use crate::open::{open_array, open_catalog, open_dataset};
pub use crate::options::argument_names;
