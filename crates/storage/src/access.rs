//! Records whether a configuration came from the user or from a remote catalog that is not trusted.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::location::Server;
use crate::options::{Layer, Options};
use crate::{Error, Location, Result};

/// What a configuration may do, and the storage options that it inherits from its catalog.
///
/// The default is a configuration that the user wrote. The entries of a catalog get theirs from the
/// catalog's location and from how it was opened, and nothing in the catalog's text can change it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    trust: Trust,
    inherited: Option<Inherited>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Trust {
    /// The user wrote the configuration. Saved configurations hold the serialised name.
    #[default]
    #[serde(rename = "Own")]
    User,
    /// The next remote catalog is trusted.
    Granted,
    /// Further catalogs from this host or bucket are trusted too.
    GrantedTo(String),
    /// The configuration came from a remote catalog that is not trusted.
    Withheld,
}

/// The storage options that a catalog passes on to its entries.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Inherited {
    /// The catalog's host or bucket, unless it is local.
    origin: Option<String>,
    options: Options,
    has_users_address: bool,
}

/// The options for one server.
pub(crate) struct Settings {
    pub(crate) options: Options,
    /// False if a catalog that is not trusted chose who receives the requests.
    pub(crate) has_users_address: bool,
}

impl Access {
    /// Trusts the catalog that is opened, and those that it includes from its own host or bucket.
    pub fn trusting() -> Self {
        Self { trust: Trust::Granted, inherited: None }
    }

    /// Whether the configuration comes from a remote catalog that is not trusted. It may then not
    /// read the environment, send the user's credentials where it likes, or move the cache.
    pub fn is_restricted(&self) -> bool {
        self.trust == Trust::Withheld
    }

    /// Whether this is the default.
    #[doc(hidden)]
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// The access of the entries of a catalog that was opened with this one and with `options`.
    pub(crate) fn for_entries(&self, catalog: &Location, options: &Options) -> Result<Self> {
        let Some(server) = catalog.server() else {
            // An untrusted catalog could otherwise send a local entry, with the keys written in it,
            // to any server.
            if self.is_restricted() {
                let reason = "a remote catalog cannot include a local one unless you trust it (--trust, trust=True or SOURCEBOOK_TRUST)";
                return Err(Error::Denied { location: catalog.to_string(), reason: reason.into() });
            }
            let given =
                Inherited { origin: None, options: options.clone(), has_users_address: true };
            let inherited = if options.is_empty() { self.inherited.clone() } else { Some(given) };
            return Ok(Self { trust: self.trust.clone(), inherited });
        };
        let origin = server.origin();
        let trust = match &self.trust {
            Trust::Withheld => Trust::Withheld,
            Trust::Granted => Trust::GrantedTo(origin.clone()),
            Trust::GrantedTo(trusted) if *trusted == origin => self.trust.clone(),
            _ if is_listed_as_trusted(catalog) => Trust::User,
            _ => Trust::Withheld,
        };
        let Settings { options, has_users_address } = self.settings(server, options)?;
        let inherited = (!options.is_empty()).then(|| {
            let options = Options::from_iter([(server.scheme.clone(), options.into())]);
            Inherited { origin: Some(origin), options, has_users_address }
        });
        Ok(Self { trust, inherited })
    }

    /// A configuration's own options, on top of the inherited ones if those are meant for this server.
    pub(crate) fn settings(&self, server: &Server, written: &Options) -> Result<Settings> {
        let layer = Layer::of(&server.scheme);
        let mut explicit = layer.select(written, &server.scheme)?;
        explicit.extend(options_in_url(server, layer));
        let has_any = |options: &Options, names: &[&str]| {
            names.iter().any(|name| options.contains_key(*name))
        };
        let addresses = layer.address_options();
        let identities = layer.identity_options();
        let has_users_address = !self.is_restricted() || !has_any(&explicit, addresses);
        let Some(inherited) = &self.inherited else {
            return Ok(Settings { options: explicit, has_users_address });
        };

        let mut options = layer.select(&inherited.options, &server.scheme)?;
        let is_local = inherited.origin.is_none();
        let differs = |name: &&str| match (explicit.get(*name), options.get(*name)) {
            (Some(explicit), Some(other)) => explicit != other,
            (explicit, _) => explicit.is_some() && !is_local,
        };
        let is_for_public_data = options.contains_key("anon") && !has_any(&options, addresses);
        let applies = match &inherited.origin {
            _ if addresses.iter().any(differs) => false,
            Some(origin) if *origin == server.origin() => true,
            Some(_) if layer == Layer::Http || is_for_public_data => false,
            // Another bucket, with credentials of its own, may well lie with another provider.
            _ => !has_any(&explicit, identities) || has_any(&explicit, addresses),
        };
        if !applies {
            return Ok(Settings { options: explicit, has_users_address });
        }
        if has_any(&explicit, identities) && layer != Layer::Http {
            options.retain(|name, _| !identities.contains(&name.as_str()));
        }
        options.extend(explicit);
        let has_users_address = inherited.has_users_address || !has_any(&options, addresses);
        Ok(Settings { options, has_users_address })
    }
}

/// The option that the URL itself holds: a user and password for HTTP, or an account for Azure.
fn options_in_url(server: &Server, layer: Layer) -> Option<(String, serde_json::Value)> {
    let (user, host) = server.authority.rsplit_once('@')?;
    match layer {
        Layer::Azure => Some(("account_name".into(), host.split('.').next()?.into())),
        Layer::Http => {
            let (user, password) = user.split_once(':').unwrap_or((user, ""));
            let decoded = [user, password].map(|part| percent_decode_str(part).decode_utf8_lossy());
            Some(("auth".into(), json!(decoded)))
        }
        _ => None,
    }
}

fn is_listed_as_trusted(catalog: &Location) -> bool {
    let listed = std::env::var("SOURCEBOOK_TRUST").unwrap_or_default();
    let prefixes = listed.split([',', ';', ' ', '\t', '\n']);
    prefixes.filter_map(|text| Location::parse(text).ok()).any(|prefix| catalog.is_within(&prefix))
}

impl std::fmt::Debug for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Access").field("trust", &self.trust).finish_non_exhaustive()
    }
}
