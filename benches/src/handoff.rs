//! What the engines share of `handoff` and `handoff-latency`: the sender, the pace and the figures.

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;

use crate::checksum::Checksum;
use crate::engines::Runner;
use crate::events::{Row, event};
use crate::handwritten::{KeyedSum, Logic};
use crate::run::Run;
use crate::workload::{KEYED_SUM_KEYS, Workload};

/// How many events each engine's queue holds.
pub(crate) const CAPACITY: usize = 4096;

/// The time that the receiving thread gets to start, before the first paced event.
const START_UP: Duration = Duration::from_millis(20);

/// The names of `handoff-latency`'s figures, in the order of the report.
pub(crate) const FIGURES: [&str; 7] = [
    "idle_cpu_%",
    "10k_p50_us",
    "10k_p99_us",
    "10k_p99.99_us",
    "1m_p50_us",
    "1m_p99_us",
    "1m_p99.99_us",
];

/// Sees each event on the receiving thread, before it is summed.
pub(crate) trait Probe: FnMut(&Row) + Send + Unpin + 'static {}

impl<F: FnMut(&Row) + Send + Unpin + 'static> Probe for F {}

/// A thread that runs `keyed-sum`, and the way to send it events.
pub(crate) trait Handoff: Sized {
    fn start(probe: impl Probe) -> Result<Self>;

    /// Sends one event, waiting while the queue is full.
    fn send(&mut self, event: Row) -> Result<()>;

    /// Waits until every event has been summed.
    fn finish(self) -> Result<Checksum>;
}

pub(crate) fn runner<H: Handoff>(workload: Workload) -> Option<Runner> {
    match workload {
        Workload::Handoff => Some(Runner::InProcess(throughput::<H>)),
        Workload::HandoffLatency => Some(Runner::InProcess(latency::<H>)),
        _ => None,
    }
}

/// Sends its content when it is dropped, which is how every engine lets go of a handler.
pub(crate) struct Parting<T: Default>(T, mpsc::Sender<T>);

impl<T: Default> Parting<T> {
    pub(crate) fn new(content: T) -> (Self, mpsc::Receiver<T>) {
        let (sender, receiver) = mpsc::channel();
        (Self(content, sender), receiver)
    }

    #[inline]
    pub(crate) fn content(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Default> Drop for Parting<T> {
    fn drop(&mut self) {
        drop(self.1.send(mem::take(&mut self.0)));
    }
}

/// `bare`'s keyed sum, for a peer to call with each event. The checksum comes when it is dropped.
pub(crate) fn handler(mut probe: impl Probe) -> (impl Probe, mpsc::Receiver<Checksum>) {
    let (mut sums, (mut checksum, result)) =
        (KeyedSum::default(), Parting::new(Checksum::default()));
    let handle = move |event: &Row| {
        probe(event);
        sums.on_event(*event, |row| checksum.content().add(row));
    };
    (handle, result)
}

fn throughput<H: Handoff>(n: u64) -> Result<Run> {
    let mut engine = H::start(|_: &Row| {})?;
    Run::timed(n, || {
        (0..n).try_for_each(|index| engine.send(event::<KEYED_SUM_KEYS>(index)))?;
        engine.finish()
    })
}

/// At full size: 1 s idle, 100,000 events in 10 s, and 2,000,000 in 2 s.
fn latency<H: Handoff>(n: u64) -> Result<Run> {
    let idle = idle_cpu_percent::<H>(Duration::from_micros(n.div_ceil(2)))?;
    let (slow, _) = paced::<H>(n.div_ceil(20), Duration::from_micros(100))?;
    let (fast, checksum) = paced::<H>(n, Duration::from_micros(1))?;
    let figures = [idle].into_iter().chain(slow).chain(fast);
    let extras = FIGURES.map(str::to_owned).into_iter().zip(figures).collect();
    Ok(Run { ns_per_event: f64::NAN, checksum, extras })
}

/// The whole process's use of one core, while the engine waits for its second event.
fn idle_cpu_percent<H: Handoff>(period: Duration) -> Result<f64> {
    let mut engine = H::start(|_: &Row| {})?;
    engine.send(event::<KEYED_SUM_KEYS>(0))?;
    thread::sleep(period / 10);
    let (wall, cpu) = (Instant::now(), ProcessTime::try_now()?);
    thread::sleep(period);
    let percent = 100.0 * cpu.try_elapsed()?.div_duration_f64(wall.elapsed());
    engine.finish().map(|_| percent)
}

/// Sends an event every `spacing`. Its latency counts from when it was due, not from when it was
/// sent, so a stall is charged to every event that it delays.
fn paced<H: Handoff>(n: u64, spacing: Duration) -> Result<([f64; 3], Checksum)> {
    // Filled now, so that no page is first touched on the clock.
    let (mut samples, latencies) = Parting::new(vec![i64::MAX; n as usize]);
    let (origin, mut seen) = (Instant::now(), 0);
    let now = move || origin.elapsed().as_nanos() as i64;
    let mut engine = H::start(move |event: &Row| {
        samples.content()[seen] = now() - event.time;
        seen += 1;
    })?;
    let mut due = now() + START_UP.as_nanos() as i64;
    for index in 0..n {
        due += spacing.as_nanos() as i64;
        while now() < due {
            hint::spin_loop();
        }
        // The sum ignores an event's time, which is free to carry this.
        engine.send(Row { time: due, ..event::<KEYED_SUM_KEYS>(index) })?;
    }
    let checksum = engine.finish()?;
    ensure!(checksum.outputs == n, "{} of {n} events arrived", checksum.outputs);
    Ok((percentiles(latencies.recv()?), checksum))
}

/// p50, p99 and p99.99 by nearest rank, in microseconds.
pub(crate) fn percentiles(mut nanos: Vec<i64>) -> [f64; 3] {
    nanos.sort_unstable();
    [5000, 9900, 9999].map(|share| nanos[(nanos.len() * share).div_ceil(10_000) - 1] as f64 / 1e3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let nanos = (1..=20_000).rev().map(|micros| micros * 1000).collect();
        assert_eq!(percentiles(nanos), [10_000.0, 19_800.0, 19_998.0]);
    }
}
