use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};
use sourcebook::plugin::NewFile;
use sourcebook::{Error, Result};

use crate::args::Target;
use crate::opener::Opener;
use crate::output::{Outcome, Output};

pub(super) fn run(
    target: &Target,
    to: Option<&Path>,
    classes_to: Option<&Path>,
    opener: &Opener<'_>,
    output: &mut Output,
) -> Outcome {
    // A portable index is made from the tars, and not from the one that it may replace.
    let source = target.open_with(opener, |config| match to {
        Some(_) => config.arg("index", Value::Null),
        None => config,
    })?;
    if !source.has_samples() {
        return Err(Error::unsupported(
            "only an image archive has an index, and only without the argument `where`",
        )
        .at(&target.path)
        .into());
    }
    let classes = source.classes()?;
    let is_folder = source.config().driver.as_deref() == Some("image_folder");
    let tars = if is_folder { 0 } else { source.files()?.len() };
    if let Some(to) = to {
        source.write_index(to)?;
    }
    if let Some(to) = classes_to {
        write_classes(&classes, to).map_err(|error| error.in_file(to.display()))?;
    }
    let samples = source.schema().num_rows().unwrap_or(0);
    let classes = classes.len();
    if output.wants_json {
        let path = to.map(Path::to_string_lossy);
        return output
            .json(&json!({"samples": samples, "classes": classes, "tars": tars, "path": path}));
    }
    let place = if is_folder { String::new() } else { format!(" in {tars} tar(s)") };
    output.line(&format!("{samples} sample(s) of {classes} class(es){place}"))
}

/// A `.json` file gets a list, which can hold any name.
fn write_classes(classes: &[String], to: &Path) -> Result<()> {
    let is_json = to.extension().is_some_and(|extension| extension == "json");
    let is_no_line = |name: &&String| name.trim() != *name || name.contains(['\n', '\r']);
    let text = match classes.iter().find(is_no_line) {
        _ if is_json => json!(classes).to_string(),
        None => classes.join("\n"),
        Some(name) => {
            let cause = format!("the class '{name}' cannot be a line of text; write a .json file");
            return Err(Error::invalid_argument(cause));
        }
    };
    let file = NewFile::create(to)?;
    writeln!(file.file(), "{text}")?;
    file.commit()
}
