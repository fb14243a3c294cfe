//! The event stream: a pure function of the event's index, so every engine can make its own.
//!
//! All of it is `#[inline]`, so that it costs the same wherever an engine calls it from.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Events for each millisecond of event time, and so between two watermarks.
pub const EVENTS_PER_MS: u64 = 1000;

/// The most by which a timestamp runs ahead of its place in the stream, in milliseconds.
pub const MAX_DISORDER_MS: i64 = 63;

/// The watermark after the last event. It fires all remaining windows and timers.
pub const END_OF_TIME: i64 = i64::MAX;

/// A minute of event time.
pub const MINUTE_MS: i64 = 60_000;

/// Every event and every output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// What state is kept by.
    pub key: u64,
    /// Event time in milliseconds.
    pub time: i64,
    /// What is summed.
    pub value: u64,
}

/// The event at `index`.
///
/// `KEYS` is a constant because it is one for Flink's JIT: neither side pays for a division.
#[inline]
pub fn event<const KEYS: u64>(index: u64) -> Row {
    event_among(KEYS, index)
}

/// Like [`event`], for a number of keys that is not a constant.
#[inline(always)]
pub fn event_among(keys: u64, index: u64) -> Row {
    let hash = splitmix64(index);
    Row {
        key: (hash >> 32) % keys,
        time: (index / EVENTS_PER_MS) as i64 + ((hash >> 8) as i64 & MAX_DISORDER_MS),
        value: hash & 0xFF,
    }
}

/// The first `n` events, as watermarks, each with the events that follow it.
///
/// No event is late. The caller ends the stream with [`END_OF_TIME`].
#[inline]
pub fn stream<const KEYS: u64>(n: u64) -> impl Iterator<Item = (i64, impl Iterator<Item = Row>)> {
    (0..n.div_ceil(EVENTS_PER_MS)).map(move |ms| {
        let indices = ms * EVENTS_PER_MS..n.min((ms + 1) * EVENTS_PER_MS);
        (ms as i64 - 1, indices.map(event::<KEYS>))
    })
}

/// Shifts the key right by up to 13 bits. That is close to Zipf's law: of 10,000 keys, the commonest
/// gets an eighth of the events.
#[inline]
pub(crate) fn skewed(event: Row) -> Row {
    Row { key: event.key >> (event.value % 14), ..event }
}

/// Makes a sum a count, whose outputs do not depend on how senders interleave.
#[inline]
pub(crate) fn counted(event: Row) -> Row {
    Row { value: 1, ..event }
}

/// The indices that fall to one of `workers`, out of `n`.
pub(crate) fn share_of(n: u64, worker: usize, workers: usize) -> Range<u64> {
    let start = |worker| n * worker as u64 / workers as u64;
    start(worker)..start(worker + 1)
}

/// The events that give each key its state before the clock starts.
#[inline]
pub(crate) fn prefill(keys: u64) -> impl Iterator<Item = Row> {
    (0..keys).map(|key| Row { key, time: 0, value: 0 })
}

/// An event for every hundredth of `keys` keys, with the value of the event at that index.
pub(crate) fn one_key_in_a_hundred(keys: u64) -> impl Iterator<Item = Row> {
    (0..keys).step_by(100).map(|key| Row { key, ..event::<1>(key) })
}

/// An event a minute for each of 100 keys, in order. One in 32 of the `n` is left out.
pub(crate) fn by_the_minute(n: u64) -> impl Iterator<Item = Row> {
    let row = |i| Row { key: i % 100, time: (i / 100) as i64 * MINUTE_MS, ..event::<1>(i) };
    (0..n).map(row).filter(|row| row.value % 32 != 0)
}

/// An event for each of `keys` keys at time 0, then as many for 1,000 keys a minute later.
pub(crate) fn crowd_then_few(keys: u64) -> impl Iterator<Item = Row> {
    let crowd = (0..keys).map(|key| Row { key, time: 0, ..event::<1>(key) });
    crowd.chain((keys..2 * keys).map(|index| Row { time: MINUTE_MS, ..event::<1000>(index) }))
}

#[inline]
pub(crate) fn splitmix64(x: u64) -> u64 {
    let z = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}
