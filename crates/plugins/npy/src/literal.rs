//! The Python literals that a header is written in, as Python 2 and 3 print them.

use sourcebook_core::{Error, Result};

/// Deep enough for records nested 32 times.
const MAX_DEPTH: usize = 66;
const WHITE_SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    None,
    Bool(bool),
    Int(i128),
    Text(String),
    /// Only a field's title may be bytes, and such a title is left out.
    Bytes,
    Tuple(Vec<Literal>),
    List(Vec<Literal>),
    Dict(Vec<(Literal, Literal)>),
}

/// Whether Python 2 may have written a text, which puts an `L` after some integers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Python2Or3,
    Python3,
}

/// It takes nothing that Python's `literal_eval` refuses.
pub(crate) fn parse(text: &str, dialect: Dialect) -> Result<Literal> {
    let mut parser = Parser { rest: text, dialect };
    let is_blank = |text: &str| text.trim_start_matches(WHITE_SPACE).is_empty();
    // Outside brackets, white space at the start of a further line is an indent. NumPy repairs the last
    // line when it removes each `L`.
    let start = text.trim_start_matches([' ', '\t']).trim_start_matches(['\n', '\r']);
    let end = text.trim_end_matches([' ', '\t']);
    let is_indented = start.starts_with(WHITE_SPACE)
        || (end != text && end.ends_with(['\n', '\r']) && dialect == Dialect::Python3);
    let literal = parser.literal(0).filter(|_| is_blank(parser.rest) && !is_indented);
    literal.ok_or_else(|| {
        let near: String = parser.rest.trim().chars().take(20).collect();
        Error::invalid_data(format!("malformed, or nested too deeply, near {near:?}"))
    })
}

/// A recursive-descent parser. Each method returns `None` on malformed text, and `rest` then shows where.
struct Parser<'a> {
    rest: &'a str,
    dialect: Dialect,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        let after = self.rest.trim_start_matches(WHITE_SPACE).strip_prefix(token);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn literal(&mut self, depth: usize) -> Option<Literal> {
        let inner = Some(depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        if self.eat("(") {
            let (mut items, had_comma) = self.items(")", |parser| parser.literal(inner))?;
            return if items.len() == 1 && !had_comma {
                items.pop()
            } else {
                Some(Literal::Tuple(items))
            };
        }
        if self.eat("[") {
            return Some(Literal::List(self.items("]", |parser| parser.literal(inner))?.0));
        }
        if self.eat("{") {
            let pair = |parser: &mut Self| {
                let key = parser
                    .literal(inner)
                    .filter(|key| matches!(key, Literal::Text(_)) && parser.eat(":"))?;
                Some((key, parser.literal(inner)?))
            };
            return Some(Literal::Dict(self.items("}", pair)?.0));
        }
        let words = [
            ("True", Literal::Bool(true)),
            ("False", Literal::Bool(false)),
            ("None", Literal::None),
        ];
        if let Some((_, word)) = words.into_iter().find(|(word, _)| self.eat(word)) {
            return Some(word);
        }
        match ["'", "\"", "u'", "u\"", "b'", "b\""].into_iter().find(|opening| self.eat(opening)) {
            Some(opening) if opening.starts_with('b') => {
                let from = self.rest;
                self.text(opening.chars().last()?)?;
                from[..from.len() - self.rest.len()].is_ascii().then_some(Literal::Bytes)
            }
            Some(opening) => self.text(opening.chars().last()?),
            None => self.integer(),
        }
    }

    /// The items up to `close`, and whether a comma followed any.
    fn items<T>(
        &mut self,
        close: &str,
        item: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<(Vec<T>, bool)> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") {
                let had_comma = items.len() > 1;
                return self.eat(close).then_some((items, had_comma));
            }
        }
        Some((items, true))
    }

    fn integer(&mut self) -> Option<Literal> {
        let text = self.rest.trim_start_matches(WHITE_SPACE);
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(text.len());
        let (digits, rest) = text.split_at(end);
        let has_leading_zero = digits.trim_start_matches('-').starts_with('0');
        let value = digits.parse().ok().filter(|value| *value == 0 || !has_leading_zero)?;
        let after_suffix = rest.strip_prefix('L').filter(|_| self.dialect == Dialect::Python2Or3);
        self.rest = after_suffix.unwrap_or(rest);
        Some(Literal::Int(value))
    }

    fn text(&mut self, quote: char) -> Option<Literal> {
        let mut text = String::new();
        let mut chars = self.rest.chars();
        loop {
            let next = chars.next().filter(|c| !matches!(c, '\n' | '\r' | '\0'))?;
            if next == quote {
                self.rest = chars.as_str();
                return Some(Literal::Text(text));
            }
            let escape = if next == '\\' { Some(chars.next()?) } else { None };
            let mut hex = |digits| {
                char::from_u32(
                    (0..digits)
                        .try_fold(0, |code, _| Some(code << 4 | chars.next()?.to_digit(16)?))?,
                )
            };
            text.push(match escape {
                None => next,
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('x') => hex(2)?,
                Some('u') => hex(4)?,
                Some('U') => hex(8)?,
                Some(plain @ ('\\' | '\'' | '"')) => plain,
                Some(_) => return None,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Literal::*;
    use super::*;

    fn parse(text: &str) -> Result<Literal> {
        super::parse(text, Dialect::Python2Or3)
    }

    #[test]
    fn python_2_spellings_parse() {
        let expected = List(vec![Tuple(vec![Int(2), Int(1)]), Text("café".into())]);
        assert_eq!(parse(r"[(2L, 1L), u'caf\xe9']").unwrap(), expected);
    }

    #[test]
    fn only_a_comma_makes_a_tuple_of_one() {
        assert_eq!(parse("(3)").unwrap(), Int(3));
        assert_eq!(parse("(3,)").unwrap(), Tuple(vec![Int(3)]));
        assert_eq!(parse("()").unwrap(), Tuple(vec![]));
    }

    #[test]
    fn escapes_are_resolved() {
        let quoted = r#"'a\'b"c\\d\n\x00\xe9\u65e5\U0001f600'"#;
        assert_eq!(parse(quoted).unwrap(), Text("a'b\"c\\d\n\0é日😀".into()));
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(parse(&"[".repeat(100_000)).is_err());
    }
}
