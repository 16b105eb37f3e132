//! Rows as a source gives them.

use sourcebook_core::arrow_array::RecordBatch;
use sourcebook_core::arrow_schema::DataType;
use sourcebook_core::{Array, Result, Sample, Table};

/// Some rows that have been read.
pub trait Stored: Send + Sync + Sized + 'static {
    /// The listed rows of each part, one after another. There is at least one part.
    ///
    /// # Errors
    ///
    /// Those of allocating the copy.
    fn gather(parts: &[(&Self, Vec<usize>)]) -> Result<Self>;
}

impl Stored for Array {
    fn gather(parts: &[(&Self, Vec<usize>)]) -> Result<Self> {
        let (first, _) = parts[0];
        let mut shape = first.shape().to_vec();
        shape[0] = parts.iter().map(|(_, rows)| rows.len()).sum();
        let row_bytes = shape[1..].iter().product::<usize>() * first.dtype().size();
        let mut gathered = Self::zeros(first.dtype().clone(), &shape)?;
        let rows = parts.iter().flat_map(|(part, rows)| {
            rows.iter().map(move |row| &part.as_bytes()[row * row_bytes..][..row_bytes])
        });
        for (out, row) in gathered.as_bytes_mut().chunks_exact_mut(row_bytes.max(1)).zip(rows) {
            out.copy_from_slice(row);
        }
        Ok(gathered)
    }
}

impl Stored for Table {
    fn gather(parts: &[(&Self, Vec<usize>)]) -> Result<Self> {
        let mut batches = Vec::new();
        for (part, rows) in parts {
            match has_nested_lists(part) {
                true => batches.extend(single_rows(part, rows)),
                false => batches.extend(part.take(rows)?.into_batches()),
            }
        }
        Self::new(parts[0].0.schema().clone(), batches)
    }
}

/// Whether a column has several axes of its own, as images do. Arrow copies such rows pixel by pixel.
fn has_nested_lists(table: &Table) -> bool {
    table.schema().fields().iter().any(|field| match field.data_type() {
        DataType::FixedSizeList(item, _) => item.data_type().is_nested(),
        _ => false,
    })
}

/// A view of each of these rows.
fn single_rows(table: &Table, rows: &[usize]) -> Vec<RecordBatch> {
    let mut starts = Vec::with_capacity(table.batches().len());
    let mut count = 0;
    for batch in table.batches() {
        starts.push(count);
        count += batch.num_rows();
    }
    let view = |row: &usize| {
        let number = starts.partition_point(|start| start <= row) - 1;
        table.batches()[number].slice(row - starts[number], 1)
    };
    rows.iter().map(view).collect()
}

impl Stored for Vec<Sample> {
    fn gather(parts: &[(&Self, Vec<usize>)]) -> Result<Self> {
        Ok(parts
            .iter()
            .flat_map(|(part, rows)| rows.iter().map(|row| part[*row].clone()))
            .collect())
    }
}
