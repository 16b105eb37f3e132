//! Ranges and lists in a path, as a shell and WebDataset read them: `shard-{000..146}.tar`, `{a,b}.npy`.

use crate::{Error, ErrorKind, Result};

const MAX_PATHS: usize = 1_000_000;
const MAX_GROUPS: usize = 32;
/// Of all the paths together.
const MAX_BYTES: usize = 256 << 20;

/// The paths that a text stands for, or `None` if it has neither a range nor a list. The last group
/// varies fastest. Other braces, such as `{name}`, stay as they are.
pub(super) fn expand(text: &str) -> Result<Option<Vec<String>>> {
    if text.matches('{').count() > MAX_GROUPS || first_group(text)?.is_none() {
        return Ok(None);
    }
    let mut paths = Vec::new();
    let mut pending = vec![text.to_owned()];
    let mut bytes = 0;
    while let Some(text) = pending.pop() {
        let Some((before, choices, after)) = first_group(&text)? else {
            paths.push(text);
            continue;
        };
        bytes += choices.len() * (before.len() + after.len());
        if paths.len() + pending.len() + choices.len() > MAX_PATHS || bytes > MAX_BYTES {
            return Err(too_many());
        }
        pending.extend(choices.iter().rev().map(|choice| format!("{before}{choice}{after}")));
    }
    Ok(Some(paths))
}

fn too_many() -> Error {
    let cause =
        format!("the braces in the path stand for too many files; the limit is {MAX_PATHS}");
    Error::new(ErrorKind::TooLarge, cause)
}

/// What comes before the first group, its choices, and what follows it.
fn first_group(text: &str) -> Result<Option<(&str, Vec<String>, &str)>> {
    for (open, _) in text.match_indices('{') {
        let mut depth = 0;
        let mut start = open + 1;
        let mut items = Vec::new();
        for (at, byte) in text.bytes().enumerate().skip(open + 1) {
            match byte {
                b'{' => depth += 1,
                b'}' if depth > 0 => depth -= 1,
                b',' | b'}' if depth == 0 => {
                    items.push(text[start..at].to_owned());
                    start = at + 1;
                    let choices = match &*items {
                        _ if byte == b',' => continue,
                        [only] => range(only)?,
                        _ => Some(items),
                    };
                    match choices {
                        Some(choices) => return Ok(Some((&text[..open], choices, &text[start..]))),
                        None => break,
                    }
                }
                _ => {}
            }
        }
    }
    Ok(None)
}

/// `A..B` or `A..B..STEP`, of numbers or of letters. A leading zero pads all to the wider end.
fn range(text: &str) -> Result<Option<Vec<String>>> {
    let (first, last, step) = match *Vec::from_iter(text.split("..")) {
        [first, last] => (first, last, Some(1)),
        [first, last, step] => (first, last, step.parse::<i64>().ok().map(i64::unsigned_abs)),
        _ => return Ok(None),
    };
    let letter = |end: &str| match end.as_bytes() {
        [letter] if letter.is_ascii_alphabetic() => Some(u64::from(*letter)),
        _ => None,
    };
    let letters = letter(first).zip(letter(last));
    let ends = letters.or(first.parse::<u64>().ok().zip(last.parse().ok()));
    let Some(((from, to), step)) = ends.zip(step.map(|step| step.max(1))) else { return Ok(None) };
    let is_padded = [first, last].iter().any(|end| end.len() > 1 && end.starts_with('0'));
    let width = if is_padded { first.len().max(last.len()) } else { 0 };
    let steps = from.abs_diff(to) / step;
    if steps >= MAX_PATHS as u64 || width > usize::from(u8::MAX) {
        return Err(too_many());
    }
    let values = (0..=steps).map(|n| if from <= to { from + n * step } else { from - n * step });
    Ok(Some(Vec::from_iter(values.map(|value| match letters {
        Some(_) => char::from(value as u8).to_string(),
        None => format!("{value:0width$}"),
    }))))
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn ranges_and_lists_expand_as_in_a_shell() {
        for (text, paths) in [
            ("s-{08..10}.tar", "s-08.tar s-09.tar s-10.tar"),
            ("{9..10}", "9 10"),
            ("{3..1}", "3 2 1"),
            ("{0..7..3}", "0 3 6"),
            ("{a..c}", "a b c"),
            ("{a,b{1,2},}é", "aé b1é b2é é"),
            ("{x}/{a,b}{0..1}", "{x}/a0 {x}/a1 {x}/b0 {x}/b1"),
        ] {
            assert_eq!(expand(text).unwrap().unwrap().join(" "), paths);
        }
    }

    #[test]
    fn other_braces_are_text_and_endless_ones_are_refused() {
        for text in ["a.tar", "{name}", "{}", "{0..3", "{1..x}", "{date:%Y}"] {
            assert_eq!(expand(text).unwrap(), None);
        }
        assert!(expand("{0..18446744073709551615}").is_err());
    }
}
