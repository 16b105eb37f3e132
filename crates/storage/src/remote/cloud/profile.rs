//! AWS's shared files, `~/.aws/config` and `~/.aws/credentials`. They look like INI, but nest by
//! indentation, which INI crates do not read.

use std::collections::HashMap;

use crate::remote::settings::{local_path, variable};

/// The settings of one profile. A setting within a group is stored as `group.name`.
#[derive(Default)]
pub(super) struct Profile(HashMap<String, String>);

impl Profile {
    pub(super) fn load(name: &str) -> Option<Self> {
        let read = |setting, default: &str| {
            let path = local_path(&variable(setting).unwrap_or_else(|| default.into())).ok();
            path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default()
        };
        let config = read("AWS_CONFIG_FILE", "~/.aws/config");
        let credentials = read("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
        let sections = [
            section(&config, name).filter(|_| name == "default"),
            section(&config, &format!("profile {name}")),
            section(&credentials, name),
        ];
        sections.iter().flatten().next()?;
        let mut profile = Self(sections.into_iter().flatten().flatten().collect());
        let services = profile.get("services");
        let services = services.and_then(|name| section(&config, &format!("services {name}")));
        profile.0.extend(services.into_iter().flatten());
        Some(profile)
    }

    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }
}

fn section(text: &str, wanted: &str) -> Option<Vec<(String, String)>> {
    let mut found = None;
    let mut is_inside = false;
    let mut group = None;
    for line in text.trim_start_matches('\u{FEFF}').lines() {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        if let Some((title, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let words = title.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
            is_inside = words.eq(wanted.split_whitespace());
            group = None;
            found = found.or(is_inside.then(Vec::new));
        } else if let Some((name, value)) = content.split_once('=')
            && let Some(found) = found.as_mut().filter(|_| is_inside)
            && !content.starts_with(['#', ';'])
        {
            let name = name.trim().to_lowercase();
            let value = value.trim().to_owned();
            group = group.filter(|(_, group_indent)| indent > *group_indent);
            match &group {
                Some((group, _)) => found.push((format!("{group}.{name}"), value)),
                None if value.is_empty() => group = Some((name, indent)),
                None => found.push((name, value)),
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn groups_nest_by_indentation() {
        let text = "\u{FEFF}[default]\r\nregion=a\r\n[profile  lab]\n# x = 1\ns3 =\n  endpoint_url = u\nRegion = b=";
        let pair = |name: &str, value: &str| (name.to_owned(), value.to_owned());
        let expected = vec![pair("s3.endpoint_url", "u"), pair("region", "b=")];
        assert_eq!(super::section(text, "profile lab"), Some(expected));
        assert_eq!(super::section(text, "lab"), None);
    }
}
