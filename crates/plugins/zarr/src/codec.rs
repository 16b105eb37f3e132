//! The codecs that both versions name alike. Version 3 may put `numcodecs.` before a name.

use serde_json::Value;
use sourcebook_codecs::{Checksum, Codec, Compressor, NumberFilter, NumberType, Operation};
use sourcebook_core::{DType, Error, Result};

use crate::element::{IS_BIG_ENDIAN, unknown_codec};
use crate::json::member;

/// A codec from bytes to bytes. `element_size` is the shuffle's default.
pub(crate) fn of_bytes(name: &str, settings: &Value, element_size: usize) -> Result<Codec> {
    let checksum = |kind, usual: &str| {
        let location: Option<&str> = member(settings, "location")?;
        Ok(Codec::Checksum { kind, is_at_start: location.unwrap_or(usual) == "start" })
    };
    match name {
        "blosc" => Ok(Codec::Blosc),
        "zstd" => Ok(Codec::Stream(Compressor::Zstd)),
        "gzip" => Ok(Codec::Stream(Compressor::Gzip)),
        "zlib" => Ok(Codec::Stream(Compressor::Zlib)),
        "bz2" => Ok(Codec::Stream(Compressor::Bzip2)),
        "lz4" => Ok(Codec::Lz4Sized),
        "lzma" => match member(settings, "format")? {
            None | Some(1) => Ok(Codec::Stream(Compressor::Xz)),
            Some(2) => Ok(Codec::Stream(Compressor::Lzma)),
            Some(other) => Err(Error::unsupported(format!(
                "the codec 'lzma' cannot be read with the format {other}"
            ))),
        },
        "shuffle" => {
            let stated: Option<usize> = member(settings, "elementsize")?;
            Ok(Codec::Shuffle { element_size: stated.unwrap_or(element_size) })
        }
        "fletcher32" => Ok(Codec::Fletcher32),
        "crc32" => checksum(Checksum::Crc32, "start"),
        "crc32c" => checksum(Checksum::Crc32c, "end"),
        "adler32" => checksum(Checksum::Adler32, "start"),
        "jenkins_lookup3"
            if settings["initval"].as_u64().unwrap_or(0) == 0 && settings["prefix"].is_null() =>
        {
            checksum(Checksum::Lookup3, "end")
        }
        _ => Err(unknown_codec(name)),
    }
}

/// A codec that computes with numbers, or `None` if the name is another's.
///
/// Version 2 gives a filter stored bytes, whose order its settings state. Version 3 gives it values, of
/// the type `values`.
pub(crate) fn of_numbers(
    name: &str,
    settings: &Value,
    values: Option<&DType>,
) -> Result<Option<NumberFilter>> {
    let (operation, decoded, encoded) = match name {
        "delta" => (Operation::Delta, "dtype", "astype"),
        "quantize" => (Operation::Cast, "dtype", "astype"),
        "astype" => (Operation::Cast, "decode_dtype", "encode_dtype"),
        "fixedscaleoffset" => {
            let scale = member(settings, "scale")?;
            let offset = member(settings, "offset")?;
            (Operation::Scale { scale, offset }, "dtype", "astype")
        }
        _ => return Ok(None),
    };
    let number_type = |text: &str| {
        let is_big_endian = if values.is_some() { IS_BIG_ENDIAN } else { text.starts_with('>') };
        text.parse().ok().and_then(|dtype| NumberType::new(dtype, is_big_endian)).ok_or_else(|| {
            Error::unsupported(format!("the codec '{name}' cannot be read with the type '{text}'"))
        })
    };
    let decoded = match values {
        Some(dtype) if settings[decoded].is_null() => number_type(&dtype.to_string())?,
        _ => number_type(member(settings, decoded)?)?,
    };
    let encoded: Option<&str> = member(settings, encoded)?;
    let encoded = encoded.map_or_else(|| Ok(decoded.clone()), number_type)?;
    Ok(Some(NumberFilter { operation, decoded, encoded }))
}
