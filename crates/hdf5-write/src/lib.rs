//! Writes HDF5 files in PyTables' conventions, which are valid at every instant.
//!
//! When a call returns, what it wrote survives a kill, and other processes can read it.
//!
//! ```
//! use sourcebook_hdf5_write::{Compression, File, Mode, Options, Row};
//!
//! struct Step { epoch: i64, loss: f32 }
//! sourcebook_hdf5_write::row!(Step { epoch, loss });
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("run.h5");
//! let file = File::open(path, Mode::Replace)?;
//! let options = Options::new().title("Training").compression(Compression::zlib());
//! let table = file.create_table("/train", &Step::dtype()?, &options)?;
//! table.append_rows(&[Step { epoch: 0, loss: 0.31 }])?;
//! table.set_attribute("optimizer", "adam")?;
//! table.create_index("epoch")?;
//! file.close()?;
//! # Ok::<(), sourcebook_core::Error>(())
//! ```

mod chunks;
mod create;
mod dataset;
mod disk;
mod element;
mod errors;
mod file;
mod filters;
mod first_chunk;
mod index;
mod leaves;
mod lifecycle;
mod new_node;
mod node;
mod options;
mod path;
#[doc(hidden)]
pub mod row;
mod session;
mod structures;
mod survey;
mod values;

pub use self::file::File;
pub use self::leaves::{CArray, EArray, Table, VLArray};
pub use self::lifecycle::Mode;
pub use self::node::{Node, NodeKind};
pub use self::options::{Compression, Options};
pub use self::path::check_name;
pub use self::row::{Row, Text};
pub use self::values::{Attribute, Values};
