//! Decodes the images and masks of a batch on all threads.

use sourcebook_core::plugin::storage::PerProcess;
use sourcebook_core::{Array, DType, Error, Result};
use sourcebook_loader::internal::{Random, Screening, Stored, Turn, stack};

use crate::Transform;
use crate::decode::decode_stored;
use crate::geometry::Size;
use crate::mask;
use crate::render::Renderer;

/// The size of the results in a batch that has none.
const NO_SIZE: Size = Size { height: 1, width: 1 };

/// One column of encoded images or masks, with one for each slot of a batch.
pub(crate) struct Pictures<'a> {
    /// Its name, if errors should say it.
    pub(crate) column: Option<&'a str>,
    pub(crate) encoded: Vec<Option<&'a [u8]>>,
}

impl Pictures<'_> {
    fn get(&self, slot: usize) -> Result<&[u8]> {
        self.encoded[slot].ok_or_else(|| Error::invalid_data("the sample lacks this field"))
    }

    fn locate(&self, error: Error) -> Error {
        self.column.iter().fold(error, |error, name| error.at(format!("column '{name}'")))
    }
}

/// One thread's working memory.
#[derive(Default)]
struct Workspace {
    renderer: Renderer,
    mask_values: Vec<u8>,
}

/// Where one image of a sample goes.
struct Target<'a> {
    pictures: &'a Pictures<'a>,
    size: Size,
    out: &'a mut [u8],
}

pub(crate) struct Painter {
    transform: Transform,
    idle: PerProcess<Vec<Workspace>>,
}

impl Painter {
    pub(crate) fn new(transform: &Transform) -> Result<Self> {
        transform.validate()?;
        Ok(Self { transform: transform.clone(), idle: PerProcess::default() })
    }

    /// An array for each column of images and then of masks, without the rows that end up rejected.
    /// A mask must have the size of the first image.
    pub(crate) fn paint(
        &self,
        images: &[Pictures<'_>],
        masks: &[Pictures<'_>],
        screening: &mut Screening<'_>,
        turn: Turn,
    ) -> Result<Vec<Array>> {
        let randoms = screening.randoms().to_vec();
        let count = randoms.len();
        let sizes = Vec::from_iter(images.iter().map(|it| self.result_size(it, screening)));
        let arrays = sizes.iter().map(|size| self.transform.allocate(&[count], *size));
        let mut arrays = arrays.collect::<Result<Vec<_>>>()?;

        let mut samples = Vec::from_iter((0..count).map(|slot| (slot, Vec::new())));
        for ((pictures, &size), array) in images.iter().zip(&sizes).zip(&mut arrays) {
            let stride = array.as_bytes().len().checked_div(count).unwrap_or(1);
            let outs = array.as_bytes_mut().chunks_exact_mut(stride);
            for ((_, targets), out) in samples.iter_mut().zip(outs) {
                targets.push(Target { pictures, size, out });
            }
        }
        samples.retain(|(slot, _)| screening.is_kept(*slot));
        let outcomes = turn.map(samples, |(slot, targets)| {
            let paint =
                |space: &mut _| self.paint_sample(space, slot, &randoms[slot], targets, masks);
            (slot, self.with_workspace(paint))
        })?;
        let mut painted_masks = Vec::new();
        for (slot, outcome) in outcomes {
            match outcome {
                Ok(own) => painted_masks.push((slot, own)),
                Err(error) => screening.reject(slot, error)?,
            }
        }

        let kept = screening.kept();
        if kept.len() < count {
            for array in &mut arrays {
                *array = Array::gather(&[(&*array, kept.clone())])?;
            }
        }
        for (at, pictures) in masks.iter().enumerate() {
            let column = Vec::from_iter(painted_masks.iter().map(|(slot, own)| (*slot, &own[at])));
            arrays.push(self.stack_masks(pictures, &column, screening)?);
        }
        Ok(arrays)
    }

    /// Writes a sample's images into their places, and gives its masks. All get the same random choices.
    fn paint_sample(
        &self,
        Workspace { renderer, mask_values }: &mut Workspace,
        slot: usize,
        random: &Random,
        targets: Vec<Target<'_>>,
        masks: &[Pictures<'_>],
    ) -> Result<Vec<Array>> {
        let transform = &self.transform;
        let mut first_size = None;
        for Target { pictures, size, out } in targets {
            let mut paint = || {
                let framing = transform.decode(renderer, pictures.get(slot)?, random.clone())?;
                first_size.get_or_insert(framing.image);
                let actual = framing.crop.size;
                if actual != size {
                    return Err(Error::invalid_argument(format!(
                        "the image is {actual}, but the first of its batch is {size}; \
                         set resize and crop to give them one size"
                    )));
                }
                renderer.render(&framing, transform.interpolation, transform.normalize, out)
            };
            paint().map_err(|error| pictures.locate(error))?;
        }
        let mut paint_mask = |pictures: &Pictures<'_>| {
            let stored = decode_stored(pictures.get(slot)?, transform.max_pixels, mask_values)?;
            if let Some(image) = first_size.filter(|image| *image != stored.size) {
                let cause = format!("the mask is {}, but its image is {image}", stored.size);
                return Err(Error::invalid_data(cause));
            }
            let framing = transform.frame(stored.size, random.clone())?;
            mask::render(mask_values, &stored, &framing)
        };
        masks.iter().map(|it| paint_mask(it).map_err(|error| it.locate(error))).collect()
    }

    fn stack_masks(
        &self,
        pictures: &Pictures<'_>,
        masks: &[(usize, &Array)],
        screening: &mut Screening<'_>,
    ) -> Result<Array> {
        let form = |mask: &Array| format!("{} of shape {:?}", mask.dtype(), mask.shape());
        let is_alike = |this: &Array, other: &Array| {
            this.dtype() == other.dtype() && this.shape() == other.shape()
        };
        if let Some((slot, odd)) = masks.iter().find(|(_, mask)| !is_alike(mask, masks[0].1)) {
            let first = form(masks[0].1);
            let cause = format!("the mask is {}, but the first of its batch is {first}", form(odd));
            // This kind of error is never skipped.
            screening.reject(*slot, pictures.locate(Error::invalid_argument(cause)))?;
        }
        let Size { height, width } = self.transform.fixed_size().unwrap_or(NO_SIZE);
        let empty = || Array::zeros(DType::UInt8, &[0, height as usize, width as usize]);
        stack(&Vec::from_iter(masks.iter().map(|(_, mask)| *mask)))?.map_or_else(empty, Ok)
    }

    /// The size of every result in a column. Unless the transform fixes it, the first image that decodes
    /// decides.
    fn result_size(&self, pictures: &Pictures<'_>, screening: &Screening<'_>) -> Size {
        let of_slot = |slot: usize| {
            let encoded = pictures.encoded[slot]?;
            let random = screening.randoms()[slot].clone();
            let framing =
                self.with_workspace(|it| self.transform.decode(&mut it.renderer, encoded, random));
            Some(framing.ok()?.crop.size)
        };
        let of_first = || screening.kept().into_iter().find_map(of_slot);
        self.transform.fixed_size().or_else(of_first).unwrap_or(NO_SIZE)
    }

    fn with_workspace<T>(&self, work: impl FnOnce(&mut Workspace) -> T) -> T {
        let mut workspace = self.idle.lock().pop().unwrap_or_default();
        let result = work(&mut workspace);
        self.idle.lock().push(workspace);
        result
    }
}
