//! A node that all the files of a family have, and what its name, attributes and values say of it.

use std::hash::{DefaultHasher, Hash, Hasher};

use sourcebook_core::plugin::parallel;
use sourcebook_core::text::natural;
use sourcebook_core::{Data, Result, Source};

use super::description::units;

/// A larger node is not read, and counts as different in each file.
const MAX_COMPARED_BYTES: usize = 64 << 20;
const TIME_NAMES: [&str; 8] =
    ["t", "time", "times", "date", "dates", "datetime", "timestamp", "timestamps"];
const PLACE_NAMES: [&str; 6] = ["lat", "lats", "latitude", "lon", "lons", "longitude"];
const AXIS_NAMES: [&str; 10] =
    ["x", "y", "z", "lev", "level", "plev", "depth", "height", "wavelength", "frequency"];

/// Opens the node at a position in the file at a position.
pub(super) type Open<'a> = dyn Fn(usize, usize) -> Result<Source> + Sync + 'a;

pub(super) struct Node<'a> {
    pub(super) name: &'a str,
    pub(super) position: usize,
    /// The node in the first file.
    first: Source,
    files: usize,
    open: &'a Open<'a>,
}

impl<'a> Node<'a> {
    pub(super) fn new(
        path: &'a str,
        position: usize,
        files: usize,
        open: &'a Open<'a>,
    ) -> Result<Self> {
        let name = path.rsplit('/').next().unwrap_or_default();
        Ok(Self { name, position, first: open(position, 0)?, files, open })
    }

    pub(super) fn shape(&self) -> Option<&[usize]> {
        self.first.schema().shape()
    }

    pub(super) fn first_len(&self) -> Option<usize> {
        self.shape()?.first().copied()
    }

    pub(super) fn is_scalar(&self) -> bool {
        self.shape().is_some_and(<[usize]>::is_empty)
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.first.schema().metadata().get(name)?.as_str()
    }

    fn is_named(&self, names: &[&str]) -> bool {
        names.iter().any(|name| name.eq_ignore_ascii_case(self.name))
    }

    /// The name that the file gives to the first axis.
    pub(super) fn first_dimension(&self) -> Option<&str> {
        self.first.schema().dims()?.first().map(String::as_str).filter(|name| !name.is_empty())
    }

    pub(super) fn is_declared_coordinate(&self) -> bool {
        (self.attribute("NAME") == Some(self.name) || self.first_dimension() == Some(self.name))
            && self.shape().is_none_or(|shape| shape.len() == 1)
    }

    pub(super) fn has_coordinate_name(&self) -> bool {
        self.is_time() || self.is_place() || self.is_named(&AXIS_NAMES)
    }

    pub(super) fn is_time(&self) -> bool {
        self.is_named(&TIME_NAMES)
            || self.attribute("axis") == Some("T")
            || self.attribute("units").is_some_and(|units| units.contains(" since "))
    }

    pub(super) fn is_place(&self) -> bool {
        self.is_named(&PLACE_NAMES)
            || matches!(self.attribute("units"), Some("degrees_north" | "degrees_east"))
    }

    /// Whether it has one axis of numbers, which only rise or only fall.
    pub(super) fn is_monotonic(&self) -> Result<bool> {
        let is_vector = self.first.schema().dtype().is_some() && matches!(self.shape(), Some([_]));
        Ok(is_vector && self.extent(0)?.is_some_and(|extent| extent.is_monotonic))
    }

    pub(super) fn is_same_everywhere(&self) -> Result<bool> {
        let Some(first) = self.values(0)? else { return Ok(false) };
        let is_same = |file: usize| Ok(self.values(file)?.as_ref() == Some(&first));
        // Most nodes that differ do so at once, so the other files need not be read.
        Ok(is_same(1)? && !parallel::map(2..self.files, is_same)?.contains(&false))
    }

    /// The extent in each file that has any numbers.
    pub(super) fn extents(&self) -> Result<Vec<Option<Extent>>> {
        parallel::map(0..self.files, |file| self.extent(file))
    }

    fn extent(&self, file: usize) -> Result<Option<Extent>> {
        let Some((Data::Array(array), units)) = self.values(file)? else { return Ok(None) };
        let mut hasher = DefaultHasher::new();
        (array.as_bytes(), &units).hash(&mut hasher);
        let numbers = array.cast::<f64>().and_then(|array| array.into_vec::<f64>());
        let numbers = numbers.unwrap_or_default();
        Ok(numbers.first().zip(numbers.last()).map(|(first, last)| Extent {
            first: *first,
            last: *last,
            is_monotonic: numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b),
            units: units.unwrap_or_default(),
            hash: hasher.finish(),
        }))
    }

    /// The values in one file, unless they are too large. Their units come with them, because times often
    /// count from the start of their own file.
    fn values(&self, file: usize) -> Result<Option<(Data, Option<String>)>> {
        let source = if file == 0 { self.first.clone() } else { (self.open)(self.position, file)? };
        let schema = source.schema();
        let bytes = match schema.dtype().zip(schema.shape()) {
            Some((dtype, shape)) => shape.iter().copied().fold(dtype.size(), usize::saturating_mul),
            None => schema.num_rows().unwrap_or(usize::MAX).saturating_mul(size_of::<String>()),
        };
        (bytes <= MAX_COMPARED_BYTES)
            .then(|| Ok((source.read()?, units(schema.metadata()))))
            .transpose()
    }
}

/// The numbers of a node in one file.
pub(super) struct Extent {
    first: f64,
    last: f64,
    is_monotonic: bool,
    units: String,
    /// It is the same for equal numbers in equal units.
    pub(super) hash: u64,
}

impl Extent {
    /// Whether `next` goes on where this ends, in the same direction.
    pub(super) fn leads_to(&self, next: &Self) -> bool {
        if self.units != next.units {
            // Each file counts from its own start, whose date is in the units.
            let mut units = [self.units.as_str(), next.units.as_str()];
            natural::sort(&mut units, |units| units);
            return units[0] == self.units && self.units.contains(" since ");
        }
        let is_falling = self.last < self.first;
        let goes_on = if is_falling { next.first < self.last } else { next.first > self.last };
        goes_on && next.is_monotonic
    }
}
