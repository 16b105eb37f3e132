//! Lets a worker, such as Dask's, open only the tar that it reads, and still get the same rows.

use serde_json::{Value, json};
use sourcebook_core::Mapping;

use super::state::TarImages;
use crate::options::{SampleLayout, WholeSource};
use crate::rows::{Part, Rows, layout_of};

/// Every tar and its partitions, in the order of the rows; or `None` if the tars' rows interleave.
pub(super) fn parts_by_tar(rows: &Rows) -> Option<Vec<(usize, &[Part])>> {
    let mut has_rows = vec![false; rows.index.entries().len()];
    let mut parts_by_tar = Vec::new();
    for parts in rows.parts.chunk_by(|a, b| a.tar == b.tar) {
        if std::mem::replace(&mut has_rows[parts[0].tar], true) {
            return None;
        }
        parts_by_tar.push((parts[0].tar, parts));
    }
    parts_by_tar
        .extend((0..has_rows.len()).filter(|tar| !has_rows[*tar]).map(|tar| (tar, &[][..])));
    Some(parts_by_tar)
}

impl TarImages {
    pub(super) fn worker_args(&self) -> Option<Vec<Mapping>> {
        let rows = &self.rows;
        let layout = layout_of(&self.rows.index);
        let args = |(_, parts): (usize, &[Part])| {
            let class = |part: &Part| Some((rows.run(part).class.clone(), part.class.clone()?));
            let classes = match layout {
                SampleLayout::Classes => Some(parts.iter().filter_map(class).collect()),
                SampleLayout::Webdataset if rows.classes.are_stored_numbers => None,
                SampleLayout::Webdataset => Some(rows.classes.by_spelling.clone()),
            };
            let fields = self.fields.clone();
            let is_shared = parts.len() > 1;
            let whole = WholeSource { by_folder: self.by_folder, classes, fields, is_shared };
            let mut args = Mapping::from_iter([
                ("_whole".into(), json!(whole)),
                ("class_map".into(), Value::Null),
            ]);
            // A source of one tar keeps its arguments, so that the worker finds the cached index.
            // With many tars, scanning one is cheaper than loading the index of all.
            if self.tars.len() > 1 {
                args.extend([("layout".into(), json!(layout)), ("index".into(), Value::Null)]);
            }
            args
        };
        Some(parts_by_tar(rows)?.into_iter().map(args).collect())
    }
}
