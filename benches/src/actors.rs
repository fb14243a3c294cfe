//! The workloads of actor libraries. Each runs on one thread, where no engine pays for waking another.
//!
//! - `tell`: a sender passes `0..n` to an actor that sums them, and waits or yields when
//!   [`CAPACITY`] are queued.
//! - `ask`: the same, but the sender awaits the sum so far after each.
//! - `ring`: one token makes `n` hops around [`RING`] actors, each of which adds its own number to it.
//! - `spawn`: `n` actors, [`WAVE`] at a time, are started, sent their number, stopped and awaited.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;

use crate::checksum::Checksum;
use crate::events::Row;

pub(crate) const CAPACITY: usize = 4096;
pub(crate) const RING: u64 = 1000;
pub(crate) const WAVE: u64 = 100;

/// The one output of each workload.
pub(crate) fn output(value: u64) -> Checksum {
    let mut checksum = Checksum::default();
    checksum.add(Row { key: 0, time: 0, value });
    checksum
}

/// The numbers of the actors in each wave of `spawn`.
pub(crate) fn waves(n: u64) -> impl Iterator<Item = std::ops::Range<u64>> {
    (0..n.div_ceil(WAVE)).map(move |wave| wave * WAVE..n.min((wave + 1) * WAVE))
}

/// The sum that the actors of `spawn` add their messages to.
#[derive(Clone, Default)]
pub(crate) struct Tally(Arc<AtomicU64>);

impl Tally {
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub(crate) fn output(&self) -> Checksum {
        output(self.0.load(Relaxed))
    }
}

/// What goes around the ring.
#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub(crate) hops_left: u64,
    pub(crate) sum: u64,
}

impl Token {
    pub(crate) fn new(hops: u64) -> Self {
        Self { hops_left: hops, sum: 0 }
    }

    pub(crate) fn visit(self, actor: u64) -> Self {
        Self { hops_left: self.hops_left - 1, sum: self.sum + actor }
    }
}

/// Takes the sum of a ring's token after its last hop.
pub(crate) type Finish = tokio::sync::mpsc::UnboundedSender<u64>;

/// Runs `job` as a task, since the future that a runtime blocks on is the slower to wake.
pub(crate) fn on_tokio<T: Send + 'static>(
    job: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    runtime.block_on(runtime.spawn(job))?
}
