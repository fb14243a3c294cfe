//! Lets the records that a key keeps go as event time passes.
//!
//! A key has one timer, which is never after its next record is due. Timers fire in order of time,
//! and so the results of all keys come in that order too.

use std::task::{Poll, ready};

use postroom_mailbox::{BoxError, Timestamp};

use super::by_time::{ByTime, Place, Sides};
use crate::operator::Context;
use crate::state::{Due, Key, Namespace, Table, Timer};

pub(super) type Record<R> = <<R as Release>::Sides as Sides>::Record;

/// When each record goes, and what it gives then.
pub(crate) trait Release {
    type Sides: Sides;
    type Out;

    /// The step, as a snapshot names it.
    const KIND: &'static str;
    /// Whether its right side is a table's updates.
    const IS_TABLE: bool = false;

    /// Whether a late record is kept all the same, since later results depend on it.
    ///
    /// # Errors
    /// If they would be wrong either way.
    fn keeps_late(
        &self,
        _: &Record<Self>,
        _: Option<&ByTime<Self::Sides>>,
        _watermark: Timestamp,
    ) -> Result<bool, BoxError> {
        Ok(false)
    }

    /// When the next record is due if no other comes, and its place.
    fn next(&self, kept: &ByTime<Self::Sides>) -> Option<(Timestamp, Place)>;

    /// Takes the record that was at `place`, with those that are still kept.
    fn release(
        &mut self,
        record: Record<Self>,
        place: Place,
        kept: &ByTime<Self::Sides>,
    ) -> Option<Self::Out>;
}

/// Releases the records that are due at a timer, and stamps their results with its time.
///
/// The timer stays set through a pause, so that the order of results does not depend on pauses.
#[inline]
pub(super) fn release_due<K: Key, N: Namespace, R: Release, Out>(
    rule: &mut R,
    table: &mut Table<K, N, ByTime<R::Sides>>,
    due: Due,
    wrap: impl Fn(R::Out) -> Out,
    cx: &mut Context<'_, Out>,
) -> Poll<Result<(), BoxError>> {
    let now = due.timer.time();
    let next = ready!(table.change(due.slot, |state| {
        let Some(kept) = state.get_mut() else { return Poll::Ready(None) };
        // The timer was given room for one. To ask again could starve it while mail keeps coming.
        let mut is_first = true;
        let next = loop {
            let place = match rule.next(kept) {
                Some((time, place)) if time <= now => place,
                next => break next.map(|(time, _)| time),
            };
            if !std::mem::take(&mut is_first) && !cx.has_room() {
                return Poll::Pending;
            }
            if let Some(result) = rule.release(kept.take(place), place, kept) {
                cx.emit_at(wrap(result), now);
            }
        };
        match kept.0.len() {
            0 => drop(state.clear()),
            // A table's row outlives the burst of records that waited for it.
            _ => kept.0.trim(),
        }
        Poll::Ready(next)
    }));
    table
        .fire(due, |_, _, state| next.into_iter().for_each(|it| state.set_timer(Timer::event(it))));
    Poll::Ready(Ok(()))
}
