//! From a source into OpenCL memory.
//!
//! OpenCL is loaded at run time, so a program builds and runs without it: [`devices`] is then empty,
//! and [`hint`] says why.
//!
//! ```no_run
//! # fn run(source: &sourcebook_core::Source) -> sourcebook_core::Result<()> {
//! use sourcebook_device::{default_device, to_device};
//!
//! let device = default_device()?;
//! for part in to_device(source, &device)? {
//!     let array = part?.into_array()?;
//!     let memory = array.buffer().memory()?; // an argument for kernels on `device.queue()`
//! }
//! # Ok(()) }
//! ```

mod array;
mod buffer;
mod device;
mod discover;
mod driver;
mod lease;
mod pool;
mod staging;
mod stream;
mod upload;

pub use opencl3;

pub use crate::array::DeviceArray;
pub use crate::buffer::{Buffer, Memory};
pub use crate::device::{Device, Kind};
pub use crate::discover::{default_device, devices, hint};
pub use crate::pool::{Pool, Usage};
pub use crate::stream::{Part, Parts, arrays_to_device, columns_to_device, to_device};
pub use crate::upload::Uploader;
