//! What is measured, at what size, and what the answer must be.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use clap::ValueEnum;

use crate::checksum::Checksum;

/// Distinct keys in [`Workload::KeyedSum`] and [`Workload::StringKeys`].
pub const KEYED_SUM_KEYS: u64 = 10_000;
/// Distinct keys in [`Workload::Window`] and [`Workload::SlidingPanes`].
pub const WINDOW_KEYS: u64 = 10_000;
/// Distinct keys in [`Workload::Timers`].
pub const TIMERS_KEYS: u64 = 100_000;

/// Distinct keys in [`Workload::Checkpoint`] over `n` events: 5,000,000 at full size.
pub fn checkpoint_keys(n: u64) -> u64 {
    n.div_ceil(3)
}

/// Distinct keys in [`Workload::StructState`] over `n` events: 1,000,000 at full size.
pub fn struct_state_keys(n: u64) -> u64 {
    n.div_ceil(15)
}

/// Distinct keys in [`Workload::LargeState`] over `n` events: 4,000,000 at full size.
pub fn large_state_keys(n: u64) -> u64 {
    4 * n
}

/// The bytes that state may take in [`Workload::LargeState`] and [`Workload::Restore`].
pub const STATE_MEMORY: usize = 128 << 20;
/// The events whose outputs show that [`Workload::Restore`] has restored the right state.
pub const EVENTS_AFTER_RESTORE: u64 = 1000;

/// Events after each key has had one, in [`Workload::ManyKeys`] and [`Workload::ManyTimers`]:
/// 10,000,000 at every size that is measured.
pub fn scale_events(keys: u64) -> u64 {
    keys.min(10_000) * 1000
}

/// The string for each key of [`Workload::StringKeys`], all of 16 bytes.
pub(crate) fn key_names() -> &'static [String] {
    static NAMES: LazyLock<Vec<String>> =
        LazyLock::new(|| (0..KEYED_SUM_KEYS).map(|key| format!("user-{key:011}")).collect());
    &NAMES
}

/// The length of a window in [`Workload::Window`].
pub const WINDOW_MS: i64 = 1000;
/// The length of a window in [`Workload::SlidingPanes`], where one starts every [`WINDOW_MS`].
pub const SLIDING_MS: i64 = 10_000;
/// How long after its last event a key times out in [`Workload::Timers`].
pub const TIMEOUT_MS: i64 = 100;
/// The gap that ends a session in [`Workload::Sessions`].
pub const GAP_MS: i64 = 30;
/// How far apart, either way, the events of a pair may be in [`Workload::IntervalJoin`].
pub const JOIN_MS: i64 = 10;
/// How far apart timers are due in [`Workload::TimerLateness`]. A whole number of milliseconds would
/// pin every deadline to one phase of tokio's timer wheel.
pub const TIMER_SPACING: Duration = Duration::from_micros(5037);

/// A job that engines are compared on. Outputs are written `(key, time, value)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    /// A sum for each key. Every event outputs `(key, 0, sum so far)`.
    KeyedSum,
    /// `keyed-sum`, with its state kept by a string that each event borrows.
    StringKeys,
    /// A sum for each key and tumbling window. Each outputs `(key, window end, sum)`.
    Window,
    /// Like `window`, over sliding windows of which ten overlap.
    SlidingPanes,
    /// Every event replaces its key's timer. One that fires outputs `(key, due, 0)`.
    Timers,
    /// Five operators: drop values under 16, `keyed-sum`, key by the sum modulo 1,000, `window`, and
    /// the map to its outputs.
    Chain,
    /// `keyed-sum`, with a few keys in most of the events.
    SkewedKeys,
    /// A sum for each key and session. Each outputs `(key, session end, sum)`.
    Sessions,
    /// Joins even values to odd ones. A pair outputs `(key, later time, 256 * even + odd)`.
    IntervalJoin,
    /// Sums over windows of ten minutes that slide by one, for five days: time for each result.
    SlidingTen,
    /// `sliding-ten`, with windows of a day.
    SlidingDay,
    /// How long input and a 1 kHz timer wait while a tumbling window of a million keys closes.
    ClosingWindow,
    /// Another thread posts mails that each add one to a counter. Outputs `(0, 0, counter)`.
    Mailbox,
    /// `keyed-sum`, whose events another thread sends one at a time.
    Handoff,
    /// `handoff` at 10,000 and 1,000,000 events a second: one-way latency, and CPU use when idle.
    HandoffLatency,
    /// `handoff` from eight threads, with every value 1: throughput, and latency flat out and in bursts.
    FanIn,
    /// An actor sums the numbers that it is sent. Outputs `(0, 0, sum)`.
    Tell,
    /// `tell`, awaiting the sum so far each time. Outputs `(0, 0, sum of the answers)`.
    Ask,
    /// A token goes around 1,000 actors, which add their numbers to it. Outputs `(0, 0, sum)`.
    Ring,
    /// Actors are started, sent their number and stopped. Outputs `(0, 0, sum)`.
    Spawn,
    /// `keyed-sum` with every value 1. Two workers make half the events each, and exchange them by key.
    Exchange,
    /// `keyed-sum` over a large state, which is written to disk every second.
    Checkpoint,
    /// `checkpoint` with a struct for each key. Every event outputs `(key, a letter of its note, sum)`.
    StructState,
    /// `struct-state` over 4,000,000 keys, with 128 MiB of memory for them.
    LargeState,
    /// A checkpoint after 1% of 5,000,000 such keys have changed, against a full one.
    FewChanges,
    /// Restoring 1,000,000 and 10,000,000 such keys, with 128 MiB of memory for them.
    Restore,
    /// How late processing-time timers run, idle and under load. Timer `j` outputs `(j, 0, 0)`.
    TimerLateness,
    /// `keyed-sum` over one event: the time from starting a process to its output, and its memory.
    Startup,
    /// `keyed-sum` over 10,000 to 10,000,000 keys: time and memory for each.
    ManyKeys,
    /// `timers` over 10,000 to 10,000,000 keys, whose timers all wait for the end of the input.
    ManyTimers,
    /// Sellers in three states, joined to their auctions in one category.
    NexmarkQ3,
    /// The mean winning price of each category.
    NexmarkQ4,
    /// The auctions with the most bids in a sliding window.
    NexmarkQ5,
    /// The highest bids of each tumbling window.
    NexmarkQ7,
    /// Persons who open an auction in the window in which they join.
    NexmarkQ8,
    /// Each bidder's sessions.
    NexmarkQ11,
}

/// A number of events, and the checksum that a workload gives for it.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// Events, mails, timers or keys.
    pub n: u64,
    /// What every run must produce.
    pub expected: Checksum,
}

impl Workload {
    /// The sizes that are measured, with Apache Flink's answers to them. Flink runs no handoff,
    /// whose answer is that of the first events of `keyed-sum`, nor `many-keys`, `many-timers`,
    /// `few-changes` and `restore`, whose answers were worked out apart from any engine. Those of
    /// the other workloads that it lacks come from the tests' model.
    pub fn sizes(self) -> Vec<Size> {
        let sizes: &[_] = match self {
            Self::KeyedSum | Self::StringKeys => {
                &[(100_000_000, 100_000_000, 0x4e3c_83b3_6478_c225)]
            }
            Self::Window => &[(40_000_000, 409_575, 0xeeee_39f2_ddbd_f0ad)],
            Self::SlidingPanes => &[(40_000_000, 499_575, 0x9db2_7953_735c_1346)],
            Self::Timers => &[(10_000_000, 2_755_720, 0x0084_cd3d_d5fe_2091)],
            Self::Chain => &[(20_000_000, 21_000, 0x2f5d_f389_e911_104a)],
            Self::SkewedKeys => &[(40_000_000, 40_000_000, 0x76f6_1783_e9c7_481f)],
            Self::Sessions => &[(5_000_000, 247_814, 0xe191_7a08_b71c_278e)],
            Self::IntervalJoin => &[(3_000_000, 1_564_463, 0x08df_1e11_2f0e_a06f)],
            Self::SlidingTen => &[(720_000, 720_897, 0x2aa4_83db_4a3e_e52c)],
            Self::SlidingDay => &[(720_000, 863_897, 0x5549_c2c1_2dd4_1cde)],
            Self::ClosingWindow => &[(1_000_000, 1_001_000, 0x01ba_6278_cd79_178e)],
            Self::FanIn => &[(4_000_000, 4_000_000, 0x4a2d_e989_71d9_4a04)],
            Self::Exchange => &[(20_000_000, 20_000_000, 0xb1e9_6095_82ad_3168)],
            Self::Checkpoint => &[(15_000_000, 15_000_000, 0x69c6_542b_cb9c_e4e8)],
            Self::StructState => &[(15_000_000, 15_000_000, 0x0342_5709_5bb8_6c4e)],
            Self::LargeState => &[(1_000_000, 1_000_000, 0xb5aa_9c09_bf6c_d12e)],
            Self::FewChanges => &[(5_000_000, 50_000, 0x028a_5f14_7f11_5408)],
            Self::Restore => &[
                (1_000_000, 1_000, 0x9d10_0fb6_d8a4_ea06),
                (10_000_000, 1_000, 0x193f_67f1_6a3a_ddc9),
            ],
            Self::NexmarkQ3 => &[(10_000_000, 60_814, 0x1aff_c3d5_03ec_dd95)],
            Self::NexmarkQ4 => &[(10_000_000, 5, 0xc590_6cb5_2764_486d)],
            Self::NexmarkQ5 => &[(10_000_000, 550, 0xa123_c8c1_f364_ae58)],
            Self::NexmarkQ7 => &[(10_000_000, 102, 0x5f8c_3dc4_6a12_66cc)],
            Self::NexmarkQ8 => &[(10_000_000, 84_050, 0x4b14_2732_ec91_59a6)],
            Self::NexmarkQ11 => &[(10_000_000, 199_914, 0xbc5c_5679_b9ac_da55)],
            Self::Mailbox => &[(50_000_000, 1, 0x3313_16bf_e46f_b5ed)],
            Self::Tell => &[(5_000_000, 1, 0xd2a1_19e6_4e7a_3b34)],
            Self::Ask => &[(1_000_000, 1, 0x1d4a_336e_9e36_97a1)],
            Self::Ring => &[(2_000_000, 1, 0xed6b_aeef_dfd2_65df)],
            Self::Spawn => &[(200_000, 1, 0x4f56_1963_3457_019b)],
            Self::Handoff => &[(10_000_000, 10_000_000, 0x06c4_fd9a_fd19_7713)],
            Self::HandoffLatency => &[(2_000_000, 2_000_000, 0x8460_3258_793e_ae8e)],
            Self::TimerLateness => &[(2_000, 2_000, 0x3a28_8700_0d63_7691)],
            Self::Startup => &[(1, 1, 0xe34a_799b_477a_f587)],
            Self::ManyKeys => &[
                (10_000, 10_010_000, 0xba75_bf95_7542_1fc3),
                (100_000, 10_100_000, 0xf7f5_cc48_0cb1_5557),
                (1_000_000, 11_000_000, 0x514a_f333_95f2_1f7d),
                (10_000_000, 20_000_000, 0x90cd_2cc1_86ab_c7fe),
            ],
            Self::ManyTimers => &[
                (10_000, 10_000, 0x8507_830a_a1d0_3561),
                (100_000, 100_000, 0xa598_781f_a9ca_456c),
                (1_000_000, 1_000_000, 0x98c4_65d4_c207_d0ba),
                (10_000_000, 10_000_000, 0xb480_380f_8629_f8a2),
            ],
        };
        sizes
            .iter()
            .map(|&(n, outputs, sum)| Size { n, expected: Checksum { outputs, sum } })
            .collect()
    }

    /// The number of its query, if it is one of Nexmark's.
    pub(crate) fn nexmark_query(self) -> Option<usize> {
        self.to_string().strip_prefix("nexmark-q")?.parse().ok()
    }

    /// Measured runs for each engine.
    pub fn runs(self) -> usize {
        match self {
            _ if self.is_paced() => 1,
            // Each run first writes up to a gigabyte of state.
            Self::LargeState | Self::FewChanges | Self::Restore => 3,
            _ => 5,
        }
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
