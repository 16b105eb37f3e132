//! What a dataset's header says: its shape, its type, and where its bytes lie.

use sourcebook_core::Result;

use super::file::File;
use crate::cursor::damaged;
use crate::dataspace::Dataspace;
use crate::fill_value;
use crate::filters::{self, Filter};
use crate::header::Header;
use crate::header::kind::{
    DATASPACE, DATATYPE, EXTERNAL_FILES, FILL_VALUE, FILTERS, LAYOUT, OLD_FILL_VALUE,
};
use crate::layout::DataLayout;
use crate::virtual_mapping::{self, VirtualMapping};

/// The messages of a dataset's header.
#[non_exhaustive]
pub struct DatasetDescription {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The datatype message, unparsed.
    pub datatype: Vec<u8>,
    /// Where the elements lie.
    pub layout: DataLayout,
    /// What its chunks were written through.
    pub filters: Vec<Filter>,
    /// The stored form of an element that was never written; `None` means zeros.
    pub fill: Option<Vec<u8>>,
}

impl File {
    /// Parses the header of a dataset.
    pub fn describe(&self, header: &Header) -> Result<DatasetDescription> {
        let required = |kind| self.message(header, kind)?.ok_or_else(|| damaged("object header"));
        let (shape, layout) = match Dataspace::parse(&required(DATASPACE)?, self.widths())? {
            Some(space) => {
                let base = self.offset(0);
                let layout = match self.message(header, EXTERNAL_FILES)? {
                    Some(message) => DataLayout::External(self.external_segments(&message)?),
                    None => DataLayout::parse(&required(LAYOUT)?, self.widths(), base, &space)?,
                };
                (space.shape, layout)
            }
            None => (vec![0], DataLayout::Unwritten),
        };
        let filters = match self.message(header, FILTERS)? {
            Some(message) => filters::parse(&message)?,
            None => Vec::new(),
        };
        let fill = match (self.message(header, FILL_VALUE)?, self.message(header, OLD_FILL_VALUE)?)
        {
            (Some(message), _) => fill_value::parse(&message)?,
            (_, Some(message)) => fill_value::parse_old(&message)?,
            _ => None,
        };
        let datatype = self.datatype(header)?;
        Ok(DatasetDescription { shape, datatype, layout, filters, fill })
    }

    /// The datatype message of a dataset or of a named type, unparsed.
    pub fn datatype(&self, header: &Header) -> Result<Vec<u8>> {
        Ok(self.message(header, DATATYPE)?.ok_or_else(|| damaged("object header"))?.into_owned())
    }

    /// The mappings that a [`DataLayout::Virtual`] points to.
    pub fn virtual_mappings(&self, collection: u64, object: usize) -> Result<Vec<VirtualMapping>> {
        virtual_mapping::parse(&self.heap_objects(&[(collection, object)])?[0], self.widths())
    }
}
