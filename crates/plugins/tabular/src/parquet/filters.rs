//! pyarrow's `filters`, as the text of a condition.

use arrow_schema::{DataType, Fields};
use serde_json::{Number, Value};
use sourcebook_core::plugin::find_field;
use sourcebook_core::{Error, Result};

const OPERATORS: [&str; 11] =
    ["==", "=", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not"];

/// A row passes if it passes all the filters of any one alternative.
pub(super) struct Filters(Vec<Vec<Filter>>);

struct Filter {
    column: String,
    operator: String,
    value: Value,
}

impl Filters {
    /// An empty list filters nothing, and gives `None`.
    pub(super) fn parse(given: &Value) -> Result<Option<Self>> {
        // A command line gives text.
        let parsed: Option<Value> = given.as_str().and_then(|text| serde_json::from_str(text).ok());
        let given = parsed.as_ref().unwrap_or(given);
        let all_of = |list: &Value| {
            let filters = list.as_array().filter(|filters| !filters.is_empty());
            filters.ok_or_else(|| malformed(list))?.iter().map(Filter::parse).collect()
        };
        let alternatives = match given.as_array().ok_or_else(|| malformed(given))?.as_slice() {
            [] => return Ok(None),
            lists @ [first, ..] if first[0].is_array() => {
                lists.iter().map(all_of).collect::<Result<_>>()?
            }
            _ => vec![all_of(given)?],
        };
        Ok(Some(Self(alternatives)))
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flatten().map(|filter| &filter.column)
    }

    /// The condition that keeps the rows that pyarrow keeps, in a table of these columns.
    pub(super) fn to_condition(&self, columns: &Fields) -> Result<String> {
        let all_of = |filters: &Vec<Filter>| {
            let terms = filters.iter().map(|filter| filter.to_condition(columns));
            Ok(terms.collect::<Result<Vec<_>>>()?.join(" and "))
        };
        Ok(self.0.iter().map(all_of).collect::<Result<Vec<_>>>()?.join(" or "))
    }
}

impl Filter {
    fn parse(given: &Value) -> Result<Self> {
        let Some([Value::String(column), Value::String(operator), value]) =
            given.as_array().map(Vec::as_slice)
        else {
            return Err(malformed(given));
        };
        if !OPERATORS.contains(&operator.as_str()) {
            return Err(Error::unknown_name("operator", operator, OPERATORS));
        }
        if column.contains('`') {
            let cause = format!("the column '{column}' cannot be tested: its name has a backtick");
            return Err(Error::unsupported(cause));
        }
        Ok(Self { column: column.clone(), operator: operator.clone(), value: value.clone() })
    }

    fn to_condition(&self, columns: &Fields) -> Result<String> {
        let Self { column, operator, value } = self;
        let names = || columns.iter().map(|field| field.name());
        let (_, field) = find_field(columns, column)
            .ok_or_else(|| Error::unknown_name("column", column, names()))?;
        let data_type = field.data_type();
        let name = format!("`{column}`");
        // To pyarrow NaN is a value, but `!= None` is false for it. Any float to the power of 0 is 1.
        let is_present = match data_type.is_floating() {
            true => format!("({name} ** 0 == 1)"),
            false => format!("({name} != None)"),
        };
        let is_listed = |items: &[Value]| -> Result<String> {
            let values = items.iter().filter(|item| !item.is_null());
            let values =
                values.map(|item| list_item(item, data_type)).collect::<Result<Vec<_>>>()?;
            let listed = format!("{name} in [{}]", values.join(", "));
            Ok(match values.len() < items.len() {
                true => format!("({listed} or not {is_present})"),
                false => format!("({listed})"),
            })
        };
        Ok(match (operator.as_str(), value) {
            ("in", Value::Array(items)) => is_listed(items)?,
            ("not in", Value::Array(items)) => format!("(not {})", is_listed(items)?),
            ("is", Value::Null) => format!("(not {is_present})"),
            ("is not", Value::Null) => is_present,
            ("in" | "not in" | "is" | "is not", _) => {
                let wanted = if operator.ends_with("in") { "a list" } else { "null" };
                let cause = format!("'{operator}' takes {wanted}, not {value}");
                return Err(Error::invalid_argument(cause));
            }
            // In pyarrow no comparison with a null is true, not even `!=`.
            (_, Value::Null) => "False".to_owned(),
            ("!=", _) => format!("({name} != {} and {is_present})", literal(value, data_type)?),
            ("=", _) => format!("({name} == {})", literal(value, data_type)?),
            _ => format!("({name} {operator} {})", literal(value, data_type)?),
        })
    }
}

/// A value as a condition spells it, to be compared with a column of this type.
fn literal(value: &Value, column: &DataType) -> Result<String> {
    match value {
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        // A template gives text, and so does the name of a folder such as `month=01`.
        Value::String(text) if column.is_numeric() => {
            let integer = text.parse::<i128>().ok().map(|number| number.to_string());
            let number = || text.parse::<Number>().ok().map(|number| number.to_string());
            Ok(integer.or_else(number).unwrap_or_else(|| quoted(text)))
        }
        Value::String(text) => Ok(quoted(text)),
        _ => Err(Error::invalid_argument(format!("a column cannot be compared with {value}"))),
    }
}

/// pyarrow gives the values of a list the column's type, so `in [0.1]` holds for a `float32` where `== 0.1`
/// does not.
fn list_item(value: &Value, column: &DataType) -> Result<String> {
    let text = literal(value, column)?;
    let rounded = text.parse::<f64>().ok().filter(|_| *column == DataType::Float32);
    let rounded = rounded.and_then(|number| Number::from_f64(f64::from(number as f32)));
    Ok(rounded.map_or(text, |number| number.to_string()))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

fn malformed(found: &Value) -> Error {
    Error::invalid_argument(format!(
        r#"expected a list of filters such as [["year", ">", 2020]], or a list of such lists, and found {found}"#
    ))
}
