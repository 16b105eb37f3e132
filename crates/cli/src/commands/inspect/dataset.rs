//! A labelled dataset's header, with the parts that `ncdump -h` shows.

use sourcebook::dataset::{Attribute, Dataset, Dimension, Variable};

use crate::fields::{Fields, plain};
use crate::output::{Outcome, Output};
use crate::table;

pub(super) fn print(dataset: &Dataset, output: &mut Output) -> Outcome {
    if output.wants_json {
        return output.json(&dataset.to_json());
    }
    let mut fields = Fields::default();
    fields.push("container", "dataset");
    fields.push_section(
        "dimensions",
        dataset.dimensions.iter().map(|dimension| {
            let note = if dimension.is_unlimited { " (unlimited)" } else { "" };
            (dimension.name.clone(), format!("{}{note}", dimension.len))
        }),
    );
    let names = dataset.coordinates();
    let (coordinates, variables): (Vec<_>, Vec<_>) =
        dataset.variables.iter().partition(|variable| names.contains(variable.name.as_str()));
    let lines = |variable| variable_lines(variable, &dataset.dimensions);
    fields.push_section("coordinates", coordinates.into_iter().flat_map(lines));
    fields.push_section("variables", variables.into_iter().flat_map(lines));
    fields.push_section("groups", dataset.groups.iter().map(|name| (name.clone(), String::new())));
    let attributes = dataset.attributes.iter().map(|(name, value)| (name.clone(), shown(value)));
    fields.push_section("attributes", attributes);
    let mut columns = fields.columns();
    table::fit(&mut columns);
    table::print(&columns, output)
}

/// The variable's axes and type, and below that its attributes.
fn variable_lines(
    variable: &Variable,
    dimensions: &[Dimension],
) -> impl Iterator<Item = (String, String)> {
    let axis = |(name, len): (&String, &usize)| {
        if name.is_empty() {
            len.to_string()
        } else if dimensions.iter().any(|it| it.name == *name && it.len == *len) {
            name.clone()
        } else {
            // Zarr's arrays need not agree on a dimension, and the levels of an image pyramid do not.
            format!("{name}={len}")
        }
    };
    let heading = match Vec::from_iter(variable.dims.iter().zip(&variable.shape).map(axis)) {
        axes if axes.is_empty() => variable.name.clone(),
        axes => format!("{}({})", variable.name, axes.join(", ")),
    };
    let kind = match (&variable.unreadable, &variable.dtype) {
        (Some(cause), _) => format!("cannot be read: {cause}"),
        (None, Some(dtype)) => dtype.to_string(),
        (None, None) => "string".to_owned(),
    };
    let attributes =
        variable.attributes.iter().map(|(name, value)| (format!("  {name}"), shown(value)));
    [(heading, kind)].into_iter().chain(attributes)
}

fn shown(attribute: &Attribute) -> String {
    // As JSON, a 32-bit 0.01 has the digits of 0.009999999776482582.
    if let Attribute::Typed(array) = attribute
        && let Ok(values) = array.as_slice::<f32>()
    {
        let list = Vec::from_iter(values.iter().map(|value| format!("{value:?}"))).join(",");
        return if array.shape().is_empty() { list } else { format!("[{list}]") };
    }
    plain(&attribute.to_json().0)
}
