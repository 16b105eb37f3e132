//! One attempt at one request. Retries, versions and the cache are built on top of this.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use chrono::DateTime;
use futures_util::stream::BoxStream;
use object_store::GetRange;
use serde::{Deserialize, Serialize};

use super::request_error::RequestError;
use crate::fingerprint::has_settled;

#[async_trait]
pub(super) trait Transport: Send + Sync {
    async fn get(&self, key: &str, fetch: Fetch) -> Result<Reply, RequestError>;

    /// Lists one page of the keys that start with `prefix`, and perhaps some others. If `deep` is
    /// set it gives the files at any depth, and otherwise the files and folders up to the next
    /// slash.
    async fn list(
        &self,
        prefix: &str,
        deep: bool,
        page: Option<String>,
    ) -> Result<Page, RequestError>;

    /// The settings besides the URL that identify the server. They are part of cache keys.
    fn endpoint(&self) -> String;

    /// Whether a file has the size that a listing gives it.
    fn lists_true_sizes(&self) -> bool {
        true
    }

    /// The advice to show when access is denied.
    fn hint(&self) -> &str;
}

#[derive(Clone, Debug)]
pub(super) enum Fetch {
    Head,
    Part(Range<u64>),
    /// This many of the last bytes.
    Suffix(u64),
    Whole,
}

impl Fetch {
    pub(super) fn range(&self) -> Option<GetRange> {
        match self {
            Self::Part(range) => Some(GetRange::Bounded(range.clone())),
            Self::Suffix(len) => Some(GetRange::Suffix(*len)),
            Self::Head | Self::Whole => None,
        }
    }
}

pub(super) struct Reply {
    pub(super) stamp: VersionStamp,
    /// Where the body starts, if the server says that it is a part.
    pub(super) part_start: Option<u64>,
    pub(super) encoding: Option<String>,
    pub(super) body: BoxStream<'static, Result<Bytes, RequestError>>,
}

/// What a server says of a file's version.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct VersionStamp {
    pub(super) tag: Option<String>,
    pub(super) modified: Option<String>,
    pub(super) size: Option<u64>,
}

#[derive(Default)]
pub(super) struct Page {
    pub(super) entries: Vec<Entry>,
    pub(super) next: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) key: String,
    /// The file's version, or `None` for a folder.
    pub(super) stamp: Option<VersionStamp>,
}

impl VersionStamp {
    /// An ETag without decoration. Stores quote it in some replies and not in others, and proxies
    /// add `W/` or `-gzip`.
    pub(super) fn plain_tag(tag: &str) -> String {
        let tag = tag.trim_start_matches("W/").trim_matches('"');
        tag.strip_suffix("-gzip").unwrap_or(tag).to_owned()
    }

    pub(super) fn contradicts(&self, other: &Self) -> bool {
        fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> Option<bool> {
            a.as_ref().zip(b.as_ref()).map(|(a, b)| a != b)
        }
        differ(&self.size, &other.size) == Some(true)
            || differ(&self.tag, &other.tag).or(differ(&self.modified, &other.modified))
                == Some(true)
    }

    /// Whether a change could leave the stamp as it is: it has no ETag, and its date is missing or
    /// has only just passed.
    pub(super) fn is_weak(&self) -> bool {
        let is_settled = |text: &str| {
            let date = DateTime::parse_from_rfc2822(text).or(DateTime::parse_from_rfc3339(text));
            date.is_ok_and(|date| has_settled(date.into()))
        };
        self.tag.is_none() && !self.modified.as_deref().is_some_and(is_settled)
    }

    pub(super) fn version(&self) -> String {
        self.tag.clone().unwrap_or_else(|| {
            let size = self.size.map(|size| size.to_string()).unwrap_or_default();
            format!("{size} {}", self.modified.as_deref().unwrap_or_default())
        })
    }
}

impl Page {
    pub(super) fn of(listed: object_store::ListResult, next: Option<String>) -> Self {
        let folders = listed.common_prefixes.into_iter();
        let folders = folders.map(|path| Entry { key: path.into(), stamp: None });
        let files = listed.objects.into_iter();
        let files = files.map(|object| Entry {
            stamp: Some(VersionStamp::from(&object)),
            key: object.location.into(),
        });
        Self { entries: folders.chain(files).collect(), next }
    }
}

impl From<&object_store::ObjectMeta> for VersionStamp {
    fn from(meta: &object_store::ObjectMeta) -> Self {
        let tag = meta.e_tag.as_deref().map(Self::plain_tag);
        Self { tag, modified: Some(meta.last_modified.to_rfc3339()), size: Some(meta.size) }
    }
}

/// `Path::from` would encode the key, and so name another object.
pub(super) fn store_path(key: &str) -> Result<object_store::path::Path, RequestError> {
    object_store::path::Path::parse(key)
        .map_err(|_| RequestError::Unsupported("a key cannot hold control characters".into()))
}
