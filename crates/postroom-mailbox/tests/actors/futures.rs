//! Futures, late answers and deadlines.

use std::future::{pending, poll_fn};
use std::task::{Context, Poll, Waker};

use postroom_mailbox::{ActorExit, ActorOptions, FutureError, ReplyError, Schedule, reply};

use crate::support::{Stage, ms};

fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    std::pin::Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn an_actor_goes_on_with_its_mail_until_a_future_is_done() {
    let mut stage = Stage::new();
    let (actor, (responder, answer)) = (stage.diary("a"), reply::<u8>());
    drop(actor.call(|_, cx| cx.spawn_future(answer, |it, answer, _| it.note(answer?))));
    actor.send("mail").unwrap();
    assert_eq!(stage.pass(0), ["a mail"]);
    std::thread::spawn(move || responder.send(7)).join().unwrap();
    assert_eq!(stage.pass(0), ["a 7"]);
}

#[test]
fn a_future_that_always_wakes_itself_starves_nothing() {
    let mut stage = Stage::new();
    let actor = stage.diary("a");
    let busy = poll_fn(|cx| {
        cx.waker().wake_by_ref();
        Poll::<()>::Pending
    });
    drop(actor.call(|_, cx| cx.spawn_future(busy, |_, (), _| Ok(()))));
    actor.send_all(["mail"; 300]).unwrap();
    (0..3).for_each(|_| assert!(stage.group.step(Waker::noop()).is_pending()));
    assert_eq!(stage.log.take().len(), 300);
}

#[test]
fn a_stop_waits_for_futures_up_to_the_grace() {
    let mut stage = Stage::new();
    let options = ActorOptions::named("a").grace(ms(50));
    let actor = stage.group.spawn(options, stage.log.factory("a")).unwrap();
    drop(actor.call(|_, cx| {
        cx.spawn_future(cx.clock().sleep(ms(49)), |it, _, _| it.note("done")).unwrap();
        cx.spawn_future(pending(), |it, (), _| it.note("never")).unwrap();
    }));
    actor.stop();
    assert_eq!(stage.pass(49), ["a done"]);
    assert_eq!(stage.pass(1), ["a Cancelled"]);
    assert!(matches!(actor.join(), Ok(ActorExit::Cancelled { dropped: 1, .. })));
}

#[test]
fn what_keeps_starting_futures_does_not_prolong_a_stop() {
    let mut stage = Stage::new();
    let actor = stage.diary("a");
    drop(actor.call(|_, cx| {
        cx.set_timer(Schedule::fixed_rate(ms(10), ms(10)), |_, _, cx| {
            cx.spawn_future(cx.clock().sleep(ms(15)), |it, _, _| it.note("done"))?;
            Ok(())
        })
    }));
    stage.pass(10);
    actor.stop();
    let log = Vec::from_iter((0..8).flat_map(|_| stage.pass(5)));
    assert_eq!(log, ["a done", "a done", "a Stopped"]);
    assert_eq!(actor.join().unwrap(), ActorExit::Stopped);
}

#[test]
fn timers_go_on_for_the_futures_that_mail_began() {
    let mut stage = Stage::new();
    let actor = stage.diary("a");
    drop(actor.call(|_, cx| {
        let (ring, rung) = reply();
        let mut ring = Some(ring);
        cx.set_timer(Schedule::after(ms(20)), move |_, _, _| {
            ring.take().ok_or("fired twice")?.send("rung");
            Ok(())
        })
        .unwrap();
        cx.spawn_future(cx.clock().sleep(ms(10)), |_, _, cx| {
            cx.spawn_future(rung, |it, rung, _| it.note(rung?))?;
            Ok(())
        })
    }));
    actor.stop();
    assert!(stage.pass(10).is_empty());
    assert_eq!(stage.pass(10), ["a rung", "a Stopped"]);
}

#[test]
fn futures_are_limited_and_a_stale_id_cancels_nothing() {
    let mut stage = Stage::new();
    let options = ActorOptions::named("a").max_futures(1);
    let actor = stage.group.spawn(options, stage.log.factory("a")).unwrap();
    drop(actor.call(|_, cx| {
        let first = cx.spawn_future(async {}, |it, (), _| it.note("first")).unwrap();
        assert_eq!(cx.spawn_future(async {}, |_, (), _| Ok(())), Err(FutureError::TooMany(1)));
        assert!(cx.cancel_future(first));
        cx.spawn_future(async {}, |it, (), _| it.note("second")).unwrap();
        assert!(!cx.cancel_future(first));
    }));
    actor.stop();
    assert_eq!(stage.pass(0), ["a second", "a Stopped"]);
}

#[test]
fn a_panic_in_a_future_fails_only_its_actor() {
    let mut stage = Stage::new();
    let (actor, other) = (stage.diary("a"), stage.diary("b"));
    drop(actor.call(|_, cx| cx.spawn_future(async { panic!("boom") }, |_, (), _| Ok(()))));
    assert_eq!(stage.pass(0), ["a Failed -"]);
    other.send("mail").unwrap();
    assert_eq!(stage.pass(0), ["b mail"]);
}

#[test]
fn a_call_is_answered_later_unless_its_deadline_comes_first() {
    for (limit, expected) in [(9, Err(ReplyError::TimedOut)), (11, Ok(7))] {
        let mut stage = Stage::new();
        let actor = stage.diary("a");
        let call = actor.ask_later(|_, responder, cx| {
            let mut responder = Some(responder);
            cx.set_timer(Schedule::after(ms(10)), move |_, _, _| {
                responder.take().ok_or("fired twice")?.send(7);
                Ok(())
            })?;
            Ok(())
        });
        let mut call = call.within(ms(limit));
        assert!(poll(&mut call).is_pending());
        stage.pass(8);
        assert!(poll(&mut call).is_pending());
        stage.pass(limit.min(10) - 8);
        assert_eq!(poll(&mut call), Poll::Ready(expected));
        drop(call);
        stage.pass(1);
        assert_eq!(stage.clock.until_next_timer(), None);
    }
}

#[test]
fn a_deadline_covers_the_wait_for_room() {
    let mut stage = Stage::new();
    let options = ActorOptions::named("a").capacity(1);
    let actor = stage.group.spawn(options, stage.log.factory("a")).unwrap();
    actor.send("filler").unwrap();
    let call = actor.ask(|it, _| it.note("too late").unwrap()).within(ms(10));
    let caller = std::thread::spawn(move || call.wait());
    while stage.clock.until_next_timer().is_none() {
        std::thread::yield_now();
    }
    stage.clock.advance(ms(10));
    assert_eq!(caller.join().unwrap(), Err(ReplyError::TimedOut));
    assert_eq!(stage.pass(0), ["a filler"]);
}

#[test]
fn a_call_is_not_sent_into_room_that_it_finds_after_its_deadline() {
    let mut stage = Stage::new();
    let options = ActorOptions::named("a").capacity(1);
    let actor = stage.group.spawn(options, stage.log.factory("a")).unwrap();
    actor.send("filler").unwrap();
    let mut call = actor.ask(|it, _| it.note("too late").unwrap()).within(ms(10));
    assert!(poll(&mut call).is_pending());
    assert_eq!(stage.pass(10), ["a filler"]);
    assert_eq!(poll(&mut call), Poll::Ready(Err(ReplyError::TimedOut)));
    assert!(stage.pass(0).is_empty());
}

#[test]
fn an_answer_that_was_taken_is_not_reported_as_dropped() {
    let (responder, mut answer) = reply();
    responder.send(7);
    assert_eq!(poll(&mut answer), Poll::Ready(Ok(7)));
    assert!(matches!(answer.clone().wait(), Err(ReplyError::Refused(_))));
    assert!(matches!(answer.wait(), Err(ReplyError::Refused(_))));
}
