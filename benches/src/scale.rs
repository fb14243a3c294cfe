//! `many-keys` and `many-timers`: time and memory as the state grows.
//!
//! The first events give each key its state, and the rest go to keys at random. The only watermark
//! is the last, so every key's timer is pending until then.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::checksum::Checksum;
use crate::events::{Row, event_among};
use crate::memory::anonymous_bytes;
use crate::run::Run;
use crate::workload::scale_events;

/// The moment between two phases. Reading the memory takes long, and belongs to neither.
struct Mark {
    arrived: Instant,
    bytes: Option<f64>,
    left: Instant,
}

/// The events, which leave a [`Mark`] before, between and after their two phases.
pub(crate) struct Phases {
    keys: u64,
    next: u64,
    /// The index that the next mark comes before.
    until: u64,
    marks: mpsc::Sender<Mark>,
}

impl Phases {
    /// Returns whether another phase follows.
    #[cold]
    fn mark(&mut self) -> bool {
        let mark = Mark { arrived: Instant::now(), bytes: anonymous_bytes(), left: Instant::now() };
        self.marks.send(mark).expect("the run outlives its engine");
        self.until = if self.next == 0 { self.keys } else { self.keys + scale_events(self.keys) };
        self.next < self.until
    }
}

impl Iterator for Phases {
    type Item = Row;

    #[inline]
    fn next(&mut self) -> Option<Row> {
        if self.next == self.until && !self.mark() {
            return None;
        }
        let (index, row) = (self.next, event_among(self.keys, self.next));
        self.next += 1;
        Some(if index < self.keys { Row { key: index, ..row } } else { row })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = (self.keys + scale_events(self.keys) - self.next) as usize;
        (left, Some(left))
    }
}

/// Measures `engine` over `keys` keys. Its time for each event is that of the second phase.
pub(crate) fn run(keys: u64, engine: impl FnOnce(Phases) -> Result<Checksum>) -> Result<Run> {
    let (sender, marks) = mpsc::channel();
    let checksum = engine(Phases { keys, next: 0, until: 0, marks: sender })?;
    let ended = Instant::now();
    let marks: Vec<_> = marks.try_iter().collect();
    let [empty, filled, updated] = marks.first_chunk().context("it did not read every event")?;

    let each = |time: Duration, count: u64| time.as_nanos() as f64 / count as f64;
    let growth = |mark: &Mark| Some((mark.bytes? - empty.bytes?) / keys as f64);
    let extras = [
        ("keys", Some(keys as f64)),
        ("add_ns_per_key", Some(each(filled.arrived - empty.left, keys))),
        ("end_ns_per_key", Some(each(ended - updated.left, keys))),
        ("bytes_per_key", growth(updated)),
    ];
    Ok(Run {
        ns_per_event: each(updated.arrived - filled.left, scale_events(keys)),
        checksum,
        extras: extras.into_iter().filter_map(|(name, it)| Some((name.to_owned(), it?))).collect(),
    })
}
