//! Says what a binary file is, when it is opened as a catalog.

use encoding_rs::UTF_8;
use sourcebook_core::Error;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::text::binary_format;

/// How much of a file's start decides whether it is text.
const START_BYTES: u64 = 64 << 10;

/// The error for a file that could not be loaded, if the reason is that it is not text at all.
pub(crate) fn error_if_binary(file: &Object) -> Option<Error> {
    let start = file.read_start(START_BYTES).ok()?;
    let what = binary_format(&start).or_else(|| is_binary(&start).then_some("a binary file"))?;
    Some(Error::invalid_data(format!("this is {what}, not a YAML catalog")))
}

/// Text has almost no control or private-use characters, whereas a tenth of random bytes decode to such.
fn is_binary(start: &[u8]) -> bool {
    // UTF-32 has zeros even as UTF-16, and gets the advice to save it in another encoding.
    if start.starts_with(b"\xff\xfe\0\0") || start.starts_with(b"\0\0\xfe\xff") {
        return false;
    }
    let (text, encoding, _) = super::decode::encoding_without_mark(start).decode(start);
    let is_odd = |c: &char| match c {
        '\u{E000}'..='\u{F8FF}' => true,
        // Text in a legacy encoding is not valid UTF-8 either.
        &char::REPLACEMENT_CHARACTER => encoding != UTF_8,
        _ => c.is_ascii_control() && !c.is_whitespace(),
    };
    let odd = text.chars().filter(is_odd).count();
    odd > 1 && odd * 32 > text.chars().count()
}
