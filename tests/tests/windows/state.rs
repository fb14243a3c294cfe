//! What windows keep, and what it costs to keep it.

use std::cell::Cell;
use std::rc::Rc;

use postroom::inspect::Inspector;
use postroom::testing::Harness;
use postroom::{Aggregate, Checkpoints, MemoryStore, Schema, Session, Sliding, State};
use postroom_tests::*;

#[test]
fn a_record_is_added_once_however_many_windows_overlap() {
    let calls = Rc::new(Cell::new(0));
    let counter = Rc::clone(&calls);
    let mut harness = Harness::<i64, _>::new(move |amounts| {
        let calls = Rc::clone(&counter);
        let windows = amounts.key_by(|_| ()).window(Sliding::of(ms(10_000)).every(ms(10)));
        let totals = windows.reduce("total", move |a, b| {
            calls.set(calls.get() + 1);
            a + b
        });
        totals.map(|it| it.value)
    })
    .unwrap();
    for time in 0..10 {
        harness.record_at(1, at(time)).unwrap();
    }
    assert!(harness.snapshot().unwrap().into_bytes().len() < 2000);
    assert_eq!(harness.finish().unwrap().take_records(), [10; 1000]);
    assert_eq!(calls.get(), 9);
}

#[test]
fn a_sliding_window_merges_its_parts_in_order_of_time() {
    let mut harness = Harness::<String, _>::new(|letters| {
        let windows = letters.key_by(|_| ()).window(Sliding::of(ms(3)).every(ms(1)));
        windows.reduce("text", |a, b| a + &b).map(|it| it.value)
    })
    .unwrap();
    for (letter, time) in [("c", 2), ("a", 0), ("b", 1)] {
        harness.record_at(letter.into(), at(time)).unwrap();
    }
    assert_eq!(harness.finish().unwrap().take_records(), ["a", "ab", "abc", "bc", "c"]);
}

#[test]
fn each_saved_session_can_be_inspected() {
    let store = MemoryStore::new();
    let mut rig = Setup::default()
        .checkpoints(Checkpoints::in_store(store.clone()))
        .build(|s| s.key_by(|_| 'k').window(Session::with_gap(ms(10))).aggregate("visits", Total));
    rig.send(0, [record_at(1, 0), record_at(2, 5), record_at(4, 40)]).checkpoint().unwrap();

    let checkpoint = Inspector::in_store(store).latest().unwrap().unwrap();
    let state = checkpoint.operator("visits").unwrap().keyed_state().unwrap();
    let entries = state.entries::<char, i64>().unwrap().map(Result::unwrap);
    let sessions = entries.map(|it| (it.session_start(), it.window(), it.value().copied()));
    assert_eq!(
        sessions.collect::<Vec<_>>(),
        [(Some(at(0)), Some(at(14)), Some(3)), (Some(at(40)), Some(at(49)), Some(4))]
    );
}

/// The successor of [`Total`], which takes cents and keeps fractions.
struct Cents;

impl Aggregate for Cents {
    type In = i64;
    type Accumulator = f64;
    type Out = f64;

    fn create(&self) -> f64 {
        0.0
    }

    fn add(&self, total: &mut f64, cents: i64) {
        *total += cents as f64 / 100.0;
    }

    fn merge(&self, total: &mut f64, other: &f64) {
        *total += other;
    }

    fn result(&self, total: &f64) -> f64 {
        *total
    }

    fn schema(&self) -> Schema<f64> {
        f64::schema().version(2).migrate(i64::schema(), |whole| whole as f64)
    }
}

#[test]
fn the_accumulators_of_sessions_are_migrated() {
    let visits = Session::with_gap(ms(10));
    let mut old =
        Harness::new(move |s| s.key_by(|_| ()).window(visits).aggregate("visits", Total)).unwrap();
    old.record_at(1, at(0)).unwrap().record_at(2, at(20)).unwrap();

    let mut new = Harness::new(move |s| {
        s.key_by(|_| ()).window(visits).aggregate("visits", Cents).map(|it| it.value)
    })
    .unwrap();
    new.restore(old.snapshot().unwrap().into_bytes()).unwrap().record_at(50, at(10)).unwrap();
    assert_eq!(new.finish().unwrap().take_records(), [3.5]);
}
