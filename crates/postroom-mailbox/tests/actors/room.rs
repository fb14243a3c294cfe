//! Senders that wait for room, while the actor that has made some is blocked.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use postroom_mailbox::{ActorOptions, Responder, reply, spawn_actor};

use crate::support::{Log, PATIENCE, Stage};

struct Release(Mutex<Option<Responder<()>>>);

impl Wake for Release {
    fn wake(self: Arc<Self>) {
        self.0.lock().unwrap().take().into_iter().for_each(|it| it.send(()));
    }
}

/// Otherwise the sender still counts as waiting, and a call to it is taken for a deadlock.
#[test]
fn an_actor_wakes_those_it_has_made_room_for_before_it_blocks_on_another() {
    let mut stage = Stage::new();
    let full = stage.diary("full");
    let other = spawn_actor(ActorOptions::named("other"), Log::default().factory("other")).unwrap();
    let (release, mut released) = reply();
    // The other answers only once the sender is woken.
    let waker = Waker::from(Arc::new(Release(Mutex::new(Some(release)))));
    let was_woken =
        full.call(move |_, _| other.ask(move |_, _| released.wait_timeout(PATIENCE)).wait());
    while full.try_send("mail").is_ok() {}
    let mut sending = pin!(full.send_async("last"));
    assert!(sending.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    stage.pass(0);
    assert_eq!(was_woken.wait(), Ok(Ok(Ok(()))));
}

#[test]
fn a_small_mailbox_wakes_its_senders_before_a_hook_that_may_block_on_anything() {
    let mut stage = Stage::new();
    let options = ActorOptions::named("full").capacity(1);
    let full = stage.group.spawn(options, stage.log.factory("full")).unwrap();
    let (release, released) = reply();
    let waker = Waker::from(Arc::new(Release(Mutex::new(Some(release)))));
    let was_woken = full.call(move |_, _| released.is_ready());
    let mut sending = pin!(full.send_async("last"));
    assert!(sending.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    stage.pass(0);
    assert_eq!(was_woken.wait(), Ok(true));
}
