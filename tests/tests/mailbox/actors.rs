//! Plain actors.

use std::rc::Rc;
use std::task::{Poll, Waker};

use postroom_mailbox::{
    Actor, ActorContext, ActorError, ActorExit, ActorOptions, ActorTask, Address, BoxError,
    ManualClock, Panicked, ReplyError, Schedule, SendError, SendTimeoutError, TimerError,
    Timestamp, TrySendError, spawn_actor,
};
use postroom_tests::{Fault, Log, Wakes, answer, assert_says, block_on, ms};

/// Logs its messages and hooks, and fails at one of them. The `Rc` keeps it from being `Send`.
struct Diary {
    log: Rc<Log>,
    fault: Option<(&'static str, Fault)>,
}

impl Diary {
    fn note(&self, entry: &str) -> Result<(), BoxError> {
        self.log.push(entry.to_owned());
        self.fault.filter(|(at, _)| *at == entry).map_or(Ok(()), |(_, fault)| fault.strike())
    }

    fn tick(&mut self, time: Timestamp, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        self.note(&time.to_string())
    }
}

impl Actor for Diary {
    type Message = &'static str;

    fn on_message(&mut self, entry: &str, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        self.note(entry)
    }

    fn on_start(&mut self, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        self.note("start")
    }

    fn on_stop(&mut self, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
        let timer = cx.set_timer(Schedule::after(ms(0)), Self::tick);
        assert!(matches!(timer, Err(TimerError::ShutDown)) && cx.post(|_, _| Ok(())).is_err());
        self.note("stop")
    }
}

struct Stage {
    task: ActorTask<Diary>,
    clock: ManualClock,
    log: Log,
    wakes: Wakes,
}

impl Stage {
    fn new(fault: Option<(&'static str, Fault)>) -> (Self, Address<Diary>) {
        let (clock, log, wakes) = (ManualClock::new(), Log::default(), Wakes::default());
        let options = ActorOptions::named("diary").capacity(4).clock(clock.clock());
        let (task, address) = ActorTask::new(options, Diary { log: Rc::new(log.clone()), fault });
        wakes.waker().wake();
        (Self { task, clock, log, wakes }, address)
    }

    /// Steps the actor for as long as it is woken. Returns its exit if it ends.
    fn run(&mut self) -> Option<Result<ActorExit, ActorError>> {
        while self.wakes.take() {
            if let Poll::Ready(exit) = self.task.step(&self.wakes.waker()) {
                return Some(exit);
            }
        }
        None
    }
}

#[test]
fn a_spawned_actor_runs_messages_closures_and_requests_in_order() {
    let log = Log::default();
    let shared = log.clone();
    let build = || Ok(Diary { log: Rc::new(shared), fault: None });
    let diary = spawn_actor(ActorOptions::named("diary").capacity(1), build).unwrap();
    diary.send_all(["a", "b"]).unwrap();
    diary.post(|diary, _| diary.note("c")).unwrap();
    block_on(diary.send_async("d")).unwrap();

    assert_eq!(answer(diary.call(|diary, _| diary.log.take())), ["start", "a", "b", "c", "d"]);
    let thread = block_on(diary.call_async(|_, _| std::thread::current())).unwrap();
    assert_eq!(thread.name(), Some("diary"));
    diary.stop();
    assert_eq!(diary.join().unwrap(), ActorExit::Stopped);
    assert_eq!(log.take(), ["stop"]);
}

#[test]
fn a_failure_to_build_reaches_the_spawner() {
    for fault in Fault::ALL {
        let error = spawn_actor::<Diary>(ActorOptions::named("diary"), move || fault.strike());
        assert_says(&error.unwrap_err(), "boom");
    }
}

#[test]
fn a_full_actor_refuses_its_own_thread_instead_of_blocking_it() {
    let (_stage, diary) = Stage::new(None);
    diary.send_all(["a"; 4]).unwrap();
    assert_eq!(diary.try_send("b"), Err(TrySendError::Full("b")));
    assert_eq!(diary.send_timeout("c", ms(0)), Err(SendTimeoutError::Timeout("c")));
    assert_eq!(diary.send("d"), Err(SendError::OwnThread("d")));
    assert_eq!(diary.call(|_, _| ()).wait(), Err(ReplyError::OwnThread));
    assert_says(&diary.join().unwrap_err(), "this thread");
}

#[test]
fn stopping_or_dropping_the_last_address_runs_what_was_accepted() {
    for stop in [true, false] {
        let (mut stage, diary) = Stage::new(None);
        assert!(stage.run().is_none());
        diary.send("a").unwrap();
        diary.post(|_, cx| Ok(cx.post(|diary, _| diary.note("own"))?)).unwrap();
        if stop {
            diary.stop();
            assert_eq!(diary.send("b"), Err(SendError::Closed("b")));
        } else {
            drop(diary);
        }
        assert_eq!(stage.run().unwrap().unwrap(), ActorExit::Stopped);
        assert_eq!(stage.log.take(), ["start", "a", "own", "stop"]);
    }
}

#[test]
fn cancelling_counts_what_never_ran_and_fails_its_replies() {
    let (mut stage, diary) = Stage::new(None);
    drop(diary.call(|_, cx| cx.address().cancel()));
    diary.send("a").unwrap();
    let reply = diary.call(|_, _| ());
    assert!(matches!(stage.run(), Some(Ok(ActorExit::Cancelled { dropped: 2, .. }))));
    assert_eq!(reply.wait(), Err(ReplyError::Dropped));
    assert_eq!(stage.log.take(), ["start", "stop"]);
}

#[test]
fn dropping_the_task_cancels_the_actor() {
    let (Stage { task, log, .. }, diary) = Stage::new(None);
    diary.send("a").unwrap();
    drop(task);
    assert!(matches!(diary.join(), Ok(ActorExit::Cancelled { dropped: 1, .. })));
    assert_eq!(log.take(), ["stop"]);
}

#[test]
fn mail_that_reposts_itself_starves_neither_messages_nor_a_stop() {
    fn again(diary: &mut Diary, cx: &mut ActorContext<Diary>) -> Result<(), BoxError> {
        _ = cx.post(again);
        diary.note("again")
    }
    let (mut stage, diary) = Stage::new(None);
    diary.post(again).unwrap();
    diary.send_all(["a", "b"]).unwrap();
    diary.stop();
    assert!((0..10).any(|_| stage.task.step(Waker::noop()).is_ready()));
    assert_eq!(stage.log.take()[..6], ["start", "again", "again", "a", "again", "b"]);
}

#[test]
fn timers_run_on_the_actor_until_they_are_cancelled_or_quiesced() {
    let (mut stage, diary) = Stage::new(None);
    let ticker = diary.call(|_, cx| {
        cx.set_timer(Schedule::after(ms(35)), Diary::tick).unwrap();
        cx.set_timer(Schedule::after(ms(99)), Diary::tick).unwrap();
        cx.set_timer(Schedule::fixed_rate(ms(10), ms(10)), Diary::tick).unwrap()
    });
    let mut pass = |millis| {
        stage.run();
        stage.clock.advance(ms(millis));
        assert!(stage.run().is_none());
        stage.log.take()
    };
    assert_eq!(pass(25), ["start", "10 ms", "20 ms"]);
    let ticker = answer(ticker);
    drop(diary.call(move |_, cx| cx.cancel_timer(ticker)));
    assert_eq!(pass(25), ["35 ms"]);
    drop(diary.call(|_, cx| cx.quiesce_timers()));
    assert!(pass(100).is_empty());
}

#[test]
fn a_failure_in_any_hook_stops_the_actor_once_and_reaches_everyone() {
    for hook in ["start", "message", "closure", "0 ms", "stop"] {
        for fault in Fault::ALL {
            let (mut stage, diary) = Stage::new(Some((hook, fault)));
            diary.send("message").unwrap();
            diary.post(|diary, _| diary.note("closure")).unwrap();
            drop(diary.call(|_, cx| cx.set_timer(Schedule::after(ms(0)), Diary::tick).unwrap()));
            let reply = diary.call(|_, _| ());
            diary.stop();

            let error = stage.run().unwrap().expect_err(hook);
            assert_eq!(error.actor(), "diary");
            let panic = error.cause().downcast_ref().map(Panicked::message);
            assert_eq!(panic, (fault == Fault::Panic).then_some("boom"));
            assert_says(&diary.join().unwrap_err(), "boom");
            let ran = stage.log.take();
            assert_eq!(ran.iter().filter(|entry| *entry == "stop").count(), 1, "{hook}");
            let dropped = [("start", 4), ("message", 3), ("closure", 2), ("0 ms", 1), ("stop", 0)];
            assert!(dropped.contains(&(hook, error.dropped())), "{hook}: {}", error.dropped());
            assert_eq!(reply.wait().is_ok(), hook == "stop");
        }
    }
}

#[test]
fn an_actor_can_stop_itself() {
    let (mut stage, diary) = Stage::new(None);
    drop(diary.call(|_, cx| cx.stop()));
    assert_eq!(stage.run().unwrap().unwrap(), ActorExit::Stopped);
}
