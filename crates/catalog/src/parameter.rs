//! User parameters: their types, defaults and bounds.

use std::cmp::Ordering;

use serde_json::{Number, Value, json};
use sourcebook_core::{Error, ErrorKind, Mapping, Parameter, Result};

use crate::datetime::DateTime;
use crate::{field, template, yaml};

const TYPES: [&str; 10] =
    ["str", "int", "float", "bool", "list", "mlist", "tuple", "dict", "datetime", "other"];
/// The key under which a definition carries a caller's value down to nested catalogs. It is kept apart
/// from the default, because `env()` is expanded in a default and never in a caller's value.
const SET_VALUE: &str = "<value>";

/// The parameter that a definition declares. Without a `type`, it has the type of its default.
pub(crate) fn declared(name: &str, definition: &Value) -> Parameter {
    let get = |key| definition.get(key).filter(|value| !value.is_null()).cloned();
    let mut parameter = Parameter::default();
    parameter.name = name.to_owned();
    parameter.description = field::text(definition.get("description"));
    // `year: 2024` is short for a parameter with that default.
    parameter.default = if definition.is_object() || definition.is_null() {
        get("default")
    } else {
        Some(definition.clone())
    };
    parameter.type_name = match (get("type"), &parameter.default) {
        (Some(name), _) => field::text(Some(&name)),
        (None, Some(Value::Bool(_))) => "bool".into(),
        (None, Some(Value::Number(number))) => if number.is_f64() { "float" } else { "int" }.into(),
        (None, Some(Value::Array(_))) => "list".into(),
        (None, Some(Value::Object(_))) => "dict".into(),
        (None, _) => "str".into(),
    };
    parameter.min = get("min");
    parameter.max = get("max");
    parameter.allowed =
        get("allowed").map(|allowed| allowed.as_array().cloned().unwrap_or_else(|| vec![allowed]));
    parameter
}

/// Records a caller's values in the definitions of those names.
pub(crate) fn set_values<'a>(
    definitions: &mut Mapping,
    values: impl IntoIterator<Item = (&'a String, &'a Value)>,
) {
    for (name, value) in values {
        if let Some(definition) = definitions.get_mut(name) {
            if !definition.is_object() {
                *definition = json!({"default": definition.take()});
            }
            definition[SET_VALUE] = value.clone();
        }
    }
}

pub(crate) fn value_set_by_caller(definition: &Value) -> Option<&Value> {
    definition.get(SET_VALUE)
}

/// A parameter's value, checked against its declaration. It is the caller's value, or else the
/// default, or else the type's zero value. The types `mlist` and `other` have no zero value, and
/// are then null.
pub(crate) fn value(
    parameter: &Parameter,
    given: Option<&Value>,
    may_read_env: bool,
) -> Result<Value> {
    let resolve = || {
        let value = match (given.filter(|given| !given.is_null()), &parameter.default) {
            (Some(given), _) => given.clone(),
            (None, Some(Value::String(default))) => expand_default(default, may_read_env)?.into(),
            (None, default) => default.clone().unwrap_or_default(),
        };
        let value = coerce(&parameter.type_name, &value)?;
        check(parameter, &value).map(|()| value)
    };
    resolve().map_err(|error| error.at(format!("parameter '{}'", parameter.name)))
}

/// A default may start with `env(NAME)` or `env(NAME, fallback)`, without braces.
fn expand_default(default: &str, may_read_env: bool) -> Result<String> {
    let call = default
        .split_once('(')
        .and_then(|(function, rest)| Some((function, rest.split_once(')')?)));
    match call {
        Some(("env" | "client_env", (arguments, rest))) => {
            let mut arguments =
                arguments.splitn(2, ',').map(|word| word.trim().trim_matches(['"', '\'']));
            Ok(template::env(arguments.next().unwrap_or_default(), arguments.next(), may_read_env)?
                + rest)
        }
        Some(("shell" | "client_shell", _)) => Err(template::shell_refused()),
        _ => Ok(default.to_owned()),
    }
}

fn check(parameter: &Parameter, value: &Value) -> Result<()> {
    let coerce = |value: &Value| coerce(&parameter.type_name, value);
    let bounds = [
        (&parameter.min, Ordering::Less, "below the minimum"),
        (&parameter.max, Ordering::Greater, "above the maximum"),
    ];
    for (bound, wrong_side, violation) in bounds {
        let bound = bound.as_ref().map(coerce).transpose()?;
        if let Some(bound) = bound.filter(|bound| compare(value, bound) == wrong_side) {
            return Err(Error::invalid_argument(format!("{value} is {violation} of {bound}")));
        }
    }
    let Some(allowed) = &parameter.allowed else { return Ok(()) };
    let (allowed, chosen) = match parameter.type_name.as_str() {
        "mlist" => (allowed.clone(), value.as_array().map(Vec::as_slice).unwrap_or_default()),
        _ => (allowed.iter().map(coerce).collect::<Result<_>>()?, std::slice::from_ref(value)),
    };
    let allowed = Vec::from_iter(allowed.iter().map(|item| field::text(Some(item))));
    match chosen.iter().map(|item| field::text(Some(item))).find(|item| !allowed.contains(item)) {
        Some(item) => {
            Err(Error::unknown_name("value", &item, allowed).with_kind(ErrorKind::InvalidArgument))
        }
        None => Ok(()),
    }
}

/// Compares two coerced values. Dates are ISO 8601 text by then, which sorts in the order of time.
fn compare(value: &Value, bound: &Value) -> Ordering {
    match (value.as_i64().zip(bound.as_i64()), value.as_f64().zip(bound.as_f64())) {
        (Some((value, bound)), _) => value.cmp(&bound),
        (_, Some((value, bound))) => value.partial_cmp(&bound).unwrap_or(Ordering::Equal),
        _ => value.as_str().cmp(&bound.as_str()),
    }
}

/// A templated argument that is named like a parameter takes that parameter's type, as in Intake.
pub(crate) fn retyped(
    parameters: &[Parameter],
    name: &str,
    written: &Value,
    rendered: Value,
) -> Value {
    match parameters.iter().find(|parameter| parameter.name == name) {
        Some(parameter) if written.is_string() && *written != rendered => {
            coerce(&parameter.type_name, &rendered).unwrap_or(rendered)
        }
        _ => rendered,
    }
}

/// Converts a value to a parameter's type. Null gives the type's zero. Nothing is rounded: 3.9 is not an `int`.
fn coerce(type_name: &str, value: &Value) -> Result<Value> {
    let text = field::text(Some(value));
    let text = text.trim();
    let coerced = match (type_name, value) {
        ("str" | "unicode", Value::Array(_) | Value::Object(_)) => None,
        ("str" | "unicode", Value::Bool(flag)) => Some(if *flag { "True" } else { "False" }.into()),
        ("str" | "unicode", _) => Some(field::text(Some(value)).into()),
        ("int", Value::Null) => Some(0.into()),
        ("int", _) => integer(text).map(Value::from),
        ("float", Value::Null) => Some(0.0.into()),
        ("float", _) => text.parse().ok().and_then(Number::from_f64).map(Value::Number),
        ("bool", Value::Null) => Some(false.into()),
        ("bool", _) => match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true.into()),
            "false" | "no" | "off" | "0" => Some(false.into()),
            _ => None,
        },
        ("datetime", _) => return Ok(DateTime::parse(text)?.to_string().into()),
        ("other", _) | ("mlist", Value::Null) | ("dict", Value::Object(_)) => Some(value.clone()),
        ("list" | "mlist" | "tuple", Value::Array(_)) => Some(value.clone()),
        ("list" | "mlist" | "tuple", _) => {
            let inner = [('[', ']'), ('(', ')')]
                .into_iter()
                .find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close));
            yaml::load(format!("[{}]", inner.unwrap_or(text)).as_bytes()).ok()
        }
        ("dict", Value::Null) => Some(json!({})),
        ("dict", _) => yaml::load(text.as_bytes()).ok().filter(Value::is_object),
        _ => {
            return Err(
                Error::unknown_name("type", type_name, TYPES).with_kind(ErrorKind::InvalidData)
            );
        }
    };
    coerced.ok_or_else(|| Error::invalid_argument(format!("{value} is not of type {type_name}")))
}

fn integer(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.strip_suffix(".0").unwrap_or(text).replace('_', "").parse().ok(),
    }
}
