//! Azure Blob Storage, with adlfs's options.

use std::collections::HashMap;

use http::HeaderMap;

use super::connection::{Connection, Identity, StoreConfig, untrusted_endpoint};
use crate::access::Settings;
use crate::location::Server;
use crate::options::Layer;
use crate::remote::http_client::is_word;
use crate::remote::settings::{endpoint, may_use_metadata_service, variable, with_scheme};
use crate::{Error, Location, Result};

pub(super) const NO_CREDENTIALS: &str = "no credentials were found; give the storage option `account_key`, `sas_token` or `connection_string`; or, for public data, set `anon` to true";
const HINT: &str = "give credentials with the storage option `account_key`, `sas_token` or `connection_string`, or with `az login`; public data may need `anon`";
const CREDENTIALS: [&str; 5] =
    ["account_key", "sas_token", "tenant_id", "client_id", "client_secret"];

/// An account as the options describe it, or as the environment does.
struct Account {
    name: Option<String>,
    endpoint: Option<String>,
    credentials: Vec<(&'static str, String)>,
}

impl Account {
    fn read(get: impl Fn(&str) -> Result<Option<String>>) -> Result<Self> {
        let connection = get("connection_string")?.unwrap_or_default();
        let parts = connection.split(';').filter_map(|part| part.trim().split_once('='));
        let parts: HashMap<_, _> =
            parts.map(|(name, value)| (name.to_lowercase(), value)).collect();
        let part = |name: &str| parts.get(name).map(|value| (*value).to_owned());
        let name = get("account_name")?.or(part("accountname"));
        let host = part("endpointsuffix")
            .zip(name.as_ref())
            .map(|(end, name)| format!("{name}.blob.{end}"));
        let host = get("account_host")?.or(host).map(|host| with_scheme("https", host));
        let chosen = get("endpoint_url")?.or(part("blobendpoint")).or(host);

        let mut credentials = Vec::new();
        let (token, key): (Vec<_>, Vec<_>) =
            get("credential")?.into_iter().partition(|credential| credential.contains("sig="));
        let others = [
            part("accountkey").or(key.into_iter().next()),
            part("sharedaccesssignature").or(token.into_iter().next()),
        ];
        for (name, other) in
            CREDENTIALS.into_iter().zip(others.into_iter().chain([None, None, None]))
        {
            credentials.extend(get(name)?.or(other).map(|value| (name, value)));
        }
        Ok(Self { name, endpoint: chosen.as_deref().map(endpoint).transpose()?, credentials })
    }

    fn has_secret(&self) -> bool {
        self.credentials.iter().any(|(name, _)| !name.ends_with("_id"))
    }
}

pub(super) fn connect(
    at: &Location,
    container: &str,
    server: &Server,
    settings: &Settings,
) -> Result<Connection> {
    if let Some((_, host)) = server.authority.split_once('@')
        && !matches!(
            host.split_once('.'),
            None | Some((_, "dfs.core.windows.net" | "blob.core.windows.net"))
        )
        && !["account_host", "endpoint_url"].iter().any(|name| settings.options.contains_key(*name))
    {
        return Err(Error::invalid(
            at,
            "for a host outside core.windows.net, set the storage option `account_host`",
        ));
    }
    let given = Account::read(|name| settings.text(name))?;
    let from_environment = Account::read(|name| {
        let short = name.trim_start_matches("account_").to_uppercase();
        let name = name.to_uppercase();
        let legacy = if name == "ACCOUNT_NAME" { "ACCOUNT" } else { &short };
        let names = [
            format!("AZURE_STORAGE_{name}"),
            format!("AZURE_STORAGE_{legacy}"),
            format!("AZURE_{name}"),
        ];
        Ok(names.iter().find_map(|name| variable(name)))
    })?;
    let is_environments_account = given.name.is_none() || given.name == from_environment.name;
    let name = given.name.clone().or(from_environment.name.clone()).filter(|name| is_word(name));
    let name = name.ok_or_else(|| {
        Error::option("name the storage account with the storage option 'account_name'")
    })?;
    let usual = format!("https://{name}.blob.core.windows.net");
    let configured =
        from_environment.endpoint.clone().filter(|_| is_environments_account).unwrap_or(usual);
    let chosen = given.endpoint.clone().unwrap_or(configured.clone());
    let users_endpoints = Vec::from_iter(is_environments_account.then_some(configured));
    let may_send_credentials = settings.may_send_credentials(Some(&chosen), &users_endpoints);

    let mut store_config = StoreConfig::new(Layer::Azure, settings.network(None)?);
    store_config.set("container_name", container.to_owned());
    store_config.set("account_name", name);
    store_config.set("endpoint", chosen.clone());
    let authority = variable("AZURE_AUTHORITY_HOST").map(|host| with_scheme("https", host));
    store_config.set("authority_host", authority.map(|it| it.trim_end_matches('/').to_owned()));
    // A key or a signature belongs to one account, while a service principal works for any.
    let mut found = from_environment;
    found
        .credentials
        .retain(|(name, _)| is_environments_account || fits_any_account(name, &found.name));
    match settings.flag("anon")? {
        _ if given.has_secret() => store_config.settings.extend(given.credentials),
        Some(true) => store_config.set_anonymous(),
        Some(false) if !may_send_credentials => return Err(untrusted_endpoint(at, Some(&chosen))),
        _ if may_send_credentials && found.has_secret() => {
            store_config.settings.extend(found.credentials)
        }
        None if !may_send_credentials || anonymous_by_default() == Some(true) => {
            store_config.set_anonymous()
        }
        anon => {
            store_config.settings.extend(found.credentials.into_iter().chain(given.credentials));
            store_config.identities = machine_identities(&store_config);
            // adlfs starts with the identity. Trying without one first keeps public data readable
            // on a machine that has none, or whose identity has no rights in this account.
            if anon.or(anonymous_by_default()).is_none() {
                store_config.set_anonymous();
            }
        }
    }
    let has = |name| store_config.has(name);
    let is_complete = ["skip_signature", "account_key", "sas_token"].into_iter().any(has)
        || ["tenant_id", "client_id", "client_secret"].into_iter().all(has);
    if !is_complete && store_config.identities.is_empty() {
        return Err(Error::Denied { location: at.to_string(), reason: NO_CREDENTIALS.into() });
    }
    Ok(Connection::new(store_config, chosen, HINT))
}

/// What `AZURE_STORAGE_ANON` says, as adlfs reads it.
fn anonymous_by_default() -> Option<bool> {
    let value = variable("AZURE_STORAGE_ANON")?.to_lowercase();
    Some(!matches!(value.as_str(), "false" | "f" | "0"))
}

/// The workload's identity, or else the machine's and then that of `az login`. Azure's default
/// credentials have the same order.
fn machine_identities(store_config: &StoreConfig) -> Vec<Identity> {
    let has_ids = store_config.has("tenant_id") && store_config.has("client_id");
    if let Some(file) = variable("AZURE_FEDERATED_TOKEN_FILE").filter(|_| has_ids) {
        let settings = vec![("federated_token_file", file)];
        return vec![Identity { settings, may_be_absent: false }];
    }
    let managed = may_use_metadata_service().then(Vec::new);
    let signed_in = vec![("use_azure_cli", "true".to_owned())];
    let candidates = managed.into_iter().chain([signed_in]);
    candidates.map(|settings| Identity { settings, may_be_absent: true }).collect()
}

/// Whether a reply describes a folder. One in a hierarchical namespace, or one that a tool has marked,
/// answers like an empty file.
pub(super) fn is_folder(reply: &HeaderMap) -> bool {
    let marks = [
        ("x-ms-resource-type", "directory"),
        ("x-ms-meta-hdi_isfolder", "true"),
        ("x-ms-meta-is_directory", "true"),
    ];
    marks.into_iter().any(|(name, mark)| {
        reply.get(name).is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(mark.as_bytes()))
    })
}

fn fits_any_account(credential: &str, account: &Option<String>) -> bool {
    account.is_none() || !matches!(credential, "account_key" | "sas_token")
}
