//! Masks passwords, signatures, keys and tokens in whatever is shown to people.

use std::borrow::Cow;

use serde_json::{Map, Value};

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
    let (mut shown, mut rest) = (String::new(), text);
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
            && authority.split(':').nth(1).is_some_and(|it| !is_port(it))
        {
            authority = up_to(&[' ', '\n']);
        }
        rest = match authority.rfind('@').filter(|_| !has_container) {
            Some(at) => {
                shown += MASK;
                &after[at..]
            }
            None => after,
        };
        let url = &rest[..rest.find("://").unwrap_or(rest.len())];
        if let Some(start) = url.find('?') {
            shown += &rest[..=start];
            rest = mask_query(&rest[start + 1..], &mut shown);
        }
    }
    (shown + rest).into()
}

/// Copies the query that starts `text`, masked, and gives what follows it.
fn mask_query<'a>(text: &'a str, shown: &mut String) -> &'a str {
    let end = text.find([' ', '\n', '"']).unwrap_or(text.len());
    // A message goes on with a colon or a comma, and a chain with two colons.
    let query = text[..end].trim_end_matches([':', ',', '\'']);
    let query = query.split("::").next().unwrap_or_default();
    for (index, pair) in query.split('&').enumerate() {
        shown.extend((index > 0).then_some('&'));
        match pair.split_once('=') {
            Some((name, _)) if is_secret(name) => shown.extend([name, "=", MASK]),
            _ => shown.extend([&*redact(pair)]),
        }
    }
    &text[query.len()..]
}

/// Masks the secrets among a source's arguments: those in URLs, and those in `storage_options`.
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
        _ if is_option && (is_secret(name) || name == "headers") && !is_method => {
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
