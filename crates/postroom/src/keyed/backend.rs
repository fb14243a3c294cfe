//! A table of keyed state, and the firing of its timers. Every operator with keys is built on this.
//!
//! Firing pauses between any two timers. Invariant: it is finished before the operator is ready
//! for another record, so results do not depend on where it paused.

use std::task::{Poll, ready};
use std::time::Duration;

use postroom_mailbox::{BoxError, Clock, Firing, Schedule, TimerId, Timestamp};

use crate::checkpoint::CheckpointId;
use crate::operator::{AnyBackend, Context, LentTable, TaskContext};
use crate::runtime::{Flow, RUNTIME_TAG, Settings, TimersAtEnd, UsageError};
use crate::state::{
    Counts, Due, Footprint, Key, KeySelector, KeyState, Miss, Namespace, RestoreContext, Runaway,
    Schema, Slot, SnapshotContext, StateError, Table, TimeDomain, Timer, Ttl, Upkeep,
};

const FIRING: &str = "postroom.firing";

enum Ending {
    NotYet,
    /// Processing-time timers up to this are still to fire.
    Until(Timestamp),
    Over,
}

/// How to find a record's key, and its slot if a run has guessed that.
pub(crate) type Lookup<'a, S> = (&'a S, Option<Slot>);

type LastTimer<N, V> = Box<dyn Fn(N, &V) -> Option<Timestamp> + Send + Sync>;

pub(crate) struct KeyedBackend<K, N, V> {
    pub(crate) table: Table<K, N, V>,
    /// The time to live that restored state is fitted to when the operator opens.
    pub(super) time_to_live: Option<Duration>,
    /// The operator's name, if its checkpoints can build on earlier ones.
    stored_as: Option<String>,
    /// Set when the runtime opens it.
    clock: Option<Clock>,
    /// Timers up to these times are due: processing time, then event time.
    due: [Option<Timestamp>; 2],
    /// The one timer of the operator that stands for all of its keys' processing-time timers.
    alarm: Option<(TimerId, Timestamp)>,
    ending: Ending,
    last_timer: Option<LastTimer<N, V>>,
    watermark: Timestamp,
    /// Watches a firing that might never end.
    runaway: Option<Box<Runaway>>,
    /// The earliest timers when a firing last paused.
    paused_at: [Option<Timestamp>; 2],
}

impl<K: Key, N: Namespace, V: 'static> KeyedBackend<K, N, V> {
    pub(crate) fn new(schema: Schema<V>) -> Self {
        Self {
            table: Table::new(schema),
            time_to_live: None,
            stored_as: None,
            clock: None,
            last_timer: None,
            due: [None; 2],
            alarm: None,
            ending: Ending::NotYet,
            watermark: Timestamp::MIN,
            runaway: None,
            paused_at: [None; 2],
        }
    }

    /// For an operator whose processing-time timers set further ones, but not for ever. `last`
    /// gives the time of the last that a value will have, which is how far the end of input goes.
    pub(crate) fn set_last_timer(
        &mut self,
        last: impl Fn(N, &V) -> Option<Timestamp> + Send + Sync + 'static,
    ) {
        self.last_timer = Some(Box::new(last));
    }

    #[inline(always)]
    pub(crate) fn lend(&mut self) -> LentTable<'_> {
        LentTable(self)
    }

    /// Fails unless the runtime knows of it, since its state would otherwise be in no snapshot.
    #[inline]
    pub(super) fn check_lent(&self) -> Result<(), UsageError> {
        if self.clock.is_some() { Ok(()) } else { Err(UsageError::TableNotLent) }
    }

    #[inline]
    pub(super) fn ttl(&self) -> Option<Ttl> {
        let clock = self.clock.as_ref()?;
        Ttl::new(self.time_to_live, || clock.now())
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
        let Ending::Over = self.ending else { return false };
        let Counts { event_timers, processing_timers, .. } = self.table.counts();
        self.due = [
            (choice == TimersAtEnd::FireAll && processing_timers > 0).then_some(Timestamp::MAX),
            (self.watermark == Timestamp::MAX && event_timers > 0).then_some(Timestamp::MAX),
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
        self.table.check()?;
        while self.table.is_over_budget() {
            if !cx.has_room() {
                return Poll::Pending;
            }
            self.table.evict_some()?;
        }
        // Timers may be fired early, but state never expires early.
        let expired = self.due[0].map(|limit| limit.min(cx.now() - Duration::from_millis(1)));
        while let Some(limit) = expired {
            match self.table.poll_expired(limit) {
                Poll::Ready(None) => break,
                _ if !cx.has_room() => return Poll::Pending,
                Poll::Ready(Some(slot)) => self.table.drop_expired(slot, limit),
                Poll::Pending => after_search(&mut self.table, &mut cx.rt.flow)?,
            }
        }
        for (domain, due) in
            [TimeDomain::Processing, TimeDomain::Event].into_iter().zip(&mut self.due)
        {
            while let Some(limit) = *due {
                match self.table.poll_due(domain, limit) {
                    Poll::Ready(None) => break,
                    _ if !cx.has_room() => return Poll::Pending,
                    Poll::Ready(Some(next)) => ready!(on_due(&mut self.table, next, cx))?,
                    Poll::Pending => after_search(&mut self.table, &mut cx.rt.flow)?,
                }
            }
            *due = None;
        }
        self.table.check()?;
        self.table.set_needs_attention(false);
        if self.table.is_sparse() {
            // The table shrinks in a turn, and the task may be about to sleep.
            cx.rt.flow.run_again();
        }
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
            self.alarm = Some((cx.set_timer(Schedule::at(time), RUNTIME_TAG)?, time));
        }
        Ok(())
    }
}

/// Follows a step that only looked for the next timer, and may have loaded its entry.
#[inline(never)]
fn after_search<K: Key, N: Namespace, V: 'static>(
    table: &mut Table<K, N, V>,
    flow: &mut Flow,
) -> Result<(), StateError> {
    flow.excuse_step();
    keep_budget(table)
}

/// Makes room for what a table has just loaded or inserted.
#[inline(never)]
pub(super) fn keep_budget<K: Key, N: Namespace, V: 'static>(
    table: &mut Table<K, N, V>,
) -> Result<(), StateError> {
    while table.is_over_budget() {
        table.evict_some()?;
    }
    table.check()
}

impl<K: Key, V: 'static> KeyedBackend<K, (), V> {
    /// Hands `item` to `visit` with the state of its key. Inside, the watermark is the key's own.
    ///
    /// The time to live is an argument so that it costs nothing where it is a constant `None`.
    #[inline(always)]
    pub(crate) fn access<T, Out, R>(
        &mut self,
        item: T,
        (selector, guess): Lookup<'_, impl KeySelector<T, Key = K>>,
        time_to_live: Option<Duration>,
        cx: &mut Context<'_, Out>,
        visit: impl FnOnce(T, &mut KeyState<'_, K, V>, &mut Context<'_, Out>) -> R,
    ) -> R {
        let ttl = Ttl::new(time_to_live, || cx.now());
        match self.table.confirm(guess, &item, selector, ()) {
            Ok(slot) => self.table.visit(
                slot,
                #[inline(always)]
                |state| {
                    state.with_ttl(
                        ttl,
                        true,
                        #[inline(always)]
                        |state| visit(item, state, cx),
                    )
                },
            ),
            // Nothing follows this call, so the record path keeps no value alive across it.
            Err(miss) => {
                std::hint::cold_path();
                self.access_missed(miss, item, selector, ttl, cx.at(cx.timestamp()), visit)
            }
        }
    }

    #[inline(never)]
    fn access_missed<T, Out, R>(
        &mut self,
        miss: Miss<K>,
        item: T,
        selector: &impl KeySelector<T, Key = K>,
        ttl: Option<Ttl>,
        mut cx: Context<'_, Out>,
        visit: impl FnOnce(T, &mut KeyState<'_, K, V>, &mut Context<'_, Out>) -> R,
    ) -> R {
        let own = self.table.has_key_watermarks().then(|| {
            let watermark = self.table.watermark_of(&item, selector, cx.watermark());
            cx.replace_watermark(watermark)
        });
        let slot = self.table.claim(miss, &item, selector, ());
        let result = self
            .table
            .visit(slot, |state| state.with_ttl(ttl, true, |state| visit(item, state, &mut cx)));
        own.into_iter().for_each(|own| _ = cx.replace_watermark(own));
        result
    }
}

impl<K: Key, N: Namespace, V: 'static> AnyBackend for KeyedBackend<K, N, V> {
    fn attach(&mut self, cx: &TaskContext<'_>) {
        let Settings { budget, key_groups, has_base, .. } = &cx.rt.settings;
        budget.iter().for_each(|budget| self.table.set_budget(budget, *key_groups));
        self.stored_as = has_base.as_ref().map(|_| cx.name().to_owned());
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.table.restore(cx, self.stored_as.as_deref() == Some(cx.saved_as))?;
        self.watermark = cx.watermark;
        self.due[1] = match cx.is_rescaled() {
            // The timers of a task that was further on wait for the others' watermark.
            true => (!cx.claim(FIRING).is_empty()).then_some(cx.watermark),
            false => cx.load(FIRING)?,
        };
        self.table.set_needs_attention(true);
        Ok(())
    }

    fn open(&mut self, cx: &TaskContext<'_>) -> Result<(), BoxError> {
        // The operator may have replaced its table while it was restored.
        self.attach(cx);
        self.clock = Some(cx.rt.settings.clock.clone());
        let go_on = || cx.rt.settings.check_cancel.iter().try_for_each(|check| check());
        self.table.adopt_ttl(self.ttl(), &go_on)?;
        let (plan, settings) = (&cx.rt.plan, &cx.rt.settings);
        if let Some(guard) = settings.key_guard.as_ref().filter(|_| plan.is_timed(cx.stage)) {
            self.table.set_guard(guard);
        }
        if settings.share.count() > 1 {
            if plan.follows_held_records(cx.stage) {
                return Err(UsageError::KeyedAfterAsyncCall.into());
            }
            // Each task has all the keys of a broadcast side.
            if plan.is_timed(cx.stage) {
                let groups = settings.key_groups;
                self.table.set_owned(groups, settings.share.key_groups(groups));
            }
        }
        Ok(())
    }

    #[inline]
    fn on_watermark(&mut self, watermark: Timestamp) {
        self.watermark = watermark;
        self.look_for_due();
    }

    fn on_timer(&mut self, timer: &Firing<u64>) -> bool {
        let own = self.alarm.take_if(|(id, _)| *id == timer.id()).is_some();
        if own {
            self.fire_up_to(timer.time());
        }
        own
    }

    fn end_input(&mut self, cx: &mut TaskContext<'_>) -> Poll<()> {
        self.runaway.get_or_insert_default();
        // The alarm covers only the earliest timer and is about to stop, so overdue ones fire here.
        let (choice, past) = (cx.rt.plan.timers_at_end, cx.now() - Duration::from_millis(1));
        let last = match (&self.ending, choice, &self.last_timer) {
            (Ending::Over, ..) => return Poll::Ready(()),
            (Ending::Until(last), ..) => *last,
            (_, TimersAtEnd::Drop, _) => past,
            (_, _, Some(last_timer)) => self.table.latest_by(last_timer).unwrap_or(past),
            (_, TimersAtEnd::FireAll, None) => Timestamp::MAX,
            _ => self.table.latest_timer(TimeDomain::Processing).unwrap_or(past),
        };
        if choice == TimersAtEnd::Wait && past < last {
            self.ending = Ending::Until(last);
            cx.wake_after(last.duration_since(past));
            return Poll::Pending;
        }
        self.ending = Ending::Over;
        self.fire_up_to(last.max(past));
        // No watermark is left to come for the timers that were set after the final one.
        self.look_for_due();
        Poll::Ready(())
    }

    #[inline]
    fn has_due(&self) -> bool {
        let mut due = [TimeDomain::Processing, TimeDomain::Event].into_iter().zip(self.due);
        self.needs_attention()
            && due.any(|(domain, limit)| {
                self.table.earliest_timer(domain).is_some_and(|time| Some(time) <= limit)
            })
    }

    fn begin_snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.check_lent()?;
        // An unfinished firing of processing-time timers needs no saving: they are simply overdue.
        self.due[1].map_or(Ok(()), |watermark| cx.save_reserved(FIRING, &watermark))?;
        Ok(self.table.begin_snapshot(cx)?)
    }

    fn sweep(&mut self, entries: u32, cx: &mut SnapshotContext<'_>) -> Poll<Result<(), BoxError>> {
        self.check_lent()?;
        self.table.sweep(entries, cx).map_err(Into::into)
    }

    fn abort_snapshot(&mut self) {
        self.table.abort_snapshot();
    }

    fn complete_snapshot(&mut self, id: CheckpointId) {
        self.table.complete_snapshot(id);
    }

    fn take_turn(&mut self, records: u64, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.table.weigh(records);
        while self.table.is_over_budget() && cx.rt.flow.take_fuel() {
            self.table.evict_some()?;
        }
        match self.table.shrink(cx.rt.flow.budget(), || cx.monotonic()) {
            Upkeep::Done => {}
            Upkeep::At(due) => cx.rt.wake_at(due),
            Upkeep::AtOnce => cx.rt.flow.run_again(),
        }
        Ok(self.table.check()?)
    }

    fn take_failure(&mut self) -> Option<StateError> {
        self.table.take_failure()
    }

    fn counts(&self) -> Counts {
        self.table.counts()
    }

    fn footprint(&self) -> Footprint {
        self.table.footprint()
    }
}
