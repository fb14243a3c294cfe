//! Restarts, watches and children.

use postroom_mailbox::{
    ActorExit, ActorOptions, Address, ReplyError, Schedule, Supervised, spawn_actor,
};

use crate::support::{Diary, Log, PATIENCE, Stage, ms};

fn supervised(stage: &Stage, limit: u32) -> Address<Diary> {
    let factory = Supervised::new(stage.log.factory("a"));
    let factory = factory.limit(limit).backoff(ms(10), ms(25)).reset_after(ms(1000));
    stage.group.spawn(ActorOptions::named("a"), factory).unwrap()
}

#[test]
fn a_restart_keeps_the_address_and_the_mail_but_not_the_message_that_failed() {
    for poison in ["error", "panic"] {
        let mut stage = Stage::new();
        let actor = supervised(&stage, 1);
        actor.send_all(["1", poison, "2"]).unwrap();
        assert_eq!(stage.pass(9), ["a 1".to_owned(), format!("a Restarting {poison}")]);
        actor.send("3").unwrap();
        actor.stop();
        assert_eq!(stage.pass(1), ["a 2", "a 3", "a Stopped"]);
        assert_eq!(actor.join().unwrap(), ActorExit::Stopped);
    }
}

#[test]
fn the_backoff_doubles_up_to_its_cap_and_the_limit_ends_it() {
    let mut stage = Stage::new();
    let actor = supervised(&stage, 3);
    actor.send_all(["error", "error", "error", "error", "never"]).unwrap();
    stage.pass(0);
    for backoff in [10, 20, 25] {
        assert_eq!(stage.clock.until_next_timer(), Some(ms(backoff)));
        stage.pass(backoff);
    }
    let error = actor.join().unwrap_err();
    assert_eq!(error.to_string(), "actor `a` failed on the message `error` after restart 3: boom");
    assert_eq!(error.dropped(), 1);
}

#[test]
fn running_well_for_long_enough_ends_a_row_of_restarts() {
    for (healthy, last) in [(999, "a Failed error"), (1000, "a Restarting error")] {
        let mut stage = Stage::new();
        let actor = supervised(&stage, 1);
        actor.send("error").unwrap();
        stage.pass(10);
        stage.pass(healthy);
        actor.send("error").unwrap();
        assert_eq!(stage.pass(0), [last]);
    }
}

#[test]
fn a_factory_that_fails_uses_up_the_limit() {
    let mut stage = Stage::new();
    let mut first = Some(stage.log.factory("a"));
    let factory = Supervised::new(move || first.take().ok_or("no more")?()).limit(2);
    let actor = stage.group.spawn(ActorOptions::named("a"), factory).unwrap();
    actor.send("error").unwrap();
    stage.pass(10);
    stage.pass(20);
    assert_eq!(actor.join().unwrap_err().to_string(), "actor `a` failed after restart 2: no more");
}

#[test]
fn a_restart_drops_what_the_old_state_had_started() {
    let mut stage = Stage::new();
    let actor = supervised(&stage, 1);
    let child = stage.child_of(&actor, "child");
    let failed = actor.call(|_, cx| {
        cx.set_timer(Schedule::after(ms(20)), |it, _, _| it.note("old timer")).unwrap();
        cx.spawn_future(cx.clock().sleep(ms(20)), |it, _, _| it.note("old future")).unwrap();
        cx.post(|it, _| it.note("old post")).unwrap();
        panic!("boom")
    });
    drop(
        actor
            .call(|_, cx| cx.set_timer(Schedule::after(ms(5)), |it, _, _| it.note("new")).unwrap()),
    );
    assert_eq!(stage.pass(10), ["a Restarting -", "child ParentEnded"]);
    assert_eq!(stage.pass(100), ["a new"]);
    assert_eq!(failed.wait(), Err::<(), _>(ReplyError::Dropped));
    assert_eq!(child.join().unwrap(), ActorExit::Stopped);
}

#[test]
fn a_cancel_does_not_wait_for_the_backoff() {
    let mut stage = Stage::new();
    let actor = supervised(&stage, 1);
    actor.send_all(["error", "never"]).unwrap();
    stage.pass(0);
    actor.cancel();
    assert!(stage.pass(0).is_empty());
    assert!(matches!(actor.join(), Ok(ActorExit::Cancelled { dropped: 1, .. })));
    assert_eq!(stage.clock.until_next_timer(), None);
}

#[test]
fn an_actor_is_told_why_it_stops_and_a_watcher_how_it_ended() {
    type End = fn(Address<Diary>);
    let ends: [(End, _); 4] = [
        (|it| it.stop(), ["a Stopped", "watcher Ok(Stopped)"]),
        (drop, ["a Unreachable", "watcher Ok(Stopped)"]),
        (|it| it.cancel(), ["a Cancelled", "watcher Ok(Cancelled { dropped: 0 })"]),
        (|it| it.send("error").unwrap(), ["a Failed error", "watcher Err(\"boom\")"]),
    ];
    for (end, expected) in ends {
        let mut stage = Stage::new();
        let (watcher, actor) = (stage.diary("watcher"), stage.diary("a"));
        let watched = actor.clone();
        drop(watcher.call(move |_, cx| {
            cx.watch(&watched, |it, exit, _| {
                it.note(format!("{:?}", exit.map_err(|error| error.cause().to_string())))
            })
        }));
        assert!(stage.pass(0).is_empty());
        end(actor);
        assert_eq!(stage.pass(0), expected);
    }
}

#[test]
fn a_watch_does_not_hold_up_a_stop() {
    let mut stage = Stage::new();
    let (watcher, actor) = (stage.diary("watcher"), stage.diary("a"));
    let watched = actor.clone();
    drop(watcher.call(move |_, cx| cx.watch(&watched, |it, _, _| it.note("seen"))));
    watcher.stop();
    assert_eq!(stage.pass(0), ["watcher Stopped"]);
}

#[test]
fn children_stop_with_their_parent_and_are_cancelled_with_it() {
    for cancel in [false, true] {
        let mut stage = Stage::new();
        let parent = stage.diary("parent");
        let child = stage.child_of(&parent, "child");
        drop(stage.child_of(&child, "grandchild"));
        drop(child);
        assert!(stage.pass(0).is_empty());
        let expected = if cancel {
            parent.cancel();
            ["parent Cancelled", "child Cancelled", "grandchild Cancelled"]
        } else {
            parent.stop();
            ["parent Stopped", "child ParentEnded", "grandchild ParentEnded"]
        };
        assert_eq!(stage.pass(0), expected);
        assert!(parent.join().is_ok());
    }
}

#[test]
fn a_parents_end_is_reported_after_its_childrens() {
    let mut stage = Stage::new();
    let parent = stage.diary("parent");
    let child = stage.child_of(&parent, "child");
    drop(
        child.call(|_, cx| cx.spawn_future(cx.clock().sleep(ms(5)), |_, _, _| Err("late".into()))),
    );
    parent.stop();
    stage.pass(4);
    assert!(!parent.exit().is_ready());
    stage.pass(1);
    assert!(parent.join().unwrap_err().to_string().ends_with("actor `child` failed: late"));
}

#[test]
fn a_childs_failure_fails_its_parent_and_the_group_reports_it() {
    let mut stage = Stage::new();
    let parent = stage.diary("parent");
    stage.child_of(&parent, "child").send("error").unwrap();
    assert_eq!(stage.group.run().unwrap_err().actor(), "parent");
    assert_eq!(stage.log.take(), ["child Failed error", "parent Failed -"]);
}

#[test]
fn a_child_thread_that_waits_for_its_parent_does_not_block_the_restart() {
    let log = Log::default();
    let factory = Supervised::new(log.factory("parent")).backoff(ms(0), ms(0));
    let parent = spawn_actor(ActorOptions::named("parent").capacity(1), factory).unwrap();
    let build = log.factory("child");
    let child = parent.call(|_, cx| cx.spawn_thread(ActorOptions::named("child"), build).unwrap());
    let address = parent.clone();
    let mut sent =
        child.wait().unwrap().call(move |_, _| address.send_all(["error", "1", "2", "3"]));
    sent.wait_timeout(PATIENCE).unwrap().unwrap();
    parent.stop();
    parent.exit().wait_timeout(PATIENCE).unwrap().unwrap();
    assert!(log.take().contains(&"child ParentEnded".to_owned()));
}
