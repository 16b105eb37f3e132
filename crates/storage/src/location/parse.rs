//! Paths, URLs and fsspec's chains, as users write them.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::{Format, Location, Root, Server, normalized};
use crate::{Error, Result, redact};

const CACHE_LAYERS: [&str; 2] = ["simplecache", "filecache"];
/// In fsspec these layers keep the blocks that were read. They are accepted and ignored.
const BLOCK_CACHES: [&str; 2] = ["blockcache", "cached"];
const MAX_LAYERS: usize = 8;

impl Location {
    /// Reads a path, which may start with `~/`; a URL; or a chain of layers that ends in one of
    /// those, such as `simplecache::zip://day/*.npy::https://host/all.zip`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidLocation`] if the text is empty or malformed.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_chain(text, MAX_LAYERS).map_err(|reason| match text {
            "" => Error::invalid("''", reason),
            _ => Error::invalid(redact(text), reason),
        })
    }

    fn parse_chain(text: &str, layers_left: usize) -> std::result::Result<Self, String> {
        let inner = |rest| match layers_left.checked_sub(1) {
            Some(left) => Self::parse_chain(rest, left),
            None => Err(format!("a chain may have {MAX_LAYERS} layers")),
        };
        let format_of = |name| Format::ALL.into_iter().find(|format| format.scheme() == name);
        if let Some((layer, rest)) = text.split_once("::") {
            let (name, member) = layer.split_once("://").unwrap_or((layer, ""));
            if let Some(format) = format_of(name) {
                return Ok(inner(rest)?.inside(format).with_path(normalized(member)));
            } else if let Some(cache) = CACHE_LAYERS.into_iter().find(|known| *known == name) {
                return Ok(inner(rest)?.with_server(|server| server.cache = Some(cache)));
            } else if BLOCK_CACHES.contains(&name) {
                return inner(rest);
            } else if is_scheme(layer) && rest.contains("://") {
                return Err(format!(
                    "unknown layer '{layer}' (valid: simplecache, filecache, blockcache, zip, tar)"
                ));
            }
        }
        match text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
            _ if text.is_empty() => Err("the path is empty".into()),
            None => Ok(local(text).into()),
            Some(("file", rest)) => Ok(from_file_url(rest).into()),
            Some((scheme, _)) if format_of(scheme).is_some() => {
                Err(format!("name the archive too, as in {scheme}://member::archive.{scheme}"))
            }
            Some((scheme, rest)) => {
                let scheme = scheme.to_ascii_lowercase();
                let end = rest.find(['/', '?', '#', '\\']).unwrap_or(rest.len());
                let authority = rest[..end].to_owned();
                let path = &rest[end..];
                let server = Server { scheme, authority, query: String::new(), cache: None };
                match server.is_http() {
                    true if end == 0 => Err("the host is missing".into()),
                    _ => Ok(Self::on_server(server, path)),
                }
            }
        }
    }

    /// In a web address, `path` may go on with a query and a fragment. In an object store, it may go
    /// on with a version.
    pub(super) fn on_server(mut server: Server, mut path: &str) -> Self {
        if server.is_http() {
            path = path.split('#').next().unwrap_or_default();
        }
        let query_start = if server.is_http() { Some("?") } else { server.version_marker() };
        if let Some(at) = query_start.and_then(|start| path.find(start)) {
            server.query = path[at..].to_owned();
            path = &path[..at];
        }
        // A signature covers the path as it is, and a proxy's path may hold another URL.
        let is_exact = server.is_http()
            && (path.contains("://") || server.query.to_ascii_lowercase().contains("signature="));
        let path = match is_exact {
            true => path.strip_prefix('/').unwrap_or(path).to_owned(),
            false => normalized(path),
        };
        Self { root: Some(Root::Server(server).into()), path: path.into() }
    }
}

fn is_scheme(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

fn local(path: &str) -> PathBuf {
    match path.strip_prefix("~/").and_then(|rest| Some((std::env::home_dir()?, rest))) {
        Some((home, rest)) => home.join(rest),
        None => path.into(),
    }
}

/// fsspec takes the path as it is, and `Path.as_uri()` encodes it, so both forms are in use.
fn from_file_url(rest: &str) -> PathBuf {
    let rest = rest.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(rest);
    let written = local(rest);
    let mut encoded = written.ancestors().filter(|path| is_encoded(path));
    match encoded.next().is_some_and(|deepest| !deepest.exists()) {
        true => local(&percent_decode_str(rest).decode_utf8_lossy()),
        false => written,
    }
}

fn is_encoded(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'%'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Location {
        Location::parse(text).unwrap()
    }

    #[test]
    fn every_form_has_one_text_that_parses_to_itself() {
        for (written, text) in [
            ("file:///a/b.npy", "/a/b.npy"),
            ("file:///a%20b/*.npy", "/a b/*.npy"),
            ("odd::name.npy", "odd::name.npy"),
            ("S3://b/cat//../a #1?.npy", "s3://b/a #1?.npy"),
            ("https://u:p@h/a//b.csv?x=1#top", "https://u:p@h/a/b.csv?x=1"),
            ("http://h/a//b?Signature=1", "http://h/a//b?Signature=1"),
            ("http://[::1]:80/a", "http://[::1]:80/a"),
            ("simplecache://::http://h/a", "simplecache::http://h/a"),
            ("filecache::zip://*.nc::gs://b/z", "zip://*.nc::filecache::gs://b/z"),
            ("simplecache::tar://./x::file:///a.tgz", "tar://x::/a.tgz"),
        ] {
            assert_eq!(parsed(written).to_full_text(), text);
            assert_eq!(parsed(text), parsed(written));
        }
    }

    #[test]
    fn a_relative_path_follows_its_folder_anywhere() {
        for (path, folder, text) in [
            ("../a.npy", "s3://b/x/y", "s3://b/x/a.npy"),
            ("a.csv?v=1", "http://h/x/", "http://h/x/a.csv?v=1"),
            ("zip://m::a.zip", "s3://b/x", "zip://m::s3://b/x/a.zip"),
            (".//a.npy", "zip://d::/z.zip", "zip://d/a.npy::/z.zip"),
            ("/a.npy", "s3://b/x", "/a.npy"),
        ] {
            assert_eq!(parsed(path).relative_to(&parsed(folder)).to_full_text(), text);
        }
    }

    #[test]
    fn a_prefix_ends_at_a_border_and_cannot_be_left() {
        let prefix = parsed("https://lab.org/cats");
        assert!(parsed("simplecache::https://LAB.org/cats/a.yaml").is_within(&prefix));
        for other in [
            "https://lab.org.evil.example/cats/a",
            "https://lab.org@evil.example/cats/a",
            "https://lab.org/cats2/a",
            "https://lab.org/cats/../a",
            "https://lab.org/cats/%2e%2E/a",
            "https://lab.org/cats/../a?Signature=",
            "http://lab.org/cats/a",
        ] {
            assert!(!parsed(other).is_within(&prefix), "{other}");
        }
    }
}
