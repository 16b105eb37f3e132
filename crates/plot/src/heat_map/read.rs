//! Streams an array into the cells of a heat map.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use sourcebook_core::plugin::Shape;
use sourcebook_core::{Array, DType, Error, Interrupt, Result};

use super::cells::Cells;
use super::colours::OffScale;
use super::{HeatMap, HeatMapAxis, picture};
use crate::column::{Column, Kind, Values};
use crate::indices::Indices;
use crate::labels::Labels;
use crate::scale::{Unit, bounds};
use crate::settings::Settings;

/// Values are converted this many at a time, so that they stay in the cache.
const STEP_VALUES: usize = 8192;

pub(crate) fn read(settings: &Settings, notes: &mut Vec<String>) -> Result<HeatMap> {
    if settings.x.is_some() || settings.overlay {
        return Err(settings.refuse("x and overlay apply only to curves, not to a heat map"));
    }
    if settings.images.is_some() {
        return Err(settings.refuse("a number of images applies only to a contact sheet"));
    }
    let schema = settings.source.schema_of(&settings.selection)?;
    let Some((dtype, shape)) = schema.dtype().zip(schema.shape()) else {
        return Err(settings.refuse("a heat map needs an array, and this is a table"));
    };
    let shape = match *shape {
        [rows, columns] if rows > 0 && columns > 0 => [rows, columns],
        [_, _] => {
            let shape = Shape(shape);
            return Err(settings.refuse(format!("an array of shape {shape} has no value to draw")));
        }
        _ => {
            let shape = Shape(shape);
            return Err(settings.refuse(format!(
                "a heat map needs an array of two axes, or a slice that leaves two; this has shape {shape}"
            )));
        }
    };
    let unit = match kind_of(dtype, settings)? {
        _ if settings.log => Unit::Log,
        Kind::Time => Unit::Time,
        _ => Unit::Number,
    };

    let cells = Cells::new(shape, picture::most_cells(shape, settings.size));
    let mut axis = |axis: usize| -> Result<HeatMapAxis> {
        let indices =
            Indices::new(settings.source.schema(), &settings.selection, axis, shape[axis]);
        let labels = Labels::read(settings, &indices, notes)?;
        Ok(HeatMapAxis { name: indices.name(), indices, labels, block: cells.block[axis] })
    };
    let axes = [axis(0)?, axis(1)?];
    let is_labelled = axes.iter().any(|axis| axis.labels.is_some());
    let units = settings.units().filter(|_| is_labelled).map(str::to_owned);
    let is_flipped = axes[0].labels.as_ref().is_some_and(Labels::runs_north);
    let mut map = HeatMap { axes, is_flipped, cells, unit, units, bounds: None, off_scale: [0; 3] };
    let mut done = 0;
    for block in settings.source.stream(&settings.selection)? {
        let elements = elements_of(&block?.data.into_array()?)?;
        for start in (0..elements.len()).step_by(STEP_VALUES) {
            Interrupt::check()?;
            let step = elements.slice(start, STEP_VALUES.min(elements.len() - start));
            let values = Values::of(&step)
                .ok_or_else(|| Error::invalid_data("the array changed its type"))?;
            map.add(done, &values.numbers);
            done += values.numbers.len();
        }
    }
    Ok(map)
}

impl HeatMap {
    fn add(&mut self, first: usize, values: &[f64]) {
        self.cells.add(first, values);
        let unit = self.unit;
        for kind in values.iter().filter_map(|value| OffScale::of(*value, unit)) {
            self.off_scale[kind as usize] += 1;
        }
        let on_scale = values.iter().copied().filter(|value| OffScale::of(*value, unit).is_none());
        let earlier = self.bounds.into_iter().flat_map(|(least, most)| [least, most]);
        self.bounds = bounds(on_scale.chain(earlier));
    }
}

/// What sort of number each element is. A record counts as one if a single field is left of it.
fn kind_of(dtype: &DType, settings: &Settings) -> Result<Kind> {
    let columns = Array::zeros(dtype.clone(), &[0])?.to_batch()?.schema();
    let [field] = &columns.fields()[..] else {
        return Err(
            settings.refuse("a heat map shows one field of a record; choose it as the column")
        );
    };
    let number = Column::within(field).next().filter(Column::is_whole_column);
    let refusal = || settings.refuse(format!("the array holds {dtype}, which cannot be drawn"));
    number.map(|column| column.kind).ok_or_else(refusal)
}

/// The elements of a 2-D block in C order.
fn elements_of(block: &Array) -> Result<ArrayRef> {
    Ok(block.to_batch()?.column(0).as_fixed_size_list().values().clone())
}
