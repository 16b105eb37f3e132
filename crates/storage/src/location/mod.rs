mod parse;

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use crate::options::Layer;
use crate::secrets::without_signature;
use crate::{Error, Result, redact};

/// Where a file or a folder lies, or a pattern for several: a path, a URL, or a member of an archive.
///
/// Locations sort in text order, and display without their secrets.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// What the path starts from, unless it is this machine's file system.
    root: Option<Arc<Root>>,
    path: OsString,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Root {
    Server(Server),
    Archive(Format, Location),
}

/// A URL without its path.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Server {
    pub(crate) scheme: String,
    /// A bucket, or a host with any user information and port.
    pub(crate) authority: String,
    /// The query with its question mark, or else nothing. In an object store, it names a version.
    pub(crate) query: String,
    /// The name of the layer that keeps copies, if there is one.
    pub(crate) cache: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Format {
    Zip,
    Tar,
    /// One compressed file.
    Packed,
}

impl Format {
    const ALL: [Self; 3] = [Self::Zip, Self::Tar, Self::Packed];

    fn scheme(self) -> &'static str {
        match self {
            Self::Zip => "zip",
            Self::Tar => "tar",
            Self::Packed => "unpack",
        }
    }
}

impl Server {
    pub(crate) fn is_http(&self) -> bool {
        matches!(self.scheme.as_str(), "http" | "https")
    }

    /// The text after which an object store's URL names a version, as fsspec's file systems spell it.
    fn version_marker(&self) -> Option<&'static str> {
        match Layer::of(&self.scheme) {
            Layer::S3 => Some("?versionId="),
            Layer::Gcs => Some("?generation="),
            Layer::Azure => Some("?versionid="),
            _ => None,
        }
    }

    /// The version of an object that the URL names.
    pub(crate) fn object_version(&self) -> Option<String> {
        let version = self.query.strip_prefix(self.version_marker()?)?;
        Some(percent_decode_str(version).decode_utf8_lossy().into_owned())
    }

    /// The user information of a web address, and the rest of the authority.
    pub(crate) fn split_user(&self) -> (Option<&str>, &str) {
        let parts = self.authority.rsplit_once('@').filter(|_| self.is_http());
        parts.map_or((None, &self.authority), |(user, host)| (Some(user), host))
    }

    /// The same text for all URLs on one host or in one bucket.
    pub(crate) fn origin(&self) -> String {
        let host = self.split_user().1;
        let host = if self.is_http() { host.to_ascii_lowercase() } else { host.to_owned() };
        format!("{}://{host}", self.scheme)
    }
}

impl Location {
    /// The path on this machine, if the location is a plain local one.
    pub fn as_path(&self) -> Option<&Path> {
        self.root.is_none().then(|| self.path())
    }

    /// Whether it lies within an archive.
    pub fn is_member(&self) -> bool {
        matches!(self.root(), Some(Root::Archive(..)))
    }

    /// Whether reading it takes the network.
    pub fn is_remote(&self) -> bool {
        self.outermost().root.is_some()
    }

    /// The location itself or, for a member, the file that holds it.
    pub fn outermost(&self) -> &Self {
        match self.root() {
            Some(Root::Archive(_, archive)) => archive.outermost(),
            _ => self,
        }
    }

    /// The last part of the location.
    pub fn name(&self) -> Cow<'_, str> {
        self.path().file_name().unwrap_or_default().to_string_lossy()
    }

    /// The name without its last extension.
    pub fn stem(&self) -> Cow<'_, str> {
        self.path().file_stem().unwrap_or_default().to_string_lossy()
    }

    /// Whether the name ends in a dot and `extension`, in any letter case.
    pub fn has_extension(&self, extension: &str) -> bool {
        self.path().extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
    }

    /// The folder that holds this location.
    pub fn parent(&self) -> Option<Self> {
        let parent = self.with_path(self.path().parent()?);
        match self.root() {
            // An object's version says nothing of its neighbours.
            Some(Root::Server(server)) if server.object_version().is_some() => {
                Some(parent.with_server(|server| server.query.clear()))
            }
            _ => Some(parent),
        }
    }

    /// A location below this folder.
    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        self.with_path(self.path().join(name))
    }

    /// As [`join`](Self::join), for a path that is spelled as it is where the file lies. It is the
    /// reverse of [`unescape`](Self::unescape).
    #[must_use]
    pub fn child(&self, path: impl AsRef<OsStr>) -> Self {
        let path = path.as_ref();
        match self.root() {
            Some(Root::Server(server)) if server.is_http() => {
                let text = path.to_string_lossy();
                let escaped = text.replace('%', "%25").replace('?', "%3F").replace('#', "%23");
                self.join(&escaped.replace('\\', "%5C"))
            }
            _ => self.with_path(self.path().join(path)),
        }
    }

    /// The path from `folder` down to this location, if it lies within that.
    pub fn below(&self, folder: &Self) -> Option<Cow<'_, str>> {
        let rest =
            self.path().strip_prefix(folder.path()).ok().filter(|_| self.root == folder.root);
        rest.map(Path::to_string_lossy)
    }

    /// A part of this location's path as it is spelled where the file lies. In a web address, that
    /// means without its percent-encoding. Use it wherever a name becomes data.
    pub fn unescape<'a>(&self, part: &'a str) -> Cow<'a, str> {
        match self.root() {
            Some(Root::Server(server)) if server.is_http() => {
                percent_decode_str(part).decode_utf8().unwrap_or(part.into())
            }
            _ => part.into(),
        }
    }

    /// This location as seen from `folder`. An absolute one stays as it is.
    #[must_use]
    pub fn relative_to(&self, folder: &Self) -> Self {
        match (self.root(), folder.root()) {
            (Some(Root::Server(_)), _) => self.clone(),
            (Some(Root::Archive(..)), _) => {
                self.with_outermost(self.outermost().relative_to(folder))
            }
            (None, _) if self.path().is_absolute() => self.clone(),
            (None, None) => folder.path().join(self.path()).into(),
            (None, Some(Root::Server(server))) => {
                let below = format!("{}/{}", folder.key(), self.key());
                Self::on_server(Server::clone(server), &below)
            }
            (None, Some(Root::Archive(..))) => {
                folder.with_path(normalized(&format!("{}/{}", folder.key(), self.key())))
            }
        }
    }

    /// The same location, whatever the working directory becomes. Links are not resolved.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the working directory is needed and cannot be found.
    pub fn absolute(&self) -> Result<Self> {
        match self.outermost().as_path().map(std::path::absolute) {
            Some(path) => {
                Ok(self.with_outermost(path.map_err(|e| Error::from_io(self, e))?.into()))
            }
            None => Ok(self.clone()),
        }
    }

    /// The same data, read from a copy in the cache if it is remote.
    #[must_use]
    pub fn cached(&self) -> Self {
        self.with_server(|server| server.cache = server.cache.or(Some("simplecache")))
    }

    /// The same data, read where it lies.
    #[must_use]
    pub fn uncached(&self) -> Self {
        self.with_server(|server| server.cache = None)
    }

    /// The location without the parts that vary between uses of the same data: a cache layer, and a
    /// signature in the query.
    #[must_use]
    pub fn stable(&self) -> Self {
        self.uncached().with_server(|server| server.query = without_signature(&server.query))
    }

    /// The location without a web address's user information and query.
    #[must_use]
    pub fn anonymous(&self) -> Self {
        self.with_server(|server| {
            server.authority = server.split_user().1.to_owned();
            server.query.clear();
        })
    }

    /// The text that [`parse`](Self::parse) turns back into this location, with any secret in it.
    /// It is for configurations; never show it.
    pub fn to_full_text(&self) -> String {
        let path = self.key();
        match self.root() {
            None => path.into_owned(),
            Some(Root::Server(Server { scheme, authority, query, cache })) => {
                let layer = cache.map(|name| format!("{name}::")).unwrap_or_default();
                format!("{layer}{scheme}://{authority}/{path}{query}")
            }
            Some(Root::Archive(format, archive)) => {
                format!("{}://{path}::{}", format.scheme(), archive.to_full_text())
            }
        }
    }

    pub(crate) fn root(&self) -> Option<&Root> {
        self.root.as_deref()
    }

    /// The server that holds the location, or the archive around it.
    pub(crate) fn server(&self) -> Option<&Server> {
        match self.outermost().root()? {
            Root::Server(server) => Some(server),
            Root::Archive(..) => None,
        }
    }

    /// The path. On a server or in an archive, it has no leading slash.
    pub(crate) fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    /// The path within the bucket, the host or the archive; or else the local path.
    pub fn key(&self) -> Cow<'_, str> {
        self.path.to_string_lossy()
    }

    pub(crate) fn with_path(&self, path: impl Into<OsString>) -> Self {
        Self { root: self.root.clone(), path: path.into() }
    }

    /// The top folder of the archive at this location.
    pub(crate) fn inside(&self, format: Format) -> Self {
        Self { root: Some(Root::Archive(format, self.clone()).into()), path: OsString::new() }
    }

    /// Whether the location is `prefix` or lies below it, however a server reads its path.
    pub(crate) fn is_within(&self, prefix: &Self) -> bool {
        let file = self.outermost();
        let prefix = prefix.outermost();
        let decoded = percent_decode_str(&file.key())
            .decode_utf8_lossy()
            .replace(['\\', ';'], "/")
            .replace(char::is_control, "");
        file.server().zip(prefix.server()).is_some_and(|(a, b)| a.origin() == b.origin())
            && file.path().starts_with(prefix.path())
            && Path::new(&decoded).components().all(|part| part != Component::ParentDir)
    }

    fn with_outermost(&self, outermost: Self) -> Self {
        match self.root() {
            Some(Root::Archive(format, archive)) => {
                archive.with_outermost(outermost).inside(*format).with_path(&self.path)
            }
            _ => outermost,
        }
    }

    fn with_server(&self, change: impl FnOnce(&mut Server)) -> Self {
        let Some(mut server) = self.server().cloned() else { return self.clone() };
        change(&mut server);
        let path = self.outermost().path.clone();
        self.with_outermost(Self { root: Some(Root::Server(server).into()), path })
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        Self { root: None, path: path.into() }
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Self { root: None, path: path.into() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.root {
            None => self.path.display().fmt(f),
            Some(_) => redact(&self.to_full_text()).fmt(f),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Location({self})")
    }
}

/// Removes empty components and resolves `.` and `..`, which joining `CATALOG_DIR` leaves behind. A
/// trailing slash stays.
pub(crate) fn normalized(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.extend((path.ends_with('/') && !parts.is_empty()).then_some(""));
    parts.join("/")
}
