//! Decoded images. The package's `vision` module has checked the types.

use pyo3::prelude::*;
use sourcebook::vision::Transform;
use sourcebook::{Data, Result};

use crate::call::call;
use crate::data::Values;

#[derive(FromPyObject)]
enum Size {
    Side(u32),
    HeightAndWidth((u32, u32)),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct TransformOptions {
    resize: Option<Size>,
    crop: Option<Size>,
    train: bool,
    scale: Option<[f64; 2]>,
    ratio: Option<[f64; 2]>,
    flip: Option<f64>,
    interpolation: String,
    draft: bool,
    normalize: Normalize,
    max_pixels: Option<u64>,
}

#[derive(FromPyObject)]
enum Normalize {
    AsImageNet(bool),
    MeanAndStd([[f32; 3]; 2]),
}

impl TransformOptions {
    pub(crate) fn build(self) -> Result<Transform> {
        let mut transform = Transform::new()
            .train(self.train)
            .draft(self.draft)
            .interpolation(self.interpolation.parse()?);
        transform = match self.resize {
            Some(Size::Side(side)) => transform.resize(side),
            Some(Size::HeightAndWidth((height, width))) => transform.resize_to(height, width),
            None => transform,
        };
        transform = match self.crop {
            Some(Size::Side(side)) => transform.crop(side),
            Some(Size::HeightAndWidth((height, width))) => transform.crop_to(height, width),
            None => transform,
        };
        transform = match self.normalize {
            Normalize::AsImageNet(true) => {
                transform.normalize(Transform::IMAGENET_MEAN, Transform::IMAGENET_STD)
            }
            Normalize::MeanAndStd([mean, std]) => transform.normalize(mean, std),
            Normalize::AsImageNet(false) => transform,
        };
        transform = self
            .scale
            .into_iter()
            .fold(transform, |transform, [least, greatest]| transform.scale(least, greatest));
        transform = self
            .ratio
            .into_iter()
            .fold(transform, |transform, [least, greatest]| transform.ratio(least, greatest));
        transform = self.flip.into_iter().fold(transform, Transform::flip);
        Ok(self.max_pixels.into_iter().fold(transform, Transform::max_pixels))
    }
}

#[pyfunction]
pub(crate) fn transform_image(
    py: Python<'_>,
    encoded: &[u8],
    transform: TransformOptions,
    seed: u64,
) -> PyResult<Values> {
    call(py, || Ok(Data::from(transform.build()?.apply_seeded(encoded, seed)?).into()))
}

#[pyfunction]
pub(crate) fn check_transform(py: Python<'_>, transform: TransformOptions) -> PyResult<()> {
    call(py, || transform.build()?.validate())
}
