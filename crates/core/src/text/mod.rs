//! Helpers for messages that Sourcebook's own crates share. They are not part of the plugin interface.

mod controls;
mod spelling;

pub use self::controls::{escape_controls, replace_controls};
pub use self::spelling::nearest_name;
