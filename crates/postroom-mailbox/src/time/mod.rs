//! Processing time: clocks, and timers that fire on the task thread.
//!
//! A [`TimerService`] keeps its timers to itself and tells its [`Clock`] only the earliest
//! deadline. When that passes, the clock's timer thread (or a [`ManualClock`] being advanced)
//! rings the service's waker, which posts the firing. Callbacks never leave the task thread.

mod alarm;
mod clock;
mod deadlines;
mod schedule;
mod service;
mod sleep;
mod timestamp;

pub use clock::{Clock, ManualClock};
pub use schedule::{Firing, Schedule, TimerId};
pub use service::{TimerError, TimerService};
pub use sleep::Sleep;
pub use timestamp::Timestamp;
