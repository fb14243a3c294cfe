//! How many records an exchange's sender hands over at once.

use std::time::Duration;

/// About how long the records of one handover may take to make.
const PERIOD: Duration = Duration::from_micros(100);

/// Longer handovers are no faster.
const MOST: usize = 512;

/// Grows while records come fast, and falls to none when they are costly. A turn of those is long, and
/// the tasks that they go to would sit idle through it.
#[derive(Default)]
pub(super) struct Pace {
    /// How many records may be kept back for each lane.
    pub(super) most: usize,
    last: Duration,
}

impl Pace {
    /// Notes that records have been handed over.
    pub(super) fn note_handover(&mut self, now: Duration) {
        let took = now.saturating_sub(std::mem::replace(&mut self.last, now));
        self.most = match took.as_micros() / PERIOD.as_micros() {
            0 => (2 * self.most + 1).min(MOST),
            periods => (self.most as u128 / (periods + 1)) as usize,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cheap_records_are_kept_back_and_costly_ones_are_not() {
        let (mut pace, mut now) = (Pace::default(), Duration::ZERO);
        let mut settle = |cost: Duration| {
            for _ in 0..12 {
                now += cost * (pace.most as u32 + 1);
                pace.note_handover(now);
            }
            pace.most
        };
        let [cheap, costly] = [Duration::from_nanos(20), Duration::from_millis(1)];
        assert_eq!([costly, cheap, costly].map(&mut settle), [0, MOST, 0]);
    }
}
