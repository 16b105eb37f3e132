//! HDF5, as PyTables writes it: one node, compressed with zlib so that every reader takes it.

mod attributes;
mod column;
mod node;
mod table;

use sourcebook_core::plugin::{NewFile, Region};
use sourcebook_core::{Array, DType, Data, Result, Schema};
use sourcebook_hdf5_write::{CArray, EArray, File, Values};

use self::node::{PATH, options};
use self::table::TableNodes;
use super::Sink;
use crate::input::Input;

/// An array with larger rows is written part by part, into a node that cannot grow.
const MAX_ROW_BYTES: usize = 32 << 20;

pub(crate) struct Hdf5Sink {
    file: File,
    target: Target,
    /// The schema of the whole source, which has its metadata.
    source: Schema,
    exported: Schema,
}

enum Target {
    Table(TableNodes),
    Rows(EArray),
    /// An array whose rows arrive in parts, with its shape and the number of elements written so
    /// far.
    Parts(CArray, Vec<usize>, usize),
    /// An array of no axes, which comes whole.
    Scalar,
    Empty,
}

/// The element type and shape of an array that PyTables can keep as one.
fn plain_array(schema: &Schema) -> Option<(&DType, &[usize])> {
    schema.dtype().zip(schema.shape()).filter(|(dtype, _)| dtype.as_record().is_none())
}

/// Whether blocks may be parts of a row.
pub(crate) fn takes_parts(schema: &Schema) -> bool {
    plain_array(schema).is_some_and(|(dtype, shape)| {
        shape.iter().skip(1).product::<usize>() * dtype.size() > MAX_ROW_BYTES
    })
}

/// PyTables has no opaque type, so such bytes become an axis.
fn stored_type(dtype: &DType, shape: &[usize]) -> (DType, Vec<usize>) {
    match dtype {
        DType::Void(len) => (DType::UInt8, [shape, &[*len]].concat()),
        other => (other.clone(), shape.to_vec()),
    }
}

fn values<'a>(dtype: &DType, shape: &[usize], bytes: &'a [u8]) -> Result<Values<'a>> {
    let (dtype, shape) = stored_type(dtype, shape);
    Values::from_bytes(dtype, &shape, bytes)
}

impl Hdf5Sink {
    pub(crate) fn new(target: &NewFile, schema: &Schema, input: &mut Input<'_>) -> Result<Self> {
        let file = File::staged(target)?;
        let target =
            match plain_array(schema).map(|(dtype, shape)| (shape, stored_type(dtype, shape))) {
                None => Target::Table(TableNodes::create(&file, schema, input)?),
                Some(([], _)) => Target::Scalar,
                Some((_, (dtype, shape)))
                    if shape[1..].contains(&0) || (shape[0] == 0 && takes_parts(schema)) =>
                {
                    file.create_array(PATH, Values::from_bytes(dtype, &shape, &[])?, "")?;
                    Target::Empty
                }
                Some((whole, (dtype, shape))) if takes_parts(schema) => Target::Parts(
                    file.create_carray(PATH, &shape, &dtype, &options())?,
                    whole.to_vec(),
                    0,
                ),
                Some((_, (dtype, shape))) => Target::Rows(file.create_earray(
                    PATH,
                    &[&[0], &shape[1..]].concat(),
                    &dtype,
                    &options(),
                )?),
            };
        Ok(Self { file, target, source: input.source.schema().clone(), exported: schema.clone() })
    }
}

fn whole(array: &Array) -> Result<Values<'_>> {
    values(array.dtype(), array.shape(), array.as_bytes())
}

impl Sink for Hdf5Sink {
    fn write(&mut self, data: Data) -> Result<()> {
        match &mut self.target {
            Target::Table(nodes) => {
                data.into_table()?.batches().iter().try_for_each(|batch| nodes.write(batch))
            }
            Target::Rows(node) => node.append(whole(&data.into_array()?)?),
            Target::Parts(node, shape, done) => {
                let block = data.into_array()?;
                let dtype = block.dtype();
                let mut bytes = block.as_bytes();
                for region in Region::cover(shape, *done..*done + bytes.len() / dtype.size()) {
                    let part = bytes.split_off(..region.count() * dtype.size()).unwrap_or_default();
                    let mut origin = region.origin.clone();
                    origin.extend(matches!(dtype, DType::Void(_)).then_some(0));
                    node.write(&origin, values(dtype, &region.shape, part)?)?;
                    *done += region.count();
                }
                Ok(())
            }
            Target::Scalar => {
                self.file.create_array(PATH, whole(&data.into_array()?)?, "").map(drop)
            }
            Target::Empty => Ok(()),
        }
    }

    fn finish(self: Box<Self>) -> Result<usize> {
        // A table whose columns all became VLArrays has no node of its own.
        let node = self.file.find(PATH)?.map_or_else(|| self.file.node("/"), Ok)?;
        attributes::write(&node, &self.source, &self.exported)?;
        self.file.close().map(|()| 0)
    }
}
