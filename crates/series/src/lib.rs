//! Training metrics in HDF5 tables. Once [`Recorder::append`] returns, the row survives a kill.
//!
//! A series is a table of integer index columns and then float columns. Series compose through
//! [`Recorder`].
//!
//! ```
//! use sourcebook_hdf5_write::{File, Mode};
//! use sourcebook_series::{Accumulator, ErrorSeries, Layout, Recorder};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("run.h5");
//! let file = File::open(path, Mode::Append)?;
//! let layout = Layout::new().index_names(["epoch", "minibatch"]);
//! let train = Accumulator::new(ErrorSeries::new(&file, "train", "error", &layout)?, 100)?;
//! for minibatch in 0..250 {
//!     train.append(&[1, minibatch], 0.31.into())?;
//! }
//! assert_eq!(train.last_index()?, Some(vec![1, 199]));
//! # Ok::<(), sourcebook_core::Error>(())
//! ```

mod accumulator;
mod composite;
mod layout;
mod recorder;
mod row;
mod statistics;
mod summary;
mod table;
mod value;

pub use crate::accumulator::Accumulator;
pub use crate::composite::{DummySeries, ParamsStatistics, SeriesArray};
pub use crate::layout::{Layout, Width};
pub use crate::recorder::{Recorder, Writes};
pub use crate::statistics::{Statistics, StatisticsSeries};
pub use crate::table::{ErrorSeries, Series};
pub use crate::value::Value;
