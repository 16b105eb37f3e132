//! Says what a binary file is, when it is opened as a catalog.

use encoding_rs::UTF_8;
use sourcebook_core::Error;
use sourcebook_core::plugin::storage::Object;

/// How much of a file's start decides whether it is text.
const START_BYTES: u64 = 64 << 10;

/// The offset of a signature, the signature, and what it marks.
const SIGNATURES: [(usize, &[u8], &str); 21] = [
    (0, b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    (0, b"\x93NUMPY", "a NumPy array"),
    (0, b"PAR1\x15", "a Parquet file"),
    (0, b"ARROW1\0", "an Arrow file"),
    (0, b"CDF\x01", "a netCDF file"),
    (0, b"CDF\x02", "a netCDF file"),
    (0, b"CDF\x05", "a netCDF file"),
    (0, b"SQLite format 3\0", "an SQLite database"),
    (257, b"ustar\0", "a tar archive"),
    (257, b"ustar  \0", "a tar archive"),
    (0, b"PK\x03\x04", "a zip archive"),
    (0, b"\x1f\x8b", "a gzip file"),
    (4, b"1AY&SY", "a bzip2 file"),
    (0, b"\xfd7zXZ\0", "an xz file"),
    (0, b"\x28\xb5\x2f\xfd", "a zstd file"),
    (0, b"\x89PNG", "a PNG image"),
    (0, b"\xff\xd8\xff", "a JPEG image"),
    (0, b"II*\0", "a TIFF image"),
    (0, b"MM\0*", "a TIFF image"),
    (0, b"%PDF-", "a PDF document"),
    (0, b"\x7fELF", "a program"),
];

/// The error for a file that could not be loaded, if the reason is that it is not text at all.
pub(crate) fn error_if_binary(file: &Object) -> Option<Error> {
    let start = file.read_start(START_BYTES).ok()?;
    let is_marked = |(offset, signature, _): &&(usize, &[u8], &str)| {
        start.get(*offset..).is_some_and(|rest| rest.starts_with(signature))
    };
    let what = SIGNATURES.iter().find(is_marked).map(|(_, _, format)| *format);
    let what = what.or_else(|| is_binary(&start).then_some("a binary file"))?;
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
