//! The classic, 64-bit offset and CDF-5 formats.
//!
//! After the header come the variables of fixed size, each in one piece. The *records* follow. Each holds
//! one position along the unlimited dimension of every variable that has that dimension.

mod header;
mod source;

use std::collections::HashSet;
use std::sync::Arc;

use sourcebook_core::dataset::{Dataset, Dimension, Variable};
use sourcebook_core::plugin::Shape;
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_labelled::Node;

use self::header::{Header, VariableHeader};
use self::source::StoredVariable;
use crate::values::{NetcdfFile, unreadable};

pub(crate) const SIGNATURE_BYTES: u64 = 4;

pub(crate) fn has_signature(start: &[u8]) -> bool {
    matches!(start, [b'C', b'D', b'F', 1 | 2 | 5, ..])
}

/// Describes the file, or the variable that `path` names.
pub(crate) fn describe(file: &NetcdfFile, path: &str) -> Result<Node> {
    let mut dataset = dataset(file).map_err(|error| error.in_file(&file.stored))?;
    if path.is_empty() {
        return Ok(Node::Group { dataset, files: vec![file.stored.clone()] });
    }
    let names = || dataset.variables.iter().map(|variable| variable.name.as_str());
    match names().position(|name| name == path) {
        Some(position) => Ok(Node::Array(Box::new(dataset.variables.swap_remove(position)))),
        None => Err(Error::unknown_name("variable", path, names()).in_file(&file.stored)),
    }
}

fn dataset(file: &NetcdfFile) -> Result<Dataset> {
    let mut header = Header::read(&file.content)?;
    require_distinct("dimensions", header.dimensions.iter().map(|(name, _)| name))?;
    require_distinct("variables", header.variables.iter().map(|variable| &variable.name))?;
    if header.dimensions.iter().filter(|(_, len)| *len == 0).count() > 1 {
        return Err(Error::invalid_data(
            "its header is damaged: it has several unlimited dimensions",
        ));
    }
    let records = Records::of(&header, file.content.size());
    let overlapping = overlapping(&header);

    let mut dataset = Dataset::default();
    for (name, len) in &header.dimensions {
        let mut dimension = Dimension::new(name, if *len == 0 { records.count } else { *len });
        dimension.is_unlimited = *len == 0;
        dataset.dimensions.push(dimension);
    }
    dataset.attributes = std::mem::take(&mut header.attributes);
    for (position, stored) in header.variables.into_iter().enumerate() {
        let overlaps = overlapping.contains(&position);
        dataset.variables.push(variable(
            file,
            stored,
            &dataset.dimensions,
            records.bytes,
            overlaps,
        ));
    }
    Ok(dataset)
}

fn require_distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| {
        Err(Error::invalid_data(format!("its header is damaged: two {what} are called '{name}'")))
    })
}

fn has_records(header: &Header, variable: &VariableHeader) -> bool {
    variable.dimensions.first().is_some_and(|first| header.dimensions[*first].1 == 0)
}

/// The size of a variable, or of its part of one record, without padding.
fn piece_bytes(header: &Header, variable: &VariableHeader) -> usize {
    let lengths = variable.dimensions.iter().map(|position| header.dimensions[*position].1.max(1));
    lengths.fold(variable.dtype.size(), usize::saturating_mul)
}

struct Records {
    count: usize,
    /// The size of each.
    bytes: usize,
}

impl Records {
    fn of(header: &Header, file_size: u64) -> Self {
        let members = Vec::from_iter(header.variables.iter().filter(|it| has_records(header, it)));
        let sizes = members.iter().map(|variable| piece_bytes(header, variable));
        // Each variable's part of a record is padded to four bytes, unless it is the only one.
        let alignment = if members.len() == 1 { 1 } else { 4 };
        let padded =
            sizes.map(|size| size.checked_next_multiple_of(alignment).unwrap_or(usize::MAX));
        let bytes = padded.fold(0, usize::saturating_add);
        let start = members.iter().map(|variable| variable.offset).min().unwrap_or(file_size);
        // A record that was cut counts too, so that reading it is an error.
        let begun = || file_size.saturating_sub(start).div_ceil(bytes.max(1) as u64) as usize;
        Self { count: header.records.unwrap_or_else(begun), bytes }
    }
}

/// The positions of the variables that share bytes with the header or with another variable. The header
/// has no checksum, so this is how a damaged offset, type or length shows.
fn overlapping(header: &Header) -> HashSet<usize> {
    let mut in_order = Vec::from_iter(header.variables.iter().enumerate());
    // Without records, the offsets of record variables lead to nothing, and writers leave them equal.
    in_order.retain(|(_, it)| header.records != Some(0) || !has_records(header, it));
    in_order.sort_by_key(|(_, variable)| variable.offset);
    let mut found = HashSet::new();
    let mut previous = None;
    let mut end = header.len;
    for (position, variable) in in_order {
        if variable.offset < end {
            found.extend(previous.into_iter().chain([position]));
        }
        let own_end = variable.offset.saturating_add(piece_bytes(header, variable) as u64);
        if own_end > end {
            end = own_end;
            previous = Some(position);
        }
    }
    found
}

fn variable(
    file: &NetcdfFile,
    header: VariableHeader,
    dimensions: &[Dimension],
    record_bytes: usize,
    overlaps: bool,
) -> Variable {
    let axes = Vec::from_iter(header.dimensions.iter().map(|position| &dimensions[*position]));
    let stored = Arc::new(StoredVariable {
        file: file.clone(),
        name: header.name,
        dims: axes.iter().map(|axis| axis.name.clone()).collect(),
        shape: axes.iter().map(|axis| axis.len).collect(),
        dtype: header.dtype,
        offset: header.offset,
        record_bytes: axes.first().is_some_and(|axis| axis.is_unlimited).then_some(record_bytes),
    });
    let opened = stored.clone();
    let mut variable = Variable::new(&stored.name, Arc::new(move || opened.clone().open()));
    variable.dims.clone_from(&stored.dims);
    variable.shape.clone_from(&stored.shape);
    variable.dtype = Some(stored.dtype.clone());
    variable.attributes = header.attributes;
    match check(&stored, &axes, overlaps) {
        Ok(()) => variable,
        Err(error) => unreadable(variable, &file.stored, &stored.name, &error),
    }
}

fn check(stored: &StoredVariable, axes: &[&Dimension], overlaps: bool) -> Result<()> {
    if axes.iter().skip(1).any(|axis| axis.is_unlimited) {
        return Err(Error::invalid_data("its unlimited dimension is not its first"));
    }
    let end = stored.end().ok_or_else(|| {
        let cause = format!("its shape {} is too large to address", Shape(&stored.shape));
        Error::new(ErrorKind::TooLarge, cause)
    })?;
    // netCDF-C gives zeros for what lies past the end of the file.
    let size = stored.file.content.size();
    if end > size {
        return Err(Error::invalid_data(format!(
            "the file is cut short: the values end at byte {end}, and it has {size} bytes"
        )));
    }
    if overlaps {
        return Err(Error::invalid_data("the header is damaged: the values overlap other data"));
    }
    Ok(())
}
