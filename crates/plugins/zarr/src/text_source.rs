//! An opened array of variable length. It is read whole at once, since its type is as wide as its longest
//! value, but values are only padded to that width when they are asked for.

use std::ops::Range;
use std::sync::Arc;

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{ArrayRequest, DataSource, c_strides, read_partition_by_range};
use sourcebook_core::{Array, DType, Data, Error, ErrorKind, Result, Schema};

use crate::array::{StoredArray, in_array};
use crate::chain::Context;
use crate::chunks::Chunks;
use crate::element::Element;
use crate::texts::{PLACE_BYTES, Texts, from_place, to_place};

const MAX_VALUES: usize = 1 << 27;

pub(crate) struct TextSource {
    schema: Schema,
    array: Arc<StoredArray>,
    /// For each element, where its value lies in `bytes`.
    places: Array,
    bytes: Vec<u8>,
}

impl TextSource {
    pub(crate) fn open(array: Arc<StoredArray>) -> Result<Self> {
        let shape = &array.layout.shape;
        let count = shape.iter().product();
        if count > MAX_VALUES {
            let cause = format!("an array of variable length may have up to {MAX_VALUES} values");
            return Err(in_array(
                Error::new(ErrorKind::TooLarge, cause),
                &array.store,
                &array.path,
            ));
        }
        let texts = Texts::default();
        let fill = to_place(texts.push(&array.layout.fill)?).into();
        let chunks = Chunks::new(array.clone(), Context { fill, texts });
        let mut places = Array::zeros(DType::Void(PLACE_BYTES), shape)?;
        let read = |request: &ArrayRequest, out: &mut [u8]| chunks.read(request, out);
        ArrayRequest::read_range(shape, 0..count, places.as_bytes_mut(), &read)?;
        let bytes = chunks.context.texts.into_bytes();

        let values = places.as_bytes().as_chunks().0.iter().map(|place| &bytes[from_place(*place)]);
        let dtype = match array.layout.element {
            Element::Text => DType::Unicode(values.map(|it| chars(it).count()).fold(1, usize::max)),
            _ => DType::Bytes(values.map(<[u8]>::len).fold(1, usize::max)),
        };
        Ok(Self { schema: array.schema(dtype)?, array, places, bytes })
    }
}

/// The characters of text that is known to be UTF-8.
fn chars(text: &[u8]) -> std::str::Chars<'_> {
    str::from_utf8(text).unwrap_or_default().chars()
}

impl DataSource for TextSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_elements(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
        let shape = self.places.shape();
        ArrayRequest::read_range(shape, elements, out, &|request, out| {
            self.read_slice(request, out)
        })
    }

    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        let StoredArray { store, path, layout, .. } = &*self.array;
        let mut places = Array::zeros(DType::Void(PLACE_BYTES), &[request.count()])?;
        let strides = c_strides(self.places.shape(), PLACE_BYTES);
        request.read_memory(self.places.as_bytes(), &strides, places.as_bytes_mut());
        let size = self.schema.dtype().map_or(1, DType::size);
        out.fill(0);
        for (place, element) in
            places.as_bytes().as_chunks().0.iter().zip(out.chunks_exact_mut(size))
        {
            let value = &self.bytes[from_place(*place)];
            if value.ends_with(&[0]) {
                let cause = "a value ends with a NUL, which an array of fixed width would drop";
                return Err(in_array(Error::unsupported(cause), store, path));
            } else if let Element::Text = layout.element {
                for (word, character) in element.as_chunks_mut().0.iter_mut().zip(chars(value)) {
                    *word = u32::from(character).to_ne_bytes();
                }
            } else {
                element[..value.len()].copy_from_slice(value);
            }
        }
        Ok(())
    }

    fn files(&self) -> Vec<Object> {
        self.array.files.clone()
    }
}
