//! S3's endpoint, region and credentials, found in the order in which s3fs and botocore find them.

use url::{Host, Url};

use super::aws_host::{self, AwsHost};
use super::connection::{Connection, StoreConfig, require_ascii, untrusted_endpoint};
use super::profile::Profile;
use super::s3_arguments;
use super::token::TokenSource;
use crate::access::Settings;
use crate::options::Layer;
use crate::remote::http_client::is_word;
use crate::remote::settings::{endpoint, may_use_metadata_service, variable, wrong_type};
use crate::{Error, Location, Result};

pub(super) const NO_CREDENTIALS: &str = "no credentials were found; give the storage options `key` and `secret`, or `profile`; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; or, for public data, set `anon` to true";
const ENDPOINT_VARIABLES: [&str; 4] =
    ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "FSSPEC_S3_ENDPOINT_URL", "AWS_ENDPOINT"];
const DEFAULT_REGION: &str = "us-east-1";
/// The hosts at which ECS and EKS serve a container's credentials.
const CONTAINER_HOSTS: [&str; 3] = ["169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"];

type Keys = [Option<String>; 3];

pub(super) fn connect(at: &Location, bucket: &str, settings: &Settings) -> Result<Connection> {
    let chosen_profile = settings.text("profile")?;
    let named =
        chosen_profile.clone().or(variable("AWS_PROFILE")).or(variable("AWS_DEFAULT_PROFILE"));
    let profile = Profile::load(named.as_deref().unwrap_or("default"));
    let is_anonymous = settings.flag("anon")? == Some(true);
    let keys = given_keys(settings)?;
    if let Some(name) = named.filter(|_| profile.is_none() && !is_anonymous && keys.is_none()) {
        return Err(Error::option(format!("there is no AWS profile '{name}' in ~/.aws")));
    }
    let profile = profile.unwrap_or_default();

    let from_profile = ["s3.endpoint_url", "endpoint_url"].map(|name| profile.get(name));
    let configured = ENDPOINT_VARIABLES.map(variable).into_iter().chain(from_profile);
    let configured = Vec::from_iter(configured.flatten());
    let chosen = settings.text("endpoint_url")?.or(configured.first().cloned());
    let chosen = chosen.as_deref().map(endpoint).transpose()?;
    let chosen_region = settings.text("region_name")?;
    let region = [variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"), profile.get("region")];
    let region = chosen_region.clone().or(region.into_iter().flatten().next());
    let region = region.unwrap_or_else(|| DEFAULT_REGION.to_owned());
    if !is_word(&region) {
        return Err(wrong_type("region_name", "a name such as eu-west-1"));
    }

    let network = settings.network(variable("AWS_CA_BUNDLE").or(profile.get("ca_bundle")))?;
    let mut store_config = StoreConfig::new(Layer::S3, network);
    store_config.set("bucket", bucket.to_owned());
    store_config.set("endpoint_url_sts", aws_host::token_service(&region));
    store_config
        .set("request_payer", settings.flag("requester_pays")?.map(|pays| pays.to_string()));
    let style = settings.text("addressing_style")?.or(profile.get("s3.addressing_style"));
    if !matches!(style.as_deref(), None | Some("auto" | "path" | "virtual")) {
        return Err(wrong_type("addressing_style", "auto, path or virtual"));
    }
    let is_virtual = style.as_deref() == Some("virtual") && bucket.split('.').all(is_word);
    store_config.set("virtual_hosted_style_request", is_virtual.to_string());
    match &chosen {
        Some(endpoint) if is_virtual => {
            store_config.set("endpoint", endpoint.replacen("//", &format!("//{bucket}."), 1));
        }
        Some(endpoint) => store_config.set("endpoint", endpoint.clone()),
        None => {
            store_config.aws_host = Some(AwsHost {
                bucket: is_virtual.then(|| bucket.to_owned()),
                is_fips: settings.flag("use_fips_endpoint")? == Some(true),
                is_dualstack: settings.flag("use_dualstack_endpoint")? == Some(true),
            });
        }
    }
    store_config.set_region(&region);
    s3_arguments::apply(settings, &mut store_config)?;

    let mut uses_metadata_service = false;
    if is_anonymous {
        store_config.set_anonymous();
    } else if let Some(keys) = keys {
        set_keys(&mut store_config, keys)?;
    } else if !settings.may_send_credentials(chosen.as_deref(), &configured)
        && (settings.may_be_intercepted() || !chosen.as_deref().is_some_and(aws_host::is_amazons))
    {
        return Err(untrusted_endpoint(at, chosen.as_deref()));
    } else if !find_credentials(&mut store_config, &profile, chosen_profile.is_some())? {
        if !may_use_metadata_service() || chosen_profile.is_some() {
            return Err(Error::Denied { location: at.to_string(), reason: NO_CREDENTIALS.into() });
        }
        store_config.set("metadata_endpoint", variable("AWS_EC2_METADATA_SERVICE_ENDPOINT"));
        uses_metadata_service = true;
    }
    let hint = match is_anonymous {
        true => "the data is not public: leave out `anon`, and give credentials",
        false => "check the credentials; public data may need the storage option `anon`",
    };
    let endpoint = chosen.or(aws_host::other_domain(&region).map(str::to_owned));
    let connection = Connection::new(store_config, endpoint.unwrap_or_default(), hint);
    Ok(Connection { uses_metadata_service, follows_region: chosen_region.is_none(), ..connection })
}

fn given_keys(settings: &Settings) -> Result<Option<Keys>> {
    match [settings.text("key")?, settings.text("secret")?, settings.text("token")?] {
        [None, None, None] => Ok(None),
        keys @ [Some(_), Some(_), _] => Ok(Some(keys)),
        _ => Err(Error::option("give both of the storage options 'key' and 'secret'")),
    }
}

fn set_keys(store_config: &mut StoreConfig, keys: Keys) -> Result<()> {
    let [key, secret, token] = keys;
    store_config.set("access_key_id", key.map(|key| require_ascii("access key", key)).transpose()?);
    store_config.set("secret_access_key", secret);
    store_config
        .set("token", token.map(|token| require_ascii("session token", token)).transpose()?);
    Ok(())
}

/// Looks for credentials in the environment and then in the profile, and says whether it found any.
/// If the options name the profile, the environment is skipped.
fn find_credentials(
    store_config: &mut StoreConfig,
    profile: &Profile,
    is_chosen: bool,
) -> Result<bool> {
    let in_environment = |name: &str| variable(&name.to_uppercase()).filter(|_| !is_chosen);
    let in_profile = |name: &str| profile.get(name).or(profile.get(name.strip_prefix("aws_")?));
    for find in [&in_environment as &dyn Fn(&str) -> Option<String>, &in_profile] {
        let keys = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"].map(find);
        if keys[0].is_some() && keys[1].is_some() {
            return set_keys(store_config, keys).map(|()| true);
        }
        let web_identity = ["aws_web_identity_token_file", "aws_role_arn"];
        if web_identity.iter().all(|name| find(name).is_some()) {
            web_identity.iter().for_each(|name| store_config.set(name, find(name)));
            return Ok(true);
        }
        let relative = find("aws_container_credentials_relative_uri");
        let relative = relative.map(|path| format!("http://{}{path}", CONTAINER_HOSTS[0]));
        if let Some(url) = relative.or(find("aws_container_credentials_full_uri")) {
            store_config.token_source = Some(TokenSource::Container {
                url: container_url(&url)?,
                token: find("aws_container_authorization_token"),
                token_file: find("aws_container_authorization_token_file"),
            });
            return Ok(true);
        }
    }
    let unsupported = ["sso_session", "sso_start_url", "role_arn", "credential_process"];
    match unsupported.into_iter().find(|name| profile.get(name).is_some()) {
        Some(name) => Err(Error::option(format!(
            "the AWS profile uses `{name}`, which is not supported; `aws configure export-credentials --format env` gives its keys as variables"
        ))),
        None => Ok(false),
    }
}

/// As in botocore, a container's token goes without TLS only to an address on this machine.
fn container_url(text: &str) -> Result<Url> {
    let is_safe = |url: &Url| match url.host() {
        _ if url.scheme() == "https" => true,
        Some(Host::Ipv4(address)) if address.is_loopback() => true,
        Some(Host::Ipv6(address)) if address.is_loopback() => true,
        _ => url.host_str().is_some_and(|it| it == "localhost" || CONTAINER_HOSTS.contains(&it)),
    };
    Url::parse(text).ok().filter(is_safe).ok_or_else(|| {
        Error::option(
            "AWS_CONTAINER_CREDENTIALS_FULL_URI must be an HTTPS URL, or name a loopback address or the container's own",
        )
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_containers_token_stays_on_the_machine_or_under_tls() {
        for url in ["https://lab.example/keys", "http://[::1]:80/", "http://[fd00:ec2::23]/v1"] {
            assert!(super::container_url(url).is_ok(), "{url}");
        }
        assert!(super::container_url("http://lab.example/keys").is_err());
    }
}
