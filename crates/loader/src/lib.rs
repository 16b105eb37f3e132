//! Batches for training, from any array or table that knows its length.
//!
//! A [`Loader`] holds the settings: the subset, the shuffle, the rank and where to resume. Its
//! [`batches`](Loader::batches) are read on background threads, a few ahead of the caller.
//!
//! ```
//! # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
//! use sourcebook_loader::Loader;
//!
//! let loader = Loader::new(32).columns(["temperature"]).filter("hour < 24").shuffle(true);
//! for batch in loader.epoch(3).batches(&catalog.open("weather")?)? {
//!     let batch = batch?;
//!     assert_eq!(batch.values.array("temperature")?.shape(), [batch.rows.len()]);
//! }
//! # Ok::<(), sourcebook::Error>(())
//! ```

// A batch is made in three steps. `order` says which rows it has, `fetch` reads them, and a `Collate`
// turns them into what the caller gets. `epoch` joins the steps, and `pipeline` runs them ahead.

mod batch;
mod batches;
mod blocks;
mod collate;
mod convert;
mod epoch;
mod fetch;
mod fields;
mod numbers;
mod order;
mod pipeline;
mod plain;
mod random;
mod screening;
mod settings;
mod shuffle;
mod stored;
mod subset;

pub use crate::batch::{Batch, Column, Values};
pub use crate::batches::Batches;
pub use crate::settings::Loader;

/// What the vision crate builds its batches on. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::batch::stack;
    pub use crate::collate::Collate;
    pub use crate::convert::to_column;
    pub use crate::pipeline::Turn;
    pub use crate::plain::Reader;
    pub use crate::random::Random;
    pub use crate::screening::Screening;
    pub use crate::stored::Stored;
}
