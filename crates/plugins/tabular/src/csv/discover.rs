//! Finds a source's separator, columns and types from its options and samples of its files.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sourcebook_core::plugin::parallel;
use sourcebook_core::{Error, Result};

use super::chunks::{CHUNK_BYTES, Chunks};
use super::column::ColumnType;
use super::dates::DateStyle;
use super::detect;
use super::dialect::{Dialect, given_separator};
use super::head::Head;
use super::input::{Input, inner_extension};
use super::options::{Options, ascii_character, for_column, whole_number};
use super::rows::Rows;
use super::values::{MissingValues, NumberFormat};

/// Types are inferred from this many files, spread evenly.
const SAMPLED_FILES: usize = 32;
/// How many bytes are sampled from each of those files, except the first.
const LATER_SAMPLE_BYTES: usize = 128 << 10;

/// The format and the columns that were found. Every file of the source is read with them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Discovered {
    pub(super) separator: String,
    pub(super) decimal: u8,
    pub(super) title: Vec<String>,
    /// Each column's name, the number that an option's key may call it by, and its type.
    pub(super) columns: Vec<(String, Option<usize>, ColumnType)>,
}

/// The first fields of each column in one file.
struct Sample {
    columns: Vec<Vec<String>>,
    is_whole_file: bool,
}

impl Discovered {
    pub(super) fn from_inputs(inputs: &[&Input], options: &Options) -> Result<Self> {
        let (first, separator, head) = first_head(inputs, options)?;
        let inputs = &inputs[first..];
        let dialect = Dialect::new(&separator, options)?;
        let at_first = |error: Error| error.in_file(&inputs[0].file);
        let mut used = Vec::from_iter(0..head.names.len());
        if let Some(usecols) = &options.usecols {
            used = positions_of("usecols", usecols, &head.names).map_err(at_first)?;
        }
        let names: Vec<_> = used.iter().map(|position| head.names[*position].clone()).collect();

        let sampled = inputs.iter().enumerate().step_by(inputs.len().div_ceil(SAMPLED_FILES));
        let samples = parallel::map(sampled, |(index, input)| {
            let bytes = if index == 0 { CHUNK_BYTES } else { LATER_SAMPLE_BYTES };
            Sample::read(input, &dialect, options, &names, bytes)
                .map_err(|error| error.in_file(&input.file))
        })?;
        let has_sampled_all =
            samples.len() == inputs.len() && samples.iter().all(|sample| sample.is_whole_file);
        let values_of = |column: usize| {
            samples.iter().flat_map(move |sample| &sample.columns[column]).map(String::as_str)
        };

        let thousands = ascii_character("thousands", options.thousands.as_deref())?;
        // With a `sep`, the catalog was written for pandas, which never looks for a decimal comma.
        let may_have_comma = separator == ";" && given_separator(options)?.is_none();
        let decimal =
            ascii_character("decimal", options.decimal.as_deref())?.unwrap_or_else(|| {
                let all = (0..names.len()).flat_map(values_of);
                let has_comma =
                    may_have_comma && thousands != Some(b',') && detect::has_decimal_comma(all);
                if has_comma { b',' } else { b'.' }
            });
        if thousands == Some(decimal) {
            return Err(Error::invalid_argument("'thousands' and 'decimal' must differ"));
        }
        let dates = options.parse_dates.as_deref().unwrap_or_default();
        let dates = positions_of("parse_dates", dates, &names).map_err(at_first)?;

        let all_names: HashSet<_> = head.names.iter().collect();
        let column = |(column, (name, position)): (usize, (&String, usize))| {
            // A key that is some column's name is not a position.
            let position = Some(position).filter(|at| !all_names.contains(&at.to_string()));
            let missing = MissingValues::of_column(name, position, options);
            let values: Vec<_> = values_of(column).filter(|text| !missing.has_text(text)).collect();
            let numbers = NumberFormat { decimal, thousands };
            let found = if dates.contains(&column) {
                text_for_column("date_format", &options.date_format, name, position)
                    .and_then(|format| DateStyle::infer(&values, format, options.dayfirst))
                    .map(ColumnType::Time)
            } else {
                text_for_column("dtype", &options.dtype, name, position).and_then(|given| {
                    match given {
                        Some(given) => ColumnType::named(given),
                        None => Ok(infer(&values, numbers, options, has_sampled_all)),
                    }
                })
            };
            Ok((
                name.clone(),
                position,
                found.map_err(|error| error.at(format!("column '{name}'")))?,
            ))
        };
        let columns = names.iter().zip(used).enumerate().map(column).collect::<Result<_>>();
        Ok(Self { separator, decimal, title: head.title, columns: columns.map_err(at_first)? })
    }
}

fn infer(
    values: &[&str],
    numbers: NumberFormat,
    options: &Options,
    has_sampled_all: bool,
) -> ColumnType {
    match ColumnType::infer(values, numbers) {
        // pandas makes floats of an empty column; but if there is more to read, only text is safe.
        _ if values.is_empty() && has_sampled_all => ColumnType::InferredFloat,
        _ if values.is_empty() => ColumnType::Text,
        ColumnType::Int64 if options.assume_missing => ColumnType::InferredFloat,
        inferred => inferred,
    }
}

/// The position, the separator and the head of the first file that is not empty.
fn first_head(inputs: &[&Input], options: &Options) -> Result<(usize, String, Head)> {
    let given = given_separator(options)?;
    let read = |input: &Input| -> Result<(String, Head)> {
        let is_tsv = inner_extension(input.file.location()) == "tsv";
        let separator = given.map_or_else(|| detect::separator(input, options, is_tsv), Ok)?;
        let head = Head::read(input, &Dialect::new(separator, options)?, options)?;
        Ok((separator.to_owned(), head))
    };
    for (index, input) in inputs.iter().enumerate() {
        let (separator, head) = read(input).map_err(|error| error.in_file(&input.file))?;
        // With `names`, even an empty file has columns.
        if head.data_start < u64::MAX || (!head.names.is_empty() && index + 1 == inputs.len()) {
            return Ok((index, separator, head));
        }
    }
    Err(Error::invalid_data("there are no rows, not even a header").in_file(&inputs[0].file))
}

/// The columns that an option gives by name or by position, in ascending order.
fn positions_of(option: &str, wanted: &[Value], names: &[String]) -> Result<Vec<usize>> {
    let position = |wanted: &Value| {
        let by_name = wanted.as_str().and_then(|text| names.iter().position(|name| name == text));
        let found = by_name.or_else(|| whole_number(wanted).filter(|at| *at < names.len()));
        found.ok_or_else(|| match wanted {
            Value::String(name) => Error::unknown_name("column", name, names),
            Value::Number(_) => Error::invalid_argument(format!(
                "there is no column {wanted} among {}",
                names.len()
            )),
            _ => Error::unsupported(format!("expected a column's name or number, not {wanted}")),
        })
    };
    let positions = wanted.iter().map(position).collect::<Result<Vec<_>>>();
    let mut positions = positions.map_err(|error| error.at(format!("`{option}`")))?;
    positions.sort_unstable();
    positions.dedup();
    Ok(positions)
}

/// The text that an option gives for all columns, or in a mapping for this one.
fn text_for_column<'a>(
    option: &str,
    given: &'a Option<Value>,
    name: &str,
    position: Option<usize>,
) -> Result<Option<&'a str>> {
    let value = for_column(given, name, position);
    let invalid = |value| Error::invalid_argument(format!("`{option}` must be text, not {value}"));
    value.map(|value| value.as_str().ok_or_else(|| invalid(value))).transpose()
}

/// Where each of the source's columns lies in a file, whose own order may differ.
pub(super) fn column_positions<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    head: &Head,
    options: &Options,
) -> Result<Vec<usize>> {
    let in_file: HashMap<&str, usize> = head.names.iter().map(String::as_str).zip(0..).collect();
    let known: HashSet<&str> = names.clone().collect();
    if options.usecols.is_none()
        && let Some(extra) = head.names.iter().find(|name| !known.contains(name.as_str()))
    {
        return Err(Error::invalid_data(format!(
            "it has the column '{extra}', which the first file lacks; pick the shared ones with `usecols`"
        )));
    }
    let position = |name| match in_file.get(name) {
        Some(position) => Ok(*position),
        None if head.data_start == u64::MAX => Ok(0),
        None => Err(Error::invalid_data(format!(
            "it lacks the first file's column '{name}'; pick the shared ones with `usecols`"
        ))),
    };
    names.map(position).collect()
}

impl Sample {
    fn read(
        input: &Input,
        dialect: &Dialect,
        options: &Options,
        names: &[String],
        bytes: usize,
    ) -> Result<Self> {
        let head = Head::read(input, dialect, options)?;
        let positions = column_positions(names.iter().map(String::as_str), &head, options)?;
        let chunks = Chunks::new(input, dialect, head.data_start..u64::MAX)?;
        let chunk = chunks.with_target_size(bytes).without_footer(options.skipfooter).next();
        let chunk = chunk.transpose()?.unwrap_or_default();
        let rows = Rows::split(&chunk, input, dialect, options, head.names.len())?;
        let column = |position| rows.column(position).flatten().map(Cow::into_owned).collect();
        Ok(Self {
            columns: positions.into_iter().map(column).collect(),
            is_whole_file: chunk.is_last,
        })
    }
}
