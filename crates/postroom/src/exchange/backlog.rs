//! Bounds the lanes of an exchange by the time that their reader takes to drain them.
//!
//! A barrier waits behind all that is queued, so a fixed length would suit either a fast reader or a
//! slow one. The lanes start short, because what has been queued cannot be taken back.

use std::time::Duration;

use postroom_mailbox::LaneControl;

/// About how long the reader may take to drain all its lanes.
const DRAIN_TIME: Duration = Duration::from_millis(50);

/// What the lanes may always hold together, so that a quiet exchange takes a few records at once.
const LEAST: f64 = 16.0;

/// The room that is earned by reading one element. It is small because a burst proves little: it may
/// only have filled the next lane, or a sink's batch.
const GROWTH: f64 = 0.125;

pub(super) struct Backlog {
    lanes: Vec<LaneControl>,
    /// How many elements the lanes may hold together.
    total: f64,
    /// Each lane's part of that. Parts are equal, since a longer lane gets more of the reader's time.
    bound: usize,
    last_read: Duration,
}

impl Backlog {
    /// Longer lanes gain a fast reader little, and cost memory for each pair of tasks.
    pub(super) const LONGEST_LANE: usize = 1024;

    pub(super) fn new(lanes: Vec<LaneControl>) -> Self {
        let mut backlog = Self { lanes, total: LEAST, bound: 0, last_read: Duration::ZERO };
        backlog.bound_lanes();
        backlog
    }

    /// Notes a read of so many elements, which has just ended.
    #[inline(never)]
    pub(super) fn note_read(&mut self, elements: u32, now: Duration) {
        let took = now.saturating_sub(std::mem::replace(&mut self.last_read, now));
        let elements = f64::from(elements);
        // At a steady rate this settles on the number of elements that are read in `DRAIN_TIME`.
        let recent = (self.total + elements) * DRAIN_TIME.div_duration_f64(DRAIN_TIME + took);
        let most = (Self::LONGEST_LANE * self.lanes.len()) as f64;
        self.total = recent.min(self.total + GROWTH * elements).clamp(LEAST, most);
        self.bound_lanes();
    }

    fn bound_lanes(&mut self) {
        let bound = (self.total as usize).div_ceil(self.lanes.len());
        if std::mem::replace(&mut self.bound, bound) != bound {
            self.lanes.iter().for_each(|lane| lane.set_bound(bound));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_follows_the_speed_of_its_reader_up_and_down() {
        let (sender, mut receiver) = postroom_mailbox::lane(Backlog::LONGEST_LANE);
        let (mut backlog, mut now) = (Backlog::new(vec![receiver.control()]), Duration::ZERO);
        let mut length_after = |reads, cost| {
            let mut length = 0;
            for _ in 0..reads {
                while sender.try_send(()).is_ok() {}
                length = receiver.drain().count() as u32;
                now += Duration::from_micros(cost) * length;
                backlog.note_read(length, now);
            }
            length
        };
        assert_eq!(length_after(1, 1), 16);
        assert_eq!(length_after(40, 1), 1024);
        assert!(length_after(2, 1000) < 100);
        assert_eq!(length_after(20, 1000), 50);
        assert_eq!(length_after(2, 1_000_000), 16);
    }
}
