//! The wake-up and close protocols, under each interleaving and each stale read that loom finds.
//!
//! A lost wake-up shows as a deadlock. Run with `RUSTFLAGS="--cfg loom"`.

#![cfg(loom)]

use std::cell::RefCell;
use std::iter;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use loom::thread::{JoinHandle, spawn};
use postroom_mailbox::{
    Actor, ActorContext, ActorExit, ActorOptions, ActorTask, Address, BoxError, Mailbox, Receiver,
    ReplyError, SendError, Sender, lane, reply,
};

/// Explores runs with up to this many preemptions, unless `LOOM_MAX_PREEMPTIONS` says otherwise.
fn model(preemptions: usize, run: fn()) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.check(run);
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap()
}

fn turn<M>(mailbox: &mut Mailbox<M>) -> Vec<M> {
    mailbox.begin_turn();
    iter::from_fn(|| mailbox.next_in_turn()).collect()
}

fn attached(capacity: usize) -> (Mailbox<u8>, Sender<u8>, Receiver<u8>) {
    let (mut mailbox, (sender, receiver)) = (Mailbox::new(), lane(capacity));
    mailbox.attach(receiver.control());
    (mailbox, sender, receiver)
}

/// Takes turns, and sleeps between them, until `done`.
fn run_until<M>(mailbox: &mut Mailbox<M>, mut done: impl FnMut(&mut Mailbox<M>, Vec<M>) -> bool) {
    loop {
        let mail = turn(mailbox);
        if done(mailbox, mail) {
            return;
        }
        mailbox.wait();
    }
}

/// Reads mail and input until there are `count` values, or the lane is exhausted.
fn read(mailbox: &mut Mailbox<u8>, receiver: &mut Receiver<u8>, count: usize) -> Vec<u8> {
    let mut values = Vec::new();
    run_until(mailbox, |_, mail| {
        values.extend(mail.into_iter().chain(receiver.drain()));
        values.len() == count || receiver.is_exhausted()
    });
    values
}

fn sorted(mut values: Vec<u8>) -> Vec<u8> {
    values.sort_unstable();
    values
}

#[test]
fn mail_from_two_threads_wakes_the_task() {
    model(3, || {
        let (mut mailbox, mut seen) = (Mailbox::new(), Vec::new());
        let (ordinary, urgent) = (mailbox.poster(), mailbox.poster());
        spawn(move || ordinary.post(1).unwrap());
        spawn(move || urgent.post_urgent(2).unwrap());
        run_until(&mut mailbox, |_, mail| {
            seen.extend(mail);
            seen.len() == 2
        });
        assert_eq!(sorted(seen), [1, 2]);
    });
}

#[test]
fn the_turn_after_quiescing_has_exactly_the_mail_that_was_accepted() {
    model(3, || {
        let mut mailbox = Mailbox::new();
        let posts = [1, 2].map(|mail| {
            let poster = mailbox.poster();
            spawn(move || poster.post(mail).is_ok().then_some(mail))
        });
        mailbox.quiesce();
        let seen = sorted(turn(&mut mailbox));
        assert_eq!(seen, Vec::from_iter(posts.into_iter().filter_map(join)));
    });
}

#[test]
fn a_request_that_races_with_closing_fails_and_does_not_hang() {
    model(4, || {
        let mut mailbox = Mailbox::new();
        let poster = mailbox.poster();
        let asker = spawn(move || {
            let (responder, answer) = reply::<u8>();
            let accepted = poster.post(responder).is_ok();
            assert_eq!(answer.wait(), Err(ReplyError::Dropped));
            accepted
        });
        assert_eq!(mailbox.close(), usize::from(join(asker)));
    });
}

#[test]
fn each_value_wakes_the_task_while_its_lane_stays_open() {
    model(4, || {
        let (mut mailbox, sender, mut receiver) = attached(8);
        let other = sender.clone();
        spawn(move || other.send_all([1, 2]).unwrap());
        assert_eq!(read(&mut mailbox, &mut receiver, 2), [1, 2]);
    });
}

#[test]
fn mail_and_a_value_that_come_together_are_both_seen() {
    model(2, || {
        let (mut mailbox, sender, mut receiver) = attached(8);
        let (poster, other) = (mailbox.poster(), sender.clone());
        spawn(move || poster.post(1).unwrap());
        spawn(move || other.send(2).unwrap());
        assert_eq!(sorted(read(&mut mailbox, &mut receiver, 2)), [1, 2]);
    });
}

#[test]
fn a_lane_is_exhausted_only_after_all_that_its_last_sender_sent() {
    model(3, || {
        let (mut mailbox, sender, mut receiver) = attached(1);
        spawn(move || sender.send_all([1, 2]).unwrap());
        assert_eq!(read(&mut mailbox, &mut receiver, usize::MAX), [1, 2]);
    });
}

#[test]
fn every_sender_that_waits_for_room_gets_it() {
    model(2, || {
        let (mut mailbox, sender, mut receiver) = attached(1);
        sender.send(0).unwrap();
        for (value, sender) in [(1, sender.clone()), (2, sender.clone())] {
            spawn(move || sender.send(value).unwrap());
        }
        assert_eq!(sorted(read(&mut mailbox, &mut receiver, 3)), [0, 1, 2]);
    });
}

#[test]
fn a_value_that_races_with_another_senders_close_is_received_or_handed_back() {
    model(2, || {
        let (mut mailbox, sender, mut receiver) = attached(8);
        let closer = sender.clone();
        let sent = spawn(move || sender.send(1).is_ok().then_some(1));
        spawn(move || closer.close());
        assert_eq!(read(&mut mailbox, &mut receiver, usize::MAX), Vec::from_iter(join(sent)));
    });
}

#[test]
fn closing_counts_what_was_accepted_and_frees_a_blocked_sender() {
    model(4, || {
        let (mut mailbox, sender, mut receiver) = attached(1);
        let refused = spawn(move || sender.send_all(0..3).unwrap_err());
        let accepted = receiver.drain().count() + mailbox.close();
        assert_eq!(join(refused), SendError::Closed(accepted as u8));
    });
}

#[test]
fn an_answer_wakes_everyone_who_waits_for_it() {
    model(3, || {
        let (responder, answer) = reply();
        let copy = answer.clone();
        let other = spawn(move || copy.wait());
        spawn(move || responder.send(7));
        assert_eq!((answer.wait(), join(other)), (Ok(7), Ok(7)));
    });
}

#[test]
fn a_batch_that_outgrows_its_lane_arrives_whole_and_in_order() {
    model(3, || {
        let (mut mailbox, mut sender, mut receiver) = attached(2);
        spawn(move || {
            let (mut own, mut batch) = (Mailbox::<()>::new(), vec![1, 2, 3]);
            run_until(&mut own, |own, _| {
                sender.poll_send_batch(&mut batch, &own.waker()).is_ready()
            });
        });
        assert_eq!(read(&mut mailbox, &mut receiver, usize::MAX), [1, 2, 3]);
    });
}

/// Loom's threads share one thread id, so an actor's own blocking calls would all be `OwnThread`.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (mut own, mut future, mut output) = (Mailbox::<()>::new(), pin!(future), None);
    run_until(&mut own, |own, _| {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&own.waker())) {
            output = Some(value);
        }
        output.is_some()
    });
    output.unwrap()
}

/// Stops itself once it has `count` messages.
struct Collector {
    seen: Rc<RefCell<Vec<u8>>>,
    count: usize,
}

impl Actor for Collector {
    type Message = u8;

    fn on_message(&mut self, value: u8, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
        self.seen.borrow_mut().push(value);
        if self.seen.borrow().len() == self.count {
            cx.stop();
        }
        Ok(())
    }
}

/// An actor, and what runs it to its end and returns its messages.
fn collector(
    capacity: usize,
    count: usize,
) -> (Address<Collector>, impl FnOnce() -> (Vec<u8>, ActorExit)) {
    let (options, seen) = (ActorOptions::named("collector").capacity(capacity), Rc::default());
    let (task, address) = ActorTask::new(options, Collector { seen: Rc::clone(&seen), count });
    (address, move || {
        let exit = task.run().unwrap();
        (seen.take(), exit)
    })
}

#[test]
fn messages_from_two_threads_wake_an_actor() {
    model(2, || {
        let (address, run) = collector(8, 2);
        for (value, address) in [(1, address.clone()), (2, address.clone())] {
            spawn(move || address.try_send(value).unwrap());
        }
        assert_eq!(sorted(run().0), [1, 2]);
    });
}

#[test]
fn a_sender_that_waits_for_an_actors_room_gets_it_in_order() {
    model(3, || {
        let (address, run) = collector(1, 3);
        let other = address.clone();
        spawn(move || (1..=3).for_each(|value| block_on(other.send_async(value)).unwrap()));
        assert_eq!(run().0, [1, 2, 3]);
    });
}

#[test]
fn a_message_that_races_with_an_actors_stop_is_run_or_handed_back() {
    model(2, || {
        let (address, run) = collector(1, usize::MAX);
        address.try_send(0).unwrap();
        let other = address.clone();
        let sent = spawn(move || block_on(other.send_async(1)).is_ok().then_some(1));
        spawn(move || address.stop());
        assert_eq!(run().0, Vec::from_iter(iter::once(0).chain(join(sent))));
    });
}

#[test]
fn a_cancel_counts_what_an_actor_accepted_and_frees_a_blocked_sender() {
    model(2, || {
        let (address, run) = collector(1, usize::MAX);
        let (other, canceller) = (address.clone(), address.clone());
        let sent = spawn(move || (0..2).filter(|_| block_on(other.send_async(1)).is_ok()).count());
        spawn(move || canceller.cancel());
        let (seen, ActorExit::Cancelled { dropped, .. }) = run() else { panic!("not cancelled") };
        assert_eq!(seen.len() + dropped, join(sent));
    });
}

#[test]
fn an_answer_from_another_thread_wakes_an_actors_future() {
    model(3, || {
        let ((address, run), (responder, answer)) = (collector(8, 1), reply());
        drop(address.call(|_, cx| cx.spawn_future(answer, |it, n, cx| it.on_message(n?, cx))));
        spawn(move || responder.send(7));
        assert_eq!(run().0, [7]);
    });
}
