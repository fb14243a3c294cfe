//! Chains that between them save each kind of state that postroom has.

use std::num::NonZeroU16;
use std::time::Duration;

use postroom::host::DriverBuilder;
use postroom::{
    BoxError, Boxed, Context, Either, EventTime, IterSource, KeyState, KeyedOperator, ManualClock,
    Offset, Session, Share, Sliding, Stream, Timer, Timestamp, Tumbling, Windows,
};

pub(crate) const GROUPS: NonZeroU16 = NonZeroU16::new(4).unwrap();
pub(crate) const KINDS: usize = 6;

/// A record is its own timestamp.
pub(crate) fn key(record: &i64) -> i64 {
    record.rem_euclid(3)
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn pushed(
    kind: usize,
    share: Share,
    clock: &ManualClock,
) -> DriverBuilder<i64, Boxed<i64, i64>> {
    let windowed = |windows: Windows, lateness| {
        let windows = Stream::pushed().key_by(key).window(windows).allowed_lateness(ms(lateness));
        windows.reduce("state", i64::wrapping_add).map(|result| result.value).boxed()
    };
    let stream = match kind {
        0 => Stream::pushed().key_by(key).process("state", Alarms).boxed(),
        1 => windowed(Tumbling::of(ms(10)).into(), 5),
        2 => windowed(Sliding::of(ms(10)).every(ms(4)).into(), 5),
        3 => windowed(Session::with_gap(ms(4)).into(), 5),
        4 => windowed(Sliding::of(ms(10)).every(ms(5)).in_processing_time().into(), 0),
        _ => Stream::pushed()
            .map(|n: i64| if n % 2 == 0 { Either::Left(n) } else { Either::Right(n) })
            .key_by(|(Either::Left(n) | Either::Right(n))| key(n))
            .interval_join(
                "state",
                Offset::from(ms(0))..=ms(8).into(),
                |left: &i64, right: &i64| left ^ right,
            )
            .boxed(),
    };
    stream.driver().key_groups(GROUPS).share(share).clock(clock.clock())
}

/// A source, whose position and watermarks are plain states.
pub(crate) fn read(share: Share, clock: &ManualClock) -> DriverBuilder<i64, Boxed<i64>> {
    let time = EventTime::of(|n: &i64| Timestamp::from_millis(*n));
    let stream = Stream::from_source(IterSource::new(0..4), time).boxed();
    stream.driver().key_groups(GROUPS).share(share).clock(clock.clock())
}

/// Has a value with a time to live, and timers of both domains.
struct Alarms;

impl KeyedOperator for Alarms {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = i64;

    fn on_record(
        &mut self,
        record: i64,
        state: &mut KeyState<i64, i64>,
        _: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        let timer = |time: i64| Timer::event(Timestamp::from_millis(time.saturating_add(9)));
        state.set(record).into_iter().for_each(|old| state.cancel_timer(timer(old)));
        state.set_timer(timer(record));
        state.set_timer(Timer::processing(Timestamp::from_millis(50)).tagged(record as u64 % 2));
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        state: &mut KeyState<i64, i64>,
        cx: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        state.clear().into_iter().for_each(|last| cx.emit(last));
        Ok(())
    }

    fn time_to_live(&self) -> Option<Duration> {
        Some(ms(100))
    }
}
