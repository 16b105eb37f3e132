//! Finds a source's separator, columns and types from its options and samples of its files.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sourcebook_core::plugin::parallel;
use sourcebook_core::{Error, Result};

use super::chunks::CHUNK_BYTES;
use super::column::ColumnType;
use super::container::inner_extension;
use super::dates::DateStyle;
use super::detect;
use super::dialect::{Dialect, given_separator};
use super::head::Head;
use super::input::Input;
use super::notices::Review;
use super::options::{Options, ascii_character, for_column, whole_number};
use super::sample::Sample;
use super::values::{Booleans, MissingValues, NumberFormat};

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
    /// The places in `columns` of the levels of pandas' index.
    #[serde(default)]
    pub(super) index: Vec<usize>,
    /// What the user should be told of the samples.
    #[serde(default)]
    pub(super) notice: Option<String>,
}

/// Finds the type of each column from its sampled values.
struct Typing<'a> {
    options: &'a Options,
    numbers: NumberFormat,
    booleans: Booleans,
    has_sampled_all: bool,
}

/// Whether a column holds dates.
#[derive(Clone, Copy, PartialEq)]
enum Dates {
    No,
    IfTheyParse,
    Yes,
}

impl Discovered {
    pub(super) fn from_inputs(inputs: &[&Input], options: &Options) -> Result<Self> {
        let (first, separator, head) = first_head(inputs, options)?;
        let inputs = &inputs[first..];
        let dialect = Dialect::new(&separator, options)?;
        let at_first = |error: Error| error.in_file(&inputs[0].file);
        let used = used_positions(&head, options).map_err(at_first)?;
        let names: Vec<_> = used.iter().map(|position| head.names[*position].clone()).collect();
        let index = index_levels(&head, &names, options).map_err(at_first)?;
        let dates = date_columns(&names, &index, options).map_err(at_first)?;

        let sampled = inputs.iter().enumerate().step_by(inputs.len().div_ceil(SAMPLED_FILES));
        let samples = parallel::map(sampled, |(index, input)| {
            let bytes = if index == 0 { CHUNK_BYTES } else { LATER_SAMPLE_BYTES };
            Sample::read(input, &dialect, options, &names, bytes)
                .map_err(|error| error.in_file(&input.file))
        })?;
        let rows = samples.iter().map(|sample| sample.rows(&dialect, options));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let values_of = |column: usize| {
            let by_file = samples.iter().zip(&rows);
            by_file.flat_map(move |(sample, rows)| rows.column(sample.positions[column]).flatten())
        };
        let numbers = number_format(&separator, options, (0..names.len()).flat_map(values_of))?;
        let has_sampled_all =
            samples.len() == inputs.len() && samples.iter().all(Sample::is_whole_file);
        let typing = Typing { options, numbers, booleans: Booleans::new(options), has_sampled_all };

        let all_names: HashSet<_> = head.names.iter().collect();
        let column = |(column, (name, position)): (usize, (String, usize))| {
            // A key that is some column's name is not a position.
            let position = Some(position).filter(|at| !all_names.contains(&at.to_string()));
            let values = Vec::from_iter(values_of(column));
            match typing.column_type(&name, position, dates[column], &values) {
                Ok(found) => Ok((name, position, found)),
                Err(error) => Err(at_first(error.at(format!("column '{name}'")))),
            }
        };
        let columns = names.into_iter().zip(used).enumerate().map(column);
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let notice = Review { options, numbers, columns: &columns }.notice(&samples, &rows);
        Ok(Self { separator, decimal: numbers.decimal, title: head.title, columns, index, notice })
    }
}

impl Typing<'_> {
    fn column_type(
        &self,
        name: &str,
        position: Option<usize>,
        dates: Dates,
        values: &[Cow<'_, str>],
    ) -> Result<ColumnType> {
        let options = self.options;
        let missing = MissingValues::of_column(name, position, options);
        let present = values.iter().map(AsRef::as_ref).filter(|text| !missing.has_text(text));
        let values: Vec<&str> = present.collect();
        if dates != Dates::No {
            let format = text_for_column("date_format", &options.date_format, name, position)?;
            let style = DateStyle::infer(&values, format, options.dayfirst)?;
            if dates == Dates::Yes || values.iter().all(|value| style.parse(value).is_some()) {
                return Ok(ColumnType::Time(style));
            }
        }
        if let Some(given) = text_for_column("dtype", &options.dtype, name, position)? {
            return ColumnType::named(given);
        }
        Ok(match ColumnType::infer(&values, self.numbers, &self.booleans) {
            // pandas makes floats of an empty column; but if there is more to read, only text is safe.
            _ if values.is_empty() && self.has_sampled_all => ColumnType::InferredFloat,
            _ if values.is_empty() => ColumnType::Text,
            ColumnType::Int64 if options.assume_missing => ColumnType::InferredFloat,
            inferred => inferred,
        })
    }
}

fn number_format<'a>(
    separator: &str,
    options: &Options,
    values: impl Iterator<Item = Cow<'a, str>> + Clone,
) -> Result<NumberFormat> {
    let thousands = options.thousands;
    // With a `sep`, the catalog was written for pandas, which never looks for a decimal comma.
    let may_have_comma =
        separator == ";" && given_separator(options)?.is_none() && thousands != Some(',');
    let detected = || if may_have_comma && detect::has_decimal_comma(values) { b',' } else { b'.' };
    let decimal = ascii_character("decimal", options.decimal.as_deref())?.unwrap_or_else(detected);
    if thousands == Some(decimal.into()) {
        return Err(Error::invalid_argument("'thousands' and 'decimal' must differ"));
    }
    Ok(NumberFormat { decimal, thousands })
}

/// The positions of the fields that become columns, in ascending order.
fn used_positions(head: &Head, options: &Options) -> Result<Vec<usize>> {
    let Some(usecols) = &options.usecols else { return Ok((0..head.names.len()).collect()) };
    let mut used = positions_of("usecols", usecols, &head.names)?;
    used.extend(head.has_row_names.then_some(0));
    used.sort_unstable();
    used.dedup();
    Ok(used)
}

/// The columns that form the index. As in pandas, a number counts only the columns that are used.
fn index_levels(head: &Head, names: &[String], options: &Options) -> Result<Vec<usize>> {
    let Some(given) = &options.index_col else {
        return Ok(Vec::from_iter(head.has_row_names.then_some(0)));
    };
    let from_start = |level: &Value| {
        let number = level.as_i64().or_else(|| level.as_str()?.parse().ok());
        let is_name = names.iter().any(|name| level == name);
        let from_end = number.filter(|number| *number < 0 && !is_name);
        let position = from_end.and_then(|back| names.len().checked_add_signed(back as isize));
        position.map_or_else(|| level.clone(), Value::from)
    };
    let levels = positions_of("index_col", &Vec::from_iter(given.iter().map(from_start)), names)?;
    if HashSet::<&usize>::from_iter(&levels).len() < levels.len() {
        return Err(Error::invalid_argument("`index_col` names a column twice"));
    }
    if head.has_row_names && levels != [0] {
        return Err(Error::unsupported(
            "the header is one field short, so the first field of each row is the index, and \
             `index_col` can only be 0; give all the `names` to choose another",
        ));
    }
    Ok(levels)
}

fn date_columns(names: &[String], index: &[usize], options: &Options) -> Result<Vec<Dates>> {
    let mut dates = vec![Dates::No; names.len()];
    for level in index.iter().filter(|_| options.parses_index) {
        dates[*level] = Dates::IfTheyParse;
    }
    let named = options.parse_dates.as_deref().unwrap_or_default();
    for column in positions_of("parse_dates", named, names)? {
        dates[column] = Dates::Yes;
    }
    Ok(dates)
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

/// The columns that an option gives by name or by position.
fn positions_of(option: &str, wanted: &[Value], names: &[String]) -> Result<Vec<usize>> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let places: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let position = |wanted: &Value| {
        let by_name = wanted.as_str().and_then(|text| places.get(text).copied());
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
    positions.map_err(|error| error.at(format!("`{option}`")))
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
