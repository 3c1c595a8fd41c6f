//! From a source's bytes to events: a [`Framer`] cuts frames, and a [`Decoder`] reads them.

mod bom;
mod decoder;
mod framer;

pub use bom::{WideTextError, without_bom};
pub use decoder::{DecodeError, Decoded, Decoder, DecodingCodec, DecodingConfig};
pub use framer::{Frame, FrameLimit, Framer, Frames, FramingConfig, MAX_FRAME_BYTES};
