//! Builds `object_store`'s client for a bucket.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::list::PaginatedListStore;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use tokio::time::timeout;

use super::bridge::{Bridge, convert_error};
use super::connection::StoreConfig;
use super::token::Renewing;
use crate::options::Layer;
use crate::remote::request_error::RequestError;

/// How long the instance metadata service has to answer. Outside a cloud it never does.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) trait Bucket: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Bucket for T {}

/// Builds a store. If `may_lack_credentials` is set, they are fetched at once, and it gives `None`
/// if there are none.
pub(super) async fn build(
    store_config: &StoreConfig,
    may_lack_credentials: bool,
) -> Result<Option<Arc<dyn Bucket>>, RequestError> {
    // The three builders have the same methods, but no common trait.
    macro_rules! build {
        ($builder:expr) => {{
            let mut builder = $builder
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
            let is_usable = !may_lack_credentials || matches!(find().await, Ok(Ok(_)));
            Ok(is_usable.then(|| Arc::new(store) as Arc<dyn Bucket>))
        }};
    }
    match store_config.layer {
        Layer::S3 => build!(s3_builder(store_config)),
        Layer::Gcs => build!(gcs_builder(store_config)),
        _ => build!(MicrosoftAzureBuilder::new()),
    }
}

/// Builds a store with the first of the machine's identities that has credentials.
pub(super) async fn build_with_identity(
    store_config: &StoreConfig,
) -> Result<Option<Arc<dyn Bucket>>, RequestError> {
    for identity in &store_config.identities {
        let mut signing = store_config.clone();
        signing.set("skip_signature", "false".to_owned());
        signing.settings.extend(identity.settings.iter().cloned());
        if let Some(bucket) = build(&signing, identity.may_be_absent).await? {
            return Ok(Some(bucket));
        }
    }
    Ok(None)
}

fn s3_builder(store_config: &StoreConfig) -> AmazonS3Builder {
    let mut headers = HeaderMap::new();
    for (name, value) in &store_config.signed_headers {
        if let Ok(value) = HeaderValue::from_str(value) {
            headers.insert(*name, value);
        }
    }
    let options = ClientOptions::new().with_default_headers(headers);
    let builder = AmazonS3Builder::new().with_client_options(options);
    let Some(source) = store_config.token_source.clone() else { return builder };
    builder.with_credentials(Renewing::<AwsCredential>::new(source, store_config.network.clone()))
}

fn gcs_builder(store_config: &StoreConfig) -> GoogleCloudStorageBuilder {
    let builder = GoogleCloudStorageBuilder::new();
    let Some(source) = store_config.token_source.clone() else { return builder };
    builder.with_credentials(Renewing::<GcpCredential>::new(source, store_config.network.clone()))
}
