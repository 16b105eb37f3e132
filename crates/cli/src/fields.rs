//! Names and values for people, as `describe` and `inspect` print them.

use serde_json::Value;
use sourcebook::Entry;

use crate::table::Column;

/// Names and values in two columns, with the keys of a mapping indented below its name.
#[derive(Default)]
pub(crate) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(crate) fn push(&mut self, name: &str, value: impl ToString) {
        self.0.push((name.to_owned(), value.to_string()));
    }

    pub(crate) fn push_section(
        &mut self,
        name: &str,
        rows: impl IntoIterator<Item = (String, String)>,
    ) {
        let mut rows = rows.into_iter().map(|(key, value)| (format!("  {key}"), value)).peekable();
        if rows.peek().is_some() {
            self.push(name, "");
            self.0.extend(rows);
        }
    }

    pub(crate) fn push_mapping(&mut self, name: &str, mapping: &Value) {
        let pairs = mapping.as_object().into_iter().flatten();
        self.push_section(name, pairs.map(|(key, value)| (key.clone(), plain(value))));
    }

    pub(crate) fn columns(&self) -> Vec<Column> {
        vec![
            Column::text(self.0.iter().map(|(name, _)| name)),
            Column::text(self.0.iter().map(|(_, value)| value)),
        ]
    }
}

/// A value for people: text has no quotes.
pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Descriptions are prose, wrapped to suit the catalog's file.
pub(crate) fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_ascii_whitespace()).join(" ")
}

/// What the commands call an entry.
pub(crate) fn kind(entry: &Entry) -> &'static str {
    if entry.is_catalog { "group" } else { "data" }
}
