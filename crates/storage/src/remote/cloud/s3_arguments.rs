//! s3fs's `s3_additional_kwargs`: the arguments that it adds to each call of S3.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::connection::{StoreConfig, require_ascii};
use crate::access::Settings;
use crate::remote::settings::wrong_type;
use crate::{Error, Result};

const OPTION: &str = "s3_additional_kwargs";
const KEY_BYTES: usize = 32;
/// These would change what a read gives.
const UNSUPPORTED: [&str; 7] = [
    "IfMatch",
    "IfModifiedSince",
    "IfNoneMatch",
    "IfUnmodifiedSince",
    "PartNumber",
    "Range",
    "VersionId",
];

/// Applies the arguments that bear on reading. As in s3fs, those for writing have no effect.
pub(super) fn apply(settings: &Settings, store_config: &mut StoreConfig) -> Result<()> {
    let Some(given) = settings.options.get(OPTION) else { return Ok(()) };
    let arguments = given.as_object().ok_or_else(|| wrong_type(OPTION, "a mapping"))?;
    let arguments = Settings { options: arguments.clone(), has_users_address: false };
    if let Some(name) = UNSUPPORTED.iter().find(|name| arguments.options.contains_key(**name)) {
        return Err(Error::option(format!(
            "'{name}' in the storage option '{OPTION}' is not supported; a version is named as in s3://bucket/key?versionId=ID"
        )));
    }
    if arguments.text("RequestPayer")?.is_some() {
        store_config.set("request_payer", "true".to_owned());
    }
    if let Some(owner) = arguments.text("ExpectedBucketOwner")? {
        let owner = require_ascii("bucket's owner", owner)?;
        store_config.signed_headers.push(("x-amz-expected-bucket-owner", owner));
    }
    if let Some(key) = arguments.options.get("SSECustomerKey") {
        let wrong = || wrong_type("SSECustomerKey", "32 bytes of text, or their base64 encoding");
        let key = key.as_str().and_then(encoded_key).ok_or_else(wrong)?;
        store_config.set("server_side_encryption", "sse-c".to_owned());
        store_config.set("sse_customer_key_base64", key);
    }
    Ok(())
}

fn encoded_key(key: &str) -> Option<String> {
    if key.len() == KEY_BYTES {
        return Some(BASE64_STANDARD.encode(key));
    }
    BASE64_STANDARD.decode(key).is_ok_and(|bytes| bytes.len() == KEY_BYTES).then(|| key.to_owned())
}
