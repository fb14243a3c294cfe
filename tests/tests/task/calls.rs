//! Calls and queries from outside a chain.

use postroom::{AddressError, ReplyError, Timer};
use postroom_tests::*;

fn chain() -> Rig {
    let probe = Probe::new("probe", &Log::default());
    Setup::default().build(|s| s.process("probe", probe).key_by(|n| n % 10).process("sum", Sum))
}

#[test]
fn a_call_changes_its_operator_and_emits_down_the_chain() {
    let mut rig = chain();
    let probe = rig.run().handle.operator::<Probe>("probe").unwrap();
    let call = probe.call(|probe, cx| {
        probe.seen.push(0);
        [1, 11].into_iter().for_each(|n| cx.emit(n));
        Err::<(), _>("just an answer")
    });
    let seen = probe.query(|probe| probe.seen.clone());
    assert_eq!(rig.run().records(), [1, 12]);
    assert_eq!((block_on(call), answer(seen)), (Ok(Err("just an answer")), vec![0]));
}

#[test]
fn keyed_calls_and_queries_reach_one_key() {
    let mut rig = chain();
    let sum = rig.send(0, [1, 2, 11].map(record)).run().handle.keyed::<Sum>("sum").unwrap();
    let cleared = sum.call(2, |_, state, _| state.clear());
    let sums = [1, 2, 3].map(|key| sum.query(key, |sum| sum.copied()));
    rig.run();
    assert_eq!((answer(cleared), sums.map(answer)), (Some(2), [Some(12), None, None]));
}

#[test]
fn a_timer_set_by_a_keyed_call_fires() {
    let mut rig =
        Setup::default().build(|s| s.key_by(|n| *n).process("alarms", Alarms(Timer::event)));
    let alarms = rig.run().handle.keyed::<Alarms>("alarms").unwrap();
    drop(alarms.call(7, |_, state, _| state.set_timer(Timer::processing(at(2)))));
    assert_eq!(rig.run().pass(3).records(), [7]);
}

#[test]
fn only_an_ordered_call_waits_for_the_records_sent_before_it() {
    let mut rig = chain();
    let sum = rig.handle.keyed::<Sum>("sum").unwrap();
    rig.send(0, [record(1)]);
    let ordered = rig.inputs[0].ordered_keyed(&sum).query(1, |sum| sum.copied());
    let direct = sum.query(1, |sum| sum.copied());
    rig.send(0, [record(1)]).run();
    assert_eq!([answer(ordered), answer(direct)], [Some(1), None]);
}

#[test]
fn an_address_checks_name_and_type() {
    let rig = chain();
    let unknown = rig.handle.operator::<Probe>("prob").unwrap_err();
    assert!(matches!(unknown, AddressError::NoSuchOperator { .. }));
    assert_says(&unknown, "\"probe\"");
    for wrong in [
        rig.handle.operator::<Probe>("sum").err(),
        rig.handle.keyed::<Alarms>("sum").err(),
        rig.handle.keyed::<Sum>("probe").err(),
    ] {
        assert!(matches!(wrong, Some(AddressError::WrongType { .. })), "{wrong:?}");
    }
}

#[test]
fn a_call_through_another_tasks_input_is_refused() {
    let (one, mut other) = (chain(), chain());
    let reply =
        other.inputs[0].ordered(&one.handle.operator::<Probe>("probe").unwrap()).query(|_| ());
    other.run();
    assert_says(&reply.wait().unwrap_err(), "another task");
}

#[test]
fn a_reply_fails_instead_of_hanging() {
    let mut rig = chain();
    let probe = rig.handle.operator::<Probe>("probe").unwrap();
    assert_eq!(probe.query(|_| ()).wait(), Err(ReplyError::OwnThread));
    rig.handle.finish();
    rig.report();
    assert_eq!(probe.query(|_| ()).wait(), Err(ReplyError::Dropped));
    assert_eq!(rig.inputs[0].ordered(&probe).query(|_| ()).wait(), Err(ReplyError::Dropped));
}

#[test]
fn a_finished_operator_answers_queries_but_not_calls() {
    let (log, gate) = (Log::default(), Gate::shut());
    let (a, b) = (Probe::new("a", &log), Probe::new("b", &log).waits("finish", &gate));
    let mut rig = Setup::default().build(|s| s.process("a", a).process("b", b));
    rig.send(0, [record(1)]).inputs[0].end();
    let a = rig.run().handle.operator::<Probe>("a").unwrap();
    let (call, query) = (a.call(|_, _| ()), a.query(|a| a.seen.len()));
    rig.run();
    assert_says(&call.wait().unwrap_err(), "has finished");
    assert_eq!(answer(query), 1);
}

#[test]
fn waiting_calls_are_bounded() {
    let mut rig = chain();
    let probe = rig.handle.operator::<Probe>("probe").unwrap();
    assert!((0..65_536).all(|_| !probe.query(|_| ()).is_ready()));
    assert_says(&probe.query(|_| ()).wait().unwrap_err(), "too many calls");
    rig.run();
    assert!(!probe.query(|_| ()).is_ready());
}
