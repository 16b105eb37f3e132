//! Whose word a configuration is: the user's, or that of a catalog from a server that they do not trust.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::location::Server;
use crate::options::{Layer, Options};
use crate::{Error, Location, Result};

/// What a configuration may do, and the storage options that it inherits from its catalog.
///
/// The default is the user's own word. A catalog derives that of its entries with
/// [`Storage::access_for_entries`](crate::Storage::access_for_entries), and nothing
/// that the catalog says can change it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    trust: Trust,
    inherited: Option<Inherited>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Trust {
    #[default]
    Own,
    /// The next remote catalog is trusted.
    Granted,
    /// So are further ones from its host or bucket.
    GrantedTo(String),
    Withheld,
}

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
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// The access of the entries of a catalog that was opened with this one and with `options`.
    pub(crate) fn for_entries(&self, catalog: &Location, options: &Options) -> Result<Self> {
        let Some(server) = catalog.server() else {
            // It could steer a local entry, with the keys that are written in it, to any server.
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
            _ if is_listed_as_trusted(catalog) => Trust::Own,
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
        let layer = Layer::of(server);
        let mut own = layer.select(written, &server.scheme)?;
        own.extend(options_in_url(server, layer));
        let names =
            |options: &Options, names: &[&str]| names.iter().any(|it| options.contains_key(*it));
        let addresses = layer.address_options();
        let identities = layer.identity_options();
        let has_users_address = !self.is_restricted() || !names(&own, addresses);
        let Some(inherited) = &self.inherited else {
            return Ok(Settings { options: own, has_users_address });
        };

        let mut options = layer.select(&inherited.options, &server.scheme)?;
        let is_local = inherited.origin.is_none();
        let differs = |name: &&str| match (own.get(*name), options.get(*name)) {
            (Some(own), Some(other)) => own != other,
            (own, _) => own.is_some() && !is_local,
        };
        let is_for_public_data = options.contains_key("anon") && !names(&options, addresses);
        let applies = match &inherited.origin {
            _ if addresses.iter().any(differs) => false,
            Some(origin) if *origin == server.origin() => true,
            Some(_) if layer == Layer::Http || is_for_public_data => false,
            // Another bucket, with credentials of its own, may well lie with another provider.
            _ => !names(&own, identities) || names(&own, addresses),
        };
        if !applies {
            return Ok(Settings { options: own, has_users_address });
        }
        if names(&own, identities) && layer != Layer::Http {
            options.retain(|name, _| !identities.contains(&name.as_str()));
        }
        options.extend(own);
        let has_users_address = inherited.has_users_address || !names(&options, addresses);
        Ok(Settings { options, has_users_address })
    }
}

/// A web address may hold a password, and Azure's an account.
fn options_in_url(server: &Server, layer: Layer) -> Option<(String, serde_json::Value)> {
    let (user, host) = server.authority.rsplit_once('@')?;
    match layer {
        Layer::Azure => Some(("account_name".into(), host.split('.').next()?.into())),
        Layer::Http => {
            let (user, password) = user.split_once(':').unwrap_or((user, ""));
            let decoded = [user, password].map(|it| percent_decode_str(it).decode_utf8_lossy());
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
