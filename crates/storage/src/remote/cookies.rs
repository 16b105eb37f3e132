//! The cookies that servers set during one request's redirects.
//!
//! A cookie goes back only to the host and port that set it, whatever its attributes say, and never
//! from HTTPS to HTTP.

use http::header::{self, HeaderMap, HeaderValue};
use url::Url;

#[derive(Default)]
pub(super) struct Cookies(Vec<Cookie>);

struct Cookie {
    set_by: Url,
    name: String,
    value: String,
}

/// Whether what was meant for `from` may go to `to`: it is the same server, perhaps now with TLS.
pub(super) fn is_same_server(from: &Url, to: &Url) -> bool {
    let is_upgrade =
        to.scheme() == "https" && (to.host(), to.port(), from.port()) == (from.host(), None, None);
    to.origin() == from.origin() || is_upgrade
}

impl Cookies {
    /// Keeps the cookies that a reply from `url` sets.
    pub(super) fn store(&mut self, url: &Url, reply: &HeaderMap) {
        for line in reply.get_all(header::SET_COOKIE) {
            let pair = line.to_str().ok().and_then(|line| line.split(';').next()?.split_once('='));
            let Some((name, value)) = pair else { continue };
            let name = name.trim().to_owned();
            self.0.retain(|old| old.name != name || !is_same_server(&old.set_by, url));
            self.0.push(Cookie { set_by: url.clone(), name, value: value.trim().to_owned() });
        }
    }

    /// Adds the cookies for `url` to a request's headers. They replace any of the same names.
    pub(super) fn add_to(&self, url: &Url, request: &mut HeaderMap) {
        let own = Vec::from_iter(self.0.iter().filter(|it| is_same_server(&it.set_by, url)));
        if own.is_empty() {
            return;
        }
        let is_kept = |pair: &&str| {
            let name = pair.split('=').next().unwrap_or_default();
            !name.is_empty() && own.iter().all(|cookie| cookie.name != name)
        };
        let given = request.get(header::COOKIE).and_then(|line| line.to_str().ok());
        let given = given.unwrap_or_default().split(';').map(str::trim).filter(is_kept);
        let mut pairs = Vec::from_iter(given.map(str::to_owned));
        pairs.extend(own.iter().map(|cookie| format!("{}={}", cookie.name, cookie.value)));
        if let Ok(mut line) = HeaderValue::try_from(pairs.join("; ")) {
            line.set_sensitive(true);
            request.insert(header::COOKIE, line);
        }
    }
}
