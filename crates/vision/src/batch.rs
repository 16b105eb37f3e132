//! Batches of images with their labels.

use sourcebook_core::{Array, Error, Result, Sample, Source};
use sourcebook_loader::internal::{Collate, Screening, Turn};

use crate::pictures::{Painter, Pictures};

/// Some images, ready for a model.
#[derive(Debug)]
#[non_exhaustive]
pub struct Batch {
    /// `u8` of shape `(N, H, W, 3)`, or if normalised `f32` of shape `(N, 3, H, W)`.
    pub pixels: Array,
    /// `i64` of shape `(N,)`.
    pub labels: Array,
    /// Each image's row in the source.
    pub rows: Vec<usize>,
    /// Why each broken image was left out, if that was asked for.
    pub skipped: Vec<Error>,
}

/// The batches of one epoch, from [`Loader::batches`](crate::Loader::batches).
pub type Batches = sourcebook_loader::Batches<Batch>;

#[doc(hidden)]
impl From<sourcebook_loader::Batch<(Array, Array)>> for Batch {
    fn from(batch: sourcebook_loader::Batch<(Array, Array)>) -> Self {
        let (pixels, labels) = batch.values;
        Self { pixels, labels, rows: batch.rows, skipped: batch.skipped }
    }
}

pub(crate) struct LabelledImages {
    source: Source,
    painter: Painter,
}

impl LabelledImages {
    pub(crate) fn new(source: &Source, painter: Painter) -> Result<Self> {
        // This fails unless the source has samples.
        source.image_column()?;
        Ok(Self { source: source.clone(), painter })
    }
}

impl Collate for LabelledImages {
    type Stored = Vec<Sample>;
    type Values = (Array, Array);

    const IS_RANDOM: bool = true;

    fn read(&self, rows: &[usize]) -> Result<Vec<Sample>> {
        self.source.samples(rows)
    }

    fn collate(
        &self,
        samples: Vec<Sample>,
        screening: &mut Screening<'_>,
        turn: Turn,
    ) -> Result<(Array, Array)> {
        let encoded = samples.iter().map(|sample| Some(&sample.bytes[..])).collect();
        let pictures = Pictures { column: None, encoded };
        let mut pixels = self.painter.paint(&[pictures], &[], screening, turn)?;
        let labels = Vec::from_iter(screening.kept().into_iter().map(|slot| samples[slot].label));
        Ok((pixels.remove(0), Array::from_vec(&[labels.len()], labels)?))
    }
}
