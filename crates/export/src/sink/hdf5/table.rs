//! A table of the columns that have a fixed width, and beside it a VLArray for each of the others.

use std::collections::HashSet;

use arrow_array::{Array, ArrayRef, RecordBatch};
use sourcebook_core::plugin::records;
use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{DType, Error, Field, Record, Result, Schema};
use sourcebook_hdf5_write::{File, Table, VLArray, Values, check_name};

use super::column::{self, Column, Form};
use super::node::{PATH, options};
use crate::input::Input;

/// Records are padded to their longest text, so a few rows may take much room.
const SLICE_BYTES: usize = 16 << 20;

pub(super) struct TableNodes {
    /// The table and the type of its rows, unless no column has a fixed width.
    table: Option<(Table, Record)>,
    columns: Vec<(Column, Option<VLArray>)>,
}

impl TableNodes {
    pub(super) fn create(file: &File, schema: &Schema, input: &mut Input<'_>) -> Result<Self> {
        let empty = schema.empty_data()?.into_table()?.to_batch()?;
        let given = empty.schema_ref().fields();
        let columns =
            given.iter().zip(empty.columns()).map(|(field, empty)| Column::new(field, empty));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        if columns.is_empty() {
            return Err(Error::unsupported("PyTables has no tables without columns"));
        }
        if columns.iter().any(Column::needs_measuring) {
            input.for_each_block(schema, true, &mut |data| {
                for batch in data.into_table()?.batches() {
                    columns
                        .iter_mut()
                        .zip(batch.columns())
                        .try_for_each(|(column, values)| column.measure(values))?;
                }
                Ok(())
            })?;
        }

        let mut names = Names {
            in_source: given.iter().map(|field| field.name().clone()).collect(),
            used: HashSet::new(),
        };
        let is_alone = matches!(&*columns, [only] if !only.has_missing);
        let mut fields = Vec::new();
        let mut placed = Vec::new();
        for (column, given) in columns.into_iter().zip(given.iter().map(|field| field.name())) {
            let name = names.of_column(given);
            let node = match column.place(&name) {
                Ok(field) => {
                    fields.push(field);
                    None
                }
                Err(dtype) => {
                    let path = if is_alone { PATH.to_owned() } else { format!("{PATH}_{name}") };
                    if let Form::Json = column.form {
                        notice(format!(
                            "column '{given}' has no type in PyTables, and is JSON text in {path}"
                        ));
                    } else if !is_alone {
                        notice(format!(
                            "column '{given}' has no fixed width, and is the VLArray {path}"
                        ));
                    }
                    Some(file.create_vlarray(&path, &dtype, &options())?)
                }
            };
            if column.has_missing {
                let flag = names.unused(format!("{name}_missing"));
                notice(format!(
                    "column '{given}' has missing values, which the column '{flag}' marks"
                ));
                fields.push(Field::new(flag, DType::Bool, 0));
            }
            placed.push((column, node));
        }
        let mut table = None;
        if !fields.is_empty() {
            let node =
                file.create_table(PATH, &DType::Record(Record::packed(fields)?), &options())?;
            table = node.dtype()?.as_record().cloned().map(|record| (node, record));
        }
        Ok(Self { table, columns: placed })
    }

    pub(super) fn write(&self, batch: &RecordBatch) -> Result<()> {
        let row_size = self.table.as_ref().map_or(1, |(_, record)| record.size());
        let step = (SLICE_BYTES / row_size).max(1);
        let mut starts = (0..batch.num_rows()).step_by(step);
        starts.try_for_each(|start| {
            self.write_slice(&batch.slice(start, step.min(batch.num_rows() - start)), row_size)
        })
    }

    fn write_slice(&self, batch: &RecordBatch, row_size: usize) -> Result<()> {
        let mut fields = self.table.iter().flat_map(|(_, record)| record.fields());
        let mut rows = vec![0; batch.num_rows() * row_size];
        for ((column, node), given) in self.columns.iter().zip(batch.columns()) {
            let values = column::simplified(given)?;
            let missing =
                || (0..values.len()).filter(|row| column.has_missing && values.is_null(*row));
            if let Some(node) = node {
                append_rows(node, &column.form, &values)?;
            } else if let Some(field) = fields.next() {
                let present = if column.has_missing {
                    column::without_nulls(&values)?
                } else {
                    values.clone()
                };
                records::store(&present, &field.dtype, &mut rows[field.offset..], row_size)
                    .map_err(|error| error.at(format!("column '{}'", field.name)))?;
                missing()
                    .for_each(|row| rows[row * row_size + field.offset..][..field.size()].fill(0));
            }
            if let Some(flag) = column.has_missing.then(|| fields.next()).flatten() {
                missing().for_each(|row| rows[row * row_size + flag.offset] = 1);
            }
        }
        let Some((table, record)) = &self.table else { return Ok(()) };
        table.append(Values::from_bytes(DType::Record(record.clone()), &[batch.num_rows()], &rows)?)
    }
}

fn append_rows(node: &VLArray, form: &Form, values: &ArrayRef) -> Result<()> {
    let code_points = |utf8: &[u8]| {
        Vec::from_iter(
            String::from_utf8_lossy(utf8).chars().flat_map(|c| u32::from(c).to_ne_bytes()),
        )
    };
    let row = |row| match form {
        Form::String { is_text: false, .. } => {
            Ok((DType::UInt8, column::string_bytes(values, row).to_vec()))
        }
        Form::String { .. } => Ok((DType::UInt32, code_points(column::string_bytes(values, row)))),
        Form::List(dtype) => {
            let items = column::list_items(values, row);
            let mut bytes = vec![0; items.len() * dtype.size()];
            records::store(&items, dtype, &mut bytes, dtype.size()).map(|()| (dtype.clone(), bytes))
        }
        _ => column::json(values, row).map(|json| (DType::UInt32, code_points(&json))),
    };
    let rows = (0..values.len()).map(row).collect::<Result<Vec<_>>>()?;
    let rows = rows.iter().map(|(dtype, bytes)| {
        Values::from_bytes(dtype.clone(), &[bytes.len() / dtype.size()], bytes)
    });
    node.append_rows(&rows.collect::<Result<Vec<_>>>()?)
}

/// Chooses column names that PyTables allows, and that no other column has.
struct Names {
    in_source: HashSet<String>,
    used: HashSet<String>,
}

impl Names {
    fn of_column(&mut self, given: &str) -> String {
        if check_name(given).is_ok() && self.used.insert(given.to_owned()) {
            return given.to_owned();
        }
        let mut name = String::from_iter(given.chars().take(256)).replace(['/', '\0'], "_");
        if check_name(&name).is_err() {
            name.insert_str(0, "column");
        }
        let name = self.unused(name);
        notice(format!(
            "column '{given}' is named '{name}', since PyTables does not allow its name"
        ));
        name
    }

    fn unused(&mut self, mut name: String) -> String {
        while self.in_source.contains(&name) || !self.used.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}
