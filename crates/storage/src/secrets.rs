//! Masks passwords, signatures, keys and tokens in whatever is shown to people.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::options::is_header;

const MASK: &str = "***";
/// A name that holds one of these words, in any letter case, names a secret.
const SECRET_WORDS: [&str; 14] = [
    "auth",
    "cookie",
    "connection_string",
    "credential",
    "hmac",
    "jwt",
    "key",
    "pass",
    "policy",
    "pwd",
    "secret",
    "session",
    "signature",
    "token",
];

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    matches!(name.as_str(), "sig" | "sign" | "sas" | "code" | "googleaccessid")
        || SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// The text, with the user information and the secret query values of each URL in it masked.
///
/// ```
/// let shown = sourcebook_storage::redact("https://me:pw@host/a.npy?v=2&sig=abc");
/// assert_eq!(shown, "https://***@host/a.npy?v=2&sig=***");
/// ```
pub fn redact(text: &str) -> Cow<'_, str> {
    if !text.contains("://") {
        return text.into();
    }
    let text = mask_users(text);
    // A query may hold spaces, quotes and colons, so nothing tells where it ends.
    let url = text.find("://").unwrap_or_default();
    let Some(query) = text[url..].find('?') else { return text.into() };
    let (before, mut rest) = text.split_at(url + query);
    let mut shown = before.to_owned();
    while let Some((before, after)) = rest.split_once('=') {
        shown.extend([before, "="]);
        rest = after;
        if before
            .rsplit_once(['?', '&', ';'])
            .is_some_and(|(_, name)| is_name(name) && is_secret(name))
        {
            let value = &after[..after.find(['&', ' ', '\n', '"']).unwrap_or(after.len())];
            // A message goes on with a colon or a comma.
            rest = &after[value.trim_end_matches([':', ',', '\'']).len()..];
            shown += MASK;
        }
    }
    (shown + rest).into()
}

fn is_name(text: &str) -> bool {
    !text.contains([' ', '/'])
}

fn mask_users(mut rest: &str) -> String {
    let mut shown = String::new();
    while let Some((before, after)) = rest.split_once("://") {
        shown.extend([before, "://"]);
        // In Azure's URLs, what stands before the `@` is the container.
        let has_container =
            ["abfs", "abfss", "az", "wasb", "wasbs"].iter().any(|scheme| before.ends_with(scheme));
        let up_to = |ends: &[char]| &after[..after.find(ends).unwrap_or(after.len())];
        let mut authority = up_to(&['/', '?', ' ', '\n']);
        // What follows a colon and is no port is a password, with a slash in it that was not encoded.
        let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if !authority.contains(['@', '['])
            && authority.split(':').nth(1).is_some_and(|port| !is_port(port))
        {
            authority = up_to(&[' ', '\n']);
        }
        let user = authority.rfind('@').filter(|_| !has_container);
        shown.extend(user.map(|_| MASK));
        rest = &after[user.unwrap_or(0)..];
    }
    shown + rest
}

/// A query without the parameters that sign it, which are new each time that it is signed.
pub(crate) fn without_signature(query: &str) -> String {
    const AZURE: [&str; 8] = ["se", "sp", "spr", "sr", "srt", "ss", "st", "sv"];
    const OTHERS: [&str; 7] = [
        "awsaccesskeyid",
        "expires",
        "googleaccessid",
        "key-pair-id",
        "policy",
        "sig",
        "signature",
    ];
    let pairs = || query.trim_start_matches('?').split('&');
    let name = |pair: &str| pair.split('=').next().unwrap_or_default().to_ascii_lowercase();
    let is_azures = pairs().any(|pair| name(pair) == "sig");
    if !is_azures && !pairs().any(|pair| name(pair).ends_with("signature")) {
        return query.to_owned();
    }
    let signs = |name: &str| {
        OTHERS.contains(&name)
            || (is_azures && AZURE.contains(&name))
            || ["x-amz-", "x-goog-"].iter().any(|start| name.starts_with(start))
    };
    let kept = Vec::from_iter(pairs().filter(|pair| !signs(&name(pair))));
    if kept.is_empty() { String::new() } else { format!("?{}", kept.join("&")) }
}

/// Masks the secrets among a source's arguments: those in URLs, and those in `storage_options`.
#[doc(hidden)]
pub fn redact_arguments(arguments: &mut Map<String, Value>) {
    arguments.iter_mut().for_each(|(name, value)| mask(name, value, false));
}

fn mask(name: &str, value: &mut Value, is_option: bool) {
    let is_option = is_option || name.ends_with("storage_options");
    // GCS's `token` may name a method, and hides nothing then.
    let is_method = matches!(value.as_str(), Some("anon" | "cloud" | "google_default"));
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::Object(headers) if is_option && name == "headers" => {
            headers.values_mut().for_each(|value| *value = MASK.into());
        }
        _ if is_option
            && (is_secret(name)
                || matches!(name, "headers" | "proxy" | "proxies")
                || is_header(name))
            && !is_method =>
        {
            *value = MASK.into();
        }
        Value::Object(map) => map.iter_mut().for_each(|(name, item)| mask(name, item, is_option)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask("", item, is_option)),
        // Options that are not a mapping are wrong, and may be a secret all the same.
        Value::String(text) if name.ends_with("storage_options") => *text = MASK.into(),
        Value::String(text) => *text = redact(text).into_owned(),
        Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn urls_lose_their_secrets_and_nothing_else() {
        for (text, shown) in [
            ("a.npy?key=1", "a.npy?key=1"),
            ("http://h/a?X-Amz-Signature=1&b=2: gone", "http://h/a?X-Amz-Signature=***&b=2: gone"),
            ("zip://a?.x::https://u:p@h/z?sig=1", "zip://a?.x::https://***@h/z?sig=***"),
            ("http://h/a?u=http://i/b&token=1", "http://h/a?u=http://i/b&token=***"),
            ("abfs://box@lab.dfs.core.windows.net/a@b", "abfs://box@lab.dfs.core.windows.net/a@b"),
            (
                "http://h?q=\"a b::c\"&key=1 or;token=2",
                "http://h?q=\"a b::c\"&key=*** or;token=***",
            ),
            ("s3://key:se/cret@b/a", "s3://***@b/a"),
            ("s3://a and s3://k:s@b/é?", "s3://a and s3://***@b/é?"),
        ] {
            assert_eq!(redact(text), shown);
            assert_eq!(redact(shown), shown);
        }
    }

    #[test]
    fn only_options_are_masked_by_name() {
        let options = json!({"s3": {"key": "k", "anon": false}, "headers": {"X-Lab": "v"}});
        let mut arguments = json!({"key": "/train", "storage_options": options});
        redact_arguments(arguments.as_object_mut().unwrap());
        let options = json!({"s3": {"key": "***", "anon": false}, "headers": {"X-Lab": "***"}});
        assert_eq!(arguments, json!({"key": "/train", "storage_options": options}));
    }
}
