//! Session windows: a sorted list for each key, and one timer.
//!
//! Invariant: a key's timer is at or before the next time that one of its sessions fires or
//! expires. So a session that grows leaves the timer alone, and one that comes early is set again.

use std::collections::VecDeque;

use postroom_mailbox::Timestamp;

use super::{Aggregate, Fired, Fold, Window, WindowSpec, Windowed};
use crate::keyed::KeyedBackend;
use crate::state::{
    Due, Key, KeySelector, Schema, Session, SessionList, Sessions, Slot, Table, Timer,
};

/// The tag of a timer that is due at once, to fire a session that a late record has joined.
const REFIRE: u64 = 1;

pub(super) type SessionBackend<K, V> = KeyedBackend<K, Sessions, SessionList<V>>;

fn after(time: Timestamp, millis: i64) -> Timestamp {
    Timestamp::from_millis(time.as_millis().saturating_add(millis))
}

pub(super) fn new<K: Key, V: 'static>(
    spec: &WindowSpec,
    schema: Schema<V>,
) -> SessionBackend<K, V> {
    let mut backend = SessionBackend::new(schema.for_container());
    if spec.layout.processing_time {
        backend.set_last_timer(|_, sessions| Some(sessions.back()?.last));
    }
    backend
}

/// Hands the record back if it is late.
#[inline]
pub(super) fn add<S: KeySelector<A::In>, A: Aggregate>(
    backend: &mut SessionBackend<S::Key, A::Accumulator>,
    Fold { selector, aggregate, spec }: &Fold<S, A>,
    (record, guess): (A::In, Option<Slot>),
    time: Timestamp,
    watermark: Timestamp,
) -> Option<A::In> {
    let own_last = after(time, spec.size - 1);
    let slot = backend.table.slot_for(guess, &record, selector, Sessions);
    let late = backend.table.visit(slot, |state| {
        let touched = state.get().map_or(0..0, |list| {
            // A session is past its expiry only if the allowed lateness has been lowered.
            let is_before =
                |it: &Session<_>| after(it.last, 1) < time || spec.expiry(it.last) <= watermark;
            let first = list.partition_point(is_before);
            first..first.max(list.partition_point(|it| it.start <= after(own_last, 1)))
        });
        if touched.is_empty() && spec.expiry(own_last) <= watermark {
            return Some(record);
        }
        let list = state.or_insert_with(|| VecDeque::with_capacity(1));
        let place = touched.start;
        if touched.is_empty() {
            list.insert(place, Session { start: time, last: own_last, value: aggregate.create() });
        }
        for _ in touched.skip(1) {
            let next = list.remove(place + 1).expect("the range is within the list");
            aggregate.merge(&mut list[place].value, &next.value);
            list[place].last = next.last;
        }
        let session = &mut list[place];
        let last = session.last.max(own_last);
        (session.start, session.last) = (session.start.min(time), last);
        aggregate.add(&mut session.value, record);

        if last > watermark {
            state.keep_earlier_timer(spec.timer(last));
        } else {
            state.keep_earlier_timer(Timer::event(spec.expiry(last)));
            state.set_timer(Timer::event(last).tagged(REFIRE));
        }
        None
    });
    if own_last <= watermark {
        backend.look_for_due();
    }
    late
}

pub(super) fn fire<K: Key, S, A: Aggregate>(
    Fold { aggregate, spec, .. }: &Fold<S, A>,
    table: &mut Table<K, Sessions, SessionList<A::Accumulator>>,
    due: Due,
) -> Fired<K, A::Out> {
    table.fire(due, |timer, _, state| {
        let (time, list) = (timer.time(), state.get()?);
        let ended = list.partition_point(|it| it.last <= time);
        let fired = list.range(..ended).next_back().filter(|it| it.last == time).map(|session| {
            let window = Window { start: session.start, end: after(time, 1) };
            let value = aggregate.result(&session.value);
            (Windowed { key: state.key().clone(), window, value }, time)
        });
        if timer.tag() != REFIRE {
            let firing = list.get(ended).map_or(Timestamp::MAX, |next| next.last);
            let list = state.get_mut()?;
            while list.pop_front_if(|it| spec.expiry(it.last) <= time).is_some() {}
            match list.front().map(|oldest| spec.expiry(oldest.last)) {
                Some(expiry) => state.set_timer(spec.timer(firing.min(expiry))),
                None => drop(state.clear()),
            }
        }
        fired
    })
}
