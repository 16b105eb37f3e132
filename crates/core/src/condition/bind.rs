//! Gives a parsed condition its columns and types.

use arrow_schema::Fields;

use super::error::ConditionError;
use super::expression::{Arithmetic, Comparison, Kind, Logic, Number, Scalar, Test};
use super::numbers::fold;
use super::operand::Operand;
use super::syntax::Syntax;
use crate::data::find_field;
use crate::{Error, ErrorKind};

/// A longer list is searched, and a shorter one compared value by value.
const SHORT_LIST: usize = 8;

type Function = fn(f64) -> f64;

const FUNCTIONS: [(&str, Function); 18] = [
    ("sqrt", f64::sqrt),
    ("exp", f64::exp),
    ("expm1", f64::exp_m1),
    ("log", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("log1p", f64::ln_1p),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("arcsin", f64::asin),
    ("arccos", f64::acos),
    ("arctan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("floor", f64::floor),
    ("ceil", f64::ceil),
];

pub(super) struct Binder<'a> {
    columns: &'a Fields,
    inputs: Vec<Input>,
}

/// A column that a condition names, or a field within one.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Input {
    pub(super) column: usize,
    pub(super) fields: Vec<usize>,
}

pub(super) fn bind(
    syntax: &Syntax,
    columns: &Fields,
) -> Result<(Test, Vec<Input>), ConditionError> {
    let mut binder = Binder { columns, inputs: Vec::new() };
    Ok((binder.operand(syntax)?.into_test()?, binder.inputs))
}

impl Binder<'_> {
    fn column(&mut self, name: &str) -> Result<Operand, ConditionError> {
        let (path, field) = find_field(self.columns, name).ok_or_else(|| {
            ConditionError::Name(Error::unknown_name(
                "column",
                name,
                self.columns.iter().map(|field| field.name()),
            ))
        })?;
        let input = Input { column: path[0], fields: path[1..].to_vec() };
        let slot =
            self.inputs.iter().position(|known| *known == input).unwrap_or(self.inputs.len());
        if slot == self.inputs.len() {
            self.inputs.push(input);
        }
        Ok(Operand::column(slot, field))
    }

    fn number(&mut self, syntax: &Syntax) -> Result<Number, ConditionError> {
        self.operand(syntax)?.into_number()
    }

    fn operand(&mut self, syntax: &Syntax) -> Result<Operand, ConditionError> {
        let constant = |scalar| Operand::Number(Number::Constant(scalar));
        let minus_one = Number::Constant(Scalar::Int(-1));
        Ok(match syntax {
            Syntax::Word(word) if find_field(self.columns, word).is_none() => match word.as_str() {
                "True" | "true" | "False" | "false" => {
                    Operand::Test(Test::Constant(word.len() == 4))
                }
                "None" | "null" => Operand::None,
                "nan" | "NaN" => constant(Scalar::Float(f64::NAN)),
                "inf" => constant(Scalar::Float(f64::INFINITY)),
                name => self.column(name)?,
            },
            Syntax::Word(name) | Syntax::Column(name) => self.column(name)?,
            Syntax::Number(scalar) => constant(*scalar),
            Syntax::Text(bytes) => Operand::Literal(bytes.clone()),
            Syntax::Negative(inner) => {
                Operand::Number(arithmetic(Arithmetic::Multiply, self.number(inner)?, minus_one)?)
            }
            Syntax::Not(inner) => {
                Operand::Test(Test::Not(Box::new(self.operand(inner)?.into_test()?)))
            }
            Syntax::Call(name, argument) => self.call(name, argument)?,
            Syntax::Arithmetic(operator, operands) => Operand::Number(arithmetic(
                *operator,
                self.number(&operands[0])?,
                self.number(&operands[1])?,
            )?),
            Syntax::Compare(comparison, operands) => Operand::Test(
                self.operand(&operands[0])?.compare(*comparison, self.operand(&operands[1])?)?,
            ),
            Syntax::In(value, items) => {
                Operand::Test(membership(self.operand(value)?, self.operands(items)?)?)
            }
            Syntax::Logic(logic, operands) => logical(*logic, self.operands(operands)?)?,
        })
    }

    fn operands(&mut self, all: &[Syntax]) -> Result<Vec<Operand>, ConditionError> {
        all.iter().map(|syntax| self.operand(syntax)).collect()
    }

    fn call(&mut self, name: &str, argument: &Syntax) -> Result<Operand, ConditionError> {
        let function = FUNCTIONS.iter().find(|(known, _)| *known == name);
        Ok(match (name, function, argument) {
            (
                "Timestamp" | "pd.Timestamp" | "datetime64" | "np.datetime64" | "date",
                _,
                Syntax::Text(text),
            ) => Operand::Literal(text.clone()),
            ("isnan" | "isnull", ..) => Operand::Test(self.operand(argument)?.into_missing()),

            ("real" | "imag", _, Syntax::Word(column) | Syntax::Column(column)) => {
                self.column(&format!("{column}.{name}"))?
            }
            ("abs", ..) => {
                let number = self.number(argument)?;
                Operand::Number(Number::Absolute(number.kind().max(Kind::I64), Box::new(number)))
            }
            (_, Some((_, function)), _) => {
                let number = self.number(argument)?;
                let kind = if number.kind() == Kind::F32 { Kind::F32 } else { Kind::F64 };
                Operand::Number(Number::Function(kind, *function, Box::new(number)))
            }
            _ => {
                let all =
                    ["abs", "isnan", "isnull"].into_iter().chain(FUNCTIONS.map(|(name, _)| name));
                return Err(ConditionError::Name(
                    Error::unknown_name("function", name, all)
                        .with_kind(ErrorKind::InvalidArgument),
                ));
            }
        })
    }
}

fn arithmetic(operator: Arithmetic, left: Number, right: Number) -> Result<Number, ConditionError> {
    let kind = match (left.kind().with(right.kind()), operator, &right) {
        (kind, Arithmetic::Bits(_) | Arithmetic::ShiftLeft | Arithmetic::ShiftRight, _)
            if kind.is_float() =>
        {
            return Err(ConditionError::Type(
                "a float has no bits to combine; put brackets around each comparison".to_owned(),
            ));
        }
        (kind, Arithmetic::Divide, _)
        | (kind, Arithmetic::Power, Number::Constant(Scalar::Int(..0)))
            if !kind.is_float() =>
        {
            Kind::F64
        }
        (kind, ..) => kind,
    };
    Ok(match (&left, &right) {
        (Number::Constant(left), Number::Constant(right)) => {
            Number::Constant(fold(operator, kind, *left, *right))
        }
        _ => Number::Arithmetic(kind, operator, Box::new([left, right])),
    })
}

/// Of truth values, or of the bits of integers.
fn logical(logic: Logic, operands: Vec<Operand>) -> Result<Operand, ConditionError> {
    const MAX_BIT_OPERANDS: usize = 64;
    if operands.len() > MAX_BIT_OPERANDS
        || !operands.iter().all(|operand| matches!(operand, Operand::Number(_)))
    {
        let tests = operands.into_iter().map(Operand::into_test).collect::<Result<_, _>>()?;
        return Ok(Operand::Test(Test::Logic(logic, tests)));
    }
    let neutral = Number::Constant(Scalar::Int(if logic == Logic::And { -1 } else { 0 }));
    let combine =
        |all, operand: Operand| arithmetic(Arithmetic::Bits(logic), all, operand.into_number()?);
    operands.into_iter().try_fold(neutral, combine).map(Operand::Number)
}

fn membership(value: Operand, items: Vec<Operand>) -> Result<Test, ConditionError> {
    let mut scalars = Vec::new();
    let mut texts = Vec::new();
    let mut tests = Vec::new();
    let is_plain = matches!(value, Operand::Number(Number::Column(..)));
    let is_long = items.len() > SHORT_LIST || !is_plain;
    let mut has_none = false;
    for item in items {
        match (&value, item) {
            (_, Operand::None) => has_none = true,
            (Operand::Number(_), Operand::Number(Number::Constant(scalar))) if is_long => {
                scalars.push(scalar)
            }
            (Operand::Text(_), Operand::Literal(text)) => texts.push(text),
            (Operand::Test(Test::Column(_)), item @ Operand::Test(Test::Constant(_)))
            | (
                Operand::Number(_) | Operand::Text(_) | Operand::Time(_),
                item @ (Operand::Number(Number::Constant(_)) | Operand::Literal(_)),
            ) => {
                tests.push(value.clone().compare(Comparison::Equal, item)?);
            }
            _ => return Err(ConditionError::Type(
                "`in` takes a column, or arithmetic on columns, and a list of values of its type"
                    .to_owned(),
            )),
        }
    }
    tests.extend(has_none.then(|| value.clone().into_missing()));
    match value {
        Operand::Text(column) if !texts.is_empty() => {
            tests.push(Test::TextIn(column.slot, texts.into_iter().collect()))
        }
        Operand::Number(number) => {
            // Each value is compared in the kind that `==` would take for it.
            for kind in [Kind::I32, Kind::I64, Kind::I128, Kind::F32, Kind::F64] {
                let of_kind = Vec::from_iter(
                    scalars
                        .iter()
                        .copied()
                        .filter(|scalar| scalar.kind().with(number.kind()) == kind),
                );
                tests.extend((!of_kind.is_empty()).then(|| {
                    Test::NumberIn(kind, Box::new(number.clone()), sorted(of_kind, kind))
                }));
            }
        }
        _ => {}
    }
    Ok(Test::Logic(Logic::Or, tests))
}

fn sorted(mut scalars: Vec<Scalar>, kind: Kind) -> Vec<Scalar> {
    let float = |scalar: &Scalar| match *scalar {
        Scalar::Int(number) => number as f64,
        Scalar::Float(number) => number,
    };
    scalars.retain(|scalar| !float(scalar).is_nan());
    scalars.sort_by(|a, b| match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) if !kind.is_float() => a.cmp(b),
        _ => float(a).total_cmp(&float(b)),
    });
    scalars
}
