use crate::{Array, Error, Result, Source};

/// The labels of the positions on one axis of an array, such as its latitudes or its dates.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Coordinate {
    /// The name of the dimension.
    pub name: String,
    /// One value for each position. Masks, scales and standard times are decoded.
    pub values: Array,
    /// The units of the values, if the file states them and they are not dates.
    pub units: Option<String>,
}

impl Coordinate {
    /// A coordinate without units.
    pub fn new(name: impl Into<String>, values: Array) -> Self {
        Self { name: name.into(), values, units: None }
    }
}

impl Source {
    /// Reads the coordinate of an axis, if the source is a variable of a labelled dataset that has one.
    /// A [sliced](Self::sliced) source gives the values at its own positions.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) if an array has no such axis, and those of
    /// [`read`](Self::read).
    pub fn coordinate(&self, axis: usize) -> Result<Option<Coordinate>> {
        self.with_plugin(|plugin| {
            let Some(shape) = plugin.schema().shape() else { return Ok(None) };
            let len =
                shape.get(axis).ok_or_else(|| Error::out_of_range("axis", axis, shape.len()))?;
            match plugin.coordinate(axis)? {
                Some(found) if found.values.shape() != [*len] => {
                    Err(Error::internal("the driver's coordinate does not fit its axis"))
                }
                found => Ok(found),
            }
        })
    }
}
