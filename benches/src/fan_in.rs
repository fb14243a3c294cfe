//! What the engines share of `fan-in`: eight threads that send to one queue.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::checksum::Checksum;
use crate::events::{Row, counted, event, share_of};
use crate::handoff::{Handoff, Parting, percentiles};
use crate::run::Run;
use crate::workload::KEYED_SUM_KEYS;

const SENDERS: usize = 8;

/// Events between two sleeps of a millisecond, which makes nearly a million a second in all. The
/// senders outnumber the cores, so they cannot keep a pace by spinning.
const BURST: u64 = 125;

pub(crate) trait FanIn: Handoff {
    /// Like [`Handoff::send`], for one of several threads.
    fn sender(&self) -> impl Fn(Row) -> Result<()> + Send;
}

/// Throughput, and then latency in two shorter passes, since reading the clock slows a sender.
pub(crate) fn run<F: FanIn>(n: u64) -> Result<Run> {
    let engine = F::start(|_: &Row| {})?;
    let mut run = Run::timed(n, || send_all(engine, n, |_| 0))?;
    for (pass, in_bursts) in [("flat_out", false), ("bursts", true)] {
        let names = ["p50", "p99", "p99.99"].map(|share| format!("{pass}_{share}_us"));
        run.extras.extend(names.into_iter().zip(latency::<F>(n.div_ceil(8), in_bursts)?));
    }
    Ok(run)
}

/// From just before an event is sent until the receiving thread has it.
fn latency<F: FanIn>(n: u64, in_bursts: bool) -> Result<[f64; 3]> {
    // Filled now, so that no page is first touched on the clock.
    let (mut samples, latencies) = Parting::new(vec![i64::MAX; n as usize]);
    let (origin, mut seen) = (Instant::now(), 0);
    let now = move || origin.elapsed().as_nanos() as i64;
    let engine = F::start(move |event: &Row| {
        samples.content()[seen] = now() - event.time;
        seen += 1;
    })?;
    send_all(engine, n, |index| {
        if in_bursts && index % BURST == 0 {
            thread::sleep(Duration::from_millis(1));
        }
        now()
    })?;
    Ok(percentiles(latencies.recv()?))
}

fn send_all(engine: impl FanIn, n: u64, time_of: impl Fn(u64) -> i64 + Sync) -> Result<Checksum> {
    let row = |index| Row { time: time_of(index), ..counted(event::<KEYED_SUM_KEYS>(index)) };
    thread::scope(|scope| {
        let senders: [_; SENDERS] = std::array::from_fn(|sender| {
            let send = engine.sender();
            scope.spawn(move || share_of(n, sender, SENDERS).map(row).try_for_each(send))
        });
        senders.into_iter().try_for_each(|it| it.join().expect("a sender does not panic"))
    })?;
    engine.finish()
}
