//! What the classic formats and netCDF-4 share: the forms of attributes, schemas and errors.

use std::sync::Arc;

use sourcebook_core::dataset::{Attribute, Variable};
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{Partitioning, default_partition_rows};
use sourcebook_core::{Array, DType, Error, Result, Schema};

pub(crate) const FILL_VALUE: &str = "_FillValue";

#[derive(Clone)]
pub(crate) struct NetcdfFile {
    /// The file that the user named.
    pub(crate) stored: Object,
    /// The same file, or its unpacked copy if it is compressed.
    pub(crate) content: Object,
}

/// Names a variable in errors.
pub(crate) fn place(file: &Object, path: &str) -> String {
    format!("{file}, variable '{path}'")
}

/// Makes a variable one that lists, and gives `error` when it is opened.
pub(crate) fn unreadable(
    described: Variable,
    file: &Object,
    path: &str,
    error: &Error,
) -> Variable {
    let kind = error.kind();
    let message = error.to_string();
    let cause = message.strip_prefix(&format!("{file}: ")).unwrap_or(&message).to_owned();
    let fail = {
        let cause = cause.clone();
        let file = file.clone();
        let path = path.to_owned();
        move || Err(Error::new(kind, &cause).with_file(&file).at(place(&file, &path)))
    };
    let mut variable = Variable::new(described.name, Arc::new(fail));
    variable.dims = described.dims;
    variable.shape = described.shape;
    variable.attributes = described.attributes;
    variable.stored_chunks = described.stored_chunks;
    variable.unreadable = Some(cause);
    variable
}

/// The schema of a variable whose chunks have `chunk_rows` positions on the first axis.
pub(crate) fn schema(
    dtype: DType,
    shape: &[usize],
    dims: &[String],
    chunk_rows: usize,
) -> Result<Schema> {
    let row_bytes =
        shape.iter().skip(1).fold(dtype.size(), |bytes, len| bytes.saturating_mul(*len));
    let partition_rows = default_partition_rows(row_bytes, chunk_rows);
    let rows = shape.first().copied().unwrap_or(1);
    Schema::array(dtype, shape.to_vec(), Partitioning::parts([rows]).chunked(partition_rows))?
        .with_dims(dims.to_vec())
}

/// An attribute of netCDF's type `char`. The fill value of a variable of characters stays a byte.
pub(crate) fn characters(name: &str, bytes: &[u8]) -> Result<Attribute> {
    if name == FILL_VALUE && bytes.len() == 1 {
        return Array::from_bytes(DType::Bytes(1), &[], bytes).map(Attribute::Typed);
    }
    Ok(Attribute::text(attribute_text(bytes)))
}

/// Text as the netCDF4 package decodes it. C programs often store the zero that ends a string.
pub(crate) fn attribute_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

/// An attribute of numbers or records in this machine's byte order. A single one has no axes.
pub(crate) fn typed(dtype: DType, bytes: &[u8]) -> Result<Attribute> {
    let count = [bytes.len() / dtype.size()];
    let shape = if count == [1] { &[] } else { &count[..] };
    Array::from_bytes(dtype, shape, bytes).map(Attribute::Typed)
}
