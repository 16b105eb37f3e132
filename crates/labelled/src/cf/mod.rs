//! The CF conventions: what a variable's attributes say about its stored values, and how to decode them.
//! The results have the values and types that xarray gives.

mod calendar;
mod clock;
mod coding;
mod convert;
mod number;
mod output;
mod packing;

pub(crate) use self::coding::{Coding, Time, describes_coding};
pub(crate) use self::number::Number;
pub(crate) use self::output::{Goal, Output, Stored, Target};
