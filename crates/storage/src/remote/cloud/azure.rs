//! Azure Blob Storage, with adlfs's options.

use std::collections::HashMap;

use super::connection::{Connection, StoreConfig, untrusted_endpoint};
use crate::access::Settings;
use crate::location::Server;
use crate::options::Layer;
use crate::remote::http_client::is_word;
use crate::remote::settings::{endpoint, may_use_metadata_service, variable};
use crate::{Error, Location, Result};

pub(super) const NO_CREDENTIALS: &str = "no credentials were found; give the storage option `account_key`, `sas_token` or `connection_string`; or, for public data, set `anon` to true";
const HINT: &str = "give credentials with the storage option `account_key`, `sas_token` or `connection_string`; public data may need `anon`";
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
        let host = get("account_host")?.or(host);
        let host =
            host.map(|host| if host.contains("://") { host } else { format!("https://{host}") });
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

    let mut store_config =
        StoreConfig { layer: Layer::Azure, settings: Vec::new(), network: settings.network(None)? };
    store_config.set("container_name", container.to_owned());
    store_config.set("account_name", name);
    store_config.set("endpoint", chosen.clone());
    // A key or a signature belongs to one account, while a service principal works for any.
    let mut found = from_environment;
    found
        .credentials
        .retain(|(name, _)| is_environments_account || fits_any_account(name, &found.name));
    let mut uses_metadata_service = false;
    match settings.flag("anon")? {
        _ if given.has_secret() => store_config.settings.extend(given.credentials),
        Some(true) => store_config.set_anonymous(),
        Some(false) if !may_send_credentials => return Err(untrusted_endpoint(at, &chosen)),
        _ if may_send_credentials && found.has_secret() => {
            store_config.settings.extend(found.credentials)
        }
        // As in adlfs, the machine's own identity is used only on request.
        None => store_config.set_anonymous(),
        Some(false) => {
            store_config.settings.extend(found.credentials.into_iter().chain(given.credentials));
            let token_file = variable("AZURE_FEDERATED_TOKEN_FILE");
            uses_metadata_service = token_file.is_none();
            store_config.set("federated_token_file", token_file);
        }
    }
    let has = |name: &str| store_config.settings.iter().any(|(setting, _)| *setting == name);
    let is_complete = ["skip_signature", "account_key", "sas_token"].into_iter().any(has)
        || (has("tenant_id")
            && has("client_id")
            && (has("client_secret") || has("federated_token_file")));
    let may_be_given = uses_metadata_service && may_use_metadata_service();
    if !is_complete && !may_be_given {
        return Err(Error::Denied { location: at.to_string(), reason: NO_CREDENTIALS.into() });
    }
    Ok(Connection { uses_metadata_service, ..Connection::new(store_config, chosen, HINT) })
}

fn fits_any_account(credential: &str, account: &Option<String>) -> bool {
    account.is_none() || !matches!(credential, "account_key" | "sas_token")
}
