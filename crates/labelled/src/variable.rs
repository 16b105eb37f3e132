//! Describes a tiling as the variable that users see.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;
use sourcebook_core::dataset::{Attribute, Attributes, Variable};
use sourcebook_core::plugin::storage::notice;
use sourcebook_core::{Mapping, Result};

use crate::array::{Context, LabelledArray};
use crate::cf::{Goal, Output, Target, Time};
use crate::piece::Piece;
use crate::reader::{Reader, verify};
use crate::tiling::Tiling;

pub(crate) fn describe(tiling: &Arc<Tiling>, context: &Arc<Context>) -> Variable {
    let header = tiling.header();
    let chosen = tiling.output(context.goal);
    let output = chosen.as_ref().ok().cloned().flatten();
    let is_converted = output.as_ref().is_some_and(|output| output.target != Target::Stored);

    let mut attributes = tiling.attributes.clone();
    let mut encoding = (*header.encoding).clone();
    // Bounds take their units from their time, which may be about to lose them.
    if is_converted || matches!(context.goal, Goal::ForXarray { times: true, .. }) {
        attributes.extend(
            header.inherited.iter().filter(|it| header.attribute(&it.0).is_none()).cloned(),
        );
    }
    if let Some((output, files)) = output.as_ref().zip(tiling.stored()) {
        output.describe(&files, &mut attributes, &mut encoding);
    }
    if !tiling.cuts.is_empty() {
        let lengths = tiling.chunk_lengths().into_iter().map(Value::from);
        let chunks = Mapping::from_iter(tiling.dims.iter().cloned().zip(lengths));
        encoding.insert("preferred_chunks".into(), chunks.into());
    }

    let opener = Opener {
        tiling: tiling.clone(),
        context: context.clone(),
        output: output.clone(),
        attributes: attributes.clone(),
        is_verified: AtomicBool::new(tiling.is_verified_at_once()),
    };
    let mut variable = Variable::new(&header.name, Arc::new(move || Ok(Box::new(opener.open()?))));
    variable.dims = tiling.dims.clone();
    variable.shape = tiling.shape.clone();
    variable.attributes = attributes;
    variable.stored_chunks = tiling.stored_chunks();
    variable.encoding = encoding;
    variable.unreadable = unreadable(tiling).or(chosen.err().map(|error| error.to_string()));
    variable.dtype = output.map(|output| output.dtype).filter(|_| variable.unreadable.is_none());
    variable
}

fn unreadable(tiling: &Tiling) -> Option<String> {
    tiling.pieces.iter().find_map(|piece| piece.header.unreadable.clone())
}

struct Opener {
    tiling: Arc<Tiling>,
    context: Arc<Context>,
    output: Option<Output>,
    attributes: Attributes,
    is_verified: AtomicBool,
}

impl Opener {
    fn open(&self) -> Result<LabelledArray> {
        let reader = Reader::new(self.tiling.clone(), self.context.goal, self.output.clone())?;
        if !self.is_verified.load(Relaxed) {
            verify(&self.tiling)?;
            self.is_verified.store(true, Relaxed);
        }
        self.warn_of_units(&reader.output);
        LabelledArray::new(reader, &self.attributes, self.context.clone())
    }

    fn warn_of_units(&self, output: &Output) {
        let name = self.tiling.name();
        let first = &self.tiling.pieces[0];
        let keeps_numbers =
            self.context.goal == Goal::Decoded { times: true } && output.target != Target::Times;
        match &first.header.coding.time {
            Time::Dates(_) if keeps_numbers => notice(format!(
                "'{name}' keeps its numbers, because NumPy's dates have only the standard calendar, from \
                 1678 to 2261; xarray can decode it"
            )),
            Time::Unknown(units) if keeps_numbers => {
                notice(format!(
                    "'{name}' keeps its numbers, because the units {units} are not understood"
                ));
            }
            Time::None => {
                let expected = units_of(first);
                if let Some(other) =
                    self.tiling.pieces.iter().find(|piece| units_of(piece) != expected)
                {
                    notice(format!(
                        "the units of '{name}' differ between the files, and the values are not converted \
                         (compare {} with {})",
                        first.location(),
                        other.location()
                    ));
                }
            }
            _ => {}
        }
    }
}

fn units_of(piece: &Piece) -> Option<&Attribute> {
    piece.header.attribute("units")
}
