//! The filter pipeline message, and the codec behind each of HDF5's filter numbers.

use hdf5_reader::messages::filter_pipeline;
use sourcebook_codecs::{Bitshuffle, Codec, Compressor, Nbit, Pipeline, ScaleOffset, Szip};
use sourcebook_core::{Error, Result};

use crate::guard::parse_guarded;
use crate::put::Put;

/// The number of the zlib filter.
pub const DEFLATE: u16 = 1;
/// The number of the byte shuffle.
pub const SHUFFLE: u16 = 2;
/// The number of the checksum.
pub const FLETCHER32: u16 = 3;
/// The number of Blosc 1.
pub const BLOSC: u16 = 32001;

/// One step of a dataset's filter pipeline.
#[non_exhaustive]
pub struct Filter {
    /// Its registered number.
    pub id: u16,
    /// Its name, if the file gives one.
    pub name: Option<String>,
    /// Its settings, which each filter defines for itself.
    pub values: Vec<u32>,
}

impl Filter {
    /// A filter with a name.
    pub fn new(id: u16, name: &str, values: Vec<u32>) -> Self {
        Self { id, name: Some(name.to_owned()), values }
    }

    /// The name under which users know its codec.
    pub fn codec_name(&self) -> String {
        let name = match self.id {
            DEFLATE => "gzip",
            SHUFFLE => "shuffle",
            FLETCHER32 => "fletcher32",
            4 => "szip",
            5 => "nbit",
            6 => "scale-offset",
            305 => "lzo",
            307 => "bzip2",
            32000 => "lzf",
            BLOSC => "blosc",
            32004 => "lz4",
            32008 => "bitshuffle",
            32015 => "zstd",
            32026 => "blosc2",
            id => return known_name(id).map_or_else(|| format!("filter {id}"), str::to_owned),
        };
        name.to_owned()
    }

    fn codec(&self, element_size: usize) -> Result<Codec> {
        Ok(match self.id {
            DEFLATE => Codec::Stream(Compressor::Zlib),
            SHUFFLE => Codec::Shuffle {
                element_size: self.values.first().map_or(element_size, |size| *size as usize),
            },
            FLETCHER32 => Codec::Fletcher32,
            4 => Codec::Szip(Szip::new(&self.values)?),
            5 => Codec::Nbit(Nbit::new(&self.values)?),
            6 => Codec::ScaleOffset(ScaleOffset::new(&self.values)?),
            305 => Codec::Stream(Compressor::Lzo),
            307 => Codec::Stream(Compressor::Bzip2),
            32000 => Codec::Stream(Compressor::Lzf),
            BLOSC => Codec::Blosc,
            32004 => Codec::Lz4Blocks,
            32008 => Codec::Bitshuffle(Bitshuffle::new(&self.values)?),
            32015 => Codec::Stream(Compressor::Zstd),
            32026 => Codec::Blosc2Frame,
            id => {
                let name = known_name(id).or(self.name.as_deref()).unwrap_or("an unknown codec");
                return Err(Error::unsupported(format!(
                    "it is stored with {name} (filter {id}), which cannot be read"
                )));
            }
        })
    }
}

/// The names of common filters that cannot be read.
fn known_name(id: u16) -> Option<&'static str> {
    Some(match id {
        32013 => "ZFP",
        32017 => "SZ",
        32018 => "FCIDECOMP",
        32019 => "JPEG",
        32024 => "SZ3",
        32028 => "SPERR",
        _ => return None,
    })
}

/// The filters in a message, in the order in which they are applied.
pub fn parse(message: &[u8]) -> Result<Vec<Filter>> {
    let pipeline = parse_guarded("filter pipeline", message, |cursor| {
        filter_pipeline::parse(cursor, 8, 8, message.len())
    })?;
    let filters = pipeline.filters.into_iter();
    Ok(filters.map(|it| Filter { id: it.id, name: it.name, values: it.client_data }).collect())
}

/// The message for some filters, each of which a chunk may skip.
pub fn encode(filters: &[Filter]) -> Vec<u8> {
    const IS_OPTIONAL: u64 = 1;
    let mut message = vec![1];
    message.count(filters.len(), 7);
    for Filter { id, name, values } in filters {
        let name = name.as_deref().unwrap_or_default();
        message.number((*id).into(), 2).count((name.len() + 1).next_multiple_of(8), 2);
        message.number(IS_OPTIONAL, 2).count(values.len(), 2);
        message.bytes(name.as_bytes()).bytes(&[0]).pad();
        for value in values {
            message.number((*value).into(), 4);
        }
        message.pad();
    }
    message
}

/// The codecs that undo some filters. Fails if one of them cannot be read.
pub fn pipeline(filters: &[Filter], element_size: usize) -> Result<Pipeline> {
    Pipeline::new(filters.iter().map(|filter| filter.codec(element_size)).collect::<Result<_>>()?)
}
