//! The mappings of a virtual dataset, which say what other datasets supply its elements.

use sourcebook_core::Result;

use crate::cursor::{Cursor, Widths};
use crate::names::decode_name;
use crate::selection::Selection;

// From version 1 on, a mapping may take its names from an earlier one.
const SHARES_FILE: u8 = 1;
const SHARES_DATASET: u8 = 2;
const IS_IN_SAME_FILE: u8 = 4;

/// The name that stands for the file of the virtual dataset itself.
pub const SAME_FILE: &str = ".";

/// One source of a virtual dataset. In its names, `%b` is the number of a block and `%%` is `%`.
#[non_exhaustive]
pub struct VirtualMapping {
    /// The name of the source's file, or [`SAME_FILE`].
    pub file: String,
    /// The source's path in that file.
    pub dataset: String,
    /// The elements of the source.
    pub source: Selection,
    /// The elements of the virtual dataset that they supply.
    pub target: Selection,
}

/// Parses the object of the global heap that lists the mappings.
pub(crate) fn parse(object: &[u8], widths: Widths) -> Result<Vec<VirtualMapping>> {
    let mut cursor = Cursor::new(object, widths, "list of virtual mappings");
    let version = cursor.byte()?;
    cursor.ensure(version <= 1)?;
    let mut all = Vec::<VirtualMapping>::new();
    for _ in 0..cursor.length()? {
        let flags = if version == 0 { 0 } else { cursor.byte()? };
        let mut name = |shared: u8, of: fn(&VirtualMapping) -> &String| match flags & shared {
            0 => cursor.terminated().map(decode_name),
            _ => all.get(cursor.length()?).map(of).cloned().ok_or_else(|| cursor.damaged()),
        };
        let file = match flags & IS_IN_SAME_FILE {
            0 => name(SHARES_FILE, |earlier| &earlier.file)?,
            _ => SAME_FILE.to_owned(),
        };
        let dataset = name(SHARES_DATASET, |earlier| &earlier.dataset)?;
        let source = Selection::parse(&mut cursor)?;
        let target = Selection::parse(&mut cursor)?;
        all.push(VirtualMapping { file, dataset, source, target });
    }
    cursor.verify()?;
    Ok(all)
}
