//! Making nodes.

use sourcebook_core::{DType, Error, Result};
use sourcebook_hdf5_format::superblock::GroupFanout;

use crate::disk::Disk;
use crate::session::{self, IfTaken};
use crate::structures::header::{Header, Message};
use crate::structures::{UNDEFINED, types};
use crate::{
    CArray, EArray, File, Node, NodeKind, Options, Table, VLArray, Values, new_node, path,
};

impl File {
    /// Makes a group. Like every `create_` method, it makes missing groups above it, and fails if the
    /// name is taken.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the name is taken or is not
    /// valid. Also the [errors of any call](crate::File#errors) on a file.
    pub fn create_group(&self, path: &str, title: &str) -> Result<Node> {
        self.create(path, NodeKind::Group, || {
            let messages = new_node::class_attributes(new_node::GROUP, title)?;
            Ok(|disk: &mut Disk, fanout| session::group(disk, fanout, messages))
        })
    }

    /// Writes an array whole, in one piece and uncompressed.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the name is taken or is not
    /// valid, and [`Unsupported`](sourcebook_core::ErrorKind::Unsupported) if HDF5 has no such type.
    /// Also the [errors of any call](crate::File#errors) on a file.
    pub fn create_array<'a>(
        &self,
        path: &str,
        values: impl Into<Values<'a>>,
        title: &str,
    ) -> Result<Node> {
        let values = values.into();
        self.write(path, |session| session.make_room(values.bytes.len()))?;
        self.create(path, NodeKind::Array, || {
            let mut messages = new_node::array(&values.dtype, &values.shape, title)?;
            let bytes = values.converted(&types::stored_form(&values.dtype)?)?;
            Ok(move |disk: &mut Disk, _| {
                let address = if bytes.is_empty() { UNDEFINED } else { disk.put(&bytes)? };
                messages.push(new_node::contiguous_layout(address, bytes.len()));
                Header::create(disk, messages)
            })
        })
    }

    /// Makes an array of zeros, to be written by slices.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the shape has no axis or an
    /// empty one, and those of [`create_array`](Self::create_array).
    pub fn create_carray(
        &self,
        path: &str,
        shape: &[usize],
        dtype: &DType,
        options: &Options,
    ) -> Result<CArray> {
        self.create_dataset(path, NodeKind::CArray, || match shape {
            [_, ..] if !shape.contains(&0) => {
                new_node::chunked(new_node::CARRAY, dtype, (shape, None), options)
            }
            _ => Err(Error::invalid_argument("a CArray needs an axis, and none of length 0")),
        })
    }

    /// Makes an array that grows along the one axis whose length is 0.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) unless exactly one axis is
    /// empty, and those of [`create_array`](Self::create_array).
    pub fn create_earray(
        &self,
        path: &str,
        shape: &[usize],
        dtype: &DType,
        options: &Options,
    ) -> Result<EArray> {
        let mut empty = (0..shape.len()).filter(|axis| shape[*axis] == 0);
        self.create_dataset(path, NodeKind::EArray, || match (empty.next(), empty.next()) {
            (axis @ Some(_), None) => {
                new_node::chunked(new_node::EARRAY, dtype, (shape, axis), options)
            }
            _ => Err(Error::invalid_argument(
                "an EArray needs exactly one axis of length 0, along which it grows",
            )),
        })
    }

    /// Makes a list of rows of any length. With `DType::Bytes(0)` each row is a byte string, and with
    /// `DType::Unicode(0)` it is text.
    ///
    /// # Errors
    ///
    /// Those of [`create_array`](Self::create_array).
    pub fn create_vlarray(&self, path: &str, dtype: &DType, options: &Options) -> Result<VLArray> {
        self.create_dataset(path, NodeKind::VLArray, || new_node::vlarray(dtype, options))
    }

    /// Makes a table whose rows are of a record type.
    ///
    /// # Errors
    ///
    /// Those of [`create_array`](Self::create_array). It is also an error if the type is not a record,
    /// or has too many columns for HDF5's header.
    pub fn create_table(&self, path: &str, dtype: &DType, options: &Options) -> Result<Table> {
        let describe = || new_node::chunked(new_node::TABLE, dtype, (&[0], Some(0)), options);
        self.create_dataset(path, NodeKind::Table, describe)
    }

    fn create_dataset<T: TryFrom<Node, Error = Error>>(
        &self,
        path: &str,
        kind: NodeKind,
        describe: impl FnOnce() -> Result<Vec<Message>>,
    ) -> Result<T> {
        let plan =
            || describe().map(|messages| |disk: &mut Disk, _| Header::create(disk, messages));
        self.create(path, kind, plan)?.try_into()
    }

    /// `plan` checks all that it can, and gives what writes the node.
    fn create<M: FnOnce(&mut Disk, GroupFanout) -> Result<Header>>(
        &self,
        path: &str,
        kind: NodeKind,
        plan: impl FnOnce() -> Result<M>,
    ) -> Result<Node> {
        self.write(path, |session| {
            let path = path::normalized(path)?;
            if path == "/" {
                return Err(session::name_is_taken());
            }
            path::names(&path).try_for_each(path::check_column_name)?;
            let address = session.link(&path, IfTaken::Fail, plan()?)?;
            Ok(Node { file: self.clone(), path: path.into(), address, kind })
        })
    }
}
