//! A table's partition becomes a buffer for each column.

use sourcebook_core::{Data, Error, Result, Selection, Source};

use super::column::ColumnType;
use super::part::{Feed, Part, in_partition};
use crate::{Buffer, DeviceArray, Uploader};

pub(super) fn numeric_columns(source: &Source) -> Result<Vec<String>> {
    if source.is_sample_archive() {
        return Err(Error::invalid_argument(
            "an image archive goes to a device in decoded batches; send its `batches`, or name \
             the columns to send",
        ));
    }
    let fields = source.schema().columns().into_iter().flat_map(|columns| columns.fields());
    let numeric = fields.filter(|field| ColumnType::of(field).is_ok());
    Ok(numeric.map(|field| field.name().clone()).collect())
}

pub(super) fn feed(source: &Source, names: Vec<String>) -> Result<Feed<'static>> {
    if names.is_empty() {
        return Err(Error::invalid_argument("there is no numeric column to send to the device"));
    }
    let source = source.clone();
    let selection = Selection::all().columns(&names);
    column_types(&source, &selection)?;
    let mut partitions = 0..source.schema().num_partitions();
    Ok(Box::new(move |uploader| {
        let Some(index) = partitions.next() else { return Ok(None) };
        let arrays = send_partition(&source, &selection, index, &names, uploader)?;
        Ok(Some(vec![Part { arrays, names: names.clone() }]))
    }))
}

fn column_types(source: &Source, selection: &Selection) -> Result<Vec<ColumnType>> {
    let table = source.schema_of(selection)?.empty_data()?.into_table()?;
    table.schema().fields().iter().map(|field| ColumnType::of(field)).collect()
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
    let column_types = column_types(source, &selection)?;
    let buffers = column_types.iter().map(|column_type| {
        Buffer::for_upload(uploader.device(), rows.saturating_mul(column_type.row_bytes()))
    });
    let buffers = buffers.collect::<Result<Vec<_>>>().map_err(|e| in_partition(index, e))?;

    let mut row = 0;
    for block in blocks {
        for batch in block?.into_table()?.batches() {
            for (at, (column_type, (_, lease))) in column_types.iter().zip(&buffers).enumerate() {
                let Some(lease) = lease else { continue };
                let place = |e: Error| e.at(format!("partition {index}, column '{}'", names[at]));
                let bytes = column_type.bytes(batch.column(at)).map_err(place)?;
                uploader.staging.write(lease, row * column_type.row_bytes(), &bytes)?;
            }
            row += batch.num_rows();
        }
    }
    let array = |(column_type, (buffer, _)): (ColumnType, (Buffer, _))| {
        let shape = [rows].into_iter().chain(column_type.row_shape).collect();
        DeviceArray { buffer, dtype: column_type.dtype, shape }
    };
    Ok(column_types.into_iter().zip(buffers).map(array).collect())
}
