//! The driver's arguments, under pandas' and Dask's names.

use std::num::NonZeroU64;

use serde::Deserialize;
use serde_json::{Value, json};
use sourcebook_core::plugin::path_fields::Switch;
use sourcebook_core::plugin::{Args, PathColumns, field_names, parse_arguments};
use sourcebook_core::{Error, Mapping, Result};

const DEFAULT_BLOCK_BYTES: u64 = 64_000_000;

/// Options that change how pandas or Dask work, but not the values that are read.
const IGNORED_OPTIONS: [&str; 10] = [
    "cache_dates",
    "dtype_backend",
    "engine",
    "float_precision",
    "infer_datetime_format",
    "low_memory",
    "memory_map",
    "sample",
    "sample_rows",
    "verbose",
];

/// Options that would change the result. Each is accepted only if it is null or has pandas' default,
/// which stands beside it as JSON.
const UNSUPPORTED: [(&str, &str); 11] = [
    ("chunksize", "null"),
    ("converters", "null"),
    ("date_parser", "null"),
    ("dialect", "null"),
    ("doublequote", "true"),
    ("encoding_errors", r#""strict""#),
    ("error_bad_lines", "true"),
    ("iterator", "false"),
    ("keep_date_col", "false"),
    ("lineterminator", r#""\n""#),
    ("on_bad_lines", r#""error""#),
];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    pub(super) sep: Option<String>,
    pub(super) delimiter: Option<String>,
    pub(super) delim_whitespace: bool,
    pub(super) quotechar: Option<String>,
    pub(super) quoting: u8,
    pub(super) escapechar: Option<String>,
    pub(super) comment: Option<String>,
    pub(super) skipinitialspace: bool,
    pub(super) header: Header,
    pub(super) names: Option<Vec<String>>,
    pub(super) skiprows: Option<SkipRows>,
    pub(super) skipfooter: usize,
    pub(super) nrows: Option<usize>,
    pub(super) skip_blank_lines: Option<bool>,
    pub(super) keep_empty_rows: bool,
    pub(super) usecols: Option<Vec<Value>>,
    pub(super) index_col: Option<Vec<Value>>,
    pub(super) dtype: Option<Value>,
    pub(super) assume_missing: bool,
    pub(super) parse_dates: Option<Vec<Value>>,
    /// Whether `parse_dates` is `true`, which in pandas stands for the index and for no other column.
    #[serde(skip)]
    pub(super) parses_index: bool,
    pub(super) date_format: Option<Value>,
    pub(super) dayfirst: Option<bool>,
    pub(super) na_values: Option<Value>,
    pub(super) keep_default_na: Option<bool>,
    pub(super) na_filter: Option<bool>,
    pub(super) true_values: Vec<Word>,
    pub(super) false_values: Vec<Word>,
    pub(super) decimal: Option<String>,
    pub(super) thousands: Option<char>,
    pub(super) encoding: Option<String>,
    pub(super) compression: Option<String>,
    pub(super) blocksize: BlockSize,
    pub(super) path_as_pattern: Option<Switch>,
    pub(super) include_path_column: Option<Switch>,
    /// What the whole source discovered, for a worker that opens one of its files.
    #[serde(rename = "_discovered")]
    pub(super) discovered: Option<Value>,
}

/// Every argument that the driver knows of, even if only to refuse it.
pub(super) fn names() -> Vec<&'static str> {
    let others = IGNORED_OPTIONS.into_iter().chain(UNSUPPORTED.map(|(name, _)| name));
    field_names::<Options>().into_iter().chain(["csv_kwargs"]).chain(others).collect()
}

impl Options {
    pub(super) fn parse(args: &Args) -> Result<Self> {
        let mut given = args.config().args.clone();
        // A top-level argument wins over one in `csv_kwargs`, since a caller's arguments arrive at
        // the top level.
        match given.shift_remove("csv_kwargs").map(parse_json) {
            None | Some(Value::Null) => {}
            Some(Value::Object(nested)) => given = nested.into_iter().chain(given).collect(),
            Some(_) => return Err(Error::invalid_argument("'csv_kwargs' must be a mapping")),
        }
        given.retain(|name, _| !IGNORED_OPTIONS.contains(&name.as_str()));
        given.shift_remove(PathColumns::WORKER_ARGUMENT);
        refuse_unsupported(&mut given)?;
        let mut parses_index = false;
        for (name, value) in &mut given {
            match name.as_str() {
                // Null usually means the default, but for these two options it has a meaning of its
                // own.
                "header" | "blocksize" if is_none(value) => *value = json!("none"),
                "dtype" | "na_values" | "date_format" => *value = parse_json(value.take()),
                "parse_dates" if as_flag(value).is_some() => {
                    parses_index = as_flag(&value.take()) == Some(true);
                }
                // An empty list says, as `false` does in pandas, that no column is the index.
                "index_col" if as_flag(value) == Some(false) => *value = json!([]),
                "index_col" | "nrows" | "true_values" | "false_values" if is_none(value) => {
                    *value = Value::Null;
                }
                _ => {}
            }
            // YAML reads Python's `None` as text.
            if value == "None" && name != "na_values" {
                *value = Value::Null;
            }
        }
        let options = Self { parses_index, ..parse_arguments(given)? };
        if options.nrows.is_some() && options.skipfooter > 0 {
            return Err(Error::invalid_argument("give 'nrows' or 'skipfooter', not both"));
        }
        Ok(options)
    }

    pub(super) fn keeps_blank_lines(&self) -> bool {
        self.skip_blank_lines == Some(false)
    }
}

fn refuse_unsupported(given: &mut Mapping) -> Result<()> {
    for (name, default) in UNSUPPORTED {
        let Some(value) = given.shift_remove(name) else { continue };
        let is_default = value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(default))
            || default.parse::<Value>().is_ok_and(|default| default == value);
        if !is_default && !is_none(&value) {
            return Err(Error::unsupported(format!(
                "the option `{name}: {value}` is not supported, and ignoring it would change the result"
            )));
        }
    }
    Ok(())
}

fn as_flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.trim().to_lowercase().parse().ok())
}

fn is_none(value: &Value) -> bool {
    value.is_null() || matches!(value.as_str(), Some("None" | "none" | "null"))
}

/// A command line gives a list or a mapping as text.
fn parse_json(value: Value) -> Value {
    let text = value.as_str().filter(|text| text.starts_with(['[', '{']));
    text.and_then(|text| text.parse().ok()).unwrap_or(value)
}

pub(super) fn whole_number(value: &Value) -> Option<usize> {
    value.as_u64().map_or_else(|| value.as_str()?.trim().parse().ok(), |n| n.try_into().ok())
}

/// What an option gives for all columns, or in a mapping for this one.
pub(super) fn for_column<'a>(
    given: &'a Option<Value>,
    name: &str,
    position: Option<usize>,
) -> Option<&'a Value> {
    match given {
        Some(Value::Object(all)) => all.get(name).or_else(|| all.get(&position?.to_string())),
        all => all.as_ref(),
    }
}

/// The one character of an option such as `comment`.
pub(super) fn ascii_character(name: &str, text: Option<&str>) -> Result<Option<u8>> {
    match text.map(str::as_bytes) {
        None => Ok(None),
        Some(&[byte]) if byte != b'\n' && byte != b'\r' => Ok(Some(byte)),
        Some(_) => Err(Error::invalid_argument(format!("'{name}' must be one ASCII character"))),
    }
}

/// A text in `true_values` or `false_values`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Word(pub(super) String);

impl TryFrom<Value> for Word {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) => Ok(Self(number.to_string())),
            // YAML has turned `yes` or `off` into a boolean, and its spelling is lost.
            other => Err(format!("expected text, not {other}; put a word such as yes in quotes")),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum Header {
    #[default]
    Infer,
    Absent,
    Row(usize),
}

impl TryFrom<Value> for Header {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match &value {
            Value::String(text) if text == "infer" => Ok(Self::Infer),
            Value::Array(rows) if rows.len() == 1 => rows[0].clone().try_into(),
            _ if is_none(&value) => Ok(Self::Absent),
            _ => whole_number(&value)
                .map(Self::Row)
                .ok_or_else(|| format!("expected one row's number or null, not {value}")),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum SkipRows {
    First(usize),
    /// The numbers of the rows to skip, in ascending order.
    Listed(Vec<usize>),
}

impl TryFrom<Value> for SkipRows {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let rows = match parse_json(value) {
            Value::Array(rows) => {
                rows.iter().map(whole_number).collect::<Option<Vec<_>>>().map(|mut rows| {
                    rows.sort_unstable();
                    Self::Listed(rows)
                })
            }
            count => whole_number(&count).map(Self::First),
        };
        rows.ok_or("expected a number of rows, or a list of rows' numbers")
    }
}

/// The bytes in a partition; `None` for a whole file.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct BlockSize(pub(super) Option<NonZeroU64>);

impl Default for BlockSize {
    fn default() -> Self {
        Self(NonZeroU64::new(DEFAULT_BLOCK_BYTES))
    }
}

impl TryFrom<Value> for BlockSize {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit: u64 = match &text[number.len()..] {
            "none" | "false" => return Ok(Self(None)),
            "default" => return Ok(Self::default()),
            "" | "b" => 1,
            "k" | "kb" => 1_000,
            "m" | "mb" => 1_000_000,
            "g" | "gb" => 1_000_000_000,
            "kib" => 1 << 10,
            "mib" => 1 << 20,
            "gib" => 1 << 30,
            _ => 0,
        };
        let bytes = number.trim().parse::<f64>().map_or(0, |count| (count * unit as f64) as u64);
        let size = NonZeroU64::new(bytes).map(|bytes| Self(Some(bytes)));
        size.ok_or_else(|| format!("expected a size such as 1000000 or 64MB, or null, not {value}"))
    }
}
