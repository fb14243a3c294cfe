//! The operators and sources that come with postroom.

mod flat_map;
mod iter_source;
mod simple;
mod sink;
mod two_phase;
mod window;

pub(crate) use flat_map::FlatMap;
pub use iter_source::IterSource;
pub(crate) use simple::{Filter, ForEach, Inspect, Map};
pub use sink::IntoSink;
pub use two_phase::{Commit, Prepare, TwoPhaseSink};
pub(crate) use window::WindowOperator;
pub use window::{Aggregate, Tumbling, Window, Windowed, Windows};
