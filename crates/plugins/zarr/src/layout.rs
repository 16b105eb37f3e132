//! How an array is stored, as its metadata says.

use serde_json::Value;
use sourcebook_core::plugin::Shape;
use sourcebook_core::{DType, Error, ErrorKind, Result};

use crate::chain::Chain;
use crate::chain_parser::ChainParser;
use crate::element::Element;
use crate::json::{extension, member};
use crate::node::Version;
use crate::scalar;

const MAX_AXES: usize = 64;
/// An encoded chunk is decoded whole, so this bounds what damaged metadata can make a thread allocate.
const MAX_CHUNK_BYTES: usize = 4 << 30;
/// Any other member of version 3's metadata could change its meaning, unless it says that it does not.
const KNOWN_MEMBERS: [&str; 11] = [
    "zarr_format",
    "node_type",
    "shape",
    "data_type",
    "chunk_grid",
    "chunk_key_encoding",
    "fill_value",
    "codecs",
    "attributes",
    "storage_transformers",
    "dimension_names",
];

pub(crate) struct ArrayLayout {
    pub(crate) shape: Vec<usize>,
    /// The shape of what one key holds, which is a chunk or a shard.
    pub(crate) key_shape: Vec<usize>,
    pub(crate) element: Element,
    /// The value of an element that was never written.
    pub(crate) fill: Vec<u8>,
    pub(crate) chain: Chain,
    pub(crate) codec_names: Vec<String>,
    keys: KeyEncoding,
}

struct KeyEncoding {
    /// Whether a key starts with `c`.
    has_prefix: bool,
    separator: char,
}

impl ArrayLayout {
    pub(crate) fn parse(version: Version, metadata: &Value) -> Result<Self> {
        let stated: u64 = member(metadata, "zarr_format")?;
        let (element, mut key_shape, keys) = match (version, stated) {
            (Version::Two, 2) => (
                Element::of_version_2(&metadata["dtype"], metadata["filters"][0]["id"].as_str())?,
                member(metadata, "chunks")?,
                KeyEncoding::new(false, member(metadata, "dimension_separator")?)?,
            ),
            (Version::Three, 3) => {
                require_no_extension(metadata)?;
                (
                    Element::of_version_3(&metadata["data_type"])?,
                    regular_grid(&metadata["chunk_grid"])?,
                    KeyEncoding::of_version_3(&metadata["chunk_key_encoding"])?,
                )
            }
            _ => return Err(Error::unsupported(format!("its `zarr_format` is {stated}"))),
        };
        let shape: Vec<usize> = member(metadata, "shape")?;
        // zarr-python has given empty axes chunks of no length.
        for (key_len, _) in key_shape.iter_mut().zip(&shape).filter(|(_, len)| **len == 0) {
            *key_len = (*key_len).max(1);
        }
        if key_shape.len() != shape.len() || key_shape.contains(&0) {
            let cause =
                format!("chunks of {} do not fit its shape {}", Shape(&key_shape), Shape(&shape));
            return Err(Error::invalid_data(cause));
        }
        require_addressable("shape", &shape, &element)?;
        require_addressable("chunks' shape", &key_shape, &element)?;

        let mut codec_names = Vec::new();
        let parser = ChainParser::new(&element, &key_shape, &mut codec_names);
        let chain = match version {
            Version::Two => parser.version_2(metadata)?,
            Version::Three => parser.version_3(&member::<Vec<Value>>(metadata, "codecs")?)?,
        };
        let wrong_fill = || Error::invalid_data("its `fill_value` does not suit its data type");
        let fill = scalar::fill_value(&element, &metadata["fill_value"]).ok_or_else(wrong_fill)?;
        let layout = Self { shape, key_shape, element, fill, chain, codec_names, keys };
        if layout.chunk_chain().array_bytes > MAX_CHUNK_BYTES && !layout.chunk_chain().is_raw() {
            let cause = format!("an encoded chunk may hold up to {} GiB", MAX_CHUNK_BYTES >> 30);
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        Ok(layout)
    }

    /// The shape of what is decoded at once.
    pub(crate) fn chunk_shape(&self) -> &[usize] {
        self.chain.sharding().map_or(&self.key_shape, |sharding| &sharding.inner_shape)
    }

    /// The codecs of what is decoded at once.
    pub(crate) fn chunk_chain(&self) -> &Chain {
        self.chain.sharding().map_or(&self.chain, |sharding| &sharding.inner)
    }

    /// The key, below the array's own, of the chunk or shard at this place in the grid.
    pub(crate) fn key(&self, place: &[usize]) -> String {
        let mut key = String::from(if self.keys.has_prefix { "c" } else { "" });
        for at in place {
            key.extend((!key.is_empty()).then_some(self.keys.separator));
            key.push_str(&at.to_string());
        }
        if key.is_empty() { "0".to_owned() } else { key }
    }
}

impl KeyEncoding {
    fn new(has_prefix: bool, separator: Option<char>) -> Result<Self> {
        match separator.unwrap_or(if has_prefix { '/' } else { '.' }) {
            separator @ ('/' | '.') => Ok(Self { has_prefix, separator }),
            _ => Err(Error::invalid_data("the separator of its keys is neither '/' nor '.'")),
        }
    }

    fn of_version_3(encoding: &Value) -> Result<Self> {
        match extension(encoding).map_err(|error| error.at("`chunk_key_encoding`"))? {
            (name @ ("default" | "v2"), settings) => {
                Self::new(name == "default", member(settings, "separator")?)
            }
            (name, _) => {
                Err(Error::unsupported(format!("the key encoding '{name}' cannot be read")))
            }
        }
    }
}

fn regular_grid(grid: &Value) -> Result<Vec<usize>> {
    match extension(grid).map_err(|error| error.at("`chunk_grid`"))? {
        ("regular", settings) => member(settings, "chunk_shape"),
        (name, _) => Err(Error::unsupported(format!("the chunk grid '{name}' cannot be read"))),
    }
}

fn require_no_extension(metadata: &Value) -> Result<()> {
    if member::<&str>(metadata, "node_type")? != "array" {
        return Err(Error::invalid_data("its `node_type` is neither array nor group"));
    }
    if let Some(transformer) = metadata["storage_transformers"].get(0) {
        let (name, _) = extension(transformer)?;
        return Err(Error::unsupported(format!("the storage transformer '{name}' cannot be read")));
    }
    let is_unknown = |(name, value): &(&String, &Value)| {
        !KNOWN_MEMBERS.contains(&name.as_str()) && value["must_understand"] != false
    };
    match metadata.as_object().into_iter().flatten().find(is_unknown) {
        Some((name, _)) => {
            Err(Error::unsupported(format!("the extension '{name}' cannot be read")))
        }
        None => Ok(()),
    }
}

/// Fails if the bytes of an array of this shape cannot be counted, even after a filter has widened them.
fn require_addressable(what: &str, shape: &[usize], element: &Element) -> Result<()> {
    let size = element.dtype().map_or(0, DType::size).max(8);
    let bytes = shape.iter().try_fold(size, |bytes, len| bytes.checked_mul((*len).max(1)));
    if shape.len() > MAX_AXES {
        return Err(Error::new(
            ErrorKind::TooLarge,
            format!("an array may have up to {MAX_AXES} axes"),
        ));
    } else if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
        let cause = format!("its {what} {} has too many elements to count", Shape(shape));
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    Ok(())
}
