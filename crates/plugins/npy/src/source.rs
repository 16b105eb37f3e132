use std::num::NonZeroUsize;
use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{
    Args, ArrayRequest, DataSource, Partitioning, Shape, read_partition_by_range,
};
use sourcebook_core::{Data, Error, ErrorKind, Mapping, Result, Schema};

use crate::descr::ExpectedDType;
use crate::file::NpyFile;
use crate::header::FirstHeader;

/// A Fortran-ordered file costs a read for each column of a piece, so its pieces have many rows.
const LEAST_TRANSPOSED_PIECE: usize = 8 << 20;

#[derive(Deserialize)]
pub(crate) struct Options {
    chunks: Option<Chunks>,
    combine: Option<Combine>,
    key: Option<String>,
    dtype: Option<Value>,
    shape: Option<Vec<usize>>,
}

/// Rows in a partition. Intake's default of -1, the whole file, may be spelled out.
#[derive(Deserialize)]
#[serde(try_from = "i64")]
struct Chunks(NonZeroUsize);

impl TryFrom<i64> for Chunks {
    type Error = String;

    fn try_from(rows: i64) -> Result<Self, String> {
        let valid = if rows == -1 { Some(usize::MAX) } else { usize::try_from(rows).ok() };
        valid
            .and_then(NonZeroUsize::new)
            .map(Self)
            .ok_or_else(|| format!("expected 1 row or more, not {rows}"))
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Combine {
    Stack,
    Concat,
}

/// Files whose elements, one file after another, are the whole array's in C order.
pub(crate) struct NumpySource {
    schema: Schema,
    element_size: usize,
    files: Vec<NpyFile>,
    /// Each file's first element in the whole, and then the end.
    starts: Vec<usize>,
    /// Each file's first row, or `None` if the files are stacked.
    first_rows: Option<Vec<usize>>,
}

impl NumpySource {
    pub(crate) fn open(args: &Args) -> Result<Self> {
        let options: Options = args.parse()?;
        let dtype = options.dtype.map(ExpectedDType::parse).transpose();
        let dtype = dtype
            .map_err(|error| error.with_kind(ErrorKind::InvalidArgument).at("argument 'dtype'"))?;
        let first = FirstHeader::default();
        let files = args.open_each(|object| {
            let file = NpyFile::open(args, object, options.key.as_deref(), &first)?;
            if let Some(expected) = &dtype {
                expected.check(file.header.stored.dtype())?;
            }
            if let Some(expected) =
                options.shape.as_ref().filter(|shape| **shape != file.header.shape)
            {
                let found = Shape(&file.header.shape);
                let expected = Shape(expected);
                return Err(Error::invalid_data(format!(
                    "its shape is {found}, but `shape` says {expected}"
                )));
            }
            Ok(file)
        })?;

        let combine = args.is_collection()?.then(|| options.combine.unwrap_or(Combine::Stack));
        let (shape, partitioning) = combined(&files, combine)?;
        let partitioning =
            partitioning.chunked(options.chunks.map_or(usize::MAX, |rows| rows.0.get()));
        let dtype = files[0].header.stored.dtype().clone();
        let element_size = dtype.size();
        let schema = Schema::array(dtype, shape, partitioning)
            .map_err(|error| error.in_file(&files[0].object))?;
        let mut starts = vec![0];
        for file in &files {
            starts.push(starts[starts.len() - 1] + file.header.shape.iter().product::<usize>());
        }
        let lengths = files.iter().map(|file| file.header.shape.first().copied().unwrap_or(1));
        let first_rows = lengths.scan(0, |end, len| Some(std::mem::replace(end, *end + len)));
        let first_rows = (combine != Some(Combine::Stack)).then(|| first_rows.collect());
        Ok(Self { schema, element_size, files, starts, first_rows })
    }

    fn file_at(&self, element: usize) -> usize {
        self.starts[..self.files.len()].partition_point(|start| *start <= element) - 1
    }
}

/// The shape and parts of the whole, if the files fit together.
fn combined(files: &[NpyFile], combine: Option<Combine>) -> Result<(Vec<usize>, Partitioning)> {
    let first = &files[0];
    let dtype = first.header.stored.dtype();
    let shape = &first.header.shape;
    let free_axes = usize::from(combine == Some(Combine::Concat));
    if shape.len() < free_axes {
        return Err(Error::invalid_data("an array with no axes cannot be joined, only stacked")
            .in_file(&first.object));
    }
    for file in files {
        let own_dtype = file.header.stored.dtype();
        let own_shape = &file.header.shape;
        let mismatch = if own_dtype != dtype {
            let layout = if own_dtype.to_string() == dtype.to_string() {
                ", padded differently"
            } else {
                ""
            };
            format!("its type is {own_dtype}, but {} has {dtype}{layout}", first.object)
        } else if own_shape.get(free_axes..) != shape.get(free_axes..) {
            let could_join = !shape.is_empty() && own_shape.get(1..) == shape.get(1..);
            let hint = if could_join {
                "; `combine: concat` joins files of different lengths"
            } else {
                ""
            };
            format!(
                "its shape is {}, but {} has {}{hint}",
                Shape(own_shape),
                first.object,
                Shape(shape)
            )
        } else {
            continue;
        };
        return Err(Error::invalid_data(mismatch).in_file(&file.object));
    }
    if combine == Some(Combine::Stack) {
        return Ok(([&[files.len()], &shape[..]].concat(), Partitioning::stacked()));
    }
    let lengths = files.iter().map(|file| file.header.shape.first().copied().unwrap_or(1));
    let mut whole = shape.clone();
    if let Some(rows) = whole.first_mut() {
        *rows = lengths.clone().fold(0, usize::saturating_add);
    }
    Ok((whole, Partitioning::parts(lengths)))
}

impl DataSource for NumpySource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        read_partition_by_range(self, index)
    }

    fn read_elements(&self, mut elements: Range<usize>, mut out: &mut [u8]) -> Result<()> {
        while !elements.is_empty() {
            let index = self.file_at(elements.start);
            let first = self.starts[index];
            let end = self.starts[index + 1].min(elements.end);
            let target;
            (target, out) = out.split_at_mut((end - elements.start) * self.element_size);
            self.files[index].read(elements.start - first..end - first, target)?;
            elements.start = end;
        }
        Ok(())
    }

    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        let read = |file: usize, request: &ArrayRequest, out: &mut [u8]| {
            self.files[file].read_slice(request, out)
        };
        match &self.first_rows {
            Some(first_rows) => request.read_joined(first_rows, out, &read),
            None => request.read_stacked(out, &read),
        }
    }

    fn piece_end(&self, start: usize, bytes: usize) -> usize {
        let header = &self.files[self.file_at(start)].header;
        let size = self.element_size.max(1);
        if !header.is_transposed {
            return start + bytes / size;
        }
        let count = bytes.max(LEAST_TRANSPOSED_PIECE) / size;
        let row = header.shape[1..].iter().product();
        let end = start + count;
        if count >= row { end - end.checked_rem(row).unwrap_or(0) } else { end }
    }

    fn args_by_file(&self) -> Option<Vec<Mapping>> {
        Some(vec![Mapping::new(); self.files.len()])
    }

    fn files(&self) -> Vec<Object> {
        self.files.iter().map(|file| file.object.clone()).collect()
    }
}
