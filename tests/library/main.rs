//! The library as a program uses it. One binary, so that it links once.

mod arrays;
mod awaiting;
mod built_in;
mod datasets;
mod device;
mod errors;
mod export;
mod guest;
mod hdf5;
mod http;
mod images;
mod npy;
mod outside_plugins;
mod plot;
mod released_paths;
mod rows;
mod sources;
mod stores;
mod watched;
mod writing;

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/demo.yaml");

fn demo() -> sourcebook::Catalog {
    sourcebook::open_catalog(DEMO).unwrap()
}
