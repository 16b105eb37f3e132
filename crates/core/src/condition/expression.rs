//! A condition whose names and types are known.

use std::cmp::Ordering;
use std::collections::HashSet;

/// Which of a condition's columns, or fields of them, is meant.
pub(super) type Slot = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Logic {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    ShiftLeft,
    ShiftRight,
    Bits(Logic),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Scalar {
    Int(i128),
    Float(f64),
}

/// The types that numbers are computed in. Two make the later one, as in PyTables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    I32,
    I64,
    /// Holds both `int64` and `uint64`.
    I128,
    F32,
    F64,
}

/// True or false for each row.
#[derive(Clone, Debug)]
pub(super) enum Test {
    Constant(bool),
    Column(Slot),
    Missing(Slot),
    /// NaN, or null.
    NotANumber(Box<Number>),
    Not(Box<Test>),
    Logic(Logic, Vec<Test>),
    /// Compares in this kind. A constant is on the right.
    Numbers(Comparison, Kind, Box<[Number; 2]>),
    Text(Comparison, Slot, Vec<u8>),
    Texts(Comparison, Slot, Slot),
    /// Compares by the order of a dictionary.
    Rank(Comparison, Slot, Vec<u8>),
    /// The values are sorted.
    NumberIn(Kind, Box<Number>, Vec<Scalar>),
    TextIn(Slot, HashSet<Vec<u8>>),
}

#[derive(Clone, Debug)]
pub(super) enum Number {
    Constant(Scalar),
    Column(Kind, Slot),
    /// The number of each label of an enumeration.
    Codes(Slot, Vec<i128>),
    /// A time, in ticks of this many nanoseconds, as seconds.
    Seconds(Slot, i128),
    Flag(Box<Test>),
    Absolute(Kind, Box<Number>),
    Function(Kind, fn(f64) -> f64, Box<Number>),
    Arithmetic(Kind, Arithmetic, Box<[Number; 2]>),
}

impl Comparison {
    /// The same test with its sides exchanged.
    pub(super) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            same => same,
        }
    }

    pub(super) fn is_order(self) -> bool {
        !matches!(self, Self::Equal | Self::Unequal)
    }

    pub(super) fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }
}

impl Scalar {
    pub(super) fn kind(self) -> Kind {
        match self {
            Self::Int(number) if i32::try_from(number).is_ok() => Kind::I32,
            Self::Int(number) if i64::try_from(number).is_ok() => Kind::I64,
            Self::Int(_) => Kind::I128,
            Self::Float(_) => Kind::F64,
        }
    }
}

impl Kind {
    pub(super) fn is_float(self) -> bool {
        self >= Self::F32
    }

    pub(super) fn with(self, other: Self) -> Self {
        if self.min(other) == Self::I128 && self != other { Self::F64 } else { self.max(other) }
    }
}

impl Number {
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Constant(scalar) => scalar.kind(),
            Self::Codes(..) => Kind::I128,
            Self::Seconds(..) => Kind::F64,
            Self::Flag(_) => Kind::I32,
            Self::Column(kind, _)
            | Self::Absolute(kind, _)
            | Self::Function(kind, ..)
            | Self::Arithmetic(kind, ..) => *kind,
        }
    }
}

impl Test {
    pub(super) fn numbers(comparison: Comparison, left: Number, right: Number) -> Self {
        let kind = left.kind().with(right.kind());
        match left {
            Number::Constant(_) => {
                Self::Numbers(comparison.mirrored(), kind, Box::new([right, left]))
            }
            _ => Self::Numbers(comparison, kind, Box::new([left, right])),
        }
    }
}
