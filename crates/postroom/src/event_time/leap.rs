//! Tells a wild timestamp from a stream that has really moved on.
//!
//! A leap is a timestamp far ahead of all before it, and counts only once later records confirm it.
//! Waiting on a true leap delays the watermark by a few records, while accepting a false one makes
//! every later record late. No clock is read, so a replay makes the same choices.

use std::time::Duration;

use postroom_mailbox::Timestamp;
use serde::{Deserialize, Serialize};

const FEW_DAYS: Duration = Duration::from_secs(8 * 86_400);
const YEAR: Duration = Duration::from_secs(365 * 86_400);
const YEAR_2100: Timestamp = Timestamp::from_millis(4_102_444_800_000);

/// The records of one input that have leapt ahead, and are neither confirmed nor refuted yet.
/// The names of its fields are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Leap {
    /// The least timestamp of those records. `None` if no leap is pending.
    least: Option<Timestamp>,
    records: u64,
    /// The evidence for the leap: 1 for each record ahead, less 2 for each later one behind.
    support: u32,
    /// Whether the last leap was false, in which case the next needs more support.
    was_misled: bool,
}

impl Leap {
    pub(super) fn is_pending(&self) -> bool {
        self.least.is_some()
    }

    /// Takes a timestamp, and raises `greatest` as far as is confirmed. `reached` is how far other
    /// inputs have brought time. Returns how many records have turned out to be wild.
    pub(super) fn observe(
        &mut self,
        time: Timestamp,
        greatest: &mut Timestamp,
        reached: Timestamp,
        max_leap: Duration,
    ) -> u64 {
        let known = Some(reached.max(*greatest)).filter(|it| *it > Timestamp::MIN);
        if time <= known.unwrap_or(Timestamp::from_millis(0)) + max_leap {
            let goes_on = std::mem::replace(greatest, time.max(*greatest)) < time;
            self.support = if goes_on { 0 } else { self.support.saturating_sub(2) };
            if self.is_pending() && self.support == 0 {
                return std::mem::replace(self, Self { was_misled: true, ..Self::default() })
                    .records;
            }
            return 0;
        }
        let least = *self.least.insert(self.least.map_or(time, |least| least.min(time)));
        self.records += 1;
        // A date past 2100 often stands for "never", so it is no evidence for an earlier one.
        self.support += u32::from(time <= YEAR_2100 || least > YEAR_2100);
        let is_far = known.map(|known| least > known + YEAR);
        let needed = match is_far {
            None | Some(true) if least > YEAR_2100 => 10_000,
            _ if is_far == Some(true) || self.was_misled => 100,
            _ if known.is_some_and(|known| least > known + FEW_DAYS) => 10,
            _ => 2,
        };
        if self.support < needed {
            return 0;
        }
        (*self, *greatest) = (Self::default(), least);
        self.observe(time, greatest, reached, max_leap)
    }

    /// The pending leap's time, if it is plausible, for a stream too quiet to confirm it.
    pub(super) fn best_guess(&self) -> Option<Timestamp> {
        self.least.filter(|least| *least <= YEAR_2100)
    }
}
