//! The operator that makes async calls, and emits their results in the order asked for.
//!
//! Invariant: a record is held, and is in every snapshot, until its result has been emitted. So a
//! barrier waits for no call, and a restore makes each call again.

use std::collections::BTreeMap;
use std::task::Poll;

use postroom_mailbox::{BoxError, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::in_flight::{Completed, InFlightCalls};
use super::settings::{AsyncCalls, FailedCall};
use crate::checkpoint::Barrier;
use crate::operator::{Context, Intake, Operator};
use crate::state::{RestoreContext, SnapshotContext};

const HELD: &str = "postroom.calls";

#[derive(Serialize, Deserialize)]
struct Held<T> {
    record: T,
    timestamp: Option<Timestamp>,
    /// The last watermark before the record. No later one may pass it.
    watermark: Timestamp,
}

pub(crate) struct AsyncOperator<T, M, F, U, Out> {
    settings: AsyncCalls,
    from_result: fn(U) -> Out,
    /// Turns a failed call into a record. If this is `None`, a failed call fails the task.
    from_failure: Option<fn(FailedCall<T>) -> Out>,
    make_call: M,
    /// The records that have no emitted result yet, numbered in order of arrival.
    held: BTreeMap<u64, Held<T>>,
    /// The numbers of the held records whose calls have not started.
    unstarted: std::ops::Range<u64>,
    in_flight: InFlightCalls<F>,
    /// The calls that have ended, in the order in which they may be emitted.
    completed: BTreeMap<(Timestamp, u64), Completed<U>>,
    /// How many calls have ended, which gives unordered results their order.
    completions: u64,
}

impl<T, M, F, U, E, Out> AsyncOperator<T, M, F, U, Out>
where
    M: FnMut(&T) -> F,
    F: Future<Output = Result<U, E>>,
    E: Into<BoxError>,
{
    pub(crate) fn new(
        settings: AsyncCalls,
        from_result: fn(U) -> Out,
        from_failure: Option<fn(FailedCall<T>) -> Out>,
        make_call: M,
    ) -> Self {
        Self {
            settings,
            from_result,
            from_failure,
            make_call,
            held: BTreeMap::new(),
            unstarted: 0..0,
            in_flight: InFlightCalls::new(settings),
            completed: BTreeMap::new(),
            completions: 0,
        }
    }

    fn hold(&mut self, held: Held<T>) {
        self.held.insert(self.unstarted.end, held);
        self.unstarted.end += 1;
    }

    /// Lets watermarks pass up to the first record that is still held.
    fn release_watermark(&self, cx: &mut Context<'_, Out>) {
        let first = self.held.values().next();
        cx.release_watermark(first.map_or(Timestamp::MAX, |held| held.watermark));
        cx.hold_idleness(first.is_some());
    }

    fn complete(&mut self, (id, result): Completed<U>) -> Result<(), BoxError> {
        let result = match result {
            Err(failed) if self.from_failure.is_none() => {
                return Err(FailedCall { is_fatal: true, ..failed }.into());
            }
            result => result,
        };
        self.completions += 1;
        let place = if self.settings.ordered { id } else { self.completions };
        self.completed.insert((self.held[&id].watermark, place), (id, result));
        Ok(())
    }

    /// Emits the results whose turn it is. Returns whether one is left waiting for room.
    fn emit_completed(&mut self, cx: &mut Context<'_, Out>) -> bool {
        while let Some((next, (first, held))) =
            self.completed.first_entry().zip(self.held.first_key_value())
            && next.key().0 == held.watermark
            && (!self.settings.ordered || next.get().0 == *first)
        {
            if !cx.has_room() {
                return true;
            }
            let (id, result) = next.remove();
            let Held { record, timestamp, .. } =
                self.held.remove(&id).expect("a record is held until it is emitted");
            cx.at(timestamp).emit(match (result, self.from_failure) {
                (Ok(result), _) => (self.from_result)(result),
                (Err(FailedCall { tries, timed_out, cause, is_fatal, .. }), Some(convert)) => {
                    convert(FailedCall { record, tries, timed_out, cause, is_fatal })
                }
                (Err(_), None) => unreachable!("the failed call has failed the task"),
            });
            self.release_watermark(cx);
        }
        false
    }

    /// Moves every call on as far as it can go. Returns whether a result waits for room.
    fn run(&mut self, cx: &mut Context<'_, Out>) -> Result<bool, BoxError> {
        let now = cx.monotonic();
        let completed = self.in_flight.advance(now, |id| (self.make_call)(&self.held[&id].record));
        completed.into_iter().try_for_each(|completed| self.complete(completed))?;
        let blocked = loop {
            let blocked = self.emit_completed(cx);
            let started = self.held.len() - (self.unstarted.end - self.unstarted.start) as usize;
            if started >= self.settings.capacity {
                break blocked;
            }
            let Some(id) = self.unstarted.next() else { break blocked };
            let future = (self.make_call)(&self.held[&id].record);
            self.in_flight
                .start(id, future, now, cx.waker())
                .map_or(Ok(()), |it| self.complete(it))?;
        };
        if let Some(due) = self.in_flight.next_deadline() {
            cx.wake_after(due.saturating_sub(now));
        }
        Ok(blocked)
    }
}

impl<T, M, F, U, E, Out> Operator for AsyncOperator<T, M, F, U, Out>
where
    T: Serialize + DeserializeOwned + 'static,
    M: FnMut(&T) -> F + 'static,
    F: Future<Output = Result<U, E>> + 'static,
    U: 'static,
    Out: 'static,
    E: Into<BoxError>,
{
    type In = T;
    type Out = Out;

    fn on_record(&mut self, record: T, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
        self.hold(Held { record, timestamp: cx.timestamp(), watermark: cx.watermark() });
        self.release_watermark(cx);
        Ok(())
    }

    fn open(&mut self, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
        // A restore may have reset the watermark, and no held record's may be ahead of it.
        self.held.values_mut().for_each(|held| held.watermark = held.watermark.min(cx.watermark()));
        self.release_watermark(cx);
        Ok(())
    }

    fn poll_ready(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        if self.held.is_empty() {
            return Poll::Ready(Ok(()));
        }
        // Waits, because an upstream operator may still refuse the checkpoint, and a refused
        // restore must make no call.
        if !cx.is_chain_open() {
            return Poll::Pending;
        }
        let capacity = self.settings.capacity;
        let (limit, may_pause) = match cx.intake() {
            Intake::Normal => (capacity, false),
            Intake::Save { extra } => (capacity.saturating_add(extra), true),
            Intake::Drain => (1, false),
        };
        // While records are taken only to be saved, emitting would just fill the next operator.
        let blocked = (!may_pause || self.held.len() >= limit) && self.run(cx)?;
        if self.held.len() < limit && (may_pause || !blocked) {
            Poll::Ready(Ok(()))
        } else {
            Poll::Pending
        }
    }

    fn before_barrier(
        &mut self,
        _: &Barrier,
        _: &mut Context<'_, Self::Out>,
    ) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        if !self.held.is_empty() {
            cx.save_reserved(HELD, &self.held)?;
        }
        Ok(())
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let dealt = cx.load_dealt::<BTreeMap<u64, Held<T>>>(HELD)?;
        let mut saved: Vec<_> = dealt.into_iter().flat_map(BTreeMap::into_values).collect();
        saved.sort_by_key(|held| held.watermark);
        saved.into_iter().for_each(|held| self.hold(held));
        Ok(())
    }

    fn end_input(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        std::task::ready!(self.poll_ready(cx))?;
        if self.held.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}
