//! Google Cloud Storage, with gcsfs's options.

use http::HeaderValue;
use serde_json::Value;

use super::connection::{Connection, StoreConfig, require_ascii, untrusted_endpoint};
use super::token::TokenSource;
use crate::access::Settings;
use crate::options::Layer;
use crate::remote::http_client::is_word;
use crate::remote::settings::{
    as_flag, endpoint, local_path, may_use_metadata_service, variable, with_scheme, wrong_type,
};
use crate::{Error, Location, Result};

const HINT: &str = "give credentials with the storage option `token` or with GOOGLE_APPLICATION_CREDENTIALS; public data may need `token: anon`";
const DEFAULT_FILE: &str = "~/.config/gcloud/application_default_credentials.json";
const TOKEN_SERVICE: &str = "https://oauth2.googleapis.com/token";

pub(super) fn connect(at: &Location, bucket: &str, settings: &Settings) -> Result<Connection> {
    let emulator = variable("STORAGE_EMULATOR_HOST").map(|host| with_scheme("http", host));
    let configured = Vec::from_iter(emulator);
    let chosen = settings.text("endpoint_url")?.or(configured.first().cloned());
    let chosen = chosen.as_deref().map(endpoint).transpose()?;
    let may_send_credentials = settings.may_send_credentials(chosen.as_deref(), &configured);
    let mut store_config = StoreConfig::new(Layer::Gcs, settings.network(None)?);
    store_config.set("bucket", bucket.to_owned());
    store_config.set("base_url", chosen.clone());

    let mut uses_metadata_service = false;
    let mut credentials = None;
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
        Some(json) if json.starts_with('{') => credentials = Some(json.to_owned()),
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
            return Err(untrusted_endpoint(at, chosen.as_deref()));
        }
        Some(file) if is_file(file) => credentials = Some(read_file(file)?),
        _ => {
            let usual = local_path(DEFAULT_FILE)?.is_file().then(|| DEFAULT_FILE.to_owned());
            match variable("GOOGLE_APPLICATION_CREDENTIALS").or(usual) {
                Some(file) => credentials = Some(read_file(&file)?),
                None if may_use_metadata_service() && variable("NO_GCE_CHECK").is_none() => {
                    uses_metadata_service = true
                }
                None => store_config.set_anonymous(),
            }
        }
    }
    let mut hint = HINT.to_owned();
    let users_endpoint = chosen.as_deref().filter(|_| may_send_credentials);
    match credentials.map(|json| Credentials::of(json, users_endpoint)) {
        Some(Credentials::ServiceAccount(key)) => store_config.set("service_account_key", key),
        Some(Credentials::RefreshToken(source)) => store_config.token_source = Some(source),
        Some(Credentials::Unsupported(kind)) => {
            store_config.set_anonymous();
            hint = format!(
                "Google's credentials of the type `{kind}` are not supported, so none were sent; the storage option `token` takes an access token, such as `gcloud auth print-access-token` gives"
            );
        }
        None => {}
    }
    if store_config.is_anonymous() {
        // Any credential keeps the builder from reading gcloud's file, which may be of a kind that it refuses.
        store_config.set("bearer_token", "unused".to_owned());
    }

    let mut connection = Connection {
        uses_metadata_service,
        ..Connection::new(store_config, chosen.unwrap_or_default(), &hint)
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

fn read_file(file: &str) -> Result<String> {
    let path = local_path(file)?;
    if !path.is_file() {
        return Err(Error::option(format!(
            "the file of credentials {} is missing",
            path.display()
        )));
    }
    std::fs::read_to_string(&path).map_err(|error| Error::from_io(path.display(), error))
}

/// What a file or a mapping of Google's credentials holds.
enum Credentials {
    ServiceAccount(String),
    RefreshToken(TokenSource),
    Unsupported(String),
}

impl Credentials {
    /// `endpoint` is the one that the user chose in place of Google's, if there is one.
    fn of(json: String, endpoint: Option<&str>) -> Self {
        let fields: Value = serde_json::from_str(&json).unwrap_or_default();
        match (fields["type"].as_str(), refresh_token(&fields, endpoint)) {
            (None | Some("authorized_user"), Some(source)) => Self::RefreshToken(source),
            // What is malformed is reported when the key is parsed.
            (None | Some("authorized_user" | "service_account"), _) => Self::ServiceAccount(json),
            (Some(kind), _) if kind.split('_').all(is_word) => Self::Unsupported(kind.to_owned()),
            (Some(_), _) => Self::Unsupported("unknown".into()),
        }
    }
}

fn refresh_token(fields: &Value, endpoint: Option<&str>) -> Option<TokenSource> {
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    form.append_pair("grant_type", "refresh_token");
    for name in ["refresh_token", "client_id", "client_secret"] {
        form.append_pair(name, fields[name].as_str()?);
    }
    // A gateway or an emulator may issue its own tokens. Nothing else can redirect the request.
    let is_at_endpoint = |uri: &&str| endpoint.is_some_and(|it| uri.starts_with(&format!("{it}/")));
    let url = fields["token_uri"].as_str().filter(is_at_endpoint).unwrap_or(TOKEN_SERVICE);
    Some(TokenSource::Refresh { url: url.parse().ok()?, form: form.finish() })
}
