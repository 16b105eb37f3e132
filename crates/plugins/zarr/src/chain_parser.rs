//! Builds a [`Chain`] from an array's metadata.

use serde_json::Value;
use sourcebook_codecs::{Codec, Pipeline};
use sourcebook_core::plugin::{Shape, StoredType, c_strides};
use sourcebook_core::{DType, Error, ErrorKind, Result};

use crate::chain::{Chain, Filter, INDEX_ENTRY_BYTES, Serializer, Sharding};
use crate::codec;
use crate::element::{Element, IS_BIG_ENDIAN};
use crate::json::{extension, member};
use crate::texts::PLACE_BYTES;

const MAX_INNER_CHUNKS: usize = 1 << 24;
const CHECKSUM_BYTES: usize = 4;
/// numcodecs' default for its shuffle.
const SHUFFLE_ELEMENT_BYTES: usize = 4;

/// Follows a chunk through its codecs, in the order in which they were applied.
pub(crate) struct ChainParser<'a> {
    /// The type and the shape that the codecs so far have left.
    element: Element,
    shape: Vec<usize>,
    filters: Vec<Filter>,
    /// The codecs' names, for the schema.
    names: &'a mut Vec<String>,
}

impl<'a> ChainParser<'a> {
    /// The size of a chunk must be known not to overflow, even with elements of 8 bytes.
    pub(crate) fn new(element: &Element, shape: &[usize], names: &'a mut Vec<String>) -> Self {
        Self { element: element.clone(), shape: shape.to_vec(), filters: Vec::new(), names }
    }

    pub(crate) fn version_2(mut self, metadata: &Value) -> Result<Chain> {
        match member(metadata, "order")? {
            "C" => {}
            "F" => self.transpose(&Vec::from_iter((0..self.shape.len()).rev()))?,
            _ => return Err(Error::invalid_data("its `order` is neither C nor F")),
        }
        let filters: Option<Vec<Value>> = member(metadata, "filters")?;
        let compressor = Some(&metadata["compressor"]).filter(|it| !it.is_null());
        let mut codecs = Vec::new();
        for (position, settings) in filters.iter().flatten().chain(compressor).enumerate() {
            let name: &str = member(settings, "id").map_err(|error| error.at("a codec"))?;
            self.names.push(name.to_owned());
            match name {
                _ if position == 0 && self.element.dtype().is_none() => {}
                // Rounding leaves nothing to undo.
                "bitround" => {}
                "packbits" => codecs.push(Codec::PackBits),
                _ => codecs.push(match codec::of_numbers(name, settings, None)? {
                    Some(filter) => Codec::Numbers(filter),
                    None => codec::of_bytes(name, settings, SHUFFLE_ELEMENT_BYTES)?,
                }),
            }
        }
        let serializer = match &self.element {
            Element::Fixed(stored) => Serializer::Fixed(stored.clone()),
            _ => self.variable(),
        };
        self.finish(serializer, codecs)
    }

    pub(crate) fn version_3(mut self, codecs: &[Value]) -> Result<Chain> {
        let mut serializer = None;
        let mut of_bytes = Vec::new();
        let element_size = self.element_size();
        for codec in codecs {
            let (name, settings) = extension(codec).map_err(|error| error.at("a codec"))?;
            let name = name.strip_prefix("numcodecs.").unwrap_or(name);
            if name != "bytes" {
                self.names.push(name.to_owned());
            }
            match serializer {
                None => serializer = self.of_array(name, settings)?,
                Some(_) => of_bytes.push(codec::of_bytes(name, settings, element_size)?),
            }
        }
        let none = || Error::invalid_data("none of its codecs turns an array into bytes");
        self.finish(serializer.ok_or_else(none)?, of_bytes)
    }

    /// Adds a codec that takes an array. If it gives bytes, it is returned.
    fn of_array(&mut self, name: &str, settings: &Value) -> Result<Option<Serializer>> {
        let unsuitable =
            || Error::invalid_data(format!("the codec '{name}' does not suit its data type"));
        match (name, self.element.clone()) {
            ("bytes", Element::Fixed(stored)) => {
                let is_big_endian = match member(settings, "endian")? {
                    None | Some("little") => false,
                    Some("big") => true,
                    Some(_) => {
                        return Err(Error::invalid_data("its `endian` is neither little nor big"));
                    }
                };
                let stored = StoredType::new(stored.dtype().clone(), is_big_endian);
                return Ok(Some(Serializer::Fixed(stored)));
            }
            ("vlen-utf8", Element::Text) | ("vlen-bytes", Element::Bytes) => {
                return Ok(Some(self.variable()));
            }
            ("sharding_indexed", _) => {
                return Ok(Some(Serializer::Shard(self.sharding(settings)?.into())));
            }
            ("transpose", _) => self.transpose(&member::<Vec<usize>>(settings, "order")?)?,
            ("bitround", _) => {}
            ("packbits", element) if element.dtype() == Some(&DType::Bool) => {
                let len = 1 + self.bytes().div_ceil(8);
                self.filter(Codec::PackBits, DType::UInt8)?;
                self.shape = vec![len];
            }
            ("bytes" | "vlen-utf8" | "vlen-bytes" | "packbits", _) => return Err(unsuitable()),
            (_, element) => {
                let Some(filter) = codec::of_numbers(name, settings, element.dtype())? else {
                    codec::of_bytes(name, settings, 1)?;
                    let cause = format!("the codec '{name}' takes bytes, but is given an array");
                    return Err(Error::invalid_data(cause));
                };
                if element.dtype() != Some(filter.decoded.dtype()) {
                    return Err(unsuitable());
                }
                let encoded = filter.encoded.dtype().clone();
                self.filter(Codec::Numbers(filter), encoded)?;
            }
        }
        Ok(None)
    }

    fn filter(&mut self, codec: Codec, encoded: DType) -> Result<()> {
        let pipeline = Pipeline::new(vec![codec])?;
        self.filters.push(Filter::Codec { pipeline, decoded_bytes: self.bytes() });
        self.element = Element::Fixed(StoredType::new(encoded, IS_BIG_ENDIAN));
        Ok(())
    }

    /// `order` names, for each stored axis, the axis that it was.
    fn transpose(&mut self, order: &[usize]) -> Result<()> {
        let axes = self.shape.len();
        if order.len() != axes || !(0..axes).all(|axis| order.contains(&axis)) {
            return Err(Error::invalid_data(
                "the `order` of its transposition does not fit its axes",
            ));
        } else if order.is_sorted() {
            return Ok(());
        }
        let element_size = self.element_size();
        let stored_shape = Vec::from_iter(order.iter().map(|axis| self.shape[*axis]));
        let mut strides = vec![0; axes];
        for (axis, stride) in order.iter().zip(c_strides(&stored_shape, element_size)) {
            strides[*axis] = stride;
        }
        let shape = std::mem::replace(&mut self.shape, stored_shape);
        self.filters.push(Filter::Transpose { shape, strides, element_size });
        Ok(())
    }

    fn sharding(&mut self, settings: &Value) -> Result<Sharding> {
        if self.filters.iter().any(|filter| matches!(filter, Filter::Codec { .. })) {
            return Err(Error::unsupported(
                "of the filters, only a transposition may precede sharding",
            ));
        }
        let inner_shape: Vec<usize> = member(settings, "chunk_shape")?;
        let pairs = || self.shape.iter().zip(&inner_shape);
        if inner_shape.len() != self.shape.len()
            || !pairs().all(|(len, inner)| len.is_multiple_of(*inner))
        {
            let inner = Shape(&inner_shape);
            let cause =
                format!("chunks of {inner} do not divide its shards of {}", Shape(&self.shape));
            return Err(Error::invalid_data(cause));
        }
        let grid = Vec::from_iter(pairs().map(|(len, inner)| len / inner));
        let count: usize = grid.iter().product();
        if count > MAX_INNER_CHUNKS {
            let cause = format!("a shard may have up to {MAX_INNER_CHUNKS} chunks");
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        let codecs: Vec<Value> = member(settings, "codecs")?;
        let inner = ChainParser::new(&self.element, &inner_shape, self.names).version_3(&codecs)?;

        let entry = Element::Fixed(StoredType::new(DType::UInt64, IS_BIG_ENDIAN));
        let mut index_names = Vec::new();
        let index = ChainParser::new(&entry, &[&grid[..], &[2]].concat(), &mut index_names)
            .version_3(&member::<Vec<Value>>(settings, "index_codecs")?)?;
        let mut index_bytes = count * INDEX_ENTRY_BYTES;
        for name in &index_names {
            index_bytes += match name.as_str() {
                "transpose" => 0,
                "crc32c" | "crc32" | "adler32" | "fletcher32" | "jenkins_lookup3" => CHECKSUM_BYTES,
                _ => {
                    return Err(Error::unsupported(format!(
                        "a shard's index cannot have the codec '{name}'"
                    )));
                }
            };
        }
        let is_index_at_start = match member(settings, "index_location")? {
            None | Some("end") => false,
            Some("start") => true,
            Some(_) => {
                return Err(Error::invalid_data("its `index_location` is neither start nor end"));
            }
        };
        Ok(Sharding { inner, inner_shape, grid, index, index_bytes, is_index_at_start })
    }

    fn variable(&self) -> Serializer {
        let is_utf8 = matches!(self.element, Element::Text);
        Serializer::Variable { count: self.shape.iter().product(), is_utf8 }
    }

    fn element_size(&self) -> usize {
        self.element.dtype().map_or(PLACE_BYTES, DType::size)
    }

    fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.element_size()
    }

    fn finish(self, serializer: Serializer, codecs: Vec<Codec>) -> Result<Chain> {
        let array_bytes = self.bytes();
        Ok(Chain {
            filters: self.filters,
            serializer,
            pipeline: Pipeline::new(codecs)?,
            array_bytes,
        })
    }
}
