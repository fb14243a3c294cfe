//! `few-changes` and `restore`: what one checkpoint and one restore cost, with no other load.

use std::fs;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use postroom::inspect::SavepointBuilder;
use postroom::{Checkpoints, EventTime, Handle, InputSender, Stream};

use super::stopwatch::{folder, millis};
use crate::accounts::{Account, Accounts};
use crate::checksum::Checksum;
use crate::events::{Row, event_among, one_key_in_a_hundred, prefill};
use crate::memory::with_peak_mib;
use crate::operators::Job;
use crate::run::Run;
use crate::workload::{EVENTS_AFTER_RESTORE, STATE_MEMORY};

/// A task that keeps accounts, and takes a checkpoint only when it is asked to.
struct Bank {
    handle: Handle,
    input: InputSender<Row>,
    checksums: mpsc::Receiver<Checksum>,
}

impl Bank {
    /// `batches` says how many events each [`run`](Self::run) will have.
    fn spawn(dir: &Path, budget: Option<usize>, batches: Vec<u64>) -> Result<Self> {
        let ((input, events), (done, checksums)) = (postroom::input(4096), mpsc::channel());
        let (mut batches, mut checksum) = (batches.into_iter().peekable(), Checksum::default());
        let fold = move |row| {
            checksum.add(row);
            if batches.next_if_eq(&checksum.outputs).is_some() {
                done.send(std::mem::take(&mut checksum))?;
            }
            Ok(())
        };
        let checkpoints = Checkpoints::in_dir(dir).every(Duration::MAX);
        let handle = postroom::spawn("bank", move || {
            let accounts = Accounts::apply(Stream::from_inputs([events], EventTime::given()));
            let pipeline = accounts.for_each("checksum", fold).checkpoints(checkpoints);
            budget.into_iter().fold(pipeline, |it, bytes| it.state_memory(bytes)).build()
        })?;
        Ok(Self { handle, input, checksums })
    }

    /// Returns once the last event has had its output.
    fn run(&self, events: impl Iterator<Item = Row>) -> Result<Checksum> {
        if let Some(checksum) = self.input.send_all(events).ok().and(self.checksums.recv().ok()) {
            return Ok(checksum);
        }
        self.handle.join()?;
        bail!("the task ended early")
    }

    /// Takes a checkpoint, and returns how long that took and how many bytes it wrote.
    fn checkpoint(&self) -> Result<(Duration, u64)> {
        let start = Instant::now();
        let id = self.handle.checkpoint().wait()?;
        let elapsed = start.elapsed();
        // The status follows the reply by the rest of a turn.
        loop {
            match self.handle.status().checkpoints.and_then(|it| it.last) {
                Some(last) if last.id == id => return Ok((elapsed, last.written)),
                _ => std::thread::yield_now(),
            }
        }
    }
}

impl Drop for Bank {
    fn drop(&mut self) {
        self.handle.cancel();
        drop(self.handle.join());
    }
}

pub(super) fn few_changes(keys: u64) -> Result<Run> {
    let (dir, changed) = (folder()?, one_key_in_a_hundred(keys).count() as u64);
    let bank = Bank::spawn(dir.path(), None, vec![keys, changed])?;
    bank.run(prefill(keys))?;
    let (full_time, full_bytes) = bank.checkpoint()?;
    let checksum = bank.run(one_key_in_a_hundred(keys))?;
    let (time, bytes) = bank.checkpoint()?;
    Ok(Run::new(time, changed, checksum).with([
        ("full_checkpoint_bytes", Some(full_bytes as f64)),
        ("full_checkpoint_ms", Some(millis(full_time))),
        ("checkpoint_bytes", Some(bytes as f64)),
        ("checkpoint_ms", Some(millis(time))),
        ("percent_of_full_bytes", Some(100.0 * bytes as f64 / full_bytes as f64)),
        ("percent_of_full_time", Some(100.0 * time.div_duration_f64(full_time))),
    ]))
}

/// Writes a full checkpoint with no task, whose memory would stay with the process.
fn write_checkpoint(dir: &Path, keys: u64) -> Result<u64> {
    let accounts = (0..keys).map(|key| (key, Account::filled(key)));
    let saved = SavepointBuilder::new().keyed(Accounts::NAME, accounts).save_in_dir(dir, "all")?;
    // A run that starts from a savepoint also copies it.
    for ending in ["data", "manifest"] {
        let checkpoint = format!("checkpoint-{:010}.{ending}", saved.id().get());
        fs::rename(dir.join(format!("savepoint-all.{ending}")), dir.join(checkpoint))?;
    }
    Ok(saved.size())
}

pub(super) fn restore(keys: u64) -> Result<Run> {
    let dir = folder()?;
    let bytes = write_checkpoint(dir.path(), keys)?;
    let (restored, peak) = with_peak_mib(|| -> Result<_> {
        let start = Instant::now();
        let bank = Bank::spawn(dir.path(), Some(STATE_MEMORY), vec![EVENTS_AFTER_RESTORE])?;
        let checksum = bank.run((0..EVENTS_AFTER_RESTORE).map(|it| event_among(keys, it)))?;
        Ok((start.elapsed(), checksum))
    });
    let (elapsed, checksum) = restored?;
    Ok(Run::new(elapsed, keys, checksum).with([
        ("keys", Some(keys as f64)),
        ("checkpoint_bytes", Some(bytes as f64)),
        ("restore_ms", Some(millis(elapsed))),
        ("peak_rss_mib", peak),
    ]))
}
