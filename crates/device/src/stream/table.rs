//! A table's partition becomes a buffer for each column.

use sourcebook_core::{Data, Error, Result, Selection, Source};

use super::column::Layout;
use super::{Feed, Part, in_partition};
use crate::{Buffer, DeviceArray, Uploader};

pub(super) fn numeric_columns(source: &Source) -> Result<Vec<String>> {
    if source.has_samples() {
        return Err(Error::invalid_argument(
            "an image archive goes to a device in decoded batches; send its `batches`, or name \
             the columns to send",
        ));
    }
    let fields = source.schema().columns().into_iter().flat_map(|columns| columns.fields());
    let numeric = fields.filter(|field| Layout::of(field).is_ok());
    Ok(numeric.map(|field| field.name().clone()).collect())
}

pub(super) fn feed(source: &Source, names: Vec<String>) -> Result<Feed<'static>> {
    if names.is_empty() {
        return Err(Error::invalid_argument("there is no numeric column to send to the device"));
    }
    let source = source.clone();
    let selection = Selection::all().columns(&names);
    layouts(&source, &selection)?;
    let mut partitions = 0..source.schema().num_partitions();
    Ok(Box::new(move |uploader| {
        let Some(index) = partitions.next() else { return Ok(None) };
        let arrays = send_partition(&source, &selection, index, &names, uploader)?;
        Ok(Some(vec![Part { arrays, names: names.clone() }]))
    }))
}

fn layouts(source: &Source, selection: &Selection) -> Result<Vec<Layout>> {
    let table = source.schema_of(selection)?.empty_data()?.into_table()?;
    table.schema().fields().iter().map(|field| Layout::of(field)).collect()
}

fn send_partition(
    source: &Source,
    columns: &Selection,
    index: usize,
    names: &[String],
    uploader: &mut Uploader,
) -> Result<Vec<DeviceArray>> {
    let selection = columns.clone().partition(index);
    // A buffer's size comes first, so a partition of unknown length is read whole.
    let (rows, blocks): (usize, Box<dyn Iterator<Item = Result<Data>>>) =
        match source.schema_of(&selection)?.num_rows() {
            Some(rows) => (rows, Box::new(source.stream_rows(&selection)?.map(|b| Ok(b?.data)))),
            None => {
                let whole = source.read_selection(&selection)?;
                (whole.num_rows(), Box::new(std::iter::once(Ok(whole))))
            }
        };
    let layouts = layouts(source, &selection)?;
    let buffers = layouts.iter().map(|layout| {
        Buffer::for_upload(uploader.device(), rows.saturating_mul(layout.row_bytes()))
    });
    let buffers = buffers.collect::<Result<Vec<_>>>().map_err(|e| in_partition(index, e))?;

    let mut row = 0;
    for block in blocks {
        for batch in block?.into_table()?.batches() {
            for (at, (layout, (_, lease))) in layouts.iter().zip(&buffers).enumerate() {
                let Some(lease) = lease else { continue };
                let place = |e: Error| e.at(format!("partition {index}, column '{}'", names[at]));
                let bytes = layout.bytes(batch.column(at)).map_err(place)?;
                uploader.write(lease, row * layout.row_bytes(), &bytes)?;
            }
            row += batch.num_rows();
        }
    }
    let array = |(layout, (buffer, _)): (Layout, (Buffer, _))| {
        let shape = [rows].into_iter().chain(layout.row_shape).collect();
        DeviceArray { buffer, dtype: layout.dtype, shape }
    };
    Ok(layouts.into_iter().zip(buffers).map(array).collect())
}
