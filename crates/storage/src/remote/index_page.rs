//! The pages in which Apache, nginx and Python's server list a folder. Any other page may show only
//! some of its files, so it is not taken for a listing.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

/// Enough to hold a page's title.
pub(super) const START_BYTES: usize = 1024;
pub(super) const MAX_BYTES: usize = 256 << 20;
pub(super) const MAX_DEPTH: usize = 64;

fn start_of(html: &[u8]) -> String {
    String::from_utf8_lossy(&html[..html.len().min(START_BYTES)]).to_lowercase()
}

pub(super) fn is_page(html: &[u8]) -> bool {
    let start = start_of(html);
    let start = start.trim_start_matches('\u{FEFF}').trim_start();
    start.starts_with("<!doctype html") || start.starts_with("<html")
}

pub(super) fn is_index(html: &[u8]) -> bool {
    let start = start_of(html);
    start.contains("<title>index of ") || start.contains("<title>directory listing for ")
}

/// Each name as it would stand in a URL that a user writes, and whether it is a folder's.
pub(super) fn children(html: &[u8]) -> Option<BTreeSet<(String, bool)>> {
    let text = String::from_utf8_lossy(html);
    let links = text.split("href=\"").skip(1).filter_map(|rest| Some(rest.split_once('"')?.0));
    let child = |link: &str| {
        let name = link.trim_start_matches("./").trim_end_matches('/').replace("&amp;", "&");
        let decoded = percent_decode_str(&name).decode_utf8();
        let plain = decoded.map_or(name.clone(), |decoded| decoded.replace('%', "%25"));
        let is_child = !name.contains(['?', '#']) && !plain.contains(['/', '\\']);
        (is_child && !matches!(&*plain, "" | "." | "..") && !link.starts_with("mailto:"))
            .then(|| (plain.replace('?', "%3F").replace('#', "%23"), link.ends_with('/')))
    };
    (is_index(html) && html.len() < MAX_BYTES).then(|| links.filter_map(child).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_links_to_children_count() {
        let links =
            ["?C=N;O=D", "/up/", "../", "http://other/a", "a%20%231.npy", "a%20%231.npy", "./d:1/"];
        let links = String::from_iter(links.map(|link| format!("<a href=\"{link}\">x</a>")));
        let page = format!("<html><head><title>Index of /up/x</title>{links}");
        let expected = [("a %231.npy".to_owned(), false), ("d:1".to_owned(), true)];
        assert_eq!(super::children(page.as_bytes()), Some(expected.into()));
        assert_eq!(super::children(links.as_bytes()), None);
    }
}
