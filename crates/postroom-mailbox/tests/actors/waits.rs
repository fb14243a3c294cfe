//! Blocking waits that could never end, and those that only look so.

use std::pin::Pin;
use std::sync::mpsc::channel;
use std::sync::{Arc, Barrier};
use std::task::{Context, Waker};

use postroom_mailbox::{ActorOptions, Address, ReplyError, reply, spawn_actor};

use crate::support::{Diary, Log, PATIENCE, Stage, ms};

fn on_a_thread() -> Address<Diary> {
    spawn_actor(ActorOptions::named("a"), Log::default().factory("a")).unwrap()
}

/// The last of a line of descendants, each of which has a thread of its own or not.
fn descendant(of: &Address<Diary>, threads: &[bool]) -> Address<Diary> {
    threads.iter().fold(of.clone(), |parent, &has_thread| {
        let (options, build) = (ActorOptions::named("child"), Log::default().factory("child"));
        let child = parent.call(move |_, cx| match has_thread {
            true => cx.spawn_thread(options, build),
            false => cx.spawn(options, build),
        });
        child.wait().unwrap().unwrap()
    })
}

#[test]
fn of_a_joiner_and_a_descendant_that_calls_it_one_gets_an_error() {
    for threads in [&[true][..], &[false], &[false, true], &[true, false, true, false]].repeat(5) {
        let (joiner, parent, barrier) = (on_a_thread(), on_a_thread(), Arc::new(Barrier::new(2)));
        let (callee, both_run) = (joiner.clone(), Arc::clone(&barrier));
        let called = descendant(&parent, threads).call(move |_, _| {
            both_run.wait();
            callee.call(|_, _| ()).wait().err()
        });
        let joined = joiner.call(move |_, _| {
            barrier.wait();
            parent.stop();
            parent.join().err().map(|it| it.cause().downcast_ref::<ReplyError>().unwrap().clone())
        });
        let errors = [called, joined].map(|mut it| it.wait_timeout(PATIENCE).unwrap());
        assert_eq!(Vec::from_iter(errors.into_iter().flatten()), [ReplyError::Deadlock]);
    }
}

#[test]
fn a_child_cannot_wait_for_its_ancestors_end_but_can_for_its_siblings() {
    let parent = on_a_thread();
    let (child, sibling) = (descendant(&parent, &[false, true]), descendant(&parent, &[true]));
    let exit = parent.exit();
    let mut waits = child.call(move |_, _| {
        sibling.stop();
        (sibling.join().is_ok(), exit.wait().err())
    });
    assert_eq!(waits.wait_timeout(PATIENCE), Ok((true, Some(ReplyError::Deadlock))));
}

#[test]
fn an_actor_can_call_back_a_caller_that_a_third_thread_will_answer() {
    for _ in 0..20 {
        let (a, b, (hand_over, handed)) = (on_a_thread(), on_a_thread(), channel());
        let mut asked = a.call(move |_, cx| {
            let caller = cx.address();
            let call = b.ask_later(move |_, responder, _| {
                let (done, called_back) = reply();
                hand_over.send((responder.detach(), called_back)).unwrap();
                done.send(caller.call(|_, _| ()).wait());
                Ok(())
            });
            call.wait()
        });
        let (responder, mut called_back) = handed.recv_timeout(PATIENCE).unwrap();
        // Long enough for both to have gone to sleep, in most rounds.
        assert_eq!(called_back.wait_timeout(ms(1)), Err(ReplyError::TimedOut));
        responder.send(7);
        assert_eq!(asked.wait_timeout(PATIENCE), Ok(Ok(7)));
        assert_eq!(called_back.wait_timeout(PATIENCE), Ok(Ok(())));
    }
}

#[test]
fn an_actors_own_thread_can_wait_for_an_answer_from_another() {
    let mut stage = Stage::new();
    let (actor, (hand_over, handed)) = (stage.diary("a"), channel());
    let mut call = actor.ask_later(move |_, responder, _| Ok(hand_over.send(responder.detach())?));
    assert!(Pin::new(&mut call).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    stage.pass(0);
    let responder = handed.recv().unwrap();
    std::thread::spawn(move || responder.send(7));
    assert_eq!(call.wait(), Ok(7));
}

#[test]
fn a_responder_that_its_actor_keeps_is_part_of_a_circle() {
    let (a, b, (done, mut called_back)) = (on_a_thread(), on_a_thread(), reply());
    let mut asked = a.call(move |_, cx| {
        let caller = cx.address();
        let call = b.ask_later(move |_, responder, cx| {
            cx.spawn_future(async {}, move |_, (), _| {
                done.send(caller.call(|_, _| ()).wait());
                responder.send(());
                Ok(())
            })?;
            Ok(())
        });
        call.wait()
    });
    let waits = [&mut asked, &mut called_back].map(|it| it.wait_timeout(PATIENCE).unwrap());
    assert_eq!(Vec::from_iter(waits.into_iter().filter_map(Result::err)), [ReplyError::Deadlock]);
}

#[test]
fn a_build_that_calls_its_spawner_gets_the_error_however_soon_it_runs() {
    let parent = on_a_thread();
    for _ in 0..500 {
        let (done, mut called) = reply();
        let mut spawned = parent.call(|_, cx| {
            let spawner = cx.address();
            let child = cx.spawn_thread(ActorOptions::named("child"), move || {
                done.send(spawner.call(|_, _| ()).wait());
                Log::default().factory("child")()
            });
            child.map(|child| child.stop())
        });
        spawned.wait_timeout(PATIENCE).unwrap().unwrap();
        assert_eq!(called.wait_timeout(PATIENCE), Ok(Err(ReplyError::Deadlock)));
    }
}
