//! AnnData's data frames, such as `obs` and `var`.
//!
//! The group's attributes name the index and list the columns. A column is a dataset, or a group of
//! `codes` and `categories`, or a group of `values` and a `mask`. Before AnnData 0.8, the codes were
//! the dataset, and the categories lay under the same name in `__categories`.

use sourcebook_core::arrow_array::ArrayRef;
use sourcebook_core::{DType, Error, Result};
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::encoding::Encoding;
use sourcebook_hdf5_read::hints::Hints;
use sourcebook_hdf5_read::tree::{Node, is_transient};
use sourcebook_hdf5_read::value::{Value, literal};

use super::{GroupTable, Request};
use crate::cell::Cell;
use crate::frame::{Frame, Values};
use crate::pandas;

/// The name under which an index that has no name is stored.
const UNNAMED_INDEX: &str = "_index";
const OLD_CATEGORIES: &str = "__categories";
/// Categories are held in memory, so a damaged length must not be trusted.
const MAX_CATEGORIES: usize = 1 << 28;

pub(super) fn is_data_frame(group: &Node) -> bool {
    group.text("encoding-type").as_deref() == Some("dataframe")
}

pub(super) fn table(request: &Request<'_>) -> Result<GroupTable> {
    let group = request.group;
    let index_name = group.text("_index").ok_or_else(|| damaged("it names no index"))?;
    let order = group.attribute("column-order");
    // One name may be stored as a scalar.
    let order =
        if let Value::Text(_) = order { std::slice::from_ref(&order) } else { order.items() };
    let names: Option<Vec<&str>> = order.iter().map(Value::as_text).collect();
    let names = names
        .filter(|_| group.has_attribute("column-order"))
        .ok_or_else(|| damaged("it does not list its columns"))?;

    // Listing the group reads the headers of all members together.
    let members = group.to_ref().children()?;
    let mut builder = Builder { request, table: GroupTable::new(0), is_counted: false };
    builder.add_index(&index_name, &names)?;
    for name in &names {
        match builder.column(name) {
            Ok((values, hints)) => builder.push(name, Ok(values), hints),
            Err(error) if is_transient(&error) => return Err(error),
            Err(error) => builder.push(name, Err(error), Hints::default()),
        }
    }
    // A slash in a column's name makes groups.
    let paths = names.iter().copied().chain([index_name.as_str(), OLD_CATEGORIES]);
    let used: std::collections::HashSet<_> =
        paths.filter_map(|path| path.split('/').next()).collect();
    for (name, _) in members.into_iter().filter(|(name, _)| !used.contains(name.as_str())) {
        builder.table.left_out.insert(name, "`column-order` does not list it".into());
    }
    Ok(builder.table)
}

struct Builder<'a> {
    request: &'a Request<'a>,
    table: GroupTable,
    /// Whether the number of rows is known yet. The index gives it.
    is_counted: bool,
}

impl Builder<'_> {
    fn add_index(&mut self, stored_name: &str, columns: &[&str]) -> Result<()> {
        let (values, mut hints) =
            self.column(stored_name).map_err(|error| error.at("its index"))?;
        let mut name = stored_name.to_owned();
        while columns.contains(&name.as_str()) {
            name.push('_');
        }
        hints.level = Some(0);
        if stored_name == UNNAMED_INDEX {
            hints.label = Some(literal(&Value::None)?);
        } else if name != stored_name {
            hints.label = Some(literal(&Value::Text(stored_name.to_owned()))?);
        }
        self.push(&name, Ok(values), hints);
        Ok(())
    }

    fn push(&mut self, name: &str, values: Result<Values>, hints: Hints) {
        self.table.frame.push(name.to_owned(), values, |field| hints.attach(field));
    }

    fn column(&mut self, name: &str) -> Result<(Values, Hints)> {
        let node = self.request.group.required_child(name)?;
        if !node.header.is_group() {
            if !node.has_attribute("categories") {
                return Ok((Values::Stored(self.cell(name)?), Hints::default()));
            }
            let categories = format!("{OLD_CATEGORIES}/{name}");
            let described = self.request.group.required_child(&categories)?;
            return self.categorical(name, &categories, &described);
        }
        match node.text("encoding-type").unwrap_or_default().as_str() {
            "categorical" => {
                self.categorical(&format!("{name}/codes"), &format!("{name}/categories"), &node)
            }
            "nullable-integer" | "nullable-boolean" | "nullable-string-array" => {
                self.nullable(name)
            }
            other => Err(Error::unsupported(format!(
                "AnnData's encoding '{other}' cannot be read as a column"
            ))),
        }
    }

    fn categorical(
        &mut self,
        codes: &str,
        categories: &str,
        described: &Node,
    ) -> Result<(Values, Hints)> {
        let mut cell = self.cell(codes)?;
        cell.kind.logical = pandas::categorical_type(self.read_categories(categories)?);
        let is_ordered = described.attribute("ordered").is_true();
        Ok((Values::Stored(cell), Hints { is_ordered, ..Hints::default() }))
    }

    fn read_categories(&self, path: &str) -> Result<ArrayRef> {
        // Categories that are pandas' strings may be stored with a mask, though none can be missing.
        let is_masked = self.request.group.required_child(path)?.header.is_group();
        let dataset = self.open(&if is_masked { format!("{path}/values") } else { path.into() })?;
        if dataset.shape.len() != 1 || dataset.has_fields() || dataset.rows() > MAX_CATEGORIES {
            return Err(damaged("its categories are no list of values"));
        }
        let mut frame = Frame::of(dataset);
        match frame.refused.pop() {
            Some(refused) => Err(refused.error),
            None => Ok(frame.read(0..frame.rows, &[0])?.swap_remove(0)),
        }
    }

    fn nullable(&mut self, name: &str) -> Result<(Values, Hints)> {
        let values = self.cell(&format!("{name}/values"))?;
        let mask = self.cell(&format!("{name}/mask"))?;
        if *mask.kind.stored.dtype() != DType::Bool || !mask.kind.shape.is_empty() {
            return Err(damaged("its mask is no list of booleans"));
        }
        let stored = values.kind.stored.dtype();
        let dtype = match stored.to_string() {
            _ if !values.kind.shape.is_empty() => return Err(damaged("its values are no list")),
            _ if *stored == DType::Bool => Some("boolean".to_owned()),
            name if name.starts_with("int") => Some(name.replace("int", "Int")),
            name if name.starts_with("uint") => Some(name.replace("uint", "UInt")),
            _ if self.request.encoding == Some(Encoding::Bytes) => None,
            _ if values.kind.logical.uses_heap() => Some("string".to_owned()),
            _ => None,
        };
        Ok((Values::Masked { values, mask }, Hints { dtype, ..Hints::default() }))
    }

    /// The dataset at a path as a part of the frame.
    fn cell(&mut self, path: &str) -> Result<Cell> {
        let dataset = self.open(path)?;
        let frame = &mut self.table.frame;
        if !std::mem::replace(&mut self.is_counted, true) {
            frame.rows = dataset.rows();
        }
        if dataset.shape.first() != Some(&frame.rows) {
            return Err(damaged(&format!("'{path}' is not as long as the index")));
        }
        Ok(self.table.add_dataset(dataset))
    }

    /// All of AnnData's strings are text.
    fn open(&self, path: &str) -> Result<Dataset> {
        let encoding = self.request.encoding.or(Some(Encoding::Utf8));
        self.request.dataset(&self.request.group.required_child(path)?, path, encoding)
    }
}

fn damaged(what: &str) -> Error {
    Error::invalid_data(format!("the AnnData frame is damaged: {what}"))
}
