//! A snapshot and restore changes no result.

use postroom::Element::{Active, Idle};
use postroom::testing::Harness;
use postroom::{
    Barrier, Element, EventTime, IterSource, Outcome, Snapshot, Stream, Timer, Tumbling,
};
use postroom_tests::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn no_barriers<T>(mut outputs: Vec<Element<T>>) -> Vec<Element<T>> {
    outputs.retain(|output| !matches!(output, Element::Barrier(_)));
    outputs
}

/// Windows, timers and sums over two inputs. Each step is an input, an element, and whether the
/// task is first suspended and restored.
fn play(steps: impl Iterator<Item = (usize, Element<i64>, bool)>) -> (Vec<Element<i64>>, u64, u64) {
    let build = |setup: Setup| {
        let time = EventTime::of(|n: &i64| at(*n)).disorder(ms(5));
        setup.inputs(2).capacity(4).snapshots().build_timed(time, |s| {
            let totals = s.key_by(|n| n % 3).window(Tumbling::of(ms(10))).aggregate("total", Total);
            let alarms = totals.map(|total| total.value).key_by(|n| *n);
            alarms.process("alarms", Alarms(Timer::event)).key_by(|n| n % 2).process("sum", Sum)
        })
    };
    let (mut rig, mut outputs) = (build(Setup::default()), Vec::new());
    for (input, element, restart) in steps {
        if restart {
            rig.handle.suspend();
            rig.report();
            outputs.extend(rig.outputs());
            rig = build(Setup::default().restore(rig.snapshot()));
        }
        rig.send(input, [element]).run();
    }
    rig.handle.finish();
    let report = rig.report();
    outputs.extend(rig.outputs());
    (no_barriers(outputs), report.records(), report.late_records())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn restarts_change_nothing_in_event_time(
        steps in vec((0..2_usize, 0..25_i64, prop::bool::weighted(0.2)), 0..40),
    ) {
        let steps = |restarts: bool| {
            steps.iter().zip(0..).map(move |(&(input, jitter, restart), place)| {
                (input, record(place * 3 + jitter), restart && restarts)
            })
        };
        prop_assert_eq!(play(steps(true)), play(steps(false)));
    }
}

#[test]
fn a_stream_restored_idle_still_announces_that_it_is_active() {
    let steps = |restart| {
        [(0, Idle, false), (1, Idle, false), (0, Active, restart), (0, record(50), false)]
    };
    assert_eq!(play(steps(true).into_iter()), play(steps(false).into_iter()));
}

#[test]
fn an_input_that_said_it_was_idle_stays_so_across_a_restore() {
    let steps = |restart| {
        [(0, Idle, false), (1, record(20), false), (0, record(50), restart), (1, record(90), false)]
    };
    assert_eq!(play(steps(true).into_iter()), play(steps(false).into_iter()));
}

#[test]
fn an_input_that_had_timed_out_holds_the_watermark_after_a_restore_though_it_is_behind() {
    let build = |setup: Setup| {
        let time = EventTime::of(|n: &i64| at(*n)).disorder(ms(0)).idle_after(ms(1000));
        setup.inputs(2).snapshots().build_timed(time, |s| s)
    };
    let mut rig = build(Setup::default());
    rig.send(0, [record(10)]).run();
    for time in 41..=50 {
        rig.send(1, [record(time)]).run().pass(400);
    }
    assert!(rig.outputs().contains(&watermark(49)));
    rig.send(0, [barrier(1)]).send(1, [barrier(1)]).run();

    let mut rig = build(Setup::default().restore(rig.snapshot()));
    assert_eq!(rig.send(1, [record(90)]).run().outputs(), [record_at(90, 90)]);
    assert_eq!(rig.send(0, [record(60)]).run().outputs(), [record_at(60, 60), watermark(59)]);
}

#[test]
fn a_record_makes_an_idle_input_active_with_or_without_a_restore() {
    let build =
        |setup: Setup| setup.snapshots().build_timed(EventTime::of(|n: &i64| at(*n)), |s| s);
    let mut rig = build(Setup::default());
    rig.send(0, [record(10), Idle, barrier(1)]).run().outputs();
    for mut rig in [build(Setup::default().restore(rig.snapshot())), rig] {
        let outputs = rig.send(0, [record(100)]).run().outputs();
        assert_eq!(outputs, [Active, record_at(100, 100), watermark(99)]);
    }
}

#[test]
fn a_watermark_already_passed_is_not_passed_again_after_a_restore() {
    let mut harness = Harness::new(|s| s.key_by(|n| *n).process("sum", Sum)).unwrap();
    harness.watermark(at(10)).unwrap().restart().unwrap().watermark(at(10)).unwrap();
    assert_eq!(no_barriers(harness.take_outputs()), [watermark(10)]);
}

#[test]
fn a_source_goes_on_from_its_saved_position() {
    let build = |setup: Setup| {
        let numbers = Stream::from_source(IterSource::new(1..=10), EventTime::given());
        setup.snapshots().collect(numbers.key_by(|_| 0).process("sum", Sum))
    };
    let mut rig = build(Setup::default());
    rig.out.gate.allow(7);
    rig.run().handle.barrier(Barrier::new(id(1)));
    rig.step().unwrap();
    rig.out.gate.open();
    rig.report();

    let mut restored = build(Setup::default().restore(rig.snapshots.take().remove(0)));
    assert_eq!(restored.report().records(), 10);
    assert_eq!(restored.records(), [36, 45, 55]);
}

#[test]
fn time_does_not_fall_and_overdue_timers_fire_promptly() {
    let build = |setup: Setup| {
        setup.snapshots().build(|s| s.key_by(|n| *n).process("alarms", Alarms(Timer::processing)))
    };
    let mut rig = build(Setup::default());
    rig.clock.advance(ms(100));
    rig.send(0, [record_at(1, 300), record_at(2, 200), record_at(3, 900), barrier(1)]).run();

    let mut rig = build(Setup::default().restore(rig.snapshot()));
    let now = rig.handle.keyed::<Alarms>("alarms").unwrap().call(0, |_, _, cx| cx.now());
    assert_eq!(rig.run().records(), [0; 0]);
    assert_eq!(answer(now), at(100));
    rig.clock.set(at(500));
    assert_eq!(rig.run().records(), [2, 1]);
}

#[test]
fn a_rerun_of_a_finished_task_emits_nothing() {
    let log = Log::default();
    let probe = Probe::new("a", &log).emits("open", 1).emits("finish", 2);
    let mut rig = Setup::default().snapshots().build(|s| s.process("a", probe.clone()));
    rig.inputs[0].end();
    rig.report();
    log.take();

    let mut rig = Setup::default().restore(rig.snapshot()).build(|s| s.process("a", probe));
    rig.inputs.clear();
    assert_eq!(rig.report().outcome(), Outcome::Finished);
    assert_eq!(rig.outputs(), []);
    assert_eq!(log.take(), ["a.restore []", "a.open", "a.close"]);
}

/// Snapshot 5, in which key 0 of `sum` has 7.
fn seven() -> Snapshot {
    let mut rig = Setup::default().snapshots().build(|s| s.key_by(|_| 0).process("sum", Sum));
    rig.send(0, [record(7), barrier(5)]).run().snapshot()
}

#[test]
fn barriers_up_to_the_restored_one_are_ignored() {
    let setup = Setup::default().snapshots().restore(seven());
    let mut rig = setup.build(|s| s.key_by(|_| 0).process("sum", Sum));
    assert_eq!(rig.send(0, [4, 5, 6].map(barrier)).run().snapshot_ids(), [6]);
}

#[test]
fn state_is_matched_by_name_and_is_never_dropped_unasked() {
    let sum = |s: Stream<i64>, name| s.key_by(|_| 0).process(name, Sum);
    let restored = || Setup::default().restore(seven());
    let next = |mut rig: Rig| rig.send(0, [record(1)]).run().records();

    assert_eq!(next(restored().build(|s| sum(sum(s, "new").boxed(), "sum"))), [8]);
    assert_eq!(next(restored().build(|s| sum(s, "new").formerly("sum"))), [8]);
    assert_eq!(next(restored().build(|s| sum(s, "new").without_state_of("sum"))), [1]);
    assert_says(&restored().build(|s| sum(s, "new")).error(), "state for `sum`");
    assert_says(&restored().inputs(2).build(|s| sum(s, "sum")).error(), "with 1 inputs");
}
