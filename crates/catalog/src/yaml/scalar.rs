//! The types of YAML 1.1's plain scalars. Dates, and numbers that JSON cannot hold, stay text.

use serde_json::{Number, Value};
use sourcebook_core::{Error, Result};

pub(super) fn resolve(text: &str, is_plain: bool, tag: Option<&str>) -> Result<Value> {
    let tagged = match tag {
        None if is_plain => return Ok(resolve_plain(text)),
        None | Some("str") => return Ok(text.into()),
        Some("float") => text.parse().ok().and_then(Number::from_f64).map(Value::Number),
        Some("int") => integer(text),
        Some("bool") => Some(resolve_plain(text)).filter(Value::is_boolean),
        Some(_) => Some(resolve_plain(text)).filter(Value::is_null),
    };
    tagged.ok_or_else(|| {
        Error::invalid_data(format!("'{text}' is not a valid !!{}", tag.unwrap_or_default()))
    })
}

fn resolve_plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            integer(text).or_else(|| float(text)).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    }
}

fn split_sign(text: &str) -> (i8, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Digits of a radix, with any underscores among them.
fn digits(text: &str, radix: u32) -> Option<i128> {
    let push = |value: i128, c: char| {
        value.checked_mul(radix.into())?.checked_add(c.to_digit(radix)?.into())
    };
    Some(text).filter(|text| !text.is_empty())?.chars().filter(|c| *c != '_').try_fold(0, push)
}

/// Decimal digits, and then any number of places of base 60, as in `1:30`.
fn sexagesimal(text: &str) -> Option<i128> {
    let mut places = text.split(':');
    let first = digits(places.next().filter(|first| !first.starts_with('_'))?, 10)?;
    places.try_fold(first, |value, place| {
        let place =
            digits(place, 10).filter(|n| *n < 60 && place.len() <= 2 && !place.contains('_'))?;
        value.checked_mul(60)?.checked_add(place)
    })
}

fn integer(text: &str) -> Option<Value> {
    let (sign, text) = split_sign(text);
    let value = match text.as_bytes() {
        [b'0', b'b', ..] => digits(&text[2..], 2),
        [b'0', b'x', ..] => digits(&text[2..], 16),
        [b'0', ..] => digits(text, 8),
        _ => sexagesimal(text),
    };
    Number::from_i128(value? * i128::from(sign)).map(Value::Number)
}

/// A float has a dot, and its exponent has a sign.
fn float(text: &str) -> Option<Value> {
    let (sign, unsigned) = split_sign(text);
    let (whole, rest) = unsigned.split_once('.')?;
    let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
    let is_digits = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c == '_');
    let has_form = is_digits(fraction)
        && exponent.starts_with(['+', '-'])
        && (!whole.is_empty()
            || (text == unsigned && fraction.starts_with(|c: char| c.is_ascii_digit())));
    let whole = if whole.is_empty() { 0 } else { sexagesimal(whole)? };
    let value: f64 = format!("{whole}.{}e{exponent}", fraction.replace('_', ""))
        .parse()
        .ok()
        .filter(|_| has_form)?;
    Number::from_f64(value * f64::from(sign)).map(Value::Number)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn scalars_have_the_types_that_pyyaml_gives_them() {
        let typed = json!({
            "010": 8, "1:30": 90, "1_000": 1000, "-0x1F": -31, "0": 0, "1.0e+3": 1000.0, ".5": 0.5,
            "-1.": -1.0, "1:30.5": 90.5, "on": true, "No": false, "~": null,
        });
        for (text, expected) in typed.as_object().unwrap() {
            assert_eq!(super::resolve_plain(text), *expected, "{text}");
        }
        for text in [
            "08",
            "0o10",
            "1e3",
            "1.0e3",
            "None",
            "y",
            "2020-01-02",
            "1.2.3",
            "-",
            ".",
            "-.5",
            "1:70",
            "0x",
        ] {
            assert_eq!(super::resolve_plain(text), text);
        }
    }
}
