//! Compressors, shuffles and checksums over byte slices. This crate knows no container format.
//!
//! A format describes how its chunks were encoded as a [`Pipeline`] of [`Codec`]s, and each reading
//! thread undoes that with a [`Decoder`]. A writer calls an [`Encoder`], [`shuffle::shuffle`] and
//! [`fletcher32`] itself. Decoding never writes more than the size that the caller expects, however
//! damaged the input is.
//!
//! This crate serves Sourcebook's own drivers, and its interface may change in any release.

#![allow(clippy::missing_errors_doc, reason = "only Sourcebook's own crates call this one")]

mod bit_planes;
mod bits;
mod bitshuffle;
mod blosc;
mod blosc_frame;
mod buffer;
mod checksum;
mod compressors;
mod encoder;
mod error;
mod lz77;
mod nbit;
mod number_filter;
mod numbers;
mod pack_bits;
mod pipeline;
mod scale_offset;
pub mod shuffle;
mod szip;

pub use crate::bitshuffle::Bitshuffle;
pub use crate::buffer::Scratch;
pub use crate::checksum::{Checksum, fletcher32};
pub use crate::compressors::Compressor;
pub use crate::encoder::{BloscCompressor, BloscSettings, Encoder, blosc_copy_header};
pub use crate::nbit::Nbit;
pub use crate::number_filter::{NumberFilter, Operation};
pub use crate::numbers::NumberType;
pub use crate::pipeline::{Codec, Decoder, Pipeline, Workspace};
pub use crate::scale_offset::ScaleOffset;
pub use crate::szip::Szip;
