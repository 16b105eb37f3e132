//! The options of a new chunked node.

use std::str::FromStr;

use sourcebook_core::{Error, ErrorKind, Result};

pub(crate) const DEFAULT_CHUNK_BYTES: usize = 64 << 10;

/// How a chunked node is made.
///
/// ```
/// use sourcebook_hdf5_write::{Compression, Options};
///
/// let options = Options::new().title("Training").compression(Compression::zlib().level(5));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) title: String,
    pub(crate) compression: Option<Compression>,
    pub(crate) chunk_shape: Option<Vec<usize>>,
}

impl Options {
    /// No title, no compression, and chunks of about 64 KiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the title.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Compresses the chunks.
    pub fn compression(self, compression: impl Into<Option<Compression>>) -> Self {
        Self { compression: compression.into(), ..self }
    }

    /// Sets a chunk's length on each axis.
    pub fn chunk_shape(self, shape: &[usize]) -> Self {
        Self { chunk_shape: Some(shape.to_vec()), ..self }
    }
}

/// A codec and its settings. It parses from PyTables' names: `zlib`, `blosc`, `blosc:lz4`,
/// `blosc:zstd` and `blosc:zlib`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Compression {
    pub(crate) codec: Codec,
    pub(crate) level: u32,
    pub(crate) shuffle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Zlib,
    /// With the number of the codec within, if one is named.
    Blosc(Option<u32>),
}

pub(crate) const BLOSC_LZ4: u32 = 1;
pub(crate) const BLOSC_ZLIB: u32 = 4;
pub(crate) const BLOSC_ZSTD: u32 = 5;

const CODECS: [(&str, Codec); 5] = [
    ("zlib", Codec::Zlib),
    ("blosc", Codec::Blosc(None)),
    ("blosc:lz4", Codec::Blosc(Some(BLOSC_LZ4))),
    ("blosc:zstd", Codec::Blosc(Some(BLOSC_ZSTD))),
    ("blosc:zlib", Codec::Blosc(Some(BLOSC_ZLIB))),
];

impl Compression {
    /// zlib at level 1, with shuffle. Every HDF5 reader has it.
    pub fn zlib() -> Self {
        Self { codec: Codec::Zlib, level: 1, shuffle: true }
    }

    /// Blosc with LZ4 and shuffle. It is faster, but h5py needs a plugin for it.
    pub fn blosc() -> Self {
        Self { codec: Codec::Blosc(None), ..Self::zlib() }
    }

    /// From 1, the fastest, to 9. Level 0 turns compression off.
    pub fn level(self, level: u32) -> Self {
        Self { level, ..self }
    }

    /// Whether the bytes of the elements are grouped by their position first.
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = CODECS.into_iter().find(|(known, _)| *known == name);
        known.map(|(_, codec)| Self { codec, ..Self::zlib() }).ok_or_else(|| {
            Error::unknown_name("compression", name, CODECS.map(|(name, _)| name))
                .with_kind(ErrorKind::InvalidArgument)
        })
    }
}
