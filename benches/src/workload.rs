//! What is measured, at what size, and what the answer must be.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;

use crate::checksum::Checksum;

/// Distinct keys in [`Workload::KeyedSum`].
pub const KEYED_SUM_KEYS: u64 = 10_000;
/// Distinct keys in [`Workload::Window`] and [`Workload::SlidingPanes`].
pub const WINDOW_KEYS: u64 = 10_000;
/// Distinct keys in [`Workload::Timers`].
pub const TIMERS_KEYS: u64 = 100_000;

/// Distinct keys in [`Workload::Checkpoint`] over `n` events: 5,000,000 at full size.
pub fn checkpoint_keys(n: u64) -> u64 {
    n.div_ceil(3)
}

/// The length of a window in [`Workload::Window`].
pub const WINDOW_MS: i64 = 1000;
/// The length of a window in [`Workload::SlidingPanes`], where one starts every [`WINDOW_MS`].
pub const SLIDING_MS: i64 = 10_000;
/// How long after its last event a key times out in [`Workload::Timers`].
pub const TIMEOUT_MS: i64 = 100;
/// How far apart timers are due in [`Workload::TimerLateness`]. A whole number of milliseconds would
/// pin every deadline to one phase of tokio's timer wheel.
pub const TIMER_SPACING: Duration = Duration::from_micros(5037);

/// A job that engines are compared on. Outputs are written `(key, time, value)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    /// A sum for each key. Every event outputs `(key, 0, sum so far)`.
    KeyedSum,
    /// A sum for each key and tumbling window. Each outputs `(key, window end, sum)`.
    Window,
    /// Like `window`, over sliding windows of which ten overlap.
    SlidingPanes,
    /// Every event replaces its key's timer. One that fires outputs `(key, due, 0)`.
    Timers,
    /// Another thread posts mails that each add one to a counter. Outputs `(0, 0, counter)`.
    Mailbox,
    /// `keyed-sum`, whose events another thread sends one at a time.
    Handoff,
    /// `handoff` at 10,000 and 1,000,000 events a second: one-way latency, and CPU use when idle.
    HandoffLatency,
    /// `keyed-sum` over a large state, which is written to disk every second.
    Checkpoint,
    /// How late processing-time timers run, idle and under load. Timer `j` outputs `(j, 0, 0)`.
    TimerLateness,
}

/// A number of events, and the checksum that a workload gives for it.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// Events, mails or timers.
    pub n: u64,
    /// What every run must produce.
    pub expected: Checksum,
}

impl Workload {
    /// The size that is measured, with Apache Flink's answer to it. Flink runs no handoff, whose
    /// answer is that of the first events of `keyed-sum`.
    pub fn full_size(self) -> Size {
        let (n, outputs, sum) = match self {
            Self::KeyedSum => (100_000_000, 100_000_000, 0x4e3c_83b3_6478_c225),
            Self::Window => (40_000_000, 409_575, 0xeeee_39f2_ddbd_f0ad),
            Self::SlidingPanes => (40_000_000, 499_575, 0x9db2_7953_735c_1346),
            Self::Timers => (10_000_000, 2_755_720, 0x0084_cd3d_d5fe_2091),
            Self::Checkpoint => (15_000_000, 15_000_000, 0x69c6_542b_cb9c_e4e8),
            Self::Mailbox => (50_000_000, 1, 0x3313_16bf_e46f_b5ed),
            Self::Handoff => (10_000_000, 10_000_000, 0x06c4_fd9a_fd19_7713),
            Self::HandoffLatency => (2_000_000, 2_000_000, 0x8460_3258_793e_ae8e),
            Self::TimerLateness => (2_000, 2_000, 0x3a28_8700_0d63_7691),
        };
        Size { n, expected: Checksum { outputs, sum } }
    }

    /// Measured runs for each engine.
    pub fn runs(self) -> usize {
        if self.is_paced() { 1 } else { 5 }
    }

    /// The size of the warm-up for runs of size `n`.
    pub(crate) fn warm_up(self, n: u64) -> u64 {
        n.div_ceil(if self.is_paced() { 10 } else { 4 })
    }

    /// Whether a run is long whatever the engine, and has a sample for each timer or event.
    fn is_paced(self) -> bool {
        matches!(self, Self::TimerLateness | Self::HandoffLatency)
    }
}

/// The name on the command line.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("no workload is skipped").get_name())
    }
}
