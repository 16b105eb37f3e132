//! Slices as text, in NumPy's syntax without the outer brackets: `:,100:200:2,[7,3],-1`.

use std::fmt::{self, Display};
use std::num::IntErrorKind;
use std::str::FromStr;

use super::{Index, Slice};
use crate::{Error, Result};

impl FromStr for Slice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // As in Python, a comma may follow the last index.
        let indices = text.trim().strip_suffix(',').unwrap_or(text);
        let mut is_in_list = false;
        let ends_index = |character| {
            is_in_list = character == '[' || (is_in_list && character != ']');
            character == ',' && !is_in_list
        };
        let parse = |part: &str| {
            parse_index(part.trim()).ok_or_else(|| {
                Error::invalid_argument(format!(
                    "'{}' in the slice '{text}' is not a number, start:stop:step, a list of numbers \
                     in brackets or '...'; a slice looks like ':,100:200,5'",
                    part.trim()
                ))
            })
        };
        indices.split(ends_index).map(parse).collect()
    }
}

fn parse_index(text: &str) -> Option<Index> {
    if text == "..." {
        return Some(Index::Ellipsis);
    }
    if let Some(list) = text.strip_prefix('[') {
        let items = list.strip_suffix(']')?.trim().split_terminator(',');
        return items.map(parse_number).collect::<Option<_>>().map(Index::List);
    }
    let bound = |part: &str| match part.trim() {
        "" => Some(None),
        number => parse_number(number).map(Some),
    };
    match text.split(':').map(bound).collect::<Option<Vec<_>>>()?[..] {
        [position] => position.map(Index::At),
        [start, stop] => Some(Index::Range { start, stop, step: 1 }),
        [start, stop, step] => Some(Index::Range { start, stop, step: step.unwrap_or(1) }),
        _ => None,
    }
}

/// No axis is as long as the largest `i64`, so a larger number means the same as that one.
fn parse_number(text: &str) -> Option<i64> {
    match text.trim().parse::<i64>() {
        Ok(number) => Some(number),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(i64::MAX),
        Err(error) if *error.kind() == IntErrorKind::NegOverflow => Some(i64::MIN),
        Err(_) => None,
    }
}

impl Display for Slice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&comma_separated(&self.0))
    }
}

impl Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = |bound: &Option<i64>| bound.map(|it| it.to_string()).unwrap_or_default();
        match self {
            Self::At(position) => write!(f, "{position}"),
            Self::Range { start, stop, step: 1 } => write!(f, "{}:{}", bound(start), bound(stop)),
            Self::Range { start, stop, step } => {
                write!(f, "{}:{}:{step}", bound(start), bound(stop))
            }
            Self::List(positions) => write!(f, "[{}]", comma_separated(positions)),
            Self::Points(positions) => write!(f, "points[{}]", comma_separated(positions)),
            Self::Ellipsis => f.write_str("..."),
            Self::NewAxis => f.write_str("None"),
        }
    }
}

fn comma_separated(items: &[impl Display]) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_parses_as_python_would() {
        for (text, expected) in [
            (" : , 100:200 , +5 ,", ":,100:200,5"),
            ("...,::-2", "...,::-2"),
            ("[7, 3, 7,],[ ],-1", "[7,3,7],[],-1"),
            ("1::,::99999999999999999999", "1:,::9223372036854775807"),
        ] {
            assert_eq!(text.parse::<Slice>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn malformed_text_is_refused() {
        for text in ["", ",", "1,,2", "1:2:3:4", "a", "1.5", "[1", "[1:2]", "[[1]]", "[,]", "1 2"] {
            assert!(text.parse::<Slice>().is_err(), "{text}");
        }
    }
}
