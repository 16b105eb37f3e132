//! A store that an embedder hands in.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use http::StatusCode;
use object_store::{GetOptions, ListResult, ObjectStore, ObjectStoreExt};

use super::http_client::cause;
use super::request_error::RequestError;
use super::transport::{Fetch, Page, Reply, Transport, VersionStamp, store_path};

pub(super) struct Mounted(pub(super) Arc<dyn ObjectStore>);

/// The store has done its own retries, so none of these errors counts as transient.
fn convert_error(error: object_store::Error) -> RequestError {
    use object_store::Error as E;
    match error {
        E::NotFound { .. } => StatusCode::NOT_FOUND.into(),
        E::PermissionDenied { .. } | E::Unauthenticated { .. } => StatusCode::FORBIDDEN.into(),
        other => RequestError::Unusable(cause(&other)),
    }
}

#[async_trait]
impl Transport for Mounted {
    async fn get(&self, key: &str, fetch: Fetch) -> Result<Reply, RequestError> {
        let path = store_path(key)?;
        let range = fetch.range();
        let options =
            GetOptions::new().with_head(matches!(fetch, Fetch::Head)).with_range(range.clone());
        let got = match (self.0.get_opts(&path, options).await, &fetch) {
            (Ok(got), _) => got,
            // Stores have no error of their own for a range that starts past the end.
            (Err(error @ object_store::Error::Generic { .. }), Fetch::Part(range)) => {
                let is_past = self.0.head(&path).await.is_ok_and(|meta| meta.size <= range.start);
                return Err(if is_past {
                    StatusCode::RANGE_NOT_SATISFIABLE.into()
                } else {
                    convert_error(error)
                });
            }
            (Err(object_store::Error::NotSupported { .. }), Fetch::Suffix(_)) => {
                return Err(RequestError::RangeIgnored);
            }
            (Err(error), _) => return Err(convert_error(error)),
        };
        let stamp = VersionStamp::from(&got.meta);
        let part_start = range.map(|_| got.range.start);
        Ok(Reply {
            stamp,
            part_start,
            encoding: None,
            body: got.into_stream().map_err(convert_error).boxed(),
        })
    }

    async fn list(
        &self,
        prefix: &str,
        deep: bool,
        _: Option<String>,
    ) -> Result<Page, RequestError> {
        let folder = store_path(prefix.rsplit_once('/').unwrap_or_default().0)?;
        let listed = match deep {
            true => self.0.list(Some(&folder)).try_collect().await.map(|objects| ListResult {
                objects,
                common_prefixes: Vec::new(),
                extensions: Default::default(),
            }),
            false => self.0.list_with_delimiter(Some(&folder)).await,
        };
        Ok(Page::of(listed.map_err(convert_error)?, None))
    }

    fn endpoint(&self) -> String {
        self.0.to_string()
    }

    fn hint(&self) -> &str {
        "check the credentials of the store that was handed in"
    }
}
