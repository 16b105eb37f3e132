//! User parameters: their types, defaults and bounds.

use serde_json::{Number, Value};
use sourcebook_core::{Error, ErrorKind, Parameter, Result};

use crate::{entry, yaml};

const TYPES: [&str; 5] = ["str", "int", "float", "bool", "list"];

pub(crate) fn declared(name: &str, definition: &Value) -> Parameter {
    let get = |key| definition.get(key).filter(|value| !value.is_null()).cloned();
    let mut parameter = Parameter::default();
    parameter.name = name.to_owned();
    parameter.description = entry::text(definition.get("description"));
    // `year: 2024` is short for a parameter with that default.
    parameter.default = if definition.is_object() || definition.is_null() {
        get("default")
    } else {
        Some(definition.clone())
    };
    parameter.type_name = match (get("type"), &parameter.default) {
        (Some(name), _) => entry::text(Some(&name)),
        (None, Some(Value::Bool(_))) => "bool".into(),
        (None, Some(Value::Number(number))) => if number.is_f64() { "float" } else { "int" }.into(),
        (None, Some(Value::Array(_))) => "list".into(),
        (None, _) => "str".into(),
    };
    (parameter.min, parameter.max) = (get("min"), get("max"));
    parameter.allowed =
        get("allowed").map(|allowed| allowed.as_array().cloned().unwrap_or_else(|| vec![allowed]));
    parameter
}

/// The caller's value, or else the default, or else the type's zero, checked against the declaration.
pub(crate) fn value(parameter: &Parameter, given: Option<&Value>) -> Result<Value> {
    let coerce = |value: &Value| coerce(&parameter.type_name, value);
    let value = coerce(given.or(parameter.default.as_ref()).unwrap_or(&Value::Null))?;
    let order = |bound: &Option<Value>| -> Result<_> {
        let Some(bound) = bound.as_ref().map(coerce).transpose()? else { return Ok(None) };
        let order = match (value.as_i64().zip(bound.as_i64()), value.as_f64().zip(bound.as_f64())) {
            (Some((value, bound)), _) => value.cmp(&bound),
            (_, Some((value, bound))) => value.total_cmp(&bound),
            _ => value.as_str().cmp(&bound.as_str()),
        };
        Ok(Some((order, bound)))
    };
    if let Some((_, min)) = order(&parameter.min)?.filter(|(order, _)| order.is_lt()) {
        return Err(Error::invalid_argument(format!("{value} is below the minimum of {min}")));
    }
    if let Some((_, max)) = order(&parameter.max)?.filter(|(order, _)| order.is_gt()) {
        return Err(Error::invalid_argument(format!("{value} is above the maximum of {max}")));
    }
    if let Some(allowed) = &parameter.allowed {
        let allowed = allowed.iter().map(coerce).collect::<Result<Vec<_>>>()?;
        if !allowed.contains(&value) {
            let names = allowed.iter().map(|item| entry::text(Some(item)));
            return Err(Error::unknown_name("value", &entry::text(Some(&value)), names)
                .with_kind(ErrorKind::InvalidArgument));
        }
    }
    Ok(value)
}

/// A templated argument that is named like a parameter takes that parameter's type, as in Intake.
pub(crate) fn retyped(
    parameters: &[Parameter],
    name: &str,
    written: &Value,
    rendered: Value,
) -> Result<Value> {
    match parameters.iter().find(|parameter| parameter.name == name) {
        Some(parameter) if written.is_string() && *written != rendered => {
            Ok(coerce(&parameter.type_name, &rendered).unwrap_or(rendered))
        }
        _ => Ok(rendered),
    }
}

/// Null gives the type's zero. Nothing is rounded: 3.9 is not an `int`.
fn coerce(type_name: &str, value: &Value) -> Result<Value> {
    let text = entry::text(Some(value));
    let text = text.trim();
    let coerced = match (type_name, value) {
        ("str" | "unicode", Value::Array(_) | Value::Object(_)) => None,
        ("str" | "unicode", Value::Bool(flag)) => Some(if *flag { "True" } else { "False" }.into()),
        ("str" | "unicode", _) => Some(entry::text(Some(value)).into()),
        ("int", Value::Null) => Some(0.into()),
        ("int", _) => text.strip_suffix(".0").unwrap_or(text).parse::<i64>().ok().map(Value::from),
        ("float", Value::Null) => Some(0.0.into()),
        ("float", _) => text.parse().ok().and_then(Number::from_f64).map(Value::Number),
        ("bool", Value::Null) => Some(false.into()),
        ("bool", _) => match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true.into()),
            "false" | "no" | "off" | "0" => Some(false.into()),
            _ => None,
        },
        ("list", Value::Array(_)) => Some(value.clone()),
        ("list", _) if text.starts_with('[') => {
            yaml::load(text.as_bytes()).ok().filter(Value::is_array)
        }
        ("list", _) => yaml::load(format!("[{text}]").as_bytes()).ok(),
        _ => {
            return Err(
                Error::unknown_name("type", type_name, TYPES).with_kind(ErrorKind::InvalidData)
            );
        }
    };
    coerced.ok_or_else(|| Error::invalid_argument(format!("{value} is not of type {type_name}")))
}
