//! Writes one module for each page of the manual, with the page as its documentation.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

/// Each example that is a whole program moves into a scratch folder at the end of this line.
const MAIN: &str = "fn main() -> sourcebook::Result<()> {";
const ENTER_SCRATCH_FOLDER: &str = "let _folder = sourcebook_manual::enter_scratch_folder();";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../docs");
    let out_dir = env::var("OUT_DIR")?;
    // Cargo also sets this for the doctests, which keeps them out of the user's cache.
    println!("cargo::rustc-env=SOURCEBOOK_CACHE_DIR={out_dir}/cache");

    let mut modules = String::new();
    for page in glob::glob("../../*.md")?.chain(glob::glob("../../docs/**/*.md")?) {
        let page = page?;
        println!("cargo::rerun-if-changed={}", page.display());
        let text = fs::read_to_string(&page)?;
        let text = text.replace(MAIN, &format!("{MAIN} {ENTER_SCRATCH_FOLDER}"));
        let path = page.strip_prefix("../..")?.to_string_lossy();
        let name = path.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        writeln!(modules, "#[doc = {text:?}]\nmod {name} {{}}")?;
    }
    fs::write(Path::new(&out_dir).join("pages.rs"), modules)?;
    Ok(())
}
