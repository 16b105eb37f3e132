//! Cuts a condition into names, literals and symbols.

use super::error::ConditionError;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// A name as it stands, which may be a keyword.
    Word(String),
    /// A name in backticks.
    Quoted(String),
    Int(i128),
    Float(f64),
    /// Text, bytes or a date.
    Text(Vec<u8>),
    Symbol(&'static str),
    End,
}

/// The longer ones come first.
const SYMBOLS: [&str; 26] = [
    "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "<", ">", "=", "+", "-", "*", "/", "%", "&",
    "|", "^", "~", "(", ")", "[", "]", ",", "!",
];

/// Each token, and the byte at which it starts.
pub(super) fn tokens(text: &str) -> Result<Vec<(Token, usize)>, ConditionError> {
    let mut rest = text.trim_start();
    let mut found = Vec::new();
    while !rest.is_empty() {
        let at = text.len() - rest.len();
        let (token, len) =
            token(rest).map_err(|cause| ConditionError::Syntax(at, cause.to_owned()))?;
        found.push((token, at));
        rest = rest[len..].trim_start();
    }
    found.push((Token::End, text.len()));
    Ok(found)
}

fn token(text: &str) -> Result<(Token, usize), &'static str> {
    let run =
        |is_part: fn(char) -> bool| text.find(|letter| !is_part(letter)).unwrap_or(text.len());
    match text.as_bytes() {
        [b'\'' | b'"', ..] => string(text, false),
        [prefix @ (b'b' | b'u'), b'\'' | b'"', ..] => {
            string(&text[1..], *prefix == b'b').map(|(token, len)| (token, len + 1))
        }
        [b'`', ..] => {
            let (name, _) = text[1..].split_once('`').ok_or("this backtick is never closed")?;
            Ok((Token::Quoted(name.to_owned()), name.len() + 2))
        }
        // As a subtraction, a date would give a wrong answer and no error.
        [a, b, c, d, b'-', e, f, b'-', g, h, ..]
            if [a, b, c, d, e, f, g, h].iter().all(|digit| digit.is_ascii_digit()) =>
        {
            let len = run(|letter| letter.is_ascii_digit() || "-+:.TZ".contains(letter));
            Ok((Token::Text(text[..len].into()), len))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(text),
        _ if text.starts_with(|first: char| first.is_alphabetic() || first == '_') => {
            let len = run(|letter| letter.is_alphanumeric() || "_.".contains(letter));
            Ok((Token::Word(text[..len].to_owned()), len))
        }
        [b'@', ..] => Err("a condition has no variables; write the value itself"),
        _ => {
            let symbol = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol));
            symbol
                .map(|symbol| (Token::Symbol(symbol), symbol.len()))
                .ok_or("this character has no meaning; put an unusual name in backticks")
        }
    }
}

fn number(text: &str) -> Result<(Token, usize), &'static str> {
    let bytes = text.as_bytes();
    let radix =
        [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(mark, _)| text.starts_with(mark));
    let is_part = |at: &usize| match bytes[*at] {
        b'+' | b'-' => radix.is_none() && bytes[at - 1].eq_ignore_ascii_case(&b'e'),
        other => other.is_ascii_alphanumeric() || b"._".contains(&other),
    };
    let len = (0..text.len()).take_while(is_part).count();
    let digits = text[..len].replace('_', "");
    let token = match radix {
        Some((_, radix)) => i128::from_str_radix(&digits[2..], radix).ok().map(Token::Int),
        None => digits.parse().map(Token::Int).or_else(|_| digits.parse().map(Token::Float)).ok(),
    };
    token
        .map(|token| (token, len))
        .ok_or("this is no number; put a name that starts with a digit in backticks")
}

/// A literal with Python's escapes. Text becomes its UTF-8.
fn string(text: &str, is_bytes: bool) -> Result<(Token, usize), &'static str> {
    const UNCLOSED: &str = "this quote is never closed";
    let mut letters = text.chars();
    let mut value = Vec::new();
    let quote = letters.next();
    loop {
        let letter = match letters.next().ok_or(UNCLOSED)? {
            letter if Some(letter) == quote => {
                return Ok((Token::Text(value), text.len() - letters.as_str().len()));
            }
            '\\' => match letters.next().ok_or(UNCLOSED)? {
                'x' if is_bytes => {
                    value.push(code(&mut letters, 2)? as u8);
                    continue;
                }
                'x' => code(&mut letters, 2)?,
                'u' if !is_bytes => code(&mut letters, 4)?,
                'U' if !is_bytes => code(&mut letters, 8)?,
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                '0' => '\0',
                letter @ ('\\' | '\'' | '"') => letter,
                other => {
                    value.push(b'\\');
                    other
                }
            },
            letter => letter,
        };
        value.extend(letter.encode_utf8(&mut [0; 4]).bytes());
    }
}

fn code(letters: &mut std::str::Chars<'_>, digits: usize) -> Result<char, &'static str> {
    let code = (0..digits).try_fold(0, |code, _| Some(code << 4 | letters.next()?.to_digit(16)?));
    code.and_then(char::from_u32).ok_or("this text has a broken escape")
}
