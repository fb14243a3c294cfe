//! Event time: where timestamps come from, and how watermarks follow from them.
//!
//! A watermark `W` claims that no further record has a timestamp at or below `W`. Everything here
//! is a plain state machine, which is told the time and reads no clock.

mod leap;
mod signal;
mod splits;
mod strategy;
mod valve;
mod watermarks;

pub use signal::{InputId, TimeSignal};
pub use splits::Split;
pub(crate) use splits::Splits;
pub(crate) use strategy::WatermarkStrategy;
pub use strategy::{EventTime, Given, TimeOf};
pub(crate) use valve::Status;
pub use valve::Valve;
pub(crate) use watermarks::{Saved, Silence, Watermarks};
