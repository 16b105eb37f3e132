//! Helpers for text that Sourcebook's own crates share. They are not part of the plugin interface.

mod charset;
mod code_pages;
mod controls;
pub mod natural;
mod signatures;
mod spelling;
mod strftime;

pub use self::charset::{Charset, utf16_without_mark};
pub use self::controls::{escape_controls, replace_controls};
pub use self::signatures::binary_format;
pub use self::spelling::nearest_name;
pub use self::strftime::parse_time;
