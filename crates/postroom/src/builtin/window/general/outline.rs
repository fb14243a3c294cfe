//! What is known of a key's windows apart from their accumulators, and the rules that change it.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use postroom_mailbox::Timestamp;
use serde::{Deserialize, Serialize};

use crate::builtin::window::Window;
use crate::builtin::window::parts::Outlines;
use crate::builtin::window::update::Timing;

pub(super) const MILLISECOND: Duration = Duration::from_millis(1);

/// Its fields are stored in this order. A window goes by its last millisecond.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outline {
    /// In order of their starts.
    pub(super) parts: VecDeque<Part>,
    /// At or before the next time that a window fires or a part expires.
    pub(super) timer: Option<Timestamp>,
    pub(super) early: Option<Early>,

    // The rest is not for sessions.
    /// The next window to fire on time, which may end after time does.
    pub(super) next: Option<i128>,
    /// The windows from one time to another are to fire again, for a late record.
    pub(super) again: Option<(Timestamp, Timestamp)>,
    /// How many empty windows have fired in a row.
    pub(super) empties: u32,
}

/// Records that share an accumulator.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Part {
    /// The time of its earliest record.
    pub(super) start: Timestamp,
    /// The time of its latest record, in a session.
    pub(super) newest: Timestamp,
    /// The last millisecond of its pane, or of its records' gaps.
    pub(super) last: Timestamp,
    pub(super) status: Status,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    /// It has a record that is in no early result.
    Changed,
    Shown,
    /// A session that is to fire for a late record.
    Late,
    /// A session that is kept only for late records.
    Fired,
}

/// A round of early results.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Early {
    /// Its processing-time timer.
    pub(super) at: Timestamp,
    /// How far through the key's windows it has come.
    pub(super) from: Timestamp,
}

impl Outlines for Outline {
    const SHAPE: &str = "windows<";

    fn parts(&self) -> usize {
        self.parts.len()
    }
}

impl Outline {
    pub(super) fn wake_by(&mut self, time: Timestamp) {
        self.timer = Some(self.timer.map_or(time, |timer| timer.min(time)));
    }
}

/// The accumulators of a key's parts, which a rule keeps in step with the outline.
pub(super) trait Values {
    fn insert_empty(&mut self, part: usize);
    /// Adds the record that has arrived.
    fn add_record(&mut self, part: usize);
    /// Merges the next part into this one, and removes it.
    fn merge_next(&mut self, part: usize);
    fn remove_first(&mut self);
}

#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) time: Timestamp,
    /// The record's own, if records have one.
    pub(super) gap: Duration,
    /// Its key's, or the least there is in processing time.
    pub(super) watermark: Timestamp,
}

/// A result to give.
pub(super) struct Firing {
    pub(super) window: Window,
    pub(super) last: Timestamp,
    pub(super) parts: Range<usize>,
    pub(super) timing: Timing,
}

/// Which windows a key's records form, and when those fire.
pub(super) trait Rule: Send + Sync {
    /// Whether a result may be merged from several parts.
    fn merges(&self) -> bool;

    /// Whether a record behind the watermark may belong to a window that has fired.
    fn may_have_missed(&self, outline: &Outline, arrival: Arrival) -> bool;

    /// Takes a record. Returns `false` if it is late.
    fn add(&self, outline: &mut Outline, values: &mut dyn Values, arrival: Arrival) -> bool;

    /// The first result that is due at `time`. No empty window starts after the time that the stream has `reached`.
    fn fire(
        &self,
        outline: &mut Outline,
        values: &mut dyn Values,
        time: Timestamp,
        reached: Timestamp,
    ) -> Option<Firing>;

    /// Removes the parts that have expired by `time`, and sets the timer unless the key is done with.
    fn tidy(&self, outline: &mut Outline, values: &mut dyn Values, time: Timestamp);

    /// The first open window `from` a place on that has changed, and the place after it.
    fn next_changed(
        &self,
        outline: &Outline,
        from: Timestamp,
    ) -> Option<(Firing, Option<Timestamp>)>;

    /// When the last window that has a record fires.
    fn last_firing(&self, outline: &Outline) -> Option<Timestamp>;

    /// The watermark to pass on once all that `watermark` makes due has fired.
    fn passed_on(&self, watermark: Timestamp) -> Timestamp {
        watermark
    }
}
