//! Ready-made [aggregates](Aggregate), for [windows](crate::WindowedStream::aggregate) and for
//! [running results](crate::KeyedStream::aggregate). A tuple of up to six is one too.
//!
//! ```
//! use std::time::Duration;
//! use postroom::aggregates::{count, max, sum};
//! use postroom::testing::Harness;
//! use postroom::{Timestamp, Tumbling};
//!
//! type Order = (char, u32);
//!
//! let mut harness = Harness::<Order, _>::new(|orders| {
//!     let cents = |order: &Order| order.1;
//!     orders
//!         .key_by(|(customer, _)| *customer)
//!         .window(Tumbling::of(Duration::from_secs(60)))
//!         .aggregate("totals", (count(), sum(cents), max(cents)))
//!         .map(|total| total.value)
//! })?;
//! for cents in [250, 100] {
//!     harness.record_at(('a', cents), Timestamp::from_millis(0))?;
//! }
//! assert_eq!(harness.finish()?.take_records(), [(2, 350, 250)]);
//! # Ok::<(), postroom::TaskError>(())
//! ```

mod extremes;
mod fold;
mod numbers;
mod tuples;
mod values;

pub use extremes::{all_max_by_key, all_min_by_key, max, max_by_key, min, min_by_key, top};
pub use fold::{Combinable, fold};
pub use numbers::{Number, count, mean, sum};
pub use values::{collect, count_distinct};

#[cfg(doc)]
use super::window::Aggregate;
