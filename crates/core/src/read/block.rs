use crate::Data;

/// One step of a stream.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Block {
    /// Where its first element lies, on each axis of what is streamed. For a table, its first row.
    pub origin: Vec<usize>,
    /// Its values.
    pub data: Data,
}
