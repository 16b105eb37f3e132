//! Parses a condition as Python would.

use super::error::ConditionError;
use super::expression::{Arithmetic, Comparison, Logic, Scalar};
use super::tokens::Token;

const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug)]
pub(super) enum Syntax {
    /// A bare word: a column, or else a constant such as `nan`.
    Word(String),
    Column(String),
    Number(Scalar),
    Text(Vec<u8>),
    Negative(Box<Syntax>),
    Not(Box<Syntax>),
    Call(String, Box<Syntax>),
    Arithmetic(Arithmetic, Box<[Syntax; 2]>),
    Compare(Comparison, Box<[Syntax; 2]>),
    In(Box<Syntax>, Vec<Syntax>),
    Logic(Logic, Vec<Syntax>),
}

impl Syntax {
    /// Appends the names in it that may be columns.
    pub(super) fn push_names(&self, names: &mut Vec<String>) {
        match self {
            Self::Word(name) | Self::Column(name) => names.push(name.clone()),
            Self::Number(_) | Self::Text(_) => {}
            Self::Negative(inner) | Self::Not(inner) | Self::Call(_, inner) => {
                inner.push_names(names)
            }
            Self::Arithmetic(_, pair) | Self::Compare(_, pair) => {
                pair.iter().for_each(|part| part.push_names(names));
            }
            Self::In(value, list) => {
                value.push_names(names);
                list.iter().for_each(|part| part.push_names(names));
            }
            Self::Logic(_, parts) => parts.iter().for_each(|part| part.push_names(names)),
        }
    }
}

/// How tightly `&`, `|` and `^` bind.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precedence {
    /// Above comparisons, as in Python and PyTables.
    Python,
    /// Below them, as in pandas, so that `a > 1 & b < 2` needs no brackets.
    Pandas,
}

const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const PREFIX: u8 = 11;

enum Infix {
    Logic(Logic),
    Arithmetic(Arithmetic),
    Compare(Comparison),
    In { is_negated: bool },
}

pub(super) fn parse(
    tokens: &[(Token, usize)],
    precedence: Precedence,
) -> Result<Syntax, ConditionError> {
    let mut parser = Parser { rest: tokens, precedence };
    let whole = parser.expression(0, 0)?;
    match parser.peek() {
        Token::End => Ok(whole),
        Token::Symbol("=") => Err(parser.syntax_error("write == to compare")),
        _ => Err(parser.syntax_error("expected an operator; put a name with spaces in backticks")),
    }
}

struct Parser<'a> {
    /// It always holds the last token, which is the end.
    rest: &'a [(Token, usize)],
    precedence: Precedence,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a Token {
        &self.rest[0].0
    }

    fn advance(&mut self) {
        self.rest = &self.rest[usize::from(self.rest.len() > 1)..];
    }

    fn syntax_error(&self, cause: &str) -> ConditionError {
        ConditionError::Syntax(self.rest[0].1, cause.to_owned())
    }

    fn spelling(token: &Token) -> &str {
        match token {
            Token::Word(word) => word,
            Token::Symbol(symbol) => symbol,
            _ => "",
        }
    }

    fn accept(&mut self, spelling: &str) -> bool {
        let is_next = Self::spelling(self.peek()) == spelling;
        if is_next {
            self.advance();
        }
        is_next
    }

    fn expect(&mut self, symbol: &str) -> Result<(), ConditionError> {
        match self.peek() {
            _ if self.accept(symbol) => Ok(()),
            Token::Symbol("=") => Err(self.syntax_error("write == to compare")),
            _ => Err(self.syntax_error(&format!("expected {symbol}"))),
        }
    }

    /// The operator that comes next, and how tightly it binds.
    fn infix(&self) -> Option<(Infix, u8)> {
        let level =
            |python, pandas| if self.precedence == Precedence::Python { python } else { pandas };
        let compare = |comparison| (Infix::Compare(comparison), COMPARISON);
        Some(match Self::spelling(self.peek()) {
            "or" | "OR" => (Infix::Logic(Logic::Or), 1),
            "and" | "AND" => (Infix::Logic(Logic::And), 2),
            "in" | "IN" => (Infix::In { is_negated: false }, COMPARISON),
            "not" | "NOT" => (Infix::In { is_negated: true }, COMPARISON),
            "==" => compare(Comparison::Equal),
            "!=" => compare(Comparison::Unequal),
            "<" => compare(Comparison::Less),
            "<=" => compare(Comparison::AtMost),
            ">" => compare(Comparison::Greater),
            ">=" => compare(Comparison::AtLeast),
            "|" => (Infix::Logic(Logic::Or), level(5, 1)),
            "^" => (Infix::Logic(Logic::Xor), level(6, 1)),
            "&" => (Infix::Logic(Logic::And), level(7, 2)),
            "<<" => (Infix::Arithmetic(Arithmetic::ShiftLeft), 8),
            ">>" => (Infix::Arithmetic(Arithmetic::ShiftRight), 8),
            "+" => (Infix::Arithmetic(Arithmetic::Add), 9),
            "-" => (Infix::Arithmetic(Arithmetic::Subtract), 9),
            "*" => (Infix::Arithmetic(Arithmetic::Multiply), 10),
            "/" => (Infix::Arithmetic(Arithmetic::Divide), 10),
            "//" => (Infix::Arithmetic(Arithmetic::FloorDivide), 10),
            "%" => (Infix::Arithmetic(Arithmetic::Remainder), 10),
            "**" => (Infix::Arithmetic(Arithmetic::Power), PREFIX + 1),
            _ => return None,
        })
    }

    /// Takes the operators that bind more tightly than `floor`.
    fn expression(&mut self, floor: u8, mut depth: usize) -> Result<Syntax, ConditionError> {
        let mut left = self.prefix(depth + 1)?;
        while let Some((infix, level)) = self.infix().filter(|(_, level)| *level > floor) {
            left = match (infix, left) {
                // A long row of `|` stays flat.
                (Infix::Logic(logic), Syntax::Logic(inner, mut operands)) if inner == logic => {
                    self.advance();
                    operands.push(self.expression(level, depth + 1)?);
                    Syntax::Logic(logic, operands)
                }
                (infix, left) => {
                    depth += 1;
                    self.operation(infix, level, left, depth)?
                }
            };
        }
        Ok(left)
    }

    fn operation(
        &mut self,
        infix: Infix,
        level: u8,
        left: Syntax,
        depth: usize,
    ) -> Result<Syntax, ConditionError> {
        let mut right = |floor| {
            self.advance();
            self.expression(floor, depth)
        };
        Ok(match infix {
            Infix::Logic(logic) => Syntax::Logic(logic, vec![left, right(level)?]),
            Infix::Arithmetic(operator) => {
                Syntax::Arithmetic(operator, Box::new([left, right(level.min(PREFIX))?]))
            }
            Infix::Compare(_) | Infix::In { .. } => self.chain(left, depth)?,
        })
    }

    /// `a < b < c` means `a < b and b < c`.
    fn chain(&mut self, first: Syntax, depth: usize) -> Result<Syntax, ConditionError> {
        let mut left = Some(first);
        let mut links = Vec::new();
        while let Some((infix, COMPARISON)) = self.infix() {
            let operand = left
                .take()
                .ok_or_else(|| self.syntax_error("put brackets around each comparison"))?;
            self.advance();
            if let Infix::Compare(comparison) = infix {
                let right = self.expression(COMPARISON, depth)?;
                left = (matches!(self.infix(), Some((_, COMPARISON))) && right.is_arithmetic())
                    .then(|| right.clone());
                links.push(Syntax::Compare(comparison, Box::new([operand, right])));
                continue;
            }
            let is_negated = matches!(infix, Infix::In { is_negated: true });
            if is_negated && !self.accept("IN") {
                self.expect("in")?;
            }
            let test = Syntax::In(Box::new(operand), self.list(depth)?);
            links.push(if is_negated { Syntax::Not(Box::new(test)) } else { test });
        }
        Ok(if links.len() == 1 { links.swap_remove(0) } else { Syntax::Logic(Logic::And, links) })
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Syntax>, ConditionError> {
        let close = if self.accept("(") { ")" } else { self.expect("[").map(|()| "]")? };
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(self.expression(COMPARISON, depth)?);
            if !self.accept(",") {
                return self.expect(close).map(|()| items);
            }
        }
        Ok(items)
    }

    fn prefix(&mut self, depth: usize) -> Result<Syntax, ConditionError> {
        if depth > 2 * MAX_DEPTH {
            return Err(self.syntax_error(&format!("it nests more than {MAX_DEPTH} deep")));
        }
        let token = self.peek();
        let missing = self.syntax_error("expected a column or a value");
        self.advance();
        Ok(match (token, Self::spelling(token)) {
            (_, "not" | "NOT") => Syntax::Not(Box::new(self.expression(NOT, depth + 1)?)),
            (_, "~" | "!") => Syntax::Not(Box::new(self.expression(PREFIX, depth + 1)?)),
            (_, "-") => Syntax::Negative(Box::new(self.expression(PREFIX, depth + 1)?)),
            (_, "+") => self.expression(PREFIX, depth + 1)?,
            (_, "(") => self.bracketed(depth)?,
            (_, "and" | "or" | "in") => return Err(missing),
            (Token::Word(name), _) if self.accept("(") => {
                Syntax::Call(name.clone(), Box::new(self.bracketed(depth)?))
            }
            (Token::Word(name), _) => Syntax::Word(name.clone()),
            (Token::Quoted(name), _) => Syntax::Column(name.clone()),
            (Token::Int(number), _) => Syntax::Number(Scalar::Int(*number)),
            (Token::Float(number), _) => Syntax::Number(Scalar::Float(*number)),
            (Token::Text(bytes), _) => Syntax::Text(bytes.clone()),
            (Token::Symbol(_) | Token::End, _) => return Err(missing),
        })
    }

    fn bracketed(&mut self, depth: usize) -> Result<Syntax, ConditionError> {
        let inner = self.expression(0, depth + 1)?;
        self.expect(")").map(|()| inner)
    }
}

impl Syntax {
    /// Whether it may stand between two comparisons. `1 & b` in `a > 1 & b < 2` may not, since no one
    /// means that.
    fn is_arithmetic(&self) -> bool {
        match self {
            Self::Word(_) | Self::Column(_) | Self::Number(_) | Self::Text(_) => true,
            Self::Negative(inner) | Self::Call(_, inner) => inner.is_arithmetic(),
            Self::Arithmetic(_, operands) => operands.iter().all(Self::is_arithmetic),
            Self::Not(_) | Self::Compare(..) | Self::In(..) | Self::Logic(..) => false,
        }
    }
}
