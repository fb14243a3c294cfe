//! Barriers on their way through a task.

use postroom::Element::CancelBarrier;
use postroom::{Barrier, Snapshot, Timer};
use postroom_tests::*;

fn probed(inputs: usize, log: &Log) -> Rig {
    Setup::default().inputs(inputs).snapshots().build(|s| s.process("a", Probe::new("a", log)))
}

#[test]
fn a_snapshot_excludes_records_behind_the_barrier() {
    let log = Log::default();
    let mut rig = probed(2, &log);
    rig.send(0, [record(1), barrier(7), record(100)]).run().send(1, [record(2)]).run();
    assert_eq!(rig.outputs(), [record(1), record(2)]);
    assert_eq!(rig.send(1, [barrier(7)]).run().outputs(), [barrier(7), record(100)]);
    assert_eq!(log.take_with("snapshot"), ["a.snapshot [1, 2]"]);
    assert_eq!(rig.snapshot_ids(), [7]);
}

#[test]
fn hooks_run_head_first_and_then_state_is_captured_tail_first() {
    let log = Log::default();
    let (a, b) = (Probe::new("a", &log).emits("before_barrier", 9), Probe::new("b", &log));
    let mut rig = Setup::default().snapshots().build(|s| s.process("a", a).process("b", b));
    rig.run().handle.barrier(Barrier::new(id(1)));
    rig.run();
    assert_eq!(
        log.take()[2..],
        [
            "a.before_barrier",
            "b.on_record 9",
            "b.before_barrier",
            "b.snapshot [9]",
            "a.snapshot []"
        ]
    );
}

#[test]
fn a_newer_barrier_aborts_the_alignment_and_the_older_one_then_blocks_nothing() {
    let mut rig = probed(2, &Log::default());
    rig.send(0, [barrier(1), record(1)]).run().send(1, [barrier(2), record(2)]).run();
    assert_eq!(rig.outputs(), [CancelBarrier(id(1)), record(1)]);
    rig.send(0, [barrier(1), record(3), barrier(2)]).run();
    assert_eq!(rig.outputs(), [record(3), barrier(2), record(2)]);
    assert_eq!(rig.snapshot_ids(), [2]);
}

#[test]
fn cancelling_releases_the_blocked_input_and_is_told_once() {
    for through_the_input in [true, false] {
        let mut rig = probed(2, &Log::default());
        rig.send(0, [barrier(1), record(1)]).run();
        if through_the_input {
            rig.send(1, [CancelBarrier(id(1))]);
        } else {
            rig.handle.checkpoint_aborted(id(1));
        }
        assert_eq!(rig.run().outputs(), [CancelBarrier(id(1)), record(1)]);
        rig.handle.checkpoint_aborted(id(1));
        assert_eq!(rig.send(1, [barrier(1), record(2)]).run().outputs(), [record(2)]);
        assert!(rig.snapshot_ids().is_empty());
    }
}

#[test]
fn an_input_that_ends_counts_as_its_barrier_from_then_on() {
    let mut rig = probed(2, &Log::default());
    rig.send(0, [barrier(1), barrier(2)]).run().inputs[1].end();
    assert_eq!(rig.run().snapshot_ids(), [1, 2]);
}

#[test]
fn a_barrier_whose_id_does_not_rise_is_ignored() {
    let mut rig = probed(1, &Log::default());
    for number in [2, 2, 1, 3] {
        rig.handle.barrier(Barrier::new(id(number)));
    }
    assert_eq!(rig.run().snapshot_ids(), [2, 3]);
}

#[test]
fn a_barrier_from_the_handle_leaves_no_input_waiting_for_an_older_one() {
    let mut rig = probed(2, &Log::default());
    rig.send(0, [barrier(1), record(1)]).run().handle.barrier(Barrier::new(id(5)));
    assert_eq!(rig.run().outputs(), [CancelBarrier(id(1)), barrier(5), record(1)]);
    assert_eq!(rig.send(0, [barrier(3), record(2)]).run().outputs(), [record(2)]);
}

#[test]
fn notices_go_tail_first_and_stale_ones_are_dropped() {
    let log = Log::default();
    let mut rig = Setup::default()
        .build(|s| s.process("a", Probe::new("a", &log)).process("b", Probe::new("b", &log)));
    rig.send(0, [1, 2, 3].map(barrier)).run();
    [2, 2, 1].into_iter().for_each(|number| rig.handle.checkpoint_complete(id(number)));
    [1, 3].into_iter().for_each(|number| rig.handle.checkpoint_aborted(id(number)));
    rig.run();
    assert_eq!(
        log.take_with("checkpoint"),
        [
            "b.checkpoint_complete 2",
            "a.checkpoint_complete 2",
            "b.checkpoint_aborted 3",
            "a.checkpoint_aborted 3"
        ]
    );
}

#[test]
fn a_pending_hook_holds_the_barrier_the_input_and_calls_to_operators_already_passed() {
    let (log, gate) = (Log::default(), Gate::shut());
    let (a, b) = (Probe::new("a", &log), Probe::new("b", &log).waits("before_barrier", &gate));
    let mut rig = Setup::default().build(|s| s.process("a", a).process("b", b));
    rig.send(0, [barrier(1), record(2)]).run();
    let call = rig.handle.operator::<Probe>("a").unwrap().call(|_, cx| cx.emit(1));
    assert_eq!(rig.run().outputs(), []);
    gate.open();
    assert_eq!(rig.run().outputs(), [barrier(1), record(1), record(2)]);
    answer(call);
}

#[test]
fn a_call_held_by_a_barrier_does_not_hold_calls_to_the_operator_that_it_waits_for() {
    let (log, gate) = (Log::default(), Gate::shut());
    let (a, b) = (Probe::new("a", &log), Probe::new("b", &log).waits("before_barrier", &gate));
    let mut rig = Setup::default().build(|s| s.process("a", a).process("b", b));
    rig.send(0, [barrier(1)]).run();
    let [a, b] = ["a", "b"].map(|name| rig.handle.operator::<Probe>(name).unwrap());
    drop((a.call(|_, cx| cx.emit(1)), b.call(move |_, _| gate.open())));
    assert_eq!(rig.run().outputs(), [barrier(1), record(1)]);
}

#[test]
fn nothing_paused_or_parked_escapes_a_snapshot() {
    let log = Log::default();
    let burst = Probe::new("a", &log).emits("on_record", -1).emits("on_record", -2);
    let mut rig = Setup::default().snapshots().build(|s| s.flat_map(|n| 0..n).process("a", burst));
    rig.out.gate.allow(1);
    rig.send(0, [record(2), record(1)]).run().handle.barrier(Barrier::new(id(1)));
    assert!(rig.run().snapshot_ids().is_empty());

    rig.out.gate.open();
    let outputs = rig.run().outputs();
    assert_eq!(outputs[..6], [-1, -2, 0, -1, -2, 1].map(record));
    assert_eq!(outputs[6..], [barrier(1), record(-1), record(-2), record(0)]);
    assert_eq!(log.take_with("snapshot"), ["a.snapshot [0, 1]"]);
}

#[test]
fn a_barrier_overtakes_a_long_firing_which_a_restore_completes() {
    let build = |setup: Setup| {
        setup.snapshots().build(|s| s.key_by(|n| *n).process("alarms", Alarms(Timer::event)))
    };
    let mut rig = build(Setup::default());
    rig.send(0, (0..10_000).rev().map(|key| record_at(key, 10))).run();
    rig.send(0, [watermark(10)]).step().unwrap();
    rig.handle.barrier(Barrier::new(id(1)));
    let outputs = rig.run().outputs();
    let place = outputs.iter().position(|output| *output == barrier(1)).unwrap();
    assert!((1..9000).contains(&place), "the barrier came after {place} timers");
    assert_eq!(outputs.len(), 10_002);

    let mut restored = build(Setup::default().restore(rig.snapshot()));
    assert_eq!(restored.run().outputs(), outputs[place + 1..]);
}

const KEYS: i64 = 10_000;

fn sums(setup: Setup) -> Rig {
    setup.snapshots().build(|s| s.key_by(|n| n % KEYS).process("sum", Sum))
}

/// A task whose every key has the sum `key`, in the middle of encoding snapshot 1.
fn sweeping() -> Rig {
    let mut rig = sums(Setup::default());
    rig.send(0, (0..KEYS).map(record)).run().send(0, [barrier(1)]).step().unwrap();
    assert_eq!(rig.outputs().last(), Some(&barrier(1)));
    assert!(rig.snapshot_ids().is_empty());
    rig
}

#[track_caller]
fn assert_sums_are(times_the_key: i64, snapshot: Snapshot) {
    let mut rig = sums(Setup::default().restore(snapshot));
    let expected: Vec<_> = (0..KEYS).map(|key| key * (times_the_key + 1)).collect();
    assert!(rig.send(0, (0..KEYS).map(record)).run().records() == expected);
}

#[test]
fn records_flow_while_a_snapshot_is_encoded_and_do_not_change_it() {
    let mut rig = sweeping();
    rig.send(0, (0..KEYS).map(record)).send(0, [barrier(2)]).step().unwrap();
    assert!(!rig.records().is_empty() && rig.snapshot_ids().is_empty());
    let [first, second] = rig.run().snapshots.take().try_into().unwrap();
    assert_sums_are(1, first);
    assert_sums_are(2, second);
}

#[test]
fn a_snapshot_aborted_half_way_does_not_spoil_the_next() {
    let mut rig = sweeping();
    rig.handle.checkpoint_aborted(id(1));
    rig.send(0, (0..KEYS).map(record)).send(0, [barrier(2)]).run();
    assert_sums_are(2, rig.snapshot());
}

#[test]
fn a_barrier_waits_for_the_snapshot_before_it() {
    let mut rig = sweeping();
    rig.send(0, [barrier(2)]).send(0, (0..KEYS).map(record)).run();
    let [first, second] = rig.snapshots.take().try_into().unwrap();
    assert_sums_are(1, first);
    assert_sums_are(1, second);
}

#[test]
fn records_flow_while_a_barrier_from_the_handle_waits_for_the_snapshot_before_it() {
    let mut rig = sweeping();
    rig.handle.barrier(Barrier::new(id(2)));
    rig.send(0, [record(0)]).step().unwrap();
    assert_eq!((rig.outputs(), rig.snapshot_ids()), (vec![record(0)], vec![]));
    assert_eq!(rig.run().snapshot_ids(), [1, 2]);
}

#[test]
fn the_last_snapshot_is_not_aborted_by_a_host_that_chose_the_same_id() {
    let mut rig = sums(Setup::default());
    rig.send(0, (0..KEYS).map(record)).run().handle.suspend();
    while !rig.outputs().contains(&barrier(1)) {
        assert_eq!(rig.step().unwrap(), None);
    }
    assert!(rig.snapshot_ids().is_empty());
    rig.handle.barrier(Barrier::new(id(1)));
    rig.handle.checkpoint_aborted(id(1));
    rig.report();
    assert_sums_are(1, rig.snapshot());
}
