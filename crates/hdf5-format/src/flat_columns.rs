//! PyTables allows no slash in a column's name, so a series stores a column such as `train/loss` as
//! a field of a nested record. An attribute tells our reader to give the flat names back.

/// The name of the attribute.
pub const ATTRIBUTE: &str = "SOURCEBOOK_FLAT_COLUMNS";
/// Its text, which is the version of this convention.
pub const VERSION: &str = "1";
