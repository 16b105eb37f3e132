//! Paths with `{field}`s in Python's format syntax. Matching a path against one recovers the values
//! that were formatted into it.

use regex_lite::{Regex, escape};

use super::field::{PathField, PathValue};
use crate::text::parse_time;
use crate::{Error, Result};

/// The limit on a field's width, which is the longest that a path can be.
const MAX_PATH_BYTES: usize = 4096;
/// Matching takes memory in proportion to the square of this.
const MAX_FIELDS: usize = 64;

/// A glob that finds candidate paths, and a regular expression that tests each one and captures its
/// fields.
#[derive(Debug)]
pub(super) struct Pattern {
    glob: String,
    regex: Regex,
    /// One for each of the expression's groups. A name may come more than once.
    fields: Vec<(String, Format)>,
}

#[derive(Debug, PartialEq)]
enum Format {
    Text,
    Integer,
    Float,
    Time(String),
}

impl Pattern {
    /// A pattern for a whole path.
    pub(super) fn for_whole_path(text: &str) -> Result<Self> {
        Self::new(text, "")
    }

    /// A pattern for the last names in a path.
    pub(super) fn for_path_suffix(text: &str) -> Result<Self> {
        Self::new(text, "(?:.*/)?")
    }

    /// Translates the pattern, one character or field at a time, into a glob and a regular expression.
    fn new(text: &str, lead: &str) -> Result<Self> {
        let invalid = |cause: &str| {
            Error::invalid_argument(format!(
                "the path pattern {cause}; set `path_as_pattern: false` if its braces are plain text"
            ))
        };
        if text.len() > MAX_PATH_BYTES {
            return Err(invalid(&format!("is longer than {MAX_PATH_BYTES} bytes")));
        }
        let mut glob = String::new();
        let mut regex = format!("(?s)^{lead}");
        let mut fields = Vec::new();
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let starts_name = glob.is_empty() || glob.ends_with('/');
            let mut len = first.len_utf8();
            match first {
                '{' | '}' if rest[1..].starts_with(first) => {
                    len = 2;
                    glob.push(first);
                    regex += &escape(&rest[..1]);
                }
                '{' => {
                    len = 1 + rest.find('}').ok_or_else(|| invalid("has a '{' without a '}'"))?;
                    let field = &rest[1..len - 1];
                    let (name, spec) = field.split_once(':').unwrap_or((field, ""));
                    let (format, matcher) = parse_spec(spec)
                        .filter(|_| !name.is_empty() && !name.contains(['{', '/', '!']))
                        .ok_or_else(|| invalid(&format!("has the unreadable field {{{field}}}")))?;
                    push_star(&mut glob);
                    glob += &"/*".repeat(spec.matches('/').count());
                    regex += &format!("({matcher})");
                    fields.push((name.to_owned(), format));
                }
                '*' if starts_name && rest.starts_with("**/") => {
                    len = 3;
                    glob += "**/";
                    regex += "(?:.*/)?";
                }
                '*' => {
                    push_star(&mut glob);
                    regex += "[^/]*?";
                }
                '?' => {
                    glob.push('?');
                    regex += "[^/]";
                }
                '[' => match parse_class(rest) {
                    Some((class_len, class)) => {
                        len = class_len;
                        glob += &rest[..len];
                        regex += &class;
                    }
                    None => {
                        glob += "[[]";
                        regex += r"\[";
                    }
                },
                _ => {
                    glob.push(first);
                    regex += &escape(&rest[..len]);
                }
            }
            rest = &rest[len..];
        }
        if fields.len() > MAX_FIELDS {
            return Err(invalid(&format!("has more than {MAX_FIELDS} fields")));
        }
        for (name, format) in &fields {
            let kind = std::mem::discriminant;
            if fields.iter().any(|other| other.0 == *name && kind(&other.1) != kind(format)) {
                return Err(invalid(&format!("gives the field '{name}' two types")));
            }
        }
        let regex =
            Regex::new(&(regex + "$")).map_err(|e| invalid(&format!("is invalid ({e})")))?;
        Ok(Self { glob, regex, fields })
    }

    pub(super) fn glob(&self) -> &str {
        &self.glob
    }

    /// Each field's value in a path, or `None` if the path does not match.
    pub(super) fn values(&self, path: &str) -> Result<Option<Vec<PathField>>> {
        let Some(groups) = self.regex.captures(path) else { return Ok(None) };
        let mut values: Vec<PathField> = Vec::new();
        for (index, (name, format)) in self.fields.iter().enumerate() {
            let text = &groups[index + 1];
            let value = match format {
                Format::Text => Some(PathValue::Text(Some(text.to_owned()))),
                Format::Integer => text.trim().parse().ok().map(|n| PathValue::Integer(Some(n))),
                Format::Float => {
                    text.parse().ok().filter(|n: &f64| n.is_finite()).map(PathValue::Float)
                }
                // A time may be split over several fields of one name, as in `{day:%Y}/{day:%m%d}`.
                Format::Time(_) => {
                    let mut texts = String::new();
                    let mut formats = String::new();
                    for (index, field) in self.fields.iter().enumerate() {
                        if let (true, Format::Time(format)) = (field.0 == *name, &field.1) {
                            texts.extend([&groups[index + 1], "/"]);
                            formats.extend([format, "/"]);
                        }
                    }
                    parse_time(&texts, &formats)
                        .map(|(time, _)| PathValue::Microseconds(time.and_utc().timestamp_micros()))
                }
            };
            let value = value.ok_or_else(|| {
                Error::invalid_data(format!("'{text}' is not a valid value of the field '{name}'"))
            })?;
            match values.iter().find(|field| field.name == *name) {
                Some(earlier) if earlier.value != value => return Ok(None),
                Some(_) => {}
                None => values.push(PathField { name: name.clone(), value }),
            }
        }
        Ok(Some(values))
    }
}

/// Two stars in a row would mean any depth of folders.
fn push_star(glob: &mut String) {
    if !glob.ends_with('*') {
        glob.push('*');
    }
}

/// The length of the glob's `[…]` that `text` starts with, and the same as an expression.
fn parse_class(text: &str) -> Option<(usize, String)> {
    let (opening, body) = text[1..].strip_prefix('!').map_or(("[", &text[1..]), |b| ("[^/", b));
    let len = body.char_indices().skip(1).find(|(_, c)| *c == ']')?.0;
    let members = Some(&body[..len]).filter(|members| !members.contains(['/', '{']))?;
    let members = members.split('-').map(escape).collect::<Vec<_>>().join("-");
    Some((text.len() - body.len() + len + 1, format!("{opening}{members}]")))
}

/// What follows a field's colon, and the expression for the text that it matches.
fn parse_spec(spec: &str) -> Option<(Format, String)> {
    if spec.contains('%') {
        return Some((Format::Time(spec.to_owned()), time_matcher(spec)?));
    }
    // A number's sign is matched whichever way the format asks to write it.
    let spec = spec.strip_prefix([' ', '+']).unwrap_or(spec);
    let (width, kind) =
        spec.split_at(spec.find(|c: char| !c.is_ascii_digit()).unwrap_or(spec.len()));
    let width = match width {
        "" => None,
        digits => Some(digits.parse().ok().filter(|width| (1..=255usize).contains(width))?),
    };
    let precision = kind.strip_prefix('.').unwrap_or(kind).trim_start_matches(char::is_numeric);
    Some(match (kind, width) {
        ("" | "s", None) => (Format::Text, "[^/]*?".into()),
        ("" | "s", Some(width)) => (Format::Text, format!("[^/]{{{width}}}")),
        ("d", None) => (Format::Integer, r"[-+]?\d+".into()),
        ("d", Some(1)) => (Format::Integer, r"\d".into()),
        ("d", Some(width)) => (Format::Integer, format!(r"[-+ \d]{{{}}}\d", width - 1)),
        _ if matches!(precision, "f" | "e" | "g") => {
            (Format::Float, r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?".into())
        }
        _ => return None,
    })
}

fn time_matcher(format: &str) -> Option<String> {
    let mut matcher = String::new();
    let mut chars = format.chars();
    while let Some(next) = chars.next() {
        if next != '%' {
            matcher += &escape(next.encode_utf8(&mut [0; 4]));
            continue;
        }
        matcher += match chars.next()? {
            'Y' => r"\d{4}",
            'y' => r"\d{2}",
            'm' | 'd' | 'H' | 'I' | 'M' | 'S' => r"\d{1,2}",
            'j' => r"\d{1,3}",
            'f' => r"\d{6}",
            'b' | 'a' => "[A-Za-z]{3}",
            'B' | 'A' => "[A-Za-z]+",
            'p' => "[AaPp][Mm]",
            '%' => "%",
            _ => return None,
        };
    }
    // Parts that touch can be told apart only by their full widths.
    let are_touching = matcher.contains(r"}\d");
    Some(if are_touching { matcher.replace("{1,", "{") } else { matcher })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn values(pattern: &str, path: &str) -> Option<Vec<PathValue>> {
        let values = Pattern::for_whole_path(pattern).unwrap().values(path).unwrap()?;
        Some(values.into_iter().map(|field| field.value).collect())
    }

    fn text(value: &str) -> PathValue {
        PathValue::Text(Some(value.into()))
    }

    #[test]
    fn a_field_ends_at_the_first_literal_after_it() {
        assert_eq!(values("{a}_{b}.csv", "x_y_z.csv"), Some(vec![text("x"), text("y_z")]));
    }

    #[test]
    fn widths_and_types_narrow_the_match() {
        assert_eq!(values("{a:2}{b}.csv", "abcd.csv"), Some(vec![text("ab"), text("cd")]));
        assert_eq!(values("{a:2}.csv", "abc.csv"), None);
        assert_eq!(values("{n:03d}.csv", "0001.csv"), None);
        assert_eq!(values("{n:d}.csv", "all.csv"), None);
        assert_eq!(values("{t:%Y%m%d}.csv", "2020111.csv"), None);
    }

    #[test]
    fn a_repeated_field_must_agree_and_times_join() {
        assert_eq!(values("{a}/{a}.csv", "x/x.csv"), Some(vec![text("x")]));
        assert_eq!(values("{a}/{a}.csv", "x/y.csv"), None);
        let second_day = PathValue::Microseconds(86_400_000_000);
        assert_eq!(values("{t:%Y/%m}/{t:%d}.csv", "1970/01/02.csv"), Some(vec![second_day]));
    }

    #[test]
    fn the_glob_never_gains_a_double_star() {
        let pattern = Pattern::for_whole_path("**/{a:2}{b}*/{{x}}[0-9][{t:%Y/%m}").unwrap();
        assert_eq!(pattern.glob(), "**/*/{x}[0-9][[]*/*");
    }

    #[test]
    fn malformed_patterns_and_impossible_values_are_errors() {
        for pattern in ["{", "{}", "{a:q}", "{a:0}", "{a:99999}", "{a:%}", "{a:d}{a}", "[z-a]{a}"] {
            assert!(Pattern::for_whole_path(pattern).is_err(), "{pattern}");
        }
        for (pattern, path) in [("{t:%Y%m%d}", "20200230"), ("{n:d}", "99999999999999999999")] {
            assert!(Pattern::for_whole_path(pattern).unwrap().values(path).is_err(), "{path}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_pattern_or_path_causes_a_panic(
            pattern in r"(\{[ab](:[0-9]?[dsf]?|:(%[YmdjbfpI%]){1,3})?\}|[-{}\[\]!*?/\\^&~é:%.a1]){0,8}",
            path in r"[-{}\[\]/é.a01 ]{0,10}",
        ) {
            if let Ok(pattern) = Pattern::for_path_suffix(&pattern) {
                prop_assert_eq!(pattern.regex.captures_len(), pattern.fields.len() + 1);
                if let Ok(Some(values)) = pattern.values(&path) {
                    prop_assert!(values.len() <= pattern.fields.len());
                }
            }
        }

        #[test]
        fn formatted_values_are_read_back(
            literal in r"[-{}\]^$+(|\\é.]{1,4}",
            word in "[a-zñ ]{0,6}",
            number in -999i64..9999,
            seconds in 0i64..4_000_000_000,
        ) {
            let time = chrono::DateTime::from_timestamp(seconds, 0).unwrap().format("%Y%j%H%M%S");
            let escaped = literal.replace('{', "{{").replace('}', "}}");
            let pattern = format!("{{w}}{escaped}{{n:04d}}{{t:%Y%j%H%M%S}}.csv");
            let expected = vec![
                text(&word),
                PathValue::Integer(Some(number)),
                PathValue::Microseconds(seconds * 1_000_000),
            ];
            let path = format!("{word}{literal}{number:04}{time}.csv");
            prop_assert_eq!(values(&pattern, &path), Some(expected));
        }
    }
}
