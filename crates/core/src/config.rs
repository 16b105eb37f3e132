use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sourcebook_storage::{Access, redact, redact_arguments};

use crate::Error;

/// Named values in their written order: arguments, parameters or metadata.
pub type Mapping = serde_json::Map<String, Value>;

/// All that it takes to open a source, anywhere: a driver's name and its arguments.
///
/// ```
/// use sourcebook_core::SourceConfig;
///
/// let config = SourceConfig::path("scans/*.npy").driver("numpy").arg("chunks", 1000);
/// assert_eq!(config.args["chunks"], 1000);
///
/// // It goes through serde, in which every key is optional.
/// let text = r#"{"driver": "numpy", "args": {"path": "scans/*.npy", "chunks": 1000}}"#;
/// assert_eq!(serde_json::from_str::<SourceConfig>(text)?, config);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SourceConfig {
    /// The driver's name. Without one, the driver is detected from the first file.
    pub driver: Option<String>,
    /// The driver's arguments, `path` among them.
    pub args: Mapping,
    /// Metadata to add to what the driver finds.
    pub metadata: Mapping,
    /// The folder in which a relative path is tried before the working directory.
    pub base: Option<String>,
    /// For a nested catalog, the definitions of its parents' parameters.
    #[serde(skip_serializing_if = "Mapping::is_empty")]
    pub inherited: Mapping,
    /// The catalog and entry that the source comes from, which its errors name.
    pub origin: Option<String>,
    /// The path or URL of the outermost catalog that the source comes from, for [`Error::catalog`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) catalog: Option<String>,
    /// The source's name in that catalog, for [`Error::entry`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) entry: Option<String>,
    /// How far it is trusted, and the storage options that its catalog hands down.
    #[serde(skip_serializing_if = "Access::is_plain")]
    pub access: Access,
    /// The entry's `cache` blocks, as Intake writes them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cache: Vec<Value>,
}

impl SourceConfig {
    /// A source at a path, a URL or a glob.
    pub fn path(path: impl AsRef<Path>) -> Self {
        Self::default().arg("path", path.as_ref().to_string_lossy())
    }

    /// Names the driver.
    #[must_use]
    pub fn driver(self, name: impl Into<String>) -> Self {
        Self { driver: Some(name.into()), ..self }
    }

    /// Sets an argument. `path` and `urlpath` are one argument, so each replaces the other.
    #[must_use]
    pub fn arg(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        let name = name.into();
        match name.as_str() {
            "path" => self.args.shift_remove("urlpath"),
            "urlpath" => self.args.shift_remove("path"),
            _ => None,
        };
        self.args.insert(name, value.into());
        self
    }

    /// Trusts a remote catalog as if it were local: it may read the environment, and say where
    /// credentials go and where the cache lies.
    #[must_use]
    pub fn trusted(self) -> Self {
        Self { access: Access::trusting(), ..self }
    }

    /// The arguments with their secrets masked, for showing.
    pub fn shown_args(&self) -> Mapping {
        let mut args = self.args.clone();
        redact_arguments(&mut args);
        args
    }

    /// Sets several arguments.
    #[must_use]
    pub fn with_args(self, args: &Mapping) -> Self {
        args.iter().fold(self, |config, (name, value)| config.arg(name, value.clone()))
    }

    /// Adds the catalog and entry to an error, if the source comes from one.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let error = error.with_entry(self.catalog.as_deref(), self.entry.as_deref());
        error.at(self.origin.as_deref().unwrap_or_default())
    }

    /// What a read's errors name: the catalog and entry, or else the path.
    pub fn place_or_path(&self) -> &str {
        self.origin.as_deref().or(self.path_text()).unwrap_or_default()
    }

    /// The path as it is written, under either of its names.
    pub(crate) fn path_value(&self) -> Option<&Value> {
        self.args.get("path").or(self.args.get("urlpath"))
    }

    /// The path, unless it is a list.
    pub(crate) fn path_text(&self) -> Option<&str> {
        self.path_value().and_then(Value::as_str)
    }
}

impl std::fmt::Debug for SourceConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SourceConfig")
            .field("driver", &self.driver)
            .field("args", &self.shown_args())
            .field("base", &self.base.as_deref().map(redact))
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}
