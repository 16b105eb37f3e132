//! A dataset: its shape and type, checked against its layout, and where it is cheap to cut.

mod array_type;
mod chunks;
mod dimensions;
mod external;
mod named_files;
mod padding;
mod read;
mod rows;
mod virtual_data;

use std::sync::OnceLock;

use sourcebook_codecs::Pipeline;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{ChunkCache, StoredType};
use sourcebook_core::{Error, ErrorKind, Result, Schema};
use sourcebook_hdf5_format::{DataLayout, File, filters, time_units};

use self::chunks::ChunkLookup;
pub use self::dimensions::attached_scales;
use self::external::ExternalData;
pub use self::padding::longest_variable;
use self::padding::{Padding, dimension_length};
use self::virtual_data::{Opening, Sources, VirtualData};
use crate::encoding::Encoding;
use crate::logical_type::{ElementType, LogicalType};
use crate::tree::Node;

/// A piece of work ends on a chunk border unless that makes it larger than this.
const MAX_PIECE_BYTES: usize = 32 << 20;
/// A table may end in unwritten rows, but not in this many bytes of them that PyTables never counted.
const MAX_UNCOUNTED_BYTES: u64 = 1 << 30;

pub struct Dataset {
    pub file: File,
    /// The file and node, for errors.
    pub place: String,
    /// With the axes of an array type at the end.
    pub shape: Vec<usize>,
    /// It has no axes of its own.
    pub element: ElementType,
    /// The axes of an array type.
    element_axes: Vec<usize>,
    layout: DataLayout,
    /// `None` if the elements lie in the dataset's own storage.
    linked: Option<Linked>,
    /// With the same axes as `shape`, or none if neither it nor its sources have chunks.
    chunk_shape: Vec<usize>,
    pipeline: Pipeline,
    fill: Option<Vec<u8>>,
    padding: Option<Padding>,
    /// Whether our writer could change its values in a live file.
    takes_slices: bool,
    /// Whether a chunk that is missing or shuffled unusually is damage.
    is_strict: bool,
    codecs: Vec<String>,
    /// The names of the axes, if any has one.
    dims: Option<Vec<String>>,
    lookup: ChunkLookup,
    cache: ChunkCache,
    /// The most characters in the target of a reference, once an array has needed that.
    reference_width: OnceLock<usize>,
}

enum Linked {
    Virtual(VirtualData),
    External(ExternalData),
}

impl Dataset {
    pub fn open(node: &Node, place: &str, encoding: Option<Encoding>) -> Result<Self> {
        Self::open_within(node, place, encoding, &Opening::default())
    }

    /// Opens a netCDF variable whose dimensions have these lengths. An unlimited axis that is shorter in
    /// the file is padded with the fill value.
    pub fn open_padded(node: &Node, place: &str, lengths: &[usize]) -> Result<Self> {
        let length = |axis: usize| Ok(lengths.get(axis).copied().unwrap_or(0));
        Self::open_with(node, place, None, &Opening::default(), &length)
    }

    fn open_within(
        node: &Node,
        place: &str,
        encoding: Option<Encoding>,
        opening: &Opening,
    ) -> Result<Self> {
        Self::open_with(node, place, encoding, opening, &|axis| dimension_length(node, axis))
    }

    fn open_with(
        node: &Node,
        place: &str,
        encoding: Option<Encoding>,
        opening: &Opening,
        unlimited_length: &dyn Fn(usize) -> Result<usize>,
    ) -> Result<Self> {
        let file = &node.file;
        if node.header.is_named_type() {
            return Err(Error::invalid_argument("it is a named type, and holds no data"));
        }
        let mut described = file.describe(&node.header)?;
        let class = node.pytables_class();
        let mut element = ElementType::parse(file, &described.datatype, class, encoding)?;
        if class == Some("VLARRAY") {
            element.logical = flavoured(element.logical, node, encoding);
        }
        if let Some(units) = node.text(time_units::ATTRIBUTE) {
            element.stored =
                element.stored.viewed_as(time_units::restore(element.stored.dtype(), &units)?);
        }
        let padding = Padding::extend(node, &mut described, &element.stored, unlimited_length)?;
        let sources = Sources::open(node, &mut described, opening)?;
        let size = element.size().unwrap_or(usize::MAX);
        let span =
            described.shape.iter().try_fold(size, |bytes, len| bytes.checked_mul(*len.max(&1)));
        if span.is_none_or(|bytes| bytes > isize::MAX as usize) {
            return Err(Error::new(ErrorKind::TooLarge, "its shape is too large to address"));
        }
        let bytes = described.shape.iter().product::<usize>() * size;
        let mut chunk_shape = Vec::new();
        let mut linked = None;
        if let Some(sources) = sources {
            let data = VirtualData::new(sources, node, place, &described.shape, &element)?;
            chunk_shape.clone_from(&data.chunk_shape);
            linked = Some(Linked::Virtual(data));
        }
        let is_sound = match &described.layout {
            DataLayout::Unwritten | DataLayout::Virtual { .. } => true,
            DataLayout::External(segments) => {
                linked = Some(Linked::External(ExternalData::open(node, segments, bytes)?));
                true
            }
            DataLayout::Compact(data) => data.len() >= bytes,
            DataLayout::Contiguous { offset, size } => {
                file.object().require(offset.saturating_add(bytes as u64))?;
                size.is_none_or(|size| size >= bytes)
            }
            DataLayout::Chunked(chunking) => {
                chunk_shape = [&chunking.shape[..], &element.shape].concat();
                chunking.bytes() <= u32::MAX as usize && chunking.element_size == size
            }
        };
        // Files of PyTables 1 give text a fill value of one zero byte, whatever its width.
        let fill = described.fill.filter(|fill| fill.iter().any(|byte| *byte != 0));
        if !is_sound || fill.as_ref().is_some_and(|fill| fill.len() != size) {
            return Err(Error::invalid_data("its layout does not fit its shape and type"));
        }
        let dataset = Self {
            pipeline: filters::pipeline(&described.filters, size)?,
            dims: dimensions::names(node, described.shape.len(), element.shape.len())?,
            element_axes: element.shape.clone(),
            shape: [described.shape, std::mem::take(&mut element.shape)].concat(),
            file: file.clone(),
            place: place.to_owned(),
            layout: described.layout,
            takes_slices: matches!(class, None | Some("CARRAY")),
            is_strict: false,
            codecs: described.filters.iter().map(filters::Filter::codec_name).collect(),
            lookup: ChunkLookup::default(),
            cache: ChunkCache::default(),
            reference_width: OnceLock::new(),
            element,
            linked,
            chunk_shape,
            fill,
            padding,
        };
        dataset.check_length(node).map(|()| dataset)
    }

    /// Finds now what would otherwise fail a read near its end, or keep it going for ever.
    fn check_length(&self, node: &Node) -> Result<()> {
        let DataLayout::Chunked(chunking) = &self.layout else { return Ok(()) };
        if self.file.is_cut() {
            self.lookup.all(&self.file, chunking)?;
        }
        if (self.rows() * self.row_bytes()) as u64 > MAX_UNCOUNTED_BYTES
            && let Some(counted) =
                node.attribute("NROWS").as_int::<usize>().filter(|n| *n < self.rows())
        {
            let written = self
                .lookup
                .all(&self.file, chunking)?
                .len()
                .saturating_mul(self.chunk_rows())
                .max(counted);
            if (self.rows().saturating_sub(written) * self.row_bytes()) as u64 > MAX_UNCOUNTED_BYTES
            {
                let cause = format!(
                    "its shape is damaged: it claims {} rows, and holds {counted}",
                    self.rows()
                );
                return Err(Error::invalid_data(cause));
            }
        }
        Ok(())
    }

    /// Makes reads fail on what HDF5 allows but a dataset that was written whole never has: a missing
    /// chunk, or a shuffle that is skipped or does not fit the elements. No checksum covers those.
    #[must_use]
    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// The names of the filters, in the order in which they were applied.
    pub fn codecs(&self) -> &[String] {
        &self.codecs
    }

    /// The files of a virtual dataset's sources, or the raw files that hold its data.
    pub fn linked_objects(&self) -> Vec<&Object> {
        match &self.linked {
            Some(Linked::Virtual(data)) => data.objects.iter().collect(),
            Some(Linked::External(data)) => data.objects().collect(),
            None => Vec::new(),
        }
    }

    /// Records along one axis are a table, and so is whatever no array can hold.
    pub fn is_table(&self) -> bool {
        self.has_fields() || self.element.logical.uses_heap()
    }

    pub fn has_fields(&self) -> bool {
        self.shape.len() == 1 && self.element.stored.dtype().as_record().is_some()
    }

    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    pub fn row_elements(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    pub fn row_bytes(&self) -> usize {
        self.row_elements() * self.size()
    }

    pub fn chunk_rows(&self) -> usize {
        self.chunk_len(0)
    }

    /// Whether reading any row of a chunk costs as much as reading them all.
    pub fn is_filtered(&self) -> bool {
        !self.pipeline.is_idle(0)
    }

    /// About what a row takes in memory. Values of variable length may fill the whole file.
    pub fn row_weight(&self) -> usize {
        let heap =
            if self.element.logical.uses_heap() { self.file.object().size() as usize } else { 0 };
        (self.row_bytes() + heap / self.rows().max(1)).max(1)
    }

    /// Adds the stored chunks, the codecs and the names of the axes to a schema with `axes` axes.
    pub fn describe_storage(&self, mut schema: Schema, axes: usize) -> Result<Schema> {
        let has_chunks = matches!(self.layout, DataLayout::Chunked(_));
        if let Some(chunk_shape) = self.chunk_shape.get(..axes).filter(|_| has_chunks) {
            schema = schema.with_stored_chunks(chunk_shape.to_vec())?;
        }
        if let Some(dims) = self.dims.as_ref().and_then(|dims| dims.get(..axes)) {
            schema = schema.with_dims(dims.to_vec())?;
        }
        Ok(schema.with_codecs(self.codecs.clone()))
    }

    /// How many positions on an axis are decoded together.
    pub fn chunk_len(&self, axis: usize) -> usize {
        self.chunk_shape.get(axis).copied().unwrap_or(1)
    }

    fn is_chunked(&self) -> bool {
        !self.chunk_shape.is_empty()
    }

    /// The end of about `bytes` of elements, on a chunk border if that is near.
    pub fn piece_end(&self, start: usize, bytes: usize) -> usize {
        if !self.is_chunked() {
            return start + bytes / self.size();
        }
        // A chunk is decoded whole, so a piece smaller than one would save no memory.
        let most = (MAX_PIECE_BYTES / self.size()).max(self.chunk_shape.iter().product());
        match self.chunk_rows().saturating_mul(self.row_elements()).max(1) {
            band if band > most => (start + most).min((start / band + 1).saturating_mul(band)),
            band => ((start + bytes / self.size()) / band).max(start / band + 1) * band,
        }
    }

    fn size(&self) -> usize {
        self.element.stored.dtype().size()
    }
}

/// A `VLArray` says in an attribute whether its sequences are text or pickles.
fn flavoured(logical: LogicalType, node: &Node, encoding: Option<Encoding>) -> LogicalType {
    let LogicalType::Sequence(item) = &logical else { return logical };
    let flavour = node.text("PSEUDOATOM").or_else(|| node.text("FLAVOR")).unwrap_or_default();
    match (flavour.to_lowercase().as_str(), item.size()) {
        ("vlstring", Some(1)) => LogicalType::HeapText(encoding.unwrap_or(Encoding::Utf8)),
        ("vlunicode", Some(4)) => LogicalType::CodePoints(item.clone()),
        ("object", Some(1)) => LogicalType::Pickled,
        // PyTables never swaps the bytes of an atom that has a shape, whatever order it declares.
        _ if !item.shape.is_empty() && matches!(item.logical, LogicalType::Plain) => {
            let stored = StoredType::new(item.stored.dtype().clone(), false);
            LogicalType::Sequence(Box::new(ElementType { stored, ..(**item).clone() }))
        }
        _ => logical,
    }
}
