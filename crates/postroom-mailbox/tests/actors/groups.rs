//! Many actors on one thread, and actors that call each other.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};
use std::task::{Wake, Waker};

use postroom_mailbox::{
    Actor, ActorContext, ActorGroup, ActorOptions, BoxError, ReplyError, Schedule, SendError,
    Supervised, spawn_actor,
};

use crate::support::{Log, PATIENCE, Stage, ms};

struct Total(u64);

impl Actor for Total {
    type Message = u64;

    fn on_message(&mut self, amount: u64, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        self.0 += amount;
        Ok(())
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn a_hundred_thousand_idle_actors_take_under_a_kibibyte_each_and_no_turns() {
    const ACTORS: usize = 100_000;
    let (mut group, mut actors) = (ActorGroup::new(), Vec::new());
    let memory = allocation_counter::measure(|| {
        let spawn = |_| group.spawn(ActorOptions::named("total"), || Ok(Total(0))).unwrap();
        actors.extend((0..ACTORS).map(spawn));
        for actor in &actors {
            actor.send_all(0..9).unwrap();
        }
        group.run_until_idle().unwrap();
    });
    // An allocator adds up to 16 bytes to each block.
    let each = (memory.bytes_current + 16 * memory.count_current) / ACTORS as i64;
    assert!(each < 1024, "{each} bytes");

    let woken = Arc::new(Woken::default());
    assert!(group.step(&Arc::clone(&woken).into()).is_pending());
    assert!(!woken.0.load(SeqCst));
    actors[7].send(1).unwrap();
    assert!(woken.0.load(SeqCst));
}

#[test]
fn a_burst_leaves_no_buffer_behind_in_one_of_many_actors() {
    let mut group = ActorGroup::new();
    let spawn = |_| group.spawn(ActorOptions::named("total"), || Ok(Total(0))).unwrap();
    let actors = Vec::from_iter((0..100).map(spawn));
    let memory = allocation_counter::measure(|| {
        actors[0].send_all(0..1000).unwrap();
        group.run_until_idle().unwrap();
    });
    assert!(memory.bytes_current < 1024, "{} bytes", memory.bytes_current);
}

#[test]
fn children_that_have_ended_leave_nothing_behind() {
    let mut group = ActorGroup::new();
    let parent = group.spawn(ActorOptions::named("parent"), || Ok(Total(0))).unwrap();
    let mut churn = || {
        for _ in 0..100 {
            let child = ActorOptions::named("child");
            drop(parent.call(|_, cx| cx.spawn(child, || Ok(Total(0))).unwrap().stop()));
            group.run_until_idle().unwrap();
        }
    };
    churn();
    assert_eq!(allocation_counter::measure(churn).bytes_current, 0);
}

#[test]
fn a_flooded_actor_gives_the_others_their_turn() {
    let mut stage = Stage::new();
    let (busy, quiet) = (stage.diary("busy"), stage.diary("quiet"));
    busy.send_all(["mail"; 1000]).unwrap();
    quiet.send("mail").unwrap();
    let log = stage.pass(0);
    assert_eq!((log.len(), log.iter().position(|it| it == "quiet mail")), (1001, Some(128)));
}

#[test]
fn senders_on_several_threads_lose_nothing_to_a_small_mailbox() {
    let total = spawn_actor(ActorOptions::named("total").capacity(3), || Ok(Total(0))).unwrap();
    std::thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(|| total.send_all(1..=2000).unwrap()));
    });
    assert_eq!(total.call(|it, _| it.0).wait_timeout(PATIENCE), Ok(3 * 2001 * 1000));
}

#[test]
fn two_on_one_thread_that_await_each_other_are_answered_and_that_block_are_refused() {
    let mut stage = Stage::new();
    let spawn =
        |name| stage.group.spawn(ActorOptions::named(name).capacity(1), stage.log.factory(name));
    let (a, b) = (spawn("a").unwrap(), spawn("b").unwrap());
    for (caller, other) in [(&a, b.clone()), (&b, a.clone())] {
        drop(caller.call(move |it, cx| {
            assert_eq!(other.ask(|_, _| ()).wait(), Err(ReplyError::OwnThread));
            it.note("refused").unwrap();
            cx.spawn_future(other.ask(|_, _| "answered"), |it, answer, _| it.note(answer?))
        }));
    }
    let mut log = stage.pass(0);
    log.sort();
    assert_eq!(log, ["a answered", "a refused", "b answered", "b refused"]);
}

#[test]
fn of_threads_that_block_on_each_other_in_a_circle_one_gets_an_error() {
    for count in [2, 3] {
        let spawn = |_| spawn_actor(ActorOptions::named("a"), Log::default().factory("a")).unwrap();
        let (actors, barrier) =
            (Vec::from_iter((0..count).map(spawn)), Arc::new(Barrier::new(count)));
        let calls = Vec::from_iter((0..count).map(|index| {
            let (next, barrier) = (actors[(index + 1) % count].clone(), Arc::clone(&barrier));
            actors[index].call(move |_, _| {
                barrier.wait();
                next.call(|_, _| ()).wait()
            })
        }));
        let errors =
            calls.into_iter().filter_map(|mut it| it.wait_timeout(PATIENCE).unwrap().err());
        assert_eq!(Vec::from_iter(errors), [ReplyError::Deadlock]);
    }
}

#[test]
fn of_two_threads_that_fill_each_others_mailbox_one_gets_an_error() {
    let spawn = || spawn_actor(ActorOptions::named("a").capacity(1), || Ok(Total(0))).unwrap();
    let (a, b, barrier) = (spawn(), spawn(), Arc::new(Barrier::new(2)));
    let calls = [(&a, b.clone()), (&b, a.clone())].map(|(actor, other)| {
        let barrier = Arc::clone(&barrier);
        actor.call(move |_, _| {
            barrier.wait();
            other.send_all([1, 2])
        })
    });
    let errors = calls.into_iter().filter_map(|mut it| it.wait_timeout(PATIENCE).unwrap().err());
    assert_eq!(Vec::from_iter(errors), [SendError::Deadlock(2)]);
}

#[test]
fn a_call_back_just_after_an_answer_is_no_deadlock() {
    let spawn = || spawn_actor(ActorOptions::named("a"), || Ok(Total(0))).unwrap();
    let (a, b) = (spawn(), spawn());
    for _ in 0..50 {
        let (other, (done, mut outcome)) = (b.clone(), postroom_mailbox::reply());
        let mut asked = a.call(move |_, cx| {
            let caller = cx.address();
            let call = other.ask_later(move |_, responder, _| {
                responder.send(());
                done.send(caller.call(|_, _| ()).wait());
                Ok(())
            });
            call.wait()
        });
        assert_eq!(asked.wait_timeout(PATIENCE), Ok(Ok(())));
        assert_eq!(outcome.wait_timeout(PATIENCE), Ok(Ok(())));
    }
}

#[test]
fn a_run_under_the_manual_clock_repeats_exactly() {
    let run = || {
        let mut stage = Stage::new();
        let actors = ["a", "b", "c", "d"].map(|name| {
            let factory = Supervised::new(stage.log.factory(name)).backoff(ms(1), ms(2));
            stage.group.spawn(ActorOptions::named(name), factory).unwrap()
        });
        let mut log = Vec::new();
        for step in 0..60 {
            let (other, delay) = (actors[step * 7 % 4].clone(), ms(step as u64 % 3));
            drop(actors[step % 4].call(move |_, cx| {
                cx.set_timer(Schedule::after(delay), move |it, _, _| it.note(step)).unwrap();
                let call = other.ask(|_, cx| cx.now()).within(delay);
                cx.spawn_future(call, |it, answer, _| it.note(format!("{answer:?}"))).unwrap();
            }));
            if step % 7 == 0 {
                actors[step % 4].send("error").unwrap();
            }
            log.extend(stage.pass(1));
        }
        log
    };
    let first = run();
    assert!(["TimedOut", "Ok(", "Restarting"].iter().all(|it| first.concat().contains(it)));
    assert_eq!(first, run());
}

#[test]
fn dropping_a_group_cancels_its_actors() {
    let mut stage = Stage::new();
    let parent = stage.diary("parent");
    let child = stage.child_of(&parent, "child");
    assert!(stage.group.step(Waker::noop()).is_pending());
    drop(stage.group);
    assert_eq!(stage.log.take(), ["parent Cancelled", "child Cancelled"]);
    assert!(parent.join().is_ok() && child.join().is_ok());
}

#[test]
fn a_dropped_group_reports_a_parents_end_after_its_childrens() {
    let mut stage = Stage::new();
    let parent = stage.diary("parent");
    let child = stage.child_of(&parent, "child");
    let build = stage.log.factory("grandchild");
    let grandchild = child.call(|_, cx| cx.spawn_thread(ActorOptions::named("grandchild"), build));
    stage.pass(0);
    let barrier = Arc::new(Barrier::new(2));
    let busy = Arc::clone(&barrier);
    let fail_late = move |_: &mut _, _: &mut _| {
        busy.wait();
        busy.wait();
        Err("late".into())
    };
    grandchild.wait().unwrap().unwrap().post(fail_late).unwrap();
    barrier.wait();
    drop(stage.group);
    assert!(!parent.exit().is_ready() && !child.exit().is_ready());
    barrier.wait();
    assert!(parent.join().unwrap_err().to_string().ends_with("actor `grandchild` failed: late"));
}

#[test]
fn dropping_a_long_line_of_descendants_takes_no_stack() {
    let mut stage = Stage::new();
    let first = stage.diary("a");
    let _last = (0..10_000).fold(first.clone(), |parent, _| stage.child_of(&parent, "a"));
    drop(stage.group);
    assert!(first.join().is_ok());
}
