//! Notices a worker that has blocked. The leader cannot: it is a worker itself, and times only checkpoints.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The most that one look counts for, so that a process that was frozen does not blame its workers.
const LONGEST_GAP: Duration = Duration::from_millis(250);

const RESTING: u8 = 0;
const STEPPED: u8 = 1;
/// It is still in the step that the watchdog saw last.
const SEEN: u8 = 2;
const LEFT: u8 = 3;

/// What one worker is doing. It is written for each record, so it shares no cache line.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Pulse {
    state: AtomicU8,
    /// Those of its chains. One step, such as a watermark, may set off any number of records.
    counts: OnceLock<Vec<Count>>,
}

type Count = Box<dyn Fn() -> u64 + Send + Sync>;

impl Pulse {
    pub(crate) fn watch(&self, counts: impl FnOnce() -> Vec<Count>) {
        self.counts.get_or_init(counts);
    }

    fn records(&self) -> u64 {
        self.counts.get().into_iter().flatten().map(|count| count()).sum()
    }

    /// It begins something that may block.
    #[inline]
    pub(crate) fn step(&self) {
        self.state.store(STEPPED, Ordering::Relaxed);
    }

    pub(crate) fn rest(&self) {
        self.state.store(RESTING, Ordering::Relaxed);
    }

    /// It has dropped its chains.
    pub(crate) fn leave(&self) {
        self.state.store(LEFT, Ordering::Release);
    }
}

/// Watches the workers of one process, which it counts from zero.
pub(crate) struct Watchdog {
    timeout: Duration,
    /// Each with how long it has been in one step, and its count of records at the last look.
    workers: Vec<(Arc<Pulse>, Duration, u64)>,
}

impl Watchdog {
    pub(crate) fn new(workers: usize, timeout: Duration) -> Self {
        Self { timeout, workers: (0..workers).map(|_| Default::default()).collect() }
    }

    pub(crate) fn pulses(&self) -> Vec<Arc<Pulse>> {
        self.workers.iter().map(|(pulse, ..)| Arc::clone(pulse)).collect()
    }

    /// `gap` is the time since the last look. Returns a worker that is stuck.
    pub(crate) fn look(&mut self, gap: Duration) -> Option<usize> {
        for (pulse, blocked, records) in &mut self.workers {
            let seen =
                pulse.state.compare_exchange(STEPPED, SEEN, Ordering::Relaxed, Ordering::Relaxed);
            let has_moved = std::mem::replace(records, pulse.records()) != *records;
            *blocked = if seen == Err(SEEN) && !has_moved {
                *blocked + gap.min(LONGEST_GAP)
            } else {
                Duration::ZERO
            };
        }
        self.workers.iter().position(|(_, blocked, _)| *blocked > self.timeout)
    }

    /// Whether no worker is worth waiting for.
    pub(crate) fn are_all_stuck_or_gone(&self) -> bool {
        let has_left = |pulse: &Pulse| pulse.state.load(Ordering::Acquire) == LEFT;
        self.workers.iter().all(|(pulse, blocked, _)| *blocked > self.timeout || has_left(pulse))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_time_in_one_step_counts_and_hardly_any_of_a_freeze() {
        let mut watchdog = Watchdog::new(2, LONGEST_GAP * 2);
        let pulse = watchdog.pulses().remove(1);
        let mut looks = || [(); 3].map(|()| watchdog.look(Duration::from_secs(3600)));
        for change in [Pulse::step, Pulse::step, Pulse::rest, Pulse::step] {
            change(&pulse);
            assert_eq!(looks(), [None; 3]);
        }
        assert_eq!(looks(), [Some(1); 3]);
    }
}
