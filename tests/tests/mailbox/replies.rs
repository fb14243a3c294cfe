//! One answer, waited for or awaited.

use std::task::Poll;

use postroom_mailbox::{ReplyError, reply, reply_from};
use postroom_tests::{Wakes, answer, ms};

#[test]
fn a_reply_can_be_waited_for_again_after_a_timeout() {
    let (responder, mut reply) = reply();
    assert_eq!(reply.wait_timeout(ms(0)), Err(ReplyError::TimedOut));
    std::thread::spawn(|| responder.send(7));
    assert_eq!(answer(reply), 7);
}

#[test]
fn every_clone_is_woken_and_gets_the_answer() {
    let (responder, reply) = reply();
    let mut waiters = [reply.clone(), reply].map(|reply| (reply, Wakes::default()));
    assert!(waiters.iter_mut().all(|(reply, wakes)| wakes.poll(reply).is_pending()));
    responder.send(7);
    for (mut reply, wakes) in waiters {
        assert!(wakes.take());
        assert_eq!(wakes.poll(&mut reply), Poll::Ready(Ok(7)));
    }
}

#[test]
fn blocking_on_the_thread_that_must_answer_is_an_error_until_it_has() {
    let (responder, reply) = reply_from(Some(std::thread::current().id()));
    assert_eq!(reply.clone().wait(), Err(ReplyError::OwnThread));
    responder.send(7);
    assert_eq!(reply.wait(), Ok(7));
}

#[test]
fn an_answer_is_wanted_until_its_last_reply_is_dropped() {
    let (responder, reply) = reply::<()>();
    let copy = reply.clone();
    drop(reply);
    assert!(responder.is_wanted());
    drop(copy);
    assert!(!responder.is_wanted());
}

#[test]
fn a_reply_that_is_dropped_is_no_longer_woken() {
    let ((responder, mut reply), wakes) = (reply(), Wakes::default());
    assert!(wakes.poll(&mut reply).is_pending());
    drop(reply);
    responder.send(7);
    assert!(!wakes.take());
}
