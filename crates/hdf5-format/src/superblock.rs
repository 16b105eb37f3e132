//! The superblock, which starts a file and says where its root group lies.

use sourcebook_core::{Error, Result};

use crate::cursor::{Cursor, Widths};
use crate::put::{Put, UNDEFINED};
use crate::symbol_table::SymbolEntry;

/// The first bytes of a superblock.
pub const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
/// No superblock is longer.
pub const MAX_BYTES: usize = 128;
/// The size of the superblock that [`encode`] gives.
pub const ENCODED_BYTES: usize = 96;
/// Where that superblock holds the size that the file must have at least.
pub const END_OF_FILE_AT: usize = 40;
/// Where it says what the root group's entry caches. The cache itself starts 8 bytes later.
pub const ROOT_CACHE_AT: usize = 72;

const WHAT: &str = "superblock";
/// The children of a node of a chunk B-tree, unless the superblock says otherwise.
pub const DEFAULT_CHUNK_FANOUT: usize = 64;

/// How much the nodes of a file's symbol tables hold at most.
#[derive(Clone, Copy)]
pub struct GroupFanout {
    /// The entries of a symbol table node.
    pub symbols: usize,
    /// The children of a B-tree node.
    pub children: usize,
}

impl GroupFanout {
    /// What libhdf5 uses unless it is told otherwise.
    pub const DEFAULT: Self = Self { symbols: 8, children: 32 };
}

/// A parsed superblock.
#[non_exhaustive]
pub struct Superblock {
    /// From 0 to 3.
    pub version: u8,
    /// The sizes of the file's addresses and lengths.
    pub widths: Widths,
    /// The offset that the writer of the file counted addresses from.
    pub base_address: u64,
    /// The size that the file must have at least.
    pub end: u64,
    /// The address of the root group's header.
    pub root: u64,
    /// The address of a header with further settings of the file.
    pub(crate) extension: Option<u64>,
    /// The sizes of the nodes of groups.
    pub group_fanout: GroupFanout,
    /// The most children of a node of a chunk B-tree.
    pub chunk_fanout: usize,
    /// Whether it points to a driver information block or to free-space information.
    pub has_driver_information: bool,
}

impl Superblock {
    /// Parses a superblock of any version, from its signature on.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let parsed = match bytes.strip_prefix(SIGNATURE) {
            Some([version @ 4..=u8::MAX, ..]) => {
                let cause = format!("its superblock has the unknown version {version}");
                return Err(Error::invalid_data(cause));
            }
            Some([2 | 3, ..]) => Self::parse_new(bytes),
            _ => Self::parse_old(bytes),
        };
        parsed.map_err(|_| Error::invalid_data("its superblock is cut short or damaged"))
    }

    /// Versions 0 and 1, which end with a symbol table entry for the root group.
    fn parse_old(bytes: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, Widths::FULL, WHAT);
        cursor.expect(SIGNATURE)?;
        let version = cursor.byte()?;
        cursor.skip(4)?; // The versions of other structures.
        let widths = cursor.adopt_widths()?;
        cursor.skip(1)?;
        // The file gives half of each fanout.
        let symbols = 2 * cursor.size(2)?;
        let children = 2 * cursor.size(2)?;
        cursor.skip(4)?; // The consistency flags.
        let mut chunk_fanout = 0;
        if version == 1 {
            chunk_fanout = 2 * cursor.size(2)?;
            cursor.skip(2)?;
        }
        let base_address = cursor.number(widths.address)?;
        let free_space = cursor.optional_address()?;
        let end = cursor.number(widths.address)?;
        let driver = cursor.optional_address()?;
        Ok(Self {
            version,
            widths,
            base_address,
            end,
            root: SymbolEntry::parse(cursor.rest(), widths)?.address,
            extension: None,
            group_fanout: GroupFanout { symbols, children },
            chunk_fanout: if chunk_fanout == 0 { DEFAULT_CHUNK_FANOUT } else { chunk_fanout },
            has_driver_information: free_space.or(driver).is_some(),
        })
    }

    /// Versions 2 and 3, which end with a checksum.
    fn parse_new(bytes: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, Widths::FULL, WHAT);
        cursor.expect(SIGNATURE)?;
        let version = cursor.byte()?;
        let widths = cursor.adopt_widths()?;
        cursor.skip(1)?; // The consistency flags.
        let base_address = cursor.number(widths.address)?;
        let extension = cursor.optional_address()?;
        let end = cursor.number(widths.address)?;
        let root = cursor.address()?;
        cursor.verify()?;
        Ok(Self {
            version,
            widths,
            base_address,
            end,
            root,
            extension,
            group_fanout: GroupFanout::DEFAULT,
            chunk_fanout: DEFAULT_CHUNK_FANOUT,
            has_driver_information: false,
        })
    }
}

/// A superblock of version 0, with [`Widths::FULL`].
pub fn encode(fanout: GroupFanout, root: u64, end: u64) -> Vec<u8> {
    let mut bytes = SIGNATURE.to_vec();
    bytes.bytes(&[0, 0, 0, 0, 0, 8, 8, 0]);
    bytes.count(fanout.symbols / 2, 2).count(fanout.children / 2, 2).number(0, 4);
    bytes.address(0).address(UNDEFINED).address(end).address(UNDEFINED);
    bytes.bytes(&SymbolEntry::encode(0, root));
    bytes
}
