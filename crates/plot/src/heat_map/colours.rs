//! The colour of each value: viridis for numbers, and colours outside that map for the rest.

use crate::colour::Rgb;
use crate::scale::{Scale, Unit, bounds};

/// A value that has no place on the colour bar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OffScale {
    Nan,
    /// Positive infinity.
    Above,
    /// Negative infinity, and on a logarithmic scale zero or less.
    Below,
}

impl OffScale {
    pub(super) const ALL: [Self; 3] = [Self::Nan, Self::Above, Self::Below];

    pub(super) fn of(value: f64, unit: Unit) -> Option<Self> {
        match value {
            f64::INFINITY => Some(Self::Above),
            f64::NEG_INFINITY => Some(Self::Below),
            ..=0.0 if unit == Unit::Log => Some(Self::Below),
            _ => value.is_nan().then_some(Self::Nan),
        }
    }

    pub(super) fn name(self, unit: Unit) -> &'static str {
        match self {
            Self::Nan if unit == Unit::Time => "NaT",
            Self::Nan => "NaN",
            Self::Above => "+inf",
            Self::Below if unit == Unit::Log => "≤ 0",
            Self::Below => "-inf",
        }
    }

    pub(super) fn colour(self) -> Rgb {
        match self {
            Self::Nan => [0xC8, 0xC8, 0xC8],
            Self::Above => [0xD0, 0x1C, 0x1C],
            Self::Below => [0xFF, 0x9E, 0xE0],
        }
    }
}

/// Spreads the colour map over the values that are shown.
pub(super) struct ColourScale {
    /// `None` if every value is off the scale.
    pub(super) scale: Option<Scale>,
    unit: Unit,
}

impl ColourScale {
    pub(super) fn new(values: impl Iterator<Item = f64>, unit: Unit) -> Self {
        let on_scale = values.filter(|value| OffScale::of(*value, unit).is_none());
        Self { scale: bounds(on_scale).map(|bounds| Scale::new(bounds, unit)), unit }
    }

    /// A value's place on the colour bar, from 0 to 1.
    pub(super) fn place(&self, value: f64) -> Result<f32, OffScale> {
        match OffScale::of(value, self.unit) {
            Some(off_scale) => Err(off_scale),
            None => Ok(self.scale.map_or(0.5, |scale| scale.place(value))),
        }
    }

    pub(super) fn colour(&self, value: f64) -> Rgb {
        self.place(value).map_or_else(OffScale::colour, colour_at)
    }
}

/// Viridis is perceptually uniform, and keeps its order in grey and under colour blindness.
pub(super) fn colour_at(place: f32) -> Rgb {
    colorous::VIRIDIS.eval_continuous(place.into()).into_array()
}
