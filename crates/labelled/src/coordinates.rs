//! Finds the coordinate of a dimension.

use std::sync::Arc;

use sourcebook_core::Result;
use sourcebook_core::dataset::{Attribute, Coordinate};
use sourcebook_core::plugin::storage::Location;

use crate::cf::{Goal, Target};
use crate::files::{Describer, join_path, split_path};
use crate::format::Node;
use crate::member::{Member, alone};
use crate::reader::Reader;
use crate::tiling::Tiling;

#[derive(Clone)]
pub(crate) struct Coordinates {
    /// The indexes that have been described.
    pub(crate) known: Vec<Arc<Tiling>>,
    /// Where to look for others: a single file, and the group to start from on the way up to its root.
    pub(crate) search: Option<(Describer, Location, String)>,
}

impl Coordinates {
    pub(crate) fn read(&self, dim: &str, len: usize) -> Result<Option<Coordinate>> {
        let is_labelling = |it: &Arc<Tiling>| it.dims == [dim] && it.shape == [len];
        let Some(tiling) = self.find(dim)?.filter(is_labelling) else { return Ok(None) };
        let units =
            tiling.header().attribute("units").and_then(Attribute::as_text).map(str::to_owned);
        let reader = Reader::new(tiling, Goal::Decoded { times: true }, None)?;
        let mut coordinate = Coordinate::new(dim, reader.values()?.stored);
        coordinate.units = units.filter(|_| reader.output.target != Target::Times);
        Ok(Some(coordinate))
    }

    fn find(&self, dim: &str) -> Result<Option<Arc<Tiling>>> {
        if let Some(known) = self.known.iter().find(|tiling| tiling.name() == dim) {
            return Ok(Some(known.clone()));
        }
        let Some((describer, location, group)) = self.search.as_ref().filter(|_| !dim.is_empty())
        else {
            return Ok(None);
        };
        let mut group = Some(group.as_str());
        while let Some(path) = group {
            if let Some(Node::Array(variable)) =
                describer.look_for(location, &join_path(path, dim))?
            {
                let mut member = Member::new(location, alone(*variable), Vec::new(), &[], None);
                return Ok(member.pieces.pop().map(Tiling::of_one).map(Arc::new));
            }
            group = (!path.is_empty()).then(|| split_path(path).0);
        }
        Ok(None)
    }
}
