//! The items of a parsed pickle, which refer to each other by position.

use std::borrow::Cow;

/// An item's position among all of a pickle's.
pub type Id = usize;

pub(super) enum Item<'a> {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    List(Vec<Id>),
    Tuple(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    Global(String),
    Call(Box<Call>),
}

pub(super) struct Call {
    pub(super) callable: Id,
    pub(super) arguments: Id,
    pub(super) state: Option<Id>,
    /// The items, or the keys and values, that were put into the result.
    pub(super) added: Vec<Id>,
}

impl Item<'_> {
    pub(super) fn call(callable: Id, arguments: Id) -> Self {
        Self::Call(Box::new(Call { callable, arguments, state: None, added: Vec::new() }))
    }
}
