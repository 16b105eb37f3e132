//! How a variable is stored, under the names that xarray's netCDF4 back end gives.

use serde_json::{Value, json};
use sourcebook_core::Mapping;
use sourcebook_hdf5_format::enumeration::Enumeration;
use sourcebook_hdf5_format::filters::Filter;

const FLAGS: [&str; 7] = ["zlib", "szip", "zstd", "bzip2", "blosc", "shuffle", "fletcher32"];
/// Blosc's compressors, by their numbers.
const BLOSC_COMPRESSORS: [&str; 6] =
    ["blosc_lz", "blosc_lz4", "blosc_lz4hc", "blosc_snappy", "blosc_zlib", "blosc_zstd"];
/// The bit of szip's options that selects nearest-neighbour coding.
const SZIP_NEAREST_NEIGHBOUR: u32 = 32;

pub(super) fn of_storage(filters: &[Filter], chunk_shape: Option<&[usize]>) -> Mapping {
    let mut encoding = Mapping::from_iter(FLAGS.map(|flag| (flag.to_owned(), false.into())));
    let mut level = 0;
    for filter in filters {
        let setting = |position: usize| filter.values.get(position).copied().unwrap_or(0);
        let codec = filter.codec_name();
        let (name, value) = match codec.as_str() {
            "shuffle" | "fletcher32" => (codec.as_str(), true.into()),
            "gzip" | "zstd" | "bzip2" => {
                // The levels of zstd may be negative.
                level = setting(0).cast_signed();
                (if codec == "gzip" { "zlib" } else { &codec }, true.into())
            }
            "szip" => {
                let coding = if setting(0) & SZIP_NEAREST_NEIGHBOUR == 0 { "ec" } else { "nn" };
                ("szip", json!({"coding": coding, "pixels_per_block": setting(1)}))
            }
            "blosc" => {
                level = setting(4).cast_signed();
                let compressor = BLOSC_COMPRESSORS.get(setting(6) as usize);
                ("blosc", json!({"compressor": compressor, "shuffle": setting(5)}))
            }
            _ => continue,
        };
        encoding.insert(name.to_owned(), value);
    }
    encoding.insert("complevel".to_owned(), level.into());
    encoding.insert("contiguous".to_owned(), chunk_shape.is_none().into());
    encoding.insert("chunksizes".to_owned(), json!(chunk_shape));
    encoding
}

/// The number of each name.
pub(super) fn of_enumeration(enumeration: &Enumeration) -> Value {
    let pairs = enumeration.names().iter().flatten().zip(enumeration.numbers());
    pairs
        .map(|(name, number)| {
            (name, serde_json::Number::from_i128(*number).map_or(Value::Null, Value::Number))
        })
        .collect()
}
