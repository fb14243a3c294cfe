//! The order of hooks along a chain.

use std::task::Poll;

use postroom::{Barrier, BoxError, Context, Handle, Operator, Outcome, Schedule};
use postroom_tests::*;

fn chain(setup: Setup, a: Probe, b: Probe) -> Rig {
    setup.build(|s| s.process("a", a).process("b", b))
}

fn probes(log: &Log) -> [Probe; 2] {
    ["a", "b"].map(|name| Probe::new(name, log))
}

#[test]
fn operators_open_and_close_tail_first_and_end_head_first() {
    let log = Log::default();
    let [a, b] = probes(&log);
    let mut rig = chain(Setup::default(), a, b);
    rig.send(0, [record(1)]).inputs[0].end();
    assert!(log.take().is_empty());

    assert_eq!(rig.report().outcome(), Outcome::Finished);
    assert_eq!(
        log.take().join(", "),
        "b.open, a.open, a.on_record 1, b.on_record 1, a.on_watermark MAX, b.on_watermark MAX, \
         a.end_input, a.finish, b.end_input, b.finish, b.close, a.close"
    );
}

#[test]
fn each_operator_is_restored_and_opened_before_the_one_ahead_of_it() {
    let log = Log::default();
    let [a, b] = probes(&log);
    let mut rig = chain(Setup::default().snapshots(), a.clone(), b.clone());
    let snapshot = rig.send(0, [record(1), barrier(1)]).run().snapshot();
    log.take();

    let mut rig = chain(Setup::default().restore(snapshot), a, b);
    rig.run();
    assert_eq!(log.take(), ["b.restore [1]", "b.open", "a.restore [1]", "a.open"]);
}

#[test]
fn opening_ending_and_finishing_may_all_emit() {
    let [a, b] = probes(&Log::default());
    let a = a.emits("open", 1).emits("end_input", 3).emits("finish", 4);
    let mut rig = chain(Setup::default(), a, b.emits("finish", 5));
    rig.send(0, [record(2)]).inputs.clear();
    rig.report();
    assert_eq!(rig.records(), [1, 2, 3, 4, 5]);
}

#[test]
fn a_pending_end_holds_up_the_rest_and_only_end_input_still_gets_timers() {
    for (hook, ticks) in [("end_input", 2), ("finish", 0)] {
        let (log, gate) = (Log::default(), Gate::shut());
        let [a, b] = probes(&log);
        let a = a.waits(hook, &gate).timer(Schedule::fixed_rate(ms(1), ms(1))).emits("on_timer", 7);
        let mut rig = chain(Setup::default(), a, b);
        rig.inputs[0].end();
        assert_eq!(rig.run().pass(2).records().len(), ticks, "{hook}");
        assert!(log.take_with("b.end_input").is_empty());

        gate.open();
        rig.report();
        assert_eq!(log.take_with("finish"), ["a.finish", "b.finish"]);
    }
}

#[test]
fn a_timer_that_is_due_at_the_end_fires_before_finish_and_a_later_one_never() {
    let log = Log::default();
    let [a, b] = probes(&log);
    let mut rig =
        chain(Setup::default(), a.timer(Schedule::after(ms(5))), b.timer(Schedule::after(ms(6))));
    rig.run().handle.finish();
    rig.step().unwrap();
    rig.clock.advance(ms(5));
    rig.report();
    let hooks = log.take();
    let hooks: Vec<_> =
        hooks.iter().filter(|it| it.contains("timer") || it.contains("finish")).collect();
    assert_eq!(hooks, ["a.on_timer 5 ms", "a.finish", "b.finish"]);
}

#[test]
fn mail_posted_by_finish_may_emit_even_with_a_barrier_ahead_of_it() {
    struct Farewell(Log<Handle>);
    impl Operator for Farewell {
        type In = i64;
        type Out = i64;

        fn on_record(&mut self, _: i64, _: &mut Context<i64>) -> Result<(), BoxError> {
            Ok(())
        }

        fn finish(&mut self, cx: &mut Context<i64>) -> Poll<Result<(), BoxError>> {
            self.0.take()[0].barrier(Barrier::new(id(1)));
            drop(cx.address::<Self>()?.call(|_, cx| cx.emit(7)));
            Poll::Ready(Ok(()))
        }
    }
    let handle = Log::default();
    let mut rig = Setup::default().build(|s| s.process("farewell", Farewell(handle.clone())));
    handle.push(rig.handle.clone());
    rig.inputs[0].end();
    rig.report();
    assert_eq!(rig.records(), [7]);
}

#[test]
fn emitting_after_finishing_fails_the_task() {
    let [a, b] = probes(&Log::default());
    let mut rig = chain(Setup::default().snapshots(), a.emits("before_barrier", 1), b);
    rig.inputs[0].end();
    let error = rig.error();
    assert_eq!(error.operator(), Some("a"));
    assert_says(&error, "after it had finished");
    assert!(rig.records().is_empty());
}

#[test]
fn a_task_dropped_before_it_ran_closes_its_operators_unopened() {
    let log = Log::default();
    let [a, b] = probes(&log);
    let handle = chain(Setup::default(), a, b).handle.clone();
    assert_eq!(handle.join().unwrap().outcome(), Outcome::Cancelled);
    assert_eq!(log.take(), ["b.close", "a.close"]);
}
