//! The job of the fixtures, whose names and types never change.

use std::convert::Infallible;

use postroom::{
    BoxError, Chain, Context, Either, EventTime, Input, KeyState, KeyedOperator, Offset, Pipeline,
    Session, Sliding, Stream,
};
use postroom_tests::*;

/// Keeps a note for each of 400 keys, deletes some, and passes on a number that depends on it.
struct Notes;

impl KeyedOperator for Notes {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = String;

    fn on_record(
        &mut self,
        time: i64,
        note: &mut KeyState<'_, i64, String>,
        cx: &mut Context<'_, i64>,
    ) -> Result<(), BoxError> {
        let before = if time % 7 == 0 { note.clear() } else { note.set(format!("{time:048}")) };
        cx.emit(time + 3 * before.map_or(Ok(0), |it| it.parse())?);
        Ok(())
    }
}

/// Each record is a time, and they rise.
pub(super) fn job(
    times: Input<i64>,
    out: &Log,
) -> Pipeline<impl Chain<Infallible, In = Infallible> + use<>> {
    let (slides, sessions) = (out.clone(), out.clone());
    Stream::from_inputs([times], EventTime::of(|time: &i64| at(*time)))
        .key_by(|time| time % 400)
        .process("notes", Notes)
        .map(|n| if n % 2 == 0 { Either::Left(n) } else { Either::Right(n) })
        .key_by(|it| it.either(|n| n, |n| n) % 3)
        .interval_join("join", Offset::before(ms(20))..=Offset::after(ms(9)), |left, right| {
            left + right
        })
        .key_by(|n| n % 5)
        .window(Sliding::of(ms(30)).every(ms(10)))
        .reduce("slides", |a, b| a + b)
        .inspect(move |it| {
            slides.push(format!("slide {} {:?} {}", it.key, it.window.end, it.value))
        })
        .map(|it| it.value)
        .key_by(|n| n % 4)
        .window(Session::with_gap(ms(15)))
        .reduce("sessions", |a, b| a + b)
        .for_each("out", move |it| {
            sessions.push(format!("session {} {:?} {}", it.key, it.window.start, it.value));
            Ok(())
        })
}
