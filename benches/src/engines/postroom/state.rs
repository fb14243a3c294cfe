//! `struct-state` and `large-state`: events a second beside a checkpoint each second.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use postroom::status::CheckpointStatus;
use postroom::{EventTime, IterSource, Stream, Task};

use super::stopwatch::{Pass, Stopwatch, every_second, folder, millis};
use crate::accounts::Accounts;
use crate::events::{event_among, prefill};
use crate::memory::peak_mib;
use crate::operators::Job;
use crate::run::{Run, median};
use crate::workload::{STATE_MEMORY, large_state_keys, struct_state_keys};

/// How often the status is read, for the figures of each checkpoint.
const SAMPLING: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
enum Setting {
    NoCheckpoints,
    Checkpoints,
    CheckpointsAndBudget,
}

/// Also returns the checkpoints that began and completed on the clock.
fn pass<const GAPS: bool>(
    n: u64,
    keys: u64,
    setting: Setting,
) -> Result<(Pass, Vec<CheckpointStatus>)> {
    let rows = prefill(keys).chain((0..n).map(move |index| event_among(keys, index)));
    let ((sink, result), dir) = (Stopwatch::<GAPS>::new(keys), folder()?);
    let events = Stream::from_source(IterSource::new(rows), EventTime::given());
    let mut pipeline = Accounts::apply(events).sink("checksum", sink);
    if setting != Setting::NoCheckpoints {
        pipeline = pipeline.checkpoints(every_second(dir.path()));
    }
    if setting == Setting::CheckpointsAndBudget {
        pipeline = pipeline.state_memory(STATE_MEMORY);
    }
    // The thread that reads the status could be the cause of a gap.
    let mut seen = run(pipeline.build()?, if GAPS { Duration::MAX } else { SAMPLING })?;
    let pass = result.try_recv()?;
    seen.retain(|it| pass.has_checkpoint(it.id));
    Ok((pass, seen))
}

/// Runs a task, and returns the checkpoints that its status showed at each `interval`.
fn run(task: Task, interval: Duration) -> Result<Vec<CheckpointStatus>> {
    let (handle, (running, ended)) = (task.handle(), mpsc::channel::<()>());
    let sampler = thread::spawn(move || {
        let mut seen = BTreeMap::new();
        while ended.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            seen.extend(handle.status().checkpoints.and_then(|it| it.last).map(|it| (it.id, it)));
        }
        seen.into_values().collect()
    });
    task.run()?;
    drop(running);
    Ok(sampler.join().expect("reading a status does not panic"))
}

/// The figures of a pass with checkpoints, as Flink's peer names them.
fn report(n: u64, (pass, checkpoints): &(Pass, Vec<CheckpointStatus>)) -> Run {
    let typical = |figure: fn(&CheckpointStatus) -> f64| {
        (!checkpoints.is_empty()).then(|| median(checkpoints.iter().map(figure)))
    };
    Run::new(pass.elapsed, n, pass.checksum).with([
        ("events_per_s_with", Some(pass.rate(n))),
        ("checkpoints", Some(pass.checkpoints.into())),
        ("checkpoint_ms", typical(|it| millis(it.reserve + it.capture + it.write + it.publish))),
        ("checkpoint_sync_ms", typical(|it| millis(it.capture))),
        ("checkpoint_bytes", typical(|it| it.written as f64)),
    ])
}

pub(super) fn in_memory(n: u64) -> Result<Run> {
    let keys = struct_state_keys(n);
    let (without, _) = pass::<false>(n, keys, Setting::NoCheckpoints)?;
    let with = pass::<false>(n, keys, Setting::Checkpoints)?;
    let (gaps, _) = pass::<true>(n, keys, Setting::Checkpoints)?;
    ensure!(
        [without.checksum, gaps.checksum] == [with.0.checksum; 2],
        "the passes' checksums differ"
    );
    Ok(report(n, &with).with([
        ("events_per_s_without", Some(without.rate(n))),
        ("max_gap_ms", Some(millis(gaps.longest_gap))),
        ("gap_pass_checkpoints", Some(gaps.checkpoints.into())),
    ]))
}

pub(super) fn on_disk(n: u64) -> Result<Run> {
    let with = pass::<false>(n, large_state_keys(n), Setting::CheckpointsAndBudget)?;
    Ok(report(n, &with).with([("peak_rss_mib", peak_mib())]))
}
