use std::str::FromStr;

use sourcebook_core::{Error, Result};

/// How pixels are resampled. Both kinds are antialiased, as Pillow's are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// A triangle filter.
    #[default]
    Bilinear,
    /// A Catmull-Rom filter.
    Bicubic,
}

impl FromStr for Interpolation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "bilinear" => Ok(Self::Bilinear),
            "bicubic" => Ok(Self::Bicubic),
            _ => Err(Error::invalid_argument(Error::unknown_name(
                "interpolation",
                name,
                ["bilinear", "bicubic"],
            ))),
        }
    }
}
