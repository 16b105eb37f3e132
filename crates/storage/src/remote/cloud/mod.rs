//! S3, GCS and Azure. `object_store` finds credentials, addresses and signs requests, and reads
//! listings. The replies with data are read by the code that reads a web server's.

mod azure;
mod bridge;
mod connection;
mod gcs;
mod invalid_keys;
mod profile;
mod s3;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use http::Extensions;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{GetOptions, ObjectStore, RetryConfig};
use tokio::time::timeout;

use self::bridge::{Bridge, Signed, convert_error};
use self::connection::{Connection, StoreConfig};
use super::http_client;
use super::request_error::RequestError;
use super::transport::{Fetch, Page, Reply, Transport, store_path};
use crate::access::Settings;
use crate::location::Server;
use crate::options::Layer;
use crate::{Error, Location, PerProcess};

/// How long the instance metadata service has to answer. Outside a cloud it never does.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_KEPT_STORES: usize = 256;

/// The stores are kept for the whole process, so that a new source need not fetch a token or find a
/// region again.
static STORES: LazyLock<PerProcess<HashMap<StoreConfig, Arc<dyn Bucket>>>> =
    LazyLock::new(PerProcess::default);

trait Bucket: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Bucket for T {}

/// The transport for one bucket or container.
pub(super) struct Cloud(Connection);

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
        connection.map(Self)
    }

    async fn bucket(&self) -> Result<Arc<dyn Bucket>, RequestError> {
        let known = STORES.lock().get(&self.0.store_config).cloned();
        match known {
            Some(bucket) => Ok(bucket),
            None => self.rebuild(self.0.store_config.clone()).await,
        }
    }

    async fn rebuild(
        &self,
        mut store_config: StoreConfig,
    ) -> Result<Arc<dyn Bucket>, RequestError> {
        let bucket =
            match (build(&store_config, self.0.uses_metadata_service).await?, store_config.layer) {
                (Some(bucket), _) => Some(bucket),
                // As in gcsfs, public data needs no option.
                (None, Layer::Gcs) => {
                    store_config.set_anonymous();
                    build(&store_config, false).await?
                }
                (None, _) => None,
            };
        let bucket = bucket
            .ok_or_else(|| RequestError::Denied(no_credentials(store_config.layer).into()))?;
        let mut stores = STORES.lock();
        if stores.len() >= MAX_KEPT_STORES {
            stores.clear();
        }
        stores.insert(self.0.store_config.clone(), bucket.clone());
        Ok(bucket)
    }

    /// Runs a request, and once more if the server names the bucket's true region.
    async fn in_region<T, F: Future<Output = Result<T, RequestError>>>(
        &self,
        request: impl Fn(Arc<dyn Bucket>) -> F,
    ) -> Result<T, RequestError> {
        let result = request(self.bucket().await?).await;
        match &result {
            Err(RequestError::Refused(refusal))
                if self.0.follows_region
                    && refusal.is_wrong_region()
                    && refusal.region.is_some() =>
            {
                let mut moved = self.0.store_config.clone();
                moved.set("region", refusal.region.clone());
                request(self.rebuild(moved).await?).await
            }
            _ => result,
        }
    }

    fn extensions(&self) -> Extensions {
        let mut extensions = Extensions::new();
        extensions.insert(self.0.headers.clone());
        extensions
    }
}

fn no_credentials(layer: Layer) -> &'static str {
    if layer == Layer::S3 { s3::NO_CREDENTIALS } else { azure::NO_CREDENTIALS }
}

/// Builds a store. It gives `None` if the credentials were to come from the instance metadata
/// service, and that has none.
async fn build(
    store_config: &StoreConfig,
    uses_metadata_service: bool,
) -> Result<Option<Arc<dyn Bucket>>, RequestError> {
    // The three builders have the same methods, but no common trait.
    macro_rules! build {
        ($builder:ty) => {{
            let mut builder = <$builder>::new()
                .with_http_connector(Bridge(store_config.network.clone()))
                .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
            for (name, value) in &store_config.settings {
                builder = builder.with_config(name.parse().map_err(convert_error)?, value);
            }
            // The cause is dropped because it may quote a key.
            let malformed =
                |_| RequestError::Denied("the credentials are unreadable or malformed".into());
            let store = builder.build().map_err(malformed)?;
            let find = || timeout(METADATA_TIMEOUT, store.credentials().get_credential());
            let is_usable = !uses_metadata_service || matches!(find().await, Ok(Ok(_)));
            Ok(is_usable.then(|| Arc::new(store) as Arc<dyn Bucket>))
        }};
    }
    match store_config.layer {
        Layer::S3 => build!(AmazonS3Builder),
        Layer::Gcs => build!(GoogleCloudStorageBuilder),
        _ => build!(MicrosoftAzureBuilder),
    }
}

#[async_trait]
impl Transport for Cloud {
    async fn get(&self, key: &str, fetch: Fetch) -> Result<Reply, RequestError> {
        // Azure has no ranges that count from the end.
        if self.0.store_config.layer == Layer::Azure && matches!(fetch, Fetch::Suffix(_)) {
            return Err(RequestError::RangeIgnored);
        }
        let path = &store_path(key)?;
        let fetch = &fetch;
        self.in_region(|bucket| async move {
            let signed = Signed::default();
            let mut extensions = self.extensions();
            extensions.insert(signed.clone());
            let options = GetOptions::new()
                .with_head(matches!(fetch, Fetch::Head))
                .with_range(fetch.range())
                .with_extensions(extensions);
            let failure = bucket.get_opts(path, options).await.err().map(convert_error);
            let request = signed.take().ok_or(failure.unwrap_or(RequestError::RangeIgnored))?;
            let mut reply = http_client::reply(self.0.store_config.network.send(request).await?)?;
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
        if self.0.store_config.layer == Layer::Azure {
            prefix = prefix.strip_suffix(|last| last != '/').unwrap_or(prefix);
        }
        let page = &page;
        self.in_region(|bucket| async move {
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
        self.0.endpoint.clone()
    }

    fn hint(&self) -> &str {
        self.0.hint
    }
}
