//! Google Cloud Storage, with gcsfs's options.

use http::HeaderValue;
use serde_json::Value;

use super::{Cloud, Recipe, checked, distrusted};
use crate::access::Settings;
use crate::options::Layer;
use crate::remote::settings::{
    as_flag, endpoint, local_path, may_ask_machine, variable, wrong_type,
};
use crate::{Error, Location, Result};

const HINT: &str = "give credentials with the storage option `token` or with GOOGLE_APPLICATION_CREDENTIALS; public data may need `token: anon`";
const DEFAULT_FILE: &str = "~/.config/gcloud/application_default_credentials.json";

pub(super) fn connect(at: &Location, bucket: &str, settings: &Settings) -> Result<Cloud> {
    let with_scheme =
        |host: String| if host.contains("://") { host } else { format!("http://{host}") };
    let configured = Vec::from_iter(variable("STORAGE_EMULATOR_HOST").map(with_scheme));
    let chosen = settings.text("endpoint_url")?.or(configured.first().cloned());
    let chosen = chosen.as_deref().map(endpoint).transpose()?;
    let is_users = settings.is_users(chosen.as_deref(), &configured);
    let mut recipe =
        Recipe { layer: Layer::Gcs, config: Vec::new(), network: settings.network(None)? };
    recipe.set("bucket", bucket.to_owned());
    recipe.set("base_url", chosen.clone());

    let mut asks_machine = false;
    let token = match settings.options.get("token") {
        Some(key @ Value::Object(_)) => Some(key.to_string()),
        _ => settings.text("token")?,
    };
    let is_file = |token: &str| token.ends_with(".json") || token.starts_with(['/', '~', '.']);
    match token.as_deref().filter(|_| settings.flag("anon").ok().flatten() != Some(true)) {
        None if settings.flag("anon")? == Some(true) || !is_users => recipe.set_anonymous(),
        Some("anon") => recipe.set_anonymous(),
        Some(key) if key.starts_with('{') => recipe.set("service_account_key", key.to_owned()),
        Some("browser" | "cache") => {
            return Err(wrong_type(
                "token",
                "anon, cloud, google_default, a key, its file, or an access token",
            ));
        }
        Some(token) if !is_file(token) && !matches!(token, "cloud" | "google_default") => {
            recipe.set("bearer_token", checked("token", token.to_owned())?);
        }
        _ if !is_users => {
            return Err(distrusted(at, chosen.as_deref().unwrap_or("without TLS checks")));
        }
        Some(file) if is_file(file) => set_file(&mut recipe, file)?,
        _ => {
            let usual = local_path(DEFAULT_FILE)?.is_file().then(|| DEFAULT_FILE.to_owned());
            match variable("GOOGLE_APPLICATION_CREDENTIALS").or(usual) {
                Some(file) => set_file(&mut recipe, &file)?,
                None if may_ask_machine() && variable("NO_GCE_CHECK").is_none() => {
                    asks_machine = true
                }
                None => recipe.set_anonymous(),
            }
        }
    }
    if recipe.config.iter().any(|(name, _)| *name == "skip_signature") {
        // Any credential keeps the builder from reading gcloud's file, which may be of a kind that it refuses.
        recipe.set("bearer_token", "unused".to_owned());
    }

    let mut cloud = Cloud { asks_machine, ..Cloud::with(recipe, chosen.unwrap_or_default(), HINT) };
    let payer = match settings.options.get("requester_pays").map(as_flag) {
        None | Some(Some(false)) => return Ok(cloud),
        Some(Some(true)) => settings.text("project")?.or(variable("GOOGLE_CLOUD_PROJECT")),
        Some(None) => settings.text("requester_pays")?,
    };
    let payer = payer.and_then(|project| HeaderValue::try_from(project).ok());
    let payer = payer
        .ok_or_else(|| Error::option("'requester_pays' needs the storage option 'project'"))?;
    cloud.headers.insert("x-goog-user-project", payer);
    Ok(cloud)
}

fn set_file(recipe: &mut Recipe, file: &str) -> Result<()> {
    let path = local_path(file)?;
    if !path.is_file() {
        return Err(Error::option(format!(
            "the file of credentials {} is missing",
            path.display()
        )));
    }
    recipe.set("application_credentials", path.to_string_lossy().into_owned());
    Ok(())
}
