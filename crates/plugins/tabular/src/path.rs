//! Columns whose values come from a file's path.

pub(crate) use sourcebook_core::plugin::path_fields::{
    PathField, PathValue, Switch, append_fields, pattern_columns, repeat,
};
