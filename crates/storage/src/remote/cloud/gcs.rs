//! Google Cloud Storage, with gcsfs's options.

use http::HeaderValue;
use serde_json::Value;

use super::connection::{Connection, StoreConfig, require_ascii, untrusted_endpoint};
use crate::access::Settings;
use crate::options::Layer;
use crate::remote::settings::{
    as_flag, endpoint, local_path, may_use_metadata_service, variable, wrong_type,
};
use crate::{Error, Location, Result};

const HINT: &str = "give credentials with the storage option `token` or with GOOGLE_APPLICATION_CREDENTIALS; public data may need `token: anon`";
const DEFAULT_FILE: &str = "~/.config/gcloud/application_default_credentials.json";

pub(super) fn connect(at: &Location, bucket: &str, settings: &Settings) -> Result<Connection> {
    let with_scheme =
        |host: String| if host.contains("://") { host } else { format!("http://{host}") };
    let configured = Vec::from_iter(variable("STORAGE_EMULATOR_HOST").map(with_scheme));
    let chosen = settings.text("endpoint_url")?.or(configured.first().cloned());
    let chosen = chosen.as_deref().map(endpoint).transpose()?;
    let may_send_credentials = settings.may_send_credentials(chosen.as_deref(), &configured);
    let mut store_config =
        StoreConfig { layer: Layer::Gcs, settings: Vec::new(), network: settings.network(None)? };
    store_config.set("bucket", bucket.to_owned());
    store_config.set("base_url", chosen.clone());

    let mut uses_metadata_service = false;
    let token = match settings.options.get("token") {
        Some(key @ Value::Object(_)) => Some(key.to_string()),
        _ => settings.text("token")?,
    };
    let is_file = |token: &str| token.ends_with(".json") || token.starts_with(['/', '~', '.']);
    match token.as_deref().filter(|_| settings.flag("anon").ok().flatten() != Some(true)) {
        None if settings.flag("anon")? == Some(true) || !may_send_credentials => {
            store_config.set_anonymous()
        }
        Some("anon") => store_config.set_anonymous(),
        Some(key) if key.starts_with('{') => {
            store_config.set("service_account_key", key.to_owned())
        }
        Some("browser" | "cache") => {
            return Err(wrong_type(
                "token",
                "anon, cloud, google_default, a key, its file, or an access token",
            ));
        }
        Some(token) if !is_file(token) && !matches!(token, "cloud" | "google_default") => {
            store_config.set("bearer_token", require_ascii("token", token.to_owned())?);
        }
        _ if !may_send_credentials => {
            return Err(untrusted_endpoint(at, chosen.as_deref().unwrap_or("without TLS checks")));
        }
        Some(file) if is_file(file) => set_file(&mut store_config, file)?,
        _ => {
            let usual = local_path(DEFAULT_FILE)?.is_file().then(|| DEFAULT_FILE.to_owned());
            match variable("GOOGLE_APPLICATION_CREDENTIALS").or(usual) {
                Some(file) => set_file(&mut store_config, &file)?,
                None if may_use_metadata_service() && variable("NO_GCE_CHECK").is_none() => {
                    uses_metadata_service = true
                }
                None => store_config.set_anonymous(),
            }
        }
    }
    if store_config.settings.iter().any(|(name, _)| *name == "skip_signature") {
        // Any credential keeps the builder from reading gcloud's file, which may be of a kind that it refuses.
        store_config.set("bearer_token", "unused".to_owned());
    }

    let mut connection = Connection {
        uses_metadata_service,
        ..Connection::new(store_config, chosen.unwrap_or_default(), HINT)
    };
    let payer = match settings.options.get("requester_pays").map(as_flag) {
        None | Some(Some(false)) => return Ok(connection),
        Some(Some(true)) => settings.text("project")?.or(variable("GOOGLE_CLOUD_PROJECT")),
        Some(None) => settings.text("requester_pays")?,
    };
    let payer = payer.and_then(|project| HeaderValue::try_from(project).ok());
    let payer = payer
        .ok_or_else(|| Error::option("'requester_pays' needs the storage option 'project'"))?;
    connection.headers.insert("x-goog-user-project", payer);
    Ok(connection)
}

fn set_file(store_config: &mut StoreConfig, file: &str) -> Result<()> {
    let path = local_path(file)?;
    if !path.is_file() {
        return Err(Error::option(format!(
            "the file of credentials {} is missing",
            path.display()
        )));
    }
    store_config.set("application_credentials", path.to_string_lossy().into_owned());
    Ok(())
}
