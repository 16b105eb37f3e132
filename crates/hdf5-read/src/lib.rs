//! Reads the nodes, attributes and datasets of an HDF5 file, for the `hdf5` and `netcdf` drivers.
//!
//! No libhdf5 is involved. `sourcebook-hdf5-format` finds a node's chunks, and the reader's threads
//! fetch them and decode them with `sourcebook-codecs`.
//!
//! The modules form two layers:
//!
//! 1. Values and types: `value`, `pickle`, `encoding`, `hints`, `logical_type` and `attributes`.
//! 2. Nodes and datasets: `tree`, `rows` and `dataset`.
//!
//! This crate serves Sourcebook's own drivers, and its interface may change in any release.

#![allow(
    missing_docs,
    clippy::missing_errors_doc,
    reason = "only Sourcebook's own crates call this one"
)]

pub mod attributes;
pub mod dataset;
pub mod encoding;
pub mod hints;
pub mod logical_type;
pub mod pickle;
pub mod rows;
pub mod tree;
pub mod value;
