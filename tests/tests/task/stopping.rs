//! Finishing, suspending and cancelling.

use postroom::{
    EventTime, Handle, IterSource, Outcome, ReplyError, Schedule, SendError, Stream, Timer,
};
use postroom_tests::*;

/// A task that has accepted two records, which set timers, and has run neither.
fn loaded(setup: Setup, log: &Log) -> Rig {
    let probe = Probe::new("a", log);
    let mut rig = setup
        .build(|s| s.key_by(|n| *n).process("alarms", Alarms(Timer::event)).process("a", probe));
    rig.send(0, [record_at(1, 10), record_at(2, 20)]);
    rig
}

#[test]
fn finishing_runs_what_was_accepted_fires_every_timer_and_takes_a_last_snapshot() {
    let mut rig = loaded(Setup::default().snapshots(), &Log::default());
    rig.handle.finish();
    let report = rig.report();
    assert_eq!((report.outcome(), report.records(), report.dropped()), (Outcome::Finished, 2, 0));
    assert_eq!(
        rig.outputs(),
        [record_at(1, 10), record_at(2, 20), watermark(i64::MAX), barrier(1)]
    );
    assert_eq!(rig.snapshot_ids(), [1]);
    assert_eq!(rig.inputs[0].send(3), Err(SendError::Closed(3)));
}

#[test]
fn suspending_runs_what_was_accepted_and_leaves_timers_to_the_next_run() {
    let log = Log::default();
    let mut rig = loaded(Setup::default().snapshots(), &log);
    rig.handle.suspend();
    assert_eq!(rig.report().outcome(), Outcome::Suspended);
    assert_eq!(log.take(), ["a.open", "a.before_barrier", "a.snapshot []", "a.close"]);

    let setup = Setup::default().restore(rig.snapshot());
    let mut rig = setup
        .build(|s| s.key_by(|n| *n).process("alarms", Alarms(Timer::event)).without_state_of("a"));
    assert_eq!(rig.send(0, [watermark(20)]).run().records(), [1, 2]);
}

#[test]
fn cancelling_passes_other_mail_and_counts_what_never_ran() {
    let log = Log::default();
    let mut rig = loaded(Setup::default().snapshots(), &log);
    let reply = rig.handle.operator::<Probe>("a").unwrap().query(|_| ());
    rig.handle.finish();
    rig.handle.cancel();
    let report = rig.report();
    assert_eq!((report.outcome(), report.records(), report.dropped()), (Outcome::Cancelled, 0, 3));
    assert_eq!(reply.wait(), Err(ReplyError::Dropped));
    assert_eq!(log.take(), ["a.open", "a.close"]);
    assert!(rig.snapshot_ids().is_empty());
}

#[test]
fn a_cancel_stops_a_long_firing_or_expansion() {
    let timers = |s: Stream<i64>| s.key_by(|n| *n).process("alarms", Alarms(Timer::event)).boxed();
    for chain in [timers, |s: Stream<i64>| s.flat_map(|n| n..).boxed()] {
        let handle = Log::<Handle>::default();
        let slot = handle.clone();
        let cancel = move |_: &i64| slot.take().iter().for_each(Handle::cancel);
        let mut rig = Setup::default().build(|s| chain(s).inspect(cancel));
        handle.push(rig.handle.clone());
        rig.send(0, (0..100).map(|key| record_at(key, 1))).send(0, [watermark(1)]);
        assert_eq!(rig.report().outcome(), Outcome::Cancelled);
        // Waiting mail lets paused work take one more step, so that it cannot be starved.
        assert!(rig.records().len() <= 2);
    }
}

#[test]
fn a_cancel_ends_a_stop_that_is_stuck_and_counts_parked_records() {
    let probe = Probe::new("a", &Log::default()).emits("on_record", 8).emits("on_record", 9);
    let mut rig = Setup::default().build(|s| s.process("a", probe));
    rig.out.gate.allow(1);
    rig.send(0, [record(1), record(2)]).handle.finish();
    rig.run().handle.cancel();
    assert_eq!(rig.report().dropped(), 3);
}

#[test]
fn a_stop_waits_for_a_slow_sink() {
    for stop in [Handle::finish, Handle::suspend] {
        let mut rig = Setup::default().build(|s| s.flat_map(|n| [n; 2]));
        rig.out.gate.allow(1);
        stop(&rig.send(0, [record(1), record(2)]).handle);
        rig.run().out.gate.open();
        rig.report();
        assert_eq!(rig.records(), [1, 1, 2, 2]);
    }
}

#[test]
fn an_endless_source_and_a_repeating_timer_do_not_keep_a_task_from_stopping() {
    let stops =
        [(Handle::finish as fn(&_), Outcome::Finished), (Handle::suspend, Outcome::Suspended)];
    for (stop, outcome) in stops {
        let ticker = Probe::new("a", &Log::default()).timer(Schedule::fixed_rate(ms(0), ms(1)));
        let endless = Stream::from_source(IterSource::new(0..), EventTime::given());
        let mut rig = Setup::default().collect(endless.process("a", ticker));
        rig.step().unwrap();
        rig.clock.advance(ms(1 << 40));
        stop(&rig.handle);
        assert_eq!(rig.report().outcome(), outcome);
    }
}

#[test]
fn dropped_senders_finish_a_task_unless_it_takes_snapshots() {
    for (setup, outcome, fired) in [
        (Setup::default(), Outcome::Finished, 2),
        (Setup::default().snapshots(), Outcome::Suspended, 0),
    ] {
        let mut rig = loaded(setup, &Log::default());
        let clone = rig.inputs.remove(0).clone();
        rig.run();
        drop(clone);
        assert_eq!((rig.report().outcome(), rig.records().len()), (outcome, fired));
    }
}

#[test]
fn a_dropped_input_keeps_its_watermark_under_snapshots() {
    let mut rig = Setup::default().inputs(2).snapshots().build(|s| s);
    rig.send(0, [watermark(50)]).send(1, [watermark(10)]).inputs.pop();
    rig.inputs[0].end();
    assert_eq!(rig.report().outcome(), Outcome::Suspended);
    assert_eq!(rig.outputs(), [watermark(10), barrier(1)]);
}

#[test]
fn a_stop_during_an_alignment_still_runs_the_records_held_back() {
    for stop in [Handle::finish, Handle::suspend] {
        let mut rig = Setup::default().inputs(2).snapshots().build(|s| s);
        stop(&rig.send(0, [barrier(1), record(1)]).run().handle);
        assert_eq!(rig.report().dropped(), 0);
        assert_eq!(rig.records(), [1]);
    }
}

#[test]
fn a_checkpoint_is_not_taken_if_a_stop_kept_out_one_of_its_barriers() {
    let mut rig = Setup::default().inputs(2).snapshots().build(|s| s);
    rig.send(0, [barrier(1)]).run().handle.suspend();
    rig.report();
    // The second sender may have had records ahead of its barrier, which were refused.
    assert_eq!(rig.snapshot_ids(), [2]);
}
