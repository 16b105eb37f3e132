use sourcebook_core::ndarray::{
    self, ArrayD, ArrayView, ArrayViewD, Axis, CowArray, Dimension, IxDyn,
};
use sourcebook_core::{Error, Result};

/// What is appended. A number, a slice, an `ndarray` view or a `Vec` of values turns into this.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    /// One number.
    Number(f64),
    /// An array of `f32`.
    Singles(ArrayViewD<'a, f32>),
    /// An array of `f64`.
    Doubles(ArrayViewD<'a, f64>),
    /// Several values, which may differ in shape.
    List(Vec<Value<'a>>),
}

impl<'a> Value<'a> {
    /// The numbers as one array.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](sourcebook_core::ErrorKind::InvalidArgument) if the values of a list differ
    /// in shape.
    pub fn to_array(&self) -> Result<CowArray<'a, f64, IxDyn>> {
        Ok(match self {
            Self::Number(number) => ndarray::arr0(*number).into_dyn().into(),
            Self::Singles(array) => array.mapv(f64::from).into(),
            Self::Doubles(array) => array.clone().into(),
            Self::List(values) if values.is_empty() => ArrayD::zeros(vec![0]).into(),
            Self::List(values) => {
                let arrays = values.iter().map(Self::to_array).collect::<Result<Vec<_>>>()?;
                let views = Vec::from_iter(arrays.iter().map(|array| array.view()));
                let stacked = ndarray::stack(Axis(0), &views);
                stacked.map_err(|_| Error::invalid_argument("the values differ in shape"))?.into()
            }
        })
    }

    /// How many numbers it holds.
    pub(crate) fn count(&self) -> usize {
        match self {
            Self::Number(_) => 1,
            Self::Singles(array) => array.len(),
            Self::Doubles(array) => array.len(),
            Self::List(values) => values.iter().map(Self::count).sum(),
        }
    }

    /// Every number, in C order.
    pub(crate) fn for_each(&self, take: &mut impl FnMut(f64)) {
        match self {
            Self::Number(number) => take(*number),
            Self::Singles(array) => array.iter().for_each(|number| take((*number).into())),
            Self::Doubles(array) => array.iter().for_each(|number| take(*number)),
            Self::List(values) => values.iter().for_each(|value| value.for_each(take)),
        }
    }

    /// The values along the first axis. A single number gives only itself.
    pub(crate) fn parts(&self) -> Vec<Self> {
        match self {
            Self::Singles(array) if array.ndim() > 0 => {
                array.clone().into_outer_iter().map(Self::Singles).collect()
            }
            Self::Doubles(array) if array.ndim() > 0 => {
                array.clone().into_outer_iter().map(Self::Doubles).collect()
            }
            Self::List(values) => values.clone(),
            single => vec![single.clone()],
        }
    }
}

pub(crate) fn require_count(what: &str, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    let plural = if expected == 1 { "" } else { "s" };
    Err(Error::invalid_argument(format!("expected {expected} {what}{plural}, found {found}")))
}

macro_rules! conversions {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value<'_> {
            fn from(number: $type) -> Self {
                Self::Number(number.into())
            }
        }

        impl<'a, D: Dimension> From<ArrayView<'a, $type, D>> for Value<'a> {
            fn from(array: ArrayView<'a, $type, D>) -> Self {
                Self::$variant(array.into_dyn())
            }
        }

        impl<'a> From<&'a [$type]> for Value<'a> {
            fn from(numbers: &'a [$type]) -> Self {
                ndarray::aview1(numbers).into()
            }
        }

        impl<'a, const N: usize> From<&'a [$type; N]> for Value<'a> {
            fn from(numbers: &'a [$type; N]) -> Self {
                numbers.as_slice().into()
            }
        }
    )*};
}

conversions!(f32 => Singles, f64 => Doubles);

impl<'a, T: Into<Value<'a>>> From<Vec<T>> for Value<'a> {
    fn from(values: Vec<T>) -> Self {
        Self::List(values.into_iter().map(Into::into).collect())
    }
}
