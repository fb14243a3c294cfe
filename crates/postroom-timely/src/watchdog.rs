//! Notices a worker that has blocked. The leader cannot: it is a worker itself, and times only checkpoints.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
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
pub(crate) struct Pulse(AtomicU8);

impl Pulse {
    /// It begins something that may block.
    #[inline]
    pub(crate) fn step(&self) {
        self.0.store(STEPPED, Ordering::Relaxed);
    }

    pub(crate) fn rest(&self) {
        self.0.store(RESTING, Ordering::Relaxed);
    }

    /// It has dropped its chains.
    pub(crate) fn leave(&self) {
        self.0.store(LEFT, Ordering::Release);
    }
}

/// Watches the workers of one process, which it counts from zero.
pub(crate) struct Watchdog {
    timeout: Duration,
    /// Each with how long it has been in one step.
    workers: Vec<(Arc<Pulse>, Duration)>,
}

impl Watchdog {
    pub(crate) fn new(workers: usize, timeout: Duration) -> Self {
        Self { timeout, workers: (0..workers).map(|_| Default::default()).collect() }
    }

    pub(crate) fn pulses(&self) -> Vec<Arc<Pulse>> {
        self.workers.iter().map(|(pulse, _)| Arc::clone(pulse)).collect()
    }

    /// `gap` is the time since the last look. Returns a worker that is stuck.
    pub(crate) fn look(&mut self, gap: Duration) -> Option<usize> {
        for (pulse, blocked) in &mut self.workers {
            let seen =
                pulse.0.compare_exchange(STEPPED, SEEN, Ordering::Relaxed, Ordering::Relaxed);
            *blocked =
                if seen == Err(SEEN) { *blocked + gap.min(LONGEST_GAP) } else { Duration::ZERO };
        }
        self.workers.iter().position(|(_, blocked)| *blocked > self.timeout)
    }

    /// Whether no worker is worth waiting for.
    pub(crate) fn are_all_stuck_or_gone(&self) -> bool {
        let has_left = |pulse: &Pulse| pulse.0.load(Ordering::Acquire) == LEFT;
        self.workers.iter().all(|(pulse, blocked)| *blocked > self.timeout || has_left(pulse))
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
