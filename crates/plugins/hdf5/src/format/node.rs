//! What a dataset's header says: its shape, its type, and where its bytes lie.

use hdf5_reader::messages::dataspace::{self, DataspaceType};
use hdf5_reader::messages::{fill_value, filter_pipeline};
use sourcebook_core::{Error, Result};

use super::cursor::{Cursor, damaged};
use super::header::{
    DATASPACE, DATATYPE, EXTERNAL_FILES, FILL_VALUE, FILTERS, LAYOUT, OLD_FILL_VALUE,
};
use super::{File, Header, parsed};

const MAX_RANK: usize = 32;

pub(crate) struct Description {
    pub(crate) shape: Vec<usize>,
    /// The datatype message, unparsed.
    pub(crate) datatype: Vec<u8>,
    pub(crate) layout: Layout,
    pub(crate) filters: Vec<Filter>,
    /// The stored form of an element that was never written; `None` means zeros.
    pub(crate) fill: Option<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Dataspace {
    pub(crate) shape: Vec<usize>,
    /// How far each axis may grow; `None` is without end.
    pub(crate) limits: Vec<Option<usize>>,
}

pub(crate) enum Layout {
    Unwritten,
    Compact(Vec<u8>),
    /// The oldest files do not give the size.
    Contiguous {
        offset: u64,
        size: Option<usize>,
    },
    Chunked(Chunking),
}

pub(crate) struct Chunking {
    /// A chunk's shape.
    pub(crate) shape: Vec<usize>,
    pub(crate) element_size: usize,
    /// The dataset's shape.
    pub(super) whole: Vec<usize>,
    pub(super) limits: Vec<Option<usize>>,
    pub(super) index: Index,
    /// Where the index lies, once a chunk has been written.
    pub(super) address: Option<u64>,
    /// Whether chunks that reach past the dataset's edge skip the filters.
    pub(super) has_raw_edges: bool,
}

pub(super) enum Index {
    BTree1,
    /// The only chunk, with its size and skipped filters if it has filters.
    Single(Option<(usize, u32)>),
    Implicit,
    FixedArray,
    ExtensibleArray,
    BTree2,
}

pub(crate) struct Filter {
    pub(crate) id: u16,
    pub(crate) name: Option<String>,
    pub(crate) values: Vec<u32>,
}

impl File {
    pub(crate) fn describe(&self, header: &Header) -> Result<Description> {
        if header.find(EXTERNAL_FILES).is_some() {
            return Err(Error::unsupported(
                "its data lies in external files, which cannot be read",
            ));
        }
        let required = |kind| self.message(header, kind)?.ok_or_else(|| damaged("object header"));
        let (shape, layout) = match self.dataspace(&required(DATASPACE)?)? {
            Some(space) => (space.shape.clone(), self.layout(&required(LAYOUT)?, space)?),
            None => (vec![0], Layout::Unwritten),
        };
        let filters =
            self.message(header, FILTERS)?.map_or(Ok(Vec::new()), |data| filters(&data))?;
        let fill = match (self.message(header, FILL_VALUE)?, self.message(header, OLD_FILL_VALUE)?)
        {
            (Some(data), _) => fill(&data)?,
            (_, Some(data)) => {
                parsed("fill value", &data, |c| fill_value::parse_old(c, 8, 8, data.len()))?.value
            }
            _ => None,
        };
        Ok(Description { shape, datatype: required(DATATYPE)?.into_owned(), layout, filters, fill })
    }

    pub(super) fn dataspace(&self, message: &[u8]) -> Result<Option<Dataspace>> {
        dataspace(message, self.widths().length)
    }

    fn layout(&self, message: &[u8], space: Dataspace) -> Result<Layout> {
        let mut cursor = self.cursor(message, "layout");
        let contiguous = |address: Option<u64>, size| match address {
            Some(address) => Layout::Contiguous { offset: self.offset(address), size },
            None => Layout::Unwritten,
        };
        let compact = |cursor: &mut Cursor<'_>, width| {
            let len = cursor.size(width)?;
            Ok(Layout::Compact(cursor.bytes(len)?.to_vec()))
        };
        let sizes = |cursor: &mut Cursor<'_>, count, width| {
            (0..count).map(|_| cursor.size(width)).collect::<Result<Vec<_>>>()
        };
        let mut index = Index::BTree1;
        let mut flags = 0;
        let (address, mut shape) = match (cursor.byte()?, cursor.byte()?) {
            (1 | 2, rank) => {
                let class = cursor.byte()?;
                cursor.skip(5)?;
                let address = if class == 0 { None } else { cursor.optional_address()? };
                let shape = sizes(&mut cursor, rank, 4)?;
                match class {
                    0 => return compact(&mut cursor, 4),
                    1 => return Ok(contiguous(address, None)),
                    2 => (address, shape),
                    _ => return Err(cursor.damaged()),
                }
            }
            (3..=5, 0) => return compact(&mut cursor, 2),
            (3..=5, 1) => {
                return Ok(contiguous(cursor.optional_address()?, Some(cursor.length()?)));
            }
            (3, 2) => {
                let rank = cursor.byte()?;
                (cursor.optional_address()?, sizes(&mut cursor, rank, 4)?)
            }
            (4 | 5, 2) => {
                flags = cursor.byte()?;
                let rank = cursor.byte()?;
                let width = cursor.size(1)?;
                let shape = sizes(&mut cursor, rank, width)?;
                index = match cursor.byte()? {
                    1 if flags & 2 != 0 => {
                        Index::Single(Some((cursor.length()?, cursor.number(4)? as u32)))
                    }
                    1 => Index::Single(None),
                    2 => Index::Implicit,
                    3 => cursor.skip(1).map(|()| Index::FixedArray)?,
                    4 => cursor.skip(5).map(|()| Index::ExtensibleArray)?,
                    5 => cursor.skip(6).map(|()| Index::BTree2)?,
                    _ => return Err(cursor.damaged()),
                };
                (cursor.optional_address()?, shape)
            }
            (4 | 5, 3) => {
                return Err(Error::unsupported(
                    "virtual datasets cannot be read; open the files that it maps",
                ));
            }
            _ => return Err(cursor.damaged()),
        };
        let element_size = shape.pop().ok_or_else(|| cursor.damaged())?;
        cursor
            .ensure(!shape.is_empty() && shape.len() == space.shape.len() && !shape.contains(&0))?;
        let whole = space.shape;
        let limits = space.limits;
        let has_raw_edges = flags & 1 != 0;
        Ok(Layout::Chunked(Chunking {
            shape,
            element_size,
            whole,
            limits,
            index,
            address,
            has_raw_edges,
        }))
    }
}

/// `None` is the dataspace of no elements at all. `width` is the bytes of a length.
pub(crate) fn dataspace(message: &[u8], width: usize) -> Result<Option<Dataspace>> {
    let space = parsed("dataspace", message, |c| dataspace::parse(c, 8, width as u8, 0))?;
    let limits = space.max_dims.as_ref().unwrap_or(&space.dims);
    if space.dims.len() > MAX_RANK || space.dims.iter().zip(limits).any(|(len, limit)| len > limit)
    {
        return Err(Error::invalid_data("its shape exceeds its own maximum"));
    }
    let size = |len: &u64| usize::try_from(*len).unwrap_or(usize::MAX);
    let endless = u64::MAX >> (64 - 8 * width);
    Ok((space.dataspace_type != DataspaceType::Null).then(|| Dataspace {
        shape: space.dims.iter().map(size).collect(),
        limits: limits.iter().map(|limit| (*limit < endless).then(|| size(limit))).collect(),
    }))
}

pub(crate) fn filters(message: &[u8]) -> Result<Vec<Filter>> {
    let pipeline =
        parsed("filter pipeline", message, |c| filter_pipeline::parse(c, 8, 8, message.len()))?;
    let all = pipeline.filters.into_iter();
    Ok(all.map(|own| Filter { id: own.id, name: own.name, values: own.client_data }).collect())
}

pub(crate) fn fill(message: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(parsed("fill value", message, |c| fill_value::parse_new(c, 8, 8, 0))?.value)
}
