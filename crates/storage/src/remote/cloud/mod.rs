//! S3, GCS and Azure. `object_store` finds credentials, addresses and signs requests, and reads
//! listings. The replies with data are read by the code that reads a web server's.

mod azure;
mod bridge;
mod gcs;
mod odd_keys;
mod profile;
mod s3;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use http::{Extensions, HeaderMap};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{GetOptions, ObjectStore, RetryConfig};
use tokio::time::timeout;

use self::bridge::{Bridge, Signed, fault};
use super::client::{self, Network};
use super::fault::Fault;
use super::transport::{Ask, Page, Reply, Transport, store_path};
use crate::access::Settings;
use crate::location::Server;
use crate::options::Layer;
use crate::{Error, Location, PerProcess};

/// How long the machine's metadata service has to answer. Off a cloud, nothing ever does.
const MACHINE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_KEPT_STORES: usize = 256;

/// Kept for the process, so that each new source need not fetch a token or find a region again.
static STORES: LazyLock<PerProcess<HashMap<Recipe, Arc<dyn Bucket>>>> =
    LazyLock::new(PerProcess::default);

trait Bucket: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Bucket for T {}

/// All that a store is built from.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Recipe {
    layer: Layer,
    /// Under `object_store`'s names.
    config: Vec<(&'static str, String)>,
    network: Network,
}

impl Recipe {
    fn set(&mut self, name: &'static str, value: impl Into<Option<String>>) {
        self.config.extend(value.into().map(|value| (name, value)));
    }

    fn set_anonymous(&mut self) {
        self.set("skip_signature", "true".to_owned());
    }
}

pub(super) struct Cloud {
    recipe: Recipe,
    /// Whether the credentials are to come from the machine's metadata service.
    asks_machine: bool,
    /// Whether the bucket may be followed to the region where it lies.
    may_move: bool,
    headers: HeaderMap,
    endpoint: String,
    hint: &'static str,
}

impl Cloud {
    pub(super) fn new(at: &Location, server: &Server, settings: &Settings) -> crate::Result<Self> {
        let bucket = match Layer::of(server) {
            Layer::Azure => server.authority.split('@').next().unwrap_or_default(),
            _ => &server.authority,
        };
        let is_valid = |c: u8| c.is_ascii_alphanumeric() || b"-_.:$".contains(&c);
        if !bucket.bytes().all(is_valid) || bucket.trim_matches('.').is_empty() {
            let reason =
                "the bucket's name is missing, or holds a wildcard or another odd character";
            return Err(Error::invalid(at, reason));
        }
        match Layer::of(server) {
            Layer::S3 => s3::connect(at, bucket, settings),
            Layer::Gcs => gcs::connect(at, bucket, settings),
            _ => azure::connect(at, bucket, server, settings),
        }
    }

    fn with(recipe: Recipe, endpoint: String, hint: &'static str) -> Self {
        Self {
            recipe,
            asks_machine: false,
            may_move: false,
            headers: HeaderMap::new(),
            endpoint,
            hint,
        }
    }

    async fn bucket(&self) -> Result<Arc<dyn Bucket>, Fault> {
        let known = STORES.lock().get(&self.recipe).cloned();
        match known {
            Some(bucket) => Ok(bucket),
            None => self.rebuild(self.recipe.clone()).await,
        }
    }

    async fn rebuild(&self, mut recipe: Recipe) -> Result<Arc<dyn Bucket>, Fault> {
        let bucket = match (build(&recipe, self.asks_machine).await?, recipe.layer) {
            (Some(bucket), _) => Some(bucket),
            // As in gcsfs, public data needs no option.
            (None, Layer::Gcs) => {
                recipe.set_anonymous();
                build(&recipe, false).await?
            }
            (None, _) => None,
        };
        let bucket = bucket.ok_or_else(|| Fault::Denied(no_credentials(recipe.layer).into()))?;
        let mut stores = STORES.lock();
        if stores.len() >= MAX_KEPT_STORES {
            stores.clear();
        }
        stores.insert(self.recipe.clone(), bucket.clone());
        Ok(bucket)
    }

    /// Runs a request, and once more if the server names the bucket's true region.
    async fn in_region<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        request: impl Fn(Arc<dyn Bucket>) -> F,
    ) -> Result<T, Fault> {
        let result = request(self.bucket().await?).await;
        match &result {
            Err(Fault::Refused(refusal))
                if self.may_move && refusal.is_wrong_region() && refusal.region.is_some() =>
            {
                let mut moved = self.recipe.clone();
                moved.set("region", refusal.region.clone());
                request(self.rebuild(moved).await?).await
            }
            _ => result,
        }
    }

    fn extensions(&self) -> Extensions {
        let mut extensions = Extensions::new();
        extensions.insert(self.headers.clone());
        extensions
    }
}

fn no_credentials(layer: Layer) -> &'static str {
    if layer == Layer::S3 { s3::NO_CREDENTIALS } else { azure::NO_CREDENTIALS }
}

/// `None` if the machine was to give credentials, and has none.
async fn build(recipe: &Recipe, asks_machine: bool) -> Result<Option<Arc<dyn Bucket>>, Fault> {
    // The three builders have the same methods, but no common trait.
    macro_rules! build {
        ($builder:ty) => {{
            let mut builder = <$builder>::new()
                .with_http_connector(Bridge(recipe.network.clone()))
                .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
            for (name, value) in &recipe.config {
                builder = builder.with_config(name.parse().map_err(fault)?, value);
            }
            // The cause may quote a key.
            let malformed = |_| Fault::Denied("the credentials are unreadable or malformed".into());
            let store = builder.build().map_err(malformed)?;
            let find = || timeout(MACHINE_TIMEOUT, store.credentials().get_credential());
            let is_usable = !asks_machine || matches!(find().await, Ok(Ok(_)));
            Ok(is_usable.then(|| Arc::new(store) as Arc<dyn Bucket>))
        }};
    }
    match recipe.layer {
        Layer::S3 => build!(AmazonS3Builder),
        Layer::Gcs => build!(GoogleCloudStorageBuilder),
        _ => build!(MicrosoftAzureBuilder),
    }
}

#[async_trait]
impl Transport for Cloud {
    async fn get(&self, key: &str, ask: Ask) -> Result<Reply, Fault> {
        let path = &store_path(key)?;
        let ask = &ask;
        self.in_region(|bucket| async move {
            let signed = Signed::default();
            let mut extensions = self.extensions();
            extensions.insert(signed.clone());
            let options = GetOptions::new()
                .with_head(matches!(ask, Ask::Head))
                .with_range(if let Ask::Part(range) = ask { Some(range.clone()) } else { None })
                .with_extensions(extensions);
            let failure = bucket.get_opts(path, options).await.err().map(fault);
            let request = signed.take().ok_or(failure.unwrap_or(Fault::Unranged))?;
            let mut reply = client::reply(self.recipe.network.send(request).await?)?;
            // A part is of the object as it is stored, whatever encoding it was labelled with.
            reply.encoding.take_if(|_| reply.part_start.is_some());
            // A listing gives the time in another form, and the tag alone is exact.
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
    ) -> Result<Page, Fault> {
        // Azure's client drops a name that equals the prefix.
        if self.recipe.layer == Layer::Azure {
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
            let listed = bucket.list_paginated(Some(prefix).filter(|it| !it.is_empty()), options);
            listed.await.map(|page| Page::of(page.result, page.page_token)).map_err(fault)
        })
        .await
    }

    fn endpoint(&self) -> String {
        self.endpoint.clone()
    }

    fn hint(&self) -> &str {
        self.hint
    }
}

/// Why a catalog's endpoint gets none of the user's credentials.
fn distrusted(at: &Location, endpoint: &str) -> Error {
    let reason = format!(
        "a remote catalog chose the endpoint {endpoint}, and your credentials are not sent there unless you trust the catalog (--trust, trust=True or SOURCEBOOK_TRUST); for public data, the entry can set the storage option `anon`"
    );
    Error::Denied { location: at.to_string(), reason }
}

/// Credentials go into headers, where `object_store` would panic on anything but a line of ASCII.
fn checked(name: &str, value: String) -> crate::Result<String> {
    match value.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(value),
        false => Err(Error::option(format!("the {name} holds a space or another odd character"))),
    }
}
