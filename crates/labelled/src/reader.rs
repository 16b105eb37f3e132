//! Reads the elements of a tiling, and converts each file's by its own attributes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use sourcebook_core::plugin::{ArrayRequest, DataSource, c_strides, parallel, read_request};
use sourcebook_core::{Array, DType, Error, ErrorKind, Result};

use crate::cf::{Coding, Goal, Number, Output, Stored};
use crate::piece::{Piece, stored_type};
use crate::tiling::{Tiling, first_difference};
use crate::values::Values;

/// How many of a variable's files stay opened, which lets them keep their decoded chunks.
const MAX_KEPT_SOURCES: usize = 1024;

pub(crate) struct Reader {
    pub(crate) tiling: Arc<Tiling>,
    pub(crate) output: Output,
    sources: Sources,
}

/// The pieces that have been opened.
struct Sources {
    slots: Vec<OnceLock<Arc<dyn DataSource>>>,
    kept: AtomicUsize,
}

impl Sources {
    fn new(count: usize) -> Self {
        Self { slots: vec![OnceLock::new(); count], kept: AtomicUsize::new(0) }
    }

    fn get(&self, index: usize, piece: &Piece) -> Result<Arc<dyn DataSource>> {
        if let Some(source) = self.slots[index].get() {
            return Ok(source.clone());
        }
        let source = Arc::<dyn DataSource>::from(piece.source()?);
        if self.kept.fetch_add(1, Relaxed) < MAX_KEPT_SOURCES {
            let _ = self.slots[index].set(source.clone());
        }
        Ok(source)
    }
}

impl Tiling {
    /// What the variable gives, or `None` if only opening its files tells the type.
    pub(crate) fn output(&self, goal: Goal) -> Result<Option<Output>> {
        if let Some(defect) = &self.defect {
            return Err(Error::invalid_data(defect));
        }
        self.stored().map(|files| self.output_of(goal, &files)).transpose()
    }

    /// How each piece is stored, if the headers tell.
    pub(crate) fn stored(&self) -> Option<Vec<Stored<'_>>> {
        self.pieces.iter().map(|it| Some((it.header.dtype.as_ref()?, &it.header.coding))).collect()
    }

    fn output_of(&self, goal: Goal, files: &[Stored<'_>]) -> Result<Output> {
        Output::choose(goal, files, &|| self.dates_fit()).map_err(|conflict| {
            let first = self.pieces[0].location();
            match conflict.file {
                0 => Error::invalid_data(format!(
                    "the variable '{}' {}",
                    self.name(),
                    conflict.cause
                ))
                .in_file(first),
                other => self.conflict(conflict.cause, first, self.pieces[other].location()),
            }
        })
    }

    /// Whether NumPy's dates can hold the first and the last element, by which xarray decides too. If these
    /// cannot be read, reading the variable will say why.
    fn dates_fit(&self) -> bool {
        let fits = |piece: &Piece, element: usize| -> Result<bool> {
            let source = piece.source()?;
            let dtype = stored_type(&*source)?;
            let mut bytes = vec![0; dtype.size()];
            let read =
                |request: &ArrayRequest, out: &mut [u8]| read_request(&*source, request, out);
            ArrayRequest::read_range(&piece.header.shape, element..element + 1, &mut bytes, &read)?;
            let time = piece.header.coding.meaning(dtype, &bytes);
            Ok(!matches!(time, Some(Number::Integer(time)) if i64::try_from(time).is_err()))
        };
        let mut filled = self.pieces.iter().filter(|piece| piece.header.count() > 0);
        let Some(first) = filled.next() else { return true };
        let last = filled.next_back().unwrap_or(first);
        fits(first, 0).unwrap_or(true) && fits(last, last.header.count() - 1).unwrap_or(true)
    }
}

impl Reader {
    /// `known` is the tiling's [`output`](Tiling::output), if the caller has it.
    pub(crate) fn new(tiling: Arc<Tiling>, goal: Goal, known: Option<Output>) -> Result<Self> {
        let sources = Sources::new(tiling.pieces.len());
        let output = match known.map_or_else(|| tiling.output(goal), |it| Ok(Some(it)))? {
            Some(output) => output,
            None => {
                let type_of = |(index, piece): (usize, &Piece)| match &piece.loaded {
                    Some(values) => Ok(values.stored.dtype().clone()),
                    None => stored_type(&*sources.get(index, piece)?).cloned(),
                };
                let is_remote = tiling.pieces[0].location().is_remote();
                let dtypes =
                    parallel::map_io(is_remote, tiling.pieces.iter().enumerate(), type_of)?;
                let codings = tiling.pieces.iter().map(|piece| &piece.header.coding);
                tiling.output_of(goal, &Vec::from_iter(dtypes.iter().zip(codings)))?
            }
        };
        Ok(Self { tiling, output, sources })
    }

    /// The stored values of one piece.
    pub(crate) fn source(&self, index: usize) -> Result<Arc<dyn DataSource>> {
        self.sources.get(index, &self.tiling.pieces[index])
    }

    pub(crate) fn read(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        self.read_below(0, 0, request, out)
    }

    /// Reads everything.
    pub(crate) fn values(&self) -> Result<Values> {
        let shape = &self.tiling.shape;
        let mut stored = Array::zeros(self.output.dtype.clone(), shape)?;
        let read = |request: &ArrayRequest, out: &mut [u8]| self.read(request, out);
        ArrayRequest::read_range(shape, 0..shape.iter().product(), stored.as_bytes_mut(), &read)?;
        Ok(Values { stored, coding: self.output.coding(&self.tiling.header().coding) })
    }

    /// Divides a request by one cut. `block` numbers the combination of the earlier cuts' parts.
    fn read_below(
        &self,
        level: usize,
        block: usize,
        request: &ArrayRequest,
        out: &mut [u8],
    ) -> Result<()> {
        let Some(cut) = self.tiling.cuts.get(level) else {
            return self.read_repeated(self.tiling.added_axes, block, request, out);
        };
        request.read_joined_along(cut.axis, &cut.starts, out, &|part, request, out| {
            self.read_below(level + 1, block * cut.starts.len() + part, request, out)
        })
    }

    fn read_repeated(
        &self,
        axes: usize,
        index: usize,
        request: &ArrayRequest,
        out: &mut [u8],
    ) -> Result<()> {
        if axes > 0 {
            return request
                .read_repeated(out, &|it, out| self.read_repeated(axes - 1, index, it, out));
        }
        let piece = &self.tiling.pieces[index];
        let coding = &piece.header.coding;
        let read = match &piece.loaded {
            Some(values) => {
                let stored = &values.stored;
                let strides = c_strides(stored.shape(), stored.dtype().size());
                self.convert(stored.dtype(), coding, request, out, &|out| {
                    request.read_memory(stored.as_bytes(), &strides, out);
                    Ok(())
                })
            }
            None => {
                let source = self.source(index)?;
                let read = |out: &mut [u8]| read_request(&*source, request, out);
                self.convert(stored_type(&*source)?, coding, request, out, &read)
            }
        };
        read.map_err(|error| {
            if self.tiling.pieces.len() > 1 { error.in_file(piece.location()) } else { error }
        })
    }

    fn convert(
        &self,
        dtype: &DType,
        coding: &Coding,
        request: &ArrayRequest,
        out: &mut [u8],
        read: &dyn Fn(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if self.output.is_stored_as(dtype, coding) {
            return read(out);
        }
        let mut stored = Array::zeros(dtype.clone(), &[request.count()])?;
        read(stored.as_bytes_mut())?;
        let converted = self.output.convert(dtype, coding, stored.as_bytes(), out);
        converted.map_err(|error| match error.kind() {
            ErrorKind::InvalidData => error.at(format!("variable '{}'", self.tiling.name())),
            _ => error,
        })
    }
}

/// Fails unless every file that repeats some of a variable's values agrees on them.
pub(crate) fn verify(tiling: &Arc<Tiling>) -> Result<()> {
    let cause = match tiling.header().is_coordinate {
        _ if tiling.header().is_index() => {
            "differs between the files; `join: override` takes the first file's"
        }
        true => {
            "differs between the files; `compat: override` takes the first file's, and `coords: all` joins them"
        }
        false => {
            "differs between the files; `compat: override` takes the first file's, and `data_vars: all` joins them"
        }
    };
    if let Some((original, copy)) = first_difference(&tiling.pieces, &tiling.copies)? {
        return Err(tiling.conflict(cause, original.location(), copy.location()));
    }
    if tiling.twins.is_empty() {
        return Ok(());
    }
    let values =
        |it: &Arc<Tiling>| Reader::new(it.clone(), Goal::Decoded { times: true }, None)?.values();
    let expected = values(tiling)?;
    for twin in &tiling.twins {
        verify(twin)?;
        if !values(twin)?.equals(&expected) {
            let cause = "differs between files that hold different variables";
            return Err(tiling.conflict(
                cause,
                tiling.pieces[0].location(),
                twin.pieces[0].location(),
            ));
        }
    }
    Ok(())
}
