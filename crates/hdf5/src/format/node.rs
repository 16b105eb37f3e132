//! What a dataset's header says: its shape, its type, and where its bytes lie.

use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::dataspace::DataspaceType;
use hdf5_reader::messages::layout::DataLayout;
use sourcebook_core::{Error, Result};

use super::{Bytes, File, guarded};

pub(crate) struct Node {
    pub(crate) shape: Vec<usize>,
    /// What PyTables calls the node, if PyTables wrote it.
    pub(crate) class: Option<String>,
    /// The datatype message, unparsed.
    pub(crate) datatype: Vec<u8>,
    pub(crate) layout: Layout,
    pub(crate) filters: Vec<Filter>,
    /// The stored form of an element that was never written; `None` means zeros.
    pub(crate) fill: Option<Vec<u8>>,
}

pub(crate) enum Layout {
    Unwritten,
    Compact(Vec<u8>),
    Contiguous { offset: u64, size: u64 },
    Chunked { shape: Vec<usize>, element_size: usize, index: ChunkIndex },
}

/// The root of a version 1 B-tree of chunks, once a chunk has been written.
pub(crate) struct ChunkIndex {
    root: Option<u64>,
    dims: Vec<u32>,
}

pub(crate) struct Chunk {
    pub(crate) origin: Vec<u64>,
    pub(crate) offset: u64,
    pub(crate) size: usize,
    /// A set bit means that the filter at that position was not applied.
    pub(crate) skipped_filters: u32,
}

pub(crate) struct Filter {
    pub(crate) id: u16,
    pub(crate) name: Option<String>,
    pub(crate) values: Vec<u32>,
}

impl File {
    pub(crate) fn node(&self, path: &str) -> Result<Node> {
        let dataset = guarded(|| self.parsed.dataset(path))?;
        let header = guarded(|| self.parsed.get_or_parse_header(dataset.address()))?;
        let mut shape: Vec<usize> = dataset.shape().iter().map(|len| *len as usize).collect();
        let (mut layout, mut filters) = (None, Vec::new());
        for message in &header.messages {
            match message {
                HdfMessage::Dataspace(space) if space.dataspace_type == DataspaceType::Null => {
                    shape = vec![0]
                }
                HdfMessage::Dataspace(space) => {
                    let limits = space.max_dims.iter().flatten();
                    if space.dims.iter().zip(limits).any(|(len, limit)| len > limit) {
                        return Err(Error::invalid_data("its shape exceeds its own maximum"));
                    }
                }
                HdfMessage::DataLayout(message) => layout = Some(self.layout(&message.layout)?),
                HdfMessage::FilterPipeline(pipeline) => {
                    filters.extend(pipeline.filters.iter().map(|filter| Filter {
                        id: filter.id,
                        name: filter.name.clone(),
                        values: filter.client_data.clone(),
                    }))
                }
                HdfMessage::ExternalFiles(_) => {
                    return Err(Error::unsupported("its data lies in external files"));
                }
                _ => {}
            }
        }
        let class = guarded(|| dataset.attribute("CLASS")?.read_string()).ok();
        Ok(Node {
            shape,
            class: class.filter(|class| class == "TABLE" || class.ends_with("ARRAY")),
            datatype: guarded(|| dataset.raw_datatype())?,
            layout: layout.ok_or_else(|| Error::invalid_data("it has no data layout"))?,
            filters,
            fill: dataset
                .fill_value()
                .and_then(|fill| fill.value.clone())
                .filter(|value| !value.is_empty()),
        })
    }

    /// The chunks that have been written, in the index's order.
    pub(crate) fn chunks(&self, index: &ChunkIndex) -> Result<Vec<Chunk>> {
        let Some(root) = index.root else { return Ok(Vec::new()) };
        let (sizes, rank) = (self.parsed.superblock(), index.dims.len());
        // Not through the parser's cache, whose lock a forked child could find held.
        let storage = &Bytes { object: self.object.clone(), base: sizes.base_address };
        let leaves = guarded(|| {
            let (offsets, lengths) = (sizes.offset_size, sizes.length_size);
            collect_btree_v1_leaves_storage(
                storage,
                root,
                offsets,
                lengths,
                Some(rank as u32),
                &index.dims,
                None,
            )
        })?;
        let chunk = |(key, address)| match key {
            BTreeV1Key::RawData { chunk_size, filter_mask, offsets: mut origin } => {
                origin.truncate(rank);
                let offset = self.offset(address);
                Ok(Chunk {
                    origin,
                    offset,
                    size: chunk_size as usize,
                    skipped_filters: filter_mask,
                })
            }
            BTreeV1Key::Group { .. } => Err(Error::invalid_data("its chunk index is damaged")),
        };
        leaves.into_iter().map(chunk).collect()
    }

    fn layout(&self, layout: &DataLayout) -> Result<Layout> {
        let is_defined = |address: &u64| {
            !Cursor::is_undefined_offset(*address, self.parsed.superblock().offset_size)
        };
        Ok(match layout {
            DataLayout::Compact { data } => Layout::Compact(data.clone()),
            DataLayout::Contiguous { address, size } if is_defined(address) => {
                Layout::Contiguous { offset: self.offset(*address), size: *size }
            }
            DataLayout::Contiguous { .. } => Layout::Unwritten,
            DataLayout::Chunked { address, dims, element_size, chunk_indexing: None } => {
                Layout::Chunked {
                    shape: dims.iter().map(|len| *len as usize).collect(),
                    element_size: *element_size as usize,
                    index: ChunkIndex {
                        root: Some(*address).filter(is_defined),
                        dims: dims.clone(),
                    },
                }
            }
            DataLayout::Chunked { .. } => {
                return Err(Error::unsupported(
                    "its chunk index is one of HDF5 1.10 or later, which cannot be read; \
                     write the file without libver='latest'",
                ));
            }
        })
    }

    /// Addresses count from the superblock, which may follow a user block.
    fn offset(&self, address: u64) -> u64 {
        address.saturating_add(self.parsed.superblock().base_address)
    }
}
