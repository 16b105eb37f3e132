//! Runs the Rust examples of the manual as doctests. `build.rs` finds the pages.

use std::process::Command;

use tempfile::TempDir;

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));

/// Moves this process into a new folder that holds a copy of `catalogs/`. Each doctest is a process
/// of its own, so this affects no other.
pub fn enter_scratch_folder() -> TempDir {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let catalogs = concat!(env!("CARGO_MANIFEST_DIR"), "/../../catalogs");
    let copied = Command::new("cp").arg("-R").arg(catalogs).arg(folder.path()).status();
    assert!(copied.is_ok_and(|status| status.success()), "could not copy {catalogs}");
    std::env::set_current_dir(folder.path()).expect("the folder exists");
    folder
}
