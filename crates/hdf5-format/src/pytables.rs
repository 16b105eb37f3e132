//! Tells the nodes that PyTables wrote, to which alone its conventions apply. Our writer marks its
//! nodes in the same way.

/// The classes of PyTables' nodes.
const CLASSES: [&str; 18] = [
    "GROUP",
    "TABLE",
    "ARRAY",
    "CARRAY",
    "EARRAY",
    "VLARRAY",
    // Those of its indexes.
    "INDEX",
    "CINDEX",
    "DINDEX",
    "TINDEX",
    "INDEXARRAY",
    "CACHEARRAY",
    "LASTROWARRAY",
    // Those of its undo log.
    "TRANSROOT",
    "TRANSGROUP",
    "TRANSG",
    "MARKG",
    "ACTIONLOG",
];
/// libhdf5's own table interface also writes `CLASS=TABLE`, with a version that PyTables never had.
const LIBHDF5_TABLE_VERSION: &str = "3.0";

/// What PyTables calls a node, if it wrote it. `text` gives the node's string attributes.
pub fn class(text: impl Fn(&str) -> Option<String>) -> Option<String> {
    let class = text("CLASS").filter(|it| CLASSES.contains(&&**it))?;
    (text("VERSION")? != LIBHDF5_TABLE_VERSION).then_some(class)
}
