//! Rows as a source gives them.

use sourcebook_core::{Array, Result, Sample, Table};

/// Some rows that have been read.
pub trait Stored: Send + Sync + Sized + 'static {
    /// A copy of the listed rows of each part, one after another. There is at least one part.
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
            batches.extend(part.take(rows)?.into_batches());
        }
        Self::new(parts[0].0.schema().clone(), batches)
    }
}

impl Stored for Vec<Sample> {
    fn gather(parts: &[(&Self, Vec<usize>)]) -> Result<Self> {
        Ok(parts
            .iter()
            .flat_map(|(part, rows)| rows.iter().map(|row| part[*row].clone()))
            .collect())
    }
}
