//! Decodes JPEG, PNG, WebP, GIF, TIFF, BMP and Netpbm images, and makes batches of them from any source
//! of samples.
//!
//! A [`Transform`] turns one encoded image into pixels, and a [`Loader`] a whole source into batches.
//!
//! ```no_run
//! use sourcebook_vision::{Loader, Transform};
//!
//! # fn train(images: &sourcebook_core::Source) -> sourcebook_core::Result<()> {
//! let thumbnail = Transform::new().resize(96).crop(96).apply(&images.sample(0)?.bytes)?;
//! assert_eq!(thumbnail.shape(), [96, 96, 3]);
//!
//! let loader = Loader::new(64).transform(Transform::new().crop(224).train(true)).shuffle(true);
//! for batch in loader.epoch(3).batches(images)? {
//!     let batch = batch?;
//!     let pixels = batch.pixels.view::<u8>()?;
//!     let labels = batch.labels.as_slice::<i64>()?;
//!     assert_eq!(pixels.shape(), [labels.len(), 224, 224, 3]);
//! }
//! # Ok(()) }
//! ```

mod batch;
mod columns;
mod decode;
mod geometry;
mod interpolation;
mod loader;
mod mask;
mod pictures;
mod render;
mod transform;

pub use crate::batch::{Batch, Batches};
pub use crate::interpolation::Interpolation;
pub use crate::loader::Loader;
pub use crate::transform::Transform;
