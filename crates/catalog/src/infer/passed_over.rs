//! Counts what a survey passes over, kind by kind.

use std::collections::BTreeMap;

use super::names::split_extension;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// No driver recognises files with this extension.
    Unknown(String),
    /// A driver reads the folder around it as one source, without files of this extension.
    BesideSource(String),
    Yaml,
    HiddenFile,
    HiddenFolder,
    /// A link to a folder or to nothing.
    Link,
}

/// The extension that stands for a file's kind. A number there, as in `log.1`, is not one.
pub(super) fn extension(name: &str) -> String {
    let extension = split_extension(name).1.to_lowercase();
    if extension.contains(char::is_alphabetic) { extension } else { String::new() }
}

/// For each kind, the number of its files and the path of the first.
#[derive(Default)]
pub(crate) struct PassedOver(BTreeMap<Kind, (usize, String)>);

impl PassedOver {
    pub(super) fn add(&mut self, kind: Kind, path: String) {
        self.0.entry(kind).or_insert((0, path)).0 += 1;
    }

    /// A line for each kind.
    pub(crate) fn lines(&self) -> Vec<String> {
        let line = |(kind, (count, first)): (&Kind, &(usize, String))| {
            let s = if *count == 1 { "" } else { "s" };
            let files = |extension: &str| match extension {
                "" => format!("file{s} without an extension"),
                _ => format!("{extension} file{s}"),
            };
            let what = match kind {
                Kind::Unknown(extension) => {
                    format!("{} that no driver recognises", files(extension))
                }
                Kind::BesideSource(extension) => {
                    format!("{} among the files of another source", files(extension))
                }
                Kind::Yaml => format!("YAML file{s}"),
                Kind::HiddenFile => format!("hidden file{s}"),
                Kind::HiddenFolder => format!("hidden folder{s}"),
                Kind::Link => format!("link{s} to a folder or to nothing"),
            };
            format!("{count} {what}{} {first}", if *count == 1 { ":" } else { ", such as" })
        };
        self.0.iter().map(line).collect()
    }
}
