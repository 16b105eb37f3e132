//! S3, GCS and Azure. `object_store` finds credentials, addresses and signs requests, and reads
//! listings. The replies with data are read by the code that reads a web server's.

mod aws_host;
mod azure;
mod bridge;
mod build;
mod connection;
mod gcs;
mod invalid_keys;
mod profile;
mod s3;
mod s3_arguments;
mod token;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use http::Extensions;
use object_store::GetOptions;
use object_store::list::PaginatedListOptions;
use tokio::sync::OnceCell;

use self::bridge::{Signed, convert_error};
use self::build::{Bucket, build, build_with_identity};
use self::connection::{Connection, StoreConfig};
use super::http_client;
use super::request_error::RequestError;
use super::transport::{Fetch, Page, Reply, Transport, store_path};
use crate::access::Settings;
use crate::location::Server;
use crate::options::Layer;
use crate::{Error, Location, PerProcess};

const MAX_KEPT_STORES: usize = 256;

/// The stores are kept for the whole process, so that a new source need not fetch a token or find a
/// region again.
static STORES: LazyLock<PerProcess<HashMap<StoreConfig, Arc<dyn Bucket>>>> =
    LazyLock::new(PerProcess::default);

/// Holds the store that signs with the machine's identity, or `None` if the machine has none.
type IdentitySearch = OnceCell<Option<Arc<dyn Bucket>>>;

/// The transport for one bucket or container.
pub(super) struct Cloud {
    connection: Connection,
    /// The version of the object that the URL names.
    version: Option<String>,
    with_identity: PerProcess<Arc<IdentitySearch>>,
}

impl Cloud {
    pub(super) fn new(at: &Location, server: &Server, settings: &Settings) -> crate::Result<Self> {
        let bucket = match Layer::of(&server.scheme) {
            Layer::Azure => server.authority.split('@').next().unwrap_or_default(),
            _ => &server.authority,
        };
        let is_valid = |c: u8| c.is_ascii_alphanumeric() || b"-_.:$".contains(&c);
        if !bucket.bytes().all(is_valid) || bucket.trim_matches('.').is_empty() {
            let reason =
                "the bucket's name is missing, or holds a wildcard or another odd character";
            return Err(Error::invalid(at, reason));
        }
        let connection = match Layer::of(&server.scheme) {
            Layer::S3 => s3::connect(at, bucket, settings),
            Layer::Gcs => gcs::connect(at, bucket, settings),
            _ => azure::connect(at, bucket, server, settings),
        };
        Ok(Self {
            connection: connection?,
            version: server.object_version(),
            with_identity: PerProcess::default(),
        })
    }

    async fn bucket(&self) -> Result<Arc<dyn Bucket>, RequestError> {
        let known = STORES.lock().get(&self.connection.store_config).cloned();
        match known {
            Some(bucket) => Ok(bucket),
            None => self.rebuild(self.connection.store_config.clone()).await,
        }
    }

    async fn rebuild(
        &self,
        mut store_config: StoreConfig,
    ) -> Result<Arc<dyn Bucket>, RequestError> {
        let mut bucket = match store_config.identities.is_empty() || store_config.is_anonymous() {
            true => build(&store_config, self.connection.uses_metadata_service).await?,
            false => self.bucket_with_identity().await?,
        };
        // As in gcsfs, public data needs no option.
        if bucket.is_none() && store_config.layer == Layer::Gcs {
            store_config.set_anonymous();
            bucket = build(&store_config, false).await?;
        }
        let bucket = bucket
            .ok_or_else(|| RequestError::Denied(no_credentials(store_config.layer).into()))?;
        self.keep(bucket.clone());
        Ok(bucket)
    }

    /// The search can wait for a metadata service and start a program, so all requests share one.
    async fn bucket_with_identity(&self) -> Result<Option<Arc<dyn Bucket>>, RequestError> {
        let found = self.with_identity.lock().clone();
        found.get_or_try_init(|| build_with_identity(&self.connection.store_config)).await.cloned()
    }

    fn keep(&self, bucket: Arc<dyn Bucket>) {
        let mut stores = STORES.lock();
        if stores.len() >= MAX_KEPT_STORES {
            stores.clear();
        }
        stores.insert(self.connection.store_config.clone(), bucket);
    }

    /// Runs a request. It is run once more if the server names the bucket's true region, or refuses
    /// a store that has the machine's identity to turn to.
    async fn with_bucket<T, F: Future<Output = Result<T, RequestError>>>(
        &self,
        request: impl Fn(Arc<dyn Bucket>) -> F,
    ) -> Result<T, RequestError> {
        let store_config = &self.connection.store_config;
        let refusal = match request(self.bucket().await?).await {
            Err(RequestError::Refused(refusal)) => refusal,
            other => return other,
        };
        if let Some(region) = &refusal.region
            && self.connection.follows_region
            && refusal.is_wrong_region()
        {
            let mut moved = store_config.clone();
            moved.set_region(region);
            return request(self.rebuild(moved).await?).await;
        }
        if refusal.is_denial()
            && store_config.is_anonymous()
            && let Some(bucket) = self.bucket_with_identity().await?
        {
            let outcome = request(bucket.clone()).await;
            // An identity without rights here would also be refused what is public.
            if outcome.as_ref().err().is_none_or(|it| it.is_missing() && !it.is_denial()) {
                self.keep(bucket);
            }
            return outcome;
        }
        Err(RequestError::Refused(refusal))
    }

    fn extensions(&self) -> Extensions {
        let mut extensions = Extensions::new();
        extensions.insert(self.connection.headers.clone());
        extensions
    }
}

fn no_credentials(layer: Layer) -> &'static str {
    if layer == Layer::S3 { s3::NO_CREDENTIALS } else { azure::NO_CREDENTIALS }
}

#[async_trait]
impl Transport for Cloud {
    async fn get(&self, key: &str, fetch: Fetch) -> Result<Reply, RequestError> {
        // Azure has no ranges that count from the end.
        if self.connection.store_config.layer == Layer::Azure && matches!(fetch, Fetch::Suffix(_)) {
            return Err(RequestError::RangeIgnored);
        }
        let path = &store_path(key)?;
        let fetch = &fetch;
        self.with_bucket(|bucket| async move {
            let signed = Signed::default();
            let mut extensions = self.extensions();
            extensions.insert(signed.clone());
            let options = GetOptions::new()
                .with_head(matches!(fetch, Fetch::Head))
                .with_range(fetch.range())
                .with_version(self.version.clone())
                .with_extensions(extensions);
            let failure = bucket.get_opts(path, options).await.err().map(convert_error);
            let request = signed.take().ok_or(failure.unwrap_or(RequestError::RangeIgnored))?;
            let response = self.connection.store_config.network.send(request).await?;
            if azure::is_folder(response.headers()) {
                return Err(RequestError::Folder);
            }
            let mut reply = http_client::reply(response)?;
            // A range holds the stored bytes, whatever encoding the object is labelled with.
            reply.encoding.take_if(|_| reply.part_start.is_some());
            // A listing formats the time differently, so only the ETag is compared.
            reply.stamp.modified.take_if(|_| reply.stamp.tag.is_some());
            Ok(reply)
        })
        .await
    }

    async fn list(
        &self,
        mut prefix: &str,
        deep: bool,
        page: Option<String>,
    ) -> Result<Page, RequestError> {
        // Azure's client drops a name that equals the prefix.
        if self.connection.store_config.layer == Layer::Azure {
            prefix = prefix.strip_suffix(|last| last != '/').unwrap_or(prefix);
        }
        let page = &page;
        self.with_bucket(|bucket| async move {
            let options = PaginatedListOptions {
                delimiter: (!deep).then_some("/".into()),
                page_token: page.clone(),
                extensions: self.extensions(),
                ..PaginatedListOptions::default()
            };
            let listed =
                bucket.list_paginated(Some(prefix).filter(|prefix| !prefix.is_empty()), options);
            listed.await.map(|page| Page::of(page.result, page.page_token)).map_err(convert_error)
        })
        .await
    }

    fn endpoint(&self) -> String {
        self.connection.endpoint.clone()
    }

    /// GCS lists the stored size of an object that is labelled as gzip, and serves it decompressed.
    /// The listing does not show the label.
    fn lists_true_sizes(&self) -> bool {
        self.connection.store_config.layer != Layer::Gcs
    }

    fn hint(&self) -> &str {
        &self.connection.hint
    }
}
