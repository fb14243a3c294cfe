//! What the mailbox model promises across real threads.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;

use postroom::{
    Barrier, BoxError, Context, EventTime, Firing, Handle, IterSource, Operator, Outcome, Schedule,
    Stream, TrySendError,
};
use postroom_tests::{Collect, PATIENCE, Setup, answer, block_on, effort, id, ms};

/// Counts into an `Rc`, so it is not `Send`.
#[derive(Default)]
struct Tally(Rc<Cell<i64>>);

impl Operator for Tally {
    type In = i64;
    type Out = Infallible;

    fn on_record(&mut self, amount: i64, _: &mut Context<Infallible>) -> Result<(), BoxError> {
        self.0.set(self.0.get() + amount);
        Ok(())
    }
}

#[test]
fn an_operator_holding_an_rc_runs_on_its_own_thread() {
    let (sender, input) = postroom::input(4);
    let build = || Stream::from_inputs([input], EventTime::given()).sink("tally", Tally::default());
    let handle = postroom::spawn("counter", || build().build()).unwrap();
    sender.send_all(1..=100).unwrap();

    let tally = sender.ordered(&handle.operator::<Tally>("tally").unwrap());
    let (total, thread) = answer(tally.query(|tally| (tally.0.get(), thread::current())));
    assert_eq!((total, thread.name()), (5050, Some("counter")));
    sender.end();
    assert_eq!(answer(handle.exit()).unwrap().records(), 100);
}

#[test]
#[ignore = "runs the compiler"]
fn common_mistakes_and_an_rc_sent_to_another_thread_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/threads/ui/*.rs");
}

/// Keeps mail of its own queued at all times, and ticks every 10 ms.
#[derive(Debug, Clone, Copy, Default)]
struct Restless {
    records: u64,
    mails: u64,
    ticks: u64,
}

impl Restless {
    fn post(&mut self, cx: &mut Context<Infallible>) {
        self.mails += 1;
        drop(cx.address::<Self>().unwrap().call(Self::post));
    }
}

impl Operator for Restless {
    type In = u64;
    type Out = Infallible;

    fn open(&mut self, cx: &mut Context<Infallible>) -> Result<(), BoxError> {
        cx.set_timer(Schedule::fixed_rate(ms(10), ms(10)), 0)?;
        self.post(cx);
        Ok(())
    }

    fn on_record(&mut self, _: u64, _: &mut Context<Infallible>) -> Result<(), BoxError> {
        self.records += 1;
        Ok(())
    }

    fn on_timer(&mut self, _: &Firing<u64>, _: &mut Context<Infallible>) -> Result<(), BoxError> {
        self.ticks += 1;
        Ok(())
    }
}

#[test]
fn records_self_posting_mail_a_timer_and_barriers_all_progress_together() {
    let (sender, input) = postroom::input(64);
    let (store, snapshots) = mpsc::channel();
    let handle = postroom::spawn("restless", || {
        Stream::from_inputs([input], EventTime::given())
            .sink("restless", Restless::default())
            .on_snapshot(move |snapshot| Ok(store.send(snapshot.id())?))
            .build()
    })
    .unwrap();
    let flood = thread::spawn(move || sender.send_all(0..));
    let restless = handle.operator::<Restless>("restless").unwrap();

    let (start, mut checkpoint) = (std::time::Instant::now(), 0);
    for _ in 0..5 {
        let before = answer(restless.query(|it| *it));
        loop {
            checkpoint += 1;
            handle.barrier(Barrier::new(id(checkpoint)));
            assert_eq!(snapshots.recv_timeout(PATIENCE), Ok(id(checkpoint)));
            let now = answer(restless.query(|it| *it));
            if now.records > before.records && now.mails > before.mails && now.ticks > before.ticks
            {
                break;
            }
            assert!(start.elapsed() < PATIENCE, "something starves: {before:?}, then {now:?}");
        }
    }
    handle.finish();
    assert_eq!(answer(handle.exit()).unwrap().outcome(), Outcome::Finished);
    flood.join().unwrap().unwrap_err();
}

#[test]
fn each_kind_of_work_gets_its_share_of_every_few_turns() {
    let endless = Stream::from_source(IterSource::new(0..), EventTime::given());
    let mut rig =
        Setup::default().snapshots().pipeline::<()>(endless.sink("it", Restless::default()));
    let restless = rig.handle.operator::<Restless>("it").unwrap();
    rig.step().unwrap();

    let mut before = Restless::default();
    for round in 1..=20 {
        rig.clock.advance(ms(10));
        rig.handle.barrier(Barrier::new(id(round)));
        rig.step().unwrap();
        rig.step().unwrap();
        let now = restless.query(|it| *it);
        rig.step().unwrap();

        let now = answer(now);
        assert!(now.records >= before.records + 3, "{before:?}, then {now:?}");
        assert!(now.mails >= before.mails + 3, "{before:?}, then {now:?}");
        assert_eq!(now.ticks, round);
        assert_eq!(rig.snapshot_ids(), [round]);
        before = now;
    }
}

/// Has four senders, each sending in its own way, race `stop`. Returns what was accepted, what was
/// processed, and how much the task says that it dropped.
fn race(round: usize, stop: fn(&Handle)) -> (Vec<usize>, Vec<usize>, usize) {
    let (sender, input) = postroom::input::<Box<usize>>(1 + round % 8);
    let out = Collect::default();
    let sink = out.clone();
    let build = || Stream::from_inputs([input], EventTime::given()).sink("out", sink).build();
    let handle = postroom::spawn("race", build).unwrap();

    let send = |way: usize, value: Box<usize>| match way {
        0 => sender.send(value).map_err(|error| error.into_inner()),
        1 => sender.send_timeout(value, PATIENCE).map_err(|error| error.into_inner()),
        2 => block_on(sender.send_async(value)).map_err(|error| error.into_inner()),
        _ => match sender.try_send(value) {
            Err(TrySendError::Full(value)) => {
                sender.send(value).map_err(|error| error.into_inner())
            }
            sent => sent.map_err(|error| error.into_inner()),
        },
    };
    let (sends, start) = (AtomicUsize::new(0), std::sync::Barrier::new(4));
    let run_sender = |way: usize| {
        let mut accepted = Vec::new();
        start.wait();
        for value in (way..).step_by(4) {
            // The stop comes at a different point in each round, from whichever sender gets there.
            if sends.fetch_add(1, Relaxed) == round % 31 {
                stop(&handle);
            }
            match send(way, Box::new(value)) {
                Ok(()) => accepted.push(value),
                Err(refused) => {
                    assert_eq!(*refused, value);
                    break;
                }
            }
        }
        accepted
    };
    let accepted = thread::scope(|scope| {
        let senders = [0, 1, 2, 3].map(|way| scope.spawn(move || run_sender(way)));
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    });

    let dropped = answer(handle.exit()).unwrap().dropped();
    let mut processed: Vec<_> = out.records().into_iter().map(|value| *value).collect();
    // Stable, so each sender's own order is checked too.
    processed.sort_by_key(|value| value % 4);
    (accepted, processed, dropped)
}

#[test]
fn when_senders_race_a_stop_each_value_is_processed_or_handed_back() {
    for round in 0..effort(200, 1000) {
        let stop = if round % 2 == 0 { Handle::finish } else { Handle::suspend };
        let (accepted, processed, dropped) = race(round, stop);
        assert_eq!((processed, dropped), (accepted, 0), "round {round}");
    }
}

#[test]
fn when_senders_race_a_cancel_each_accepted_value_is_processed_or_counted() {
    for round in 0..effort(50, 250) {
        let (accepted, processed, dropped) = race(round, Handle::cancel);
        assert_eq!(processed.len() + dropped, accepted.len(), "round {round}");
    }
}
