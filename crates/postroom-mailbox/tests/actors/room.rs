//! Senders that wait for room, while the actor that has made some is blocked.

use std::pin::pin;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use postroom_mailbox::{
    Actor, ActorContext, ActorOptions, BoxError, Responder, Supervised, reply, spawn_actor,
};

use crate::support::{PATIENCE, Stage, ms};

struct Release(Mutex<Option<Responder<()>>>);

impl Wake for Release {
    fn wake(self: Arc<Self>) {
        self.0.lock().unwrap().take().into_iter().for_each(|it| it.send(()));
    }
}

#[test]
fn senders_are_woken_before_a_hook_that_may_block_on_anything() {
    for capacity in [1, 17, 100, 4096] {
        let mut stage = Stage::new();
        let options = ActorOptions::named("full").capacity(capacity);
        let full = stage.group.spawn(options, stage.log.factory("full")).unwrap();
        let (release, released) = reply();
        let waker = Waker::from(Arc::new(Release(Mutex::new(Some(release)))));
        let was_woken = full.call(move |_, _| released.is_ready());
        while full.try_send("mail").is_ok() {}
        let mut sending = pin!(full.send_async("last"));
        assert!(sending.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        stage.pass(0);
        assert_eq!(was_woken.wait(), Ok(true), "{capacity}");
    }
}

#[test]
fn each_message_that_runs_has_made_room_and_little_more_is_made() {
    let mut stage = Stage::new();
    let options = ActorOptions::named("full").capacity(320);
    let full = stage.group.spawn(options, stage.log.factory("full")).unwrap();
    let refills = Vec::from_iter((0..320).map(|_| {
        full.call(|_, cx| (0..).take_while(|_| cx.address().try_send("mail").is_ok()).count())
    }));
    stage.pass(0);
    let mut accepted = 0;
    for (ran, refill) in (1..).zip(refills) {
        accepted += refill.wait().unwrap();
        assert!((ran..=ran + 10).contains(&accepted), "{accepted} after {ran}");
    }
}

/// Fails on a message of `true`, and does not stop until it hears from the sender.
struct Waiter(Arc<Mutex<Receiver<()>>>);

impl Actor for Waiter {
    type Message = bool;

    fn on_message(&mut self, fails: bool, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        if fails { Err("boom".into()) } else { Ok(()) }
    }

    fn on_stop(&mut self, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        let _ = self.0.lock().unwrap().recv();
        Ok(())
    }
}

#[test]
fn a_stop_hook_can_block_on_a_sender_that_waited_for_room() {
    for restarts in [0, 1] {
        let ((sent, heard), (open, gate)) = (channel(), channel());
        let heard = Arc::new(Mutex::new(heard));
        let factory = Supervised::new(move || Ok(Waiter(Arc::clone(&heard))));
        let options = ActorOptions::named("full").capacity(100);
        let full = spawn_actor(options, factory.limit(restarts).backoff(ms(0), ms(0))).unwrap();
        let (begin, begun) = reply();
        drop(full.call(move |_, _| {
            begin.send(());
            gate.recv()
        }));
        // Or the room of the next message could be made ahead, and be used up by those below.
        begun.wait().unwrap();
        full.send(true).unwrap();
        while full.try_send(false).is_ok() {}
        let mut exit = full.exit();
        std::thread::spawn(move || {
            open.send(()).unwrap();
            let _ = full.send(false);
            sent.send(()).unwrap();
        });
        assert_eq!(exit.wait_timeout(PATIENCE).unwrap().is_ok(), restarts == 1);
    }
}
