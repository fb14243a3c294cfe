//! A table of keyed state, and the firing of its timers. Every keyed operator is built on this.
//!
//! Firing pauses between any two timers. Invariant: it is finished before the operator is ready
//! for another record, so results do not depend on where it paused.

use std::task::{Poll, ready};
use std::time::Duration;

use postroom_mailbox::{BoxError, Firing, Schedule, TimerId, Timestamp};

use crate::operator::{Context, TaskContext};
use crate::runtime::TimersAtEnd;
use crate::state::{
    AnyTable, Due, Key, KeyState, Namespace, RestoreContext, Runaway, Schema, SnapshotContext,
    StateError, Table, TimeDomain, Timer,
};

const FIRING: &str = "postroom.firing";

enum Ending {
    NotYet,
    /// Processing-time timers up to this are still to fire.
    Until(Timestamp),
    Over,
}

pub(crate) struct KeyedBackend<K, N, V> {
    pub(crate) table: Table<K, N, V>,
    /// Timers up to these times are due: processing time, then event time.
    due: [Option<Timestamp>; 2],
    /// The one timer of the operator that stands for all of its keys' processing-time timers.
    alarm: Option<(TimerId, Timestamp)>,
    ending: Ending,
    watermark: Timestamp,
    /// While a firing may never end.
    runaway: Option<Box<Runaway>>,
    /// The earliest timers when a firing last paused.
    paused_at: [Option<Timestamp>; 2],
}

impl<K: Key, N: Namespace, V: 'static> KeyedBackend<K, N, V> {
    pub(crate) fn new(schema: Schema<V>) -> Self {
        Self {
            table: Table::new(schema),
            due: [None; 2],
            alarm: None,
            ending: Ending::NotYet,
            watermark: Timestamp::MIN,
            runaway: None,
            paused_at: [None; 2],
        }
    }

    #[inline]
    pub(crate) fn on_watermark(&mut self, watermark: Timestamp) {
        self.watermark = watermark;
        self.look_for_due();
    }

    pub(crate) fn watermark(&self) -> Timestamp {
        self.watermark
    }

    /// Makes due the event-time timers that the watermark has reached.
    #[inline]
    pub(crate) fn look_for_due(&mut self) {
        let watermark = self.watermark;
        if self.table.earliest_timer(TimeDomain::Event).is_some_and(|time| time <= watermark) {
            self.due[1] = Some(watermark);
            self.table.set_needs_attention(true);
        }
    }

    /// Returns whether the timer was this store's.
    pub(crate) fn on_timer(&mut self, timer: &Firing<u64>) -> bool {
        let own = self.alarm.take_if(|(id, _)| *id == timer.id()).is_some();
        if own {
            self.fire_up_to(timer.time());
        }
        own
    }

    /// Makes due the processing-time timers that should fire although the input has ended. The
    /// owner must [`fire`](Self::fire) them, and keep its own `end_input` pending while this is.
    pub(crate) fn end_input(&mut self, cx: &mut TaskContext<'_>) -> Poll<()> {
        let fires_all = cx.rt.plan.timers_at_end == TimersAtEnd::FireAll;
        self.runaway.get_or_insert_default();
        self.end_input_at(cx, |table| match fires_all {
            true => Some(Timestamp::MAX),
            false => table.latest_timer(TimeDomain::Processing),
        })
    }

    /// Like [`end_input`](Self::end_input), for an owner whose timers set further ones. `latest`
    /// gives the processing time of the last that there will be.
    pub(crate) fn end_input_at(
        &mut self,
        cx: &mut TaskContext<'_>,
        latest: impl FnOnce(&Table<K, N, V>) -> Option<Timestamp>,
    ) -> Poll<()> {
        const TICK: Duration = Duration::from_millis(1);
        // The alarm stands for one millisecond at a time, and is about to be quiesced.
        let (choice, past) = (cx.rt.plan.timers_at_end, cx.now() - TICK);
        let last = match self.ending {
            Ending::Over => return Poll::Ready(()),
            Ending::Until(last) => last,
            Ending::NotYet if choice == TimersAtEnd::Drop => past,
            Ending::NotYet => latest(&self.table).unwrap_or(past),
        };
        if choice == TimersAtEnd::Wait && past < last {
            self.ending = Ending::Until(last);
            cx.wake_after(Duration::from_millis(last.as_millis().abs_diff(past.as_millis())));
            return Poll::Pending;
        }
        self.ending = Ending::Over;
        self.fire_up_to(last.max(past));
        // No watermark is left to come for the timers that were set after the final one.
        self.look_for_due();
        Poll::Ready(())
    }

    /// Makes the processing-time timers at or before `limit` due.
    fn fire_up_to(&mut self, limit: Timestamp) {
        self.due[0] = self.due[0].max(Some(limit));
        self.table.set_needs_attention(true);
    }

    /// Whether [`fire`](Self::fire) has anything to do. This is all that most records pay.
    #[inline(always)]
    pub(crate) fn needs_attention(&self) -> bool {
        self.table.needs_attention()
    }

    /// Whether a timer may be waiting to be [fired](Self::fire).
    pub(super) fn has_due(&self) -> bool {
        let mut due = [TimeDomain::Processing, TimeDomain::Event].into_iter().zip(self.due);
        due.any(|(domain, limit)| {
            self.table.earliest_timer(domain).is_some_and(|time| Some(time) <= limit)
        })
    }

    /// Fires the timers that are due, while there is room and `on_timer` stays ready.
    #[inline(always)]
    pub(crate) fn fire<Out>(
        &mut self,
        cx: &mut Context<'_, Out>,
        mut on_timer: impl FnMut(
            Timer,
            N,
            &mut KeyState<'_, K, V>,
            &mut Context<'_, Out>,
        ) -> Poll<Result<(), BoxError>>,
    ) -> Poll<Result<(), BoxError>> {
        loop {
            let mut runaway = self.runaway.take();
            let fired = self.drain(cx, |table, due, cx| {
                runaway.iter_mut().for_each(|it| it.before(table));
                let fired = table.fire(due, |timer, namespace, state| {
                    let timestamp = (timer.domain() == TimeDomain::Event).then_some(timer.time());
                    on_timer(timer, namespace, state, &mut cx.at(timestamp))
                });
                runaway.iter_mut().try_for_each(|it| it.after(table, due))?;
                fired
            });
            match fired {
                Poll::Pending => self.note_pause(runaway),
                Poll::Ready(Ok(()))
                    if runaway.is_some()
                        && self.has_more_at_end(runaway, cx.rt.plan.timers_at_end) =>
                {
                    continue;
                }
                Poll::Ready(_) => {}
            }
            return fired;
        }
    }

    /// Only a firing that has had to pause is watched, so that short ones pay nothing.
    #[inline(never)]
    fn note_pause(&mut self, runaway: Option<Box<Runaway>>) {
        let earliest =
            [TimeDomain::Processing, TimeDomain::Event].map(|it| self.table.earliest_timer(it));
        let is_stuck = std::mem::replace(&mut self.paused_at, earliest) == earliest;
        if is_stuck || self.watermark == Timestamp::MAX || !matches!(self.ending, Ending::NotYet) {
            self.runaway = Some(runaway.unwrap_or_default());
        }
    }

    /// The last timers of each domain may have set some in the other.
    #[inline(never)]
    fn has_more_at_end(&mut self, runaway: Option<Box<Runaway>>, choice: TimersAtEnd) -> bool {
        self.runaway = runaway.filter(|_| !matches!(self.ending, Ending::NotYet));
        let (Ending::Over, [_, event, processing]) = (&self.ending, self.table.counts()) else {
            return false;
        };
        self.due = [
            (choice == TimersAtEnd::FireAll && processing > 0).then_some(Timestamp::MAX),
            (self.watermark == Timestamp::MAX && event > 0).then_some(Timestamp::MAX),
        ];
        self.table.set_needs_attention(self.due != [None; 2]);
        self.needs_attention()
    }

    /// Like [`fire`](Self::fire), for a timer that needs more than its own entry. `on_due` must
    /// hand it to [`Table::fire`].
    #[inline(always)]
    pub(crate) fn drain<Out>(
        &mut self,
        cx: &mut Context<'_, Out>,
        mut on_due: impl FnMut(
            &mut Table<K, N, V>,
            Due,
            &mut Context<'_, Out>,
        ) -> Poll<Result<(), BoxError>>,
    ) -> Poll<Result<(), BoxError>> {
        self.table.check_keys()?;
        // Timers may be fired early, but state never expires early.
        let expired = self.due[0].map(|limit| limit.min(cx.now() - Duration::from_millis(1)));
        while let Some(limit) = expired.filter(|limit| self.table.has_expired(*limit)) {
            if !cx.has_room() {
                return Poll::Pending;
            }
            self.table.drop_expired(limit);
        }
        for (domain, due) in
            [TimeDomain::Processing, TimeDomain::Event].into_iter().zip(&mut self.due)
        {
            while let Some(next) = due.and_then(|limit| self.table.next_due(domain, limit)) {
                if !cx.has_room() {
                    return Poll::Pending;
                }
                ready!(on_due(&mut self.table, next, cx))?;
            }
            *due = None;
        }
        self.table.set_needs_attention(false);
        Poll::Ready(self.set_alarm(cx))
    }

    /// An earlier timer moves the alarm. A deletion does not, so it may ring for nothing.
    #[inline]
    pub(super) fn set_alarm<Out>(&mut self, cx: &mut Context<'_, Out>) -> Result<(), BoxError> {
        let Some(time) = self.table.earliest_timer(TimeDomain::Processing) else { return Ok(()) };
        if let Some((later, _)) = self.alarm.take_if(|(_, set_for)| time < *set_for) {
            cx.cancel_timer(later);
        }
        if self.alarm.is_none() {
            self.alarm = Some((cx.set_timer(Schedule::at(time), 0)?, time));
        }
        Ok(())
    }

    /// An unfinished firing of processing-time timers needs no saving: they are simply overdue.
    pub(crate) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), StateError> {
        self.due[1].map_or(Ok(()), |watermark| cx.save_reserved(FIRING, &watermark))
    }

    pub(crate) fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), StateError> {
        self.watermark = cx.watermark;
        self.due[1] = match cx.is_rescaled() {
            // The timers of a task that was further on wait for the others' watermark.
            true => (!cx.claim(FIRING).is_empty()).then_some(cx.watermark),
            false => cx.load(FIRING)?,
        };
        self.table.set_needs_attention(true);
        Ok(())
    }
}
