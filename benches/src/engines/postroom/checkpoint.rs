//! The `checkpoint` workload: three passes over the events, as Flink's peer makes, and a restore.

use std::path::Path;
use std::sync::mpsc;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use postroom::{EventTime, IterSource, Stream, Task};

use super::stopwatch::{Pass, Stopwatch, every_second, folder, millis};
use crate::events::{event_among, prefill};
use crate::memory::with_peak_mib;
use crate::operators::{Job, RunningSum};
use crate::run::Run;
use crate::workload::{Workload, checkpoint_keys};

fn build<const GAPS: bool>(n: u64, dir: Option<&Path>) -> Result<(Task, mpsc::Receiver<Pass>)> {
    let keys = checkpoint_keys(n);
    let rows =
        IterSource::new(prefill(keys).chain((0..n).map(move |index| event_among(keys, index))));
    let (sink, pass) = Stopwatch::<GAPS>::new(keys);
    let mut pipeline =
        RunningSum::apply(Stream::from_source(rows, EventTime::given())).sink("checksum", sink);
    if let Some(dir) = dir {
        pipeline = pipeline.checkpoints(every_second(dir));
    }
    Ok((pipeline.build()?, pass))
}

fn pass<const GAPS: bool>(n: u64, dir: Option<&Path>) -> Result<Pass> {
    let (task, pass) = build::<GAPS>(n, dir)?;
    task.run()?;
    Ok(pass.try_recv()?)
}

/// The time from building a task until it answers a query, whose answer is checked.
fn restore(n: u64, dir: &Path) -> Result<Duration> {
    let events = (0..n).map(|index| event_among(checkpoint_keys(n), index));
    let key = event_among(checkpoint_keys(n), n - 1).key;
    let expected: u64 = events.filter(|row| row.key == key).map(|row| row.value).sum();

    let start = Instant::now();
    let (mut task, _) = build::<false>(n, Some(dir))?;
    let sum = task.handle().keyed::<RunningSum>("sum")?.query(key, |sum| sum.copied());
    task.step(Waker::noop())?;
    let elapsed = start.elapsed();
    ensure!(sum.wait()? == Some(expected), "the restored sum of key {key} is wrong");
    Ok(elapsed)
}

pub(super) fn run(n: u64) -> Result<Run> {
    let (dir, gap_dir) = (folder()?, folder()?);

    let (without, peak_without) = with_peak_mib(|| pass::<false>(n, None));
    let (with, peak_with) = with_peak_mib(|| pass::<false>(n, Some(dir.path())));
    let (without, with, gaps) = (without?, with?, pass::<true>(n, Some(gap_dir.path()))?);
    ensure!(
        [without.checksum, gaps.checksum] == [with.checksum; 2],
        "the passes' checksums differ"
    );

    let missed = [with, gaps].iter().any(|pass| pass.checkpoints == 0);
    ensure!(
        !missed || n < Workload::Checkpoint.sizes()[0].n,
        "no whole checkpoint fell on the clock"
    );

    Ok(Run::new(with.elapsed, n, with.checksum).with([
        ("events_per_s_without", Some(without.rate(n))),
        ("events_per_s_with", Some(with.rate(n))),
        ("checkpoints", Some(with.checkpoints.into())),
        ("mean_checkpoint_ms", with.time_in_checkpoints.checked_div(with.checkpoints).map(millis)),
        ("max_gap_ms", Some(millis(gaps.longest_gap))),
        ("gap_pass_checkpoints", Some(gaps.checkpoints.into())),
        ("restore_ms", Some(millis(restore(n, dir.path())?))),
        ("peak_rss_mib", peak_with),
        ("peak_rss_without_mib", peak_without),
    ]))
}
