//! Maps and lists, whose elements are saved, expired and migrated one by one.

use std::time::Duration;

use postroom::RestoreFrom;
use postroom::inspect::{Inspector, SavedEntry, SavepointBuilder, SavepointEditor};
use postroom::testing::Harness;
use postroom::{
    Aggregate, Either, EventTime, MemoryStore, Offset, Session, Sliding, State, StateList,
    StateMap, Stream, Tumbling, Windows,
};
use postroom_tests::*;

use crate::support::*;

type Map = StateMap<u32, u64>;

fn keys(map: &Map) -> Vec<u32> {
    map.iter().map(|(key, _)| *key).collect()
}

#[test]
fn changing_one_of_very_many_elements_costs_one_element() {
    let count = effort(20_000, 1_000_000);
    for plan in [Plan::<Map>::on, |store: &_| Plan::on(store).memory(100_000)] {
        let store = MemoryStore::new();
        let mut task = plan(&store).start();
        let full = task
            .edit([1], move |state| state.or_default().extend((0..count).map(|n| (n, 0))))
            .checkpoint();
        assert!(full > u64::from(count));
        task.rig.wait(task.rig.handle.savepoint("between")).unwrap();
        let written =
            task.edit([1], |state| *state.or_default().get_mut(&777).unwrap() += 1).checkpoint();
        assert!(written < 200, "{written} bytes");
        task.suspend();

        let near =
            |map: &Map| (map.len(), Vec::from_iter(map.range(776..=778).map(|(_, value)| *value)));
        let mut task = plan(&store).start();
        assert_eq!(task.query(1, near), Some((count as usize, vec![0, 1, 0])));
        let written = task.edit([1], |state| _ = state.or_default().remove(&5)).checkpoint();
        assert!(written < 200, "{written} bytes after a restore");
    }
}

#[test]
fn each_element_expires_by_itself() {
    for (count, memory) in [(3, 1 << 30), (3, 0), (1000, 1 << 30), (1000, 0)] {
        let store = MemoryStore::new();
        let plan = |millis| Plan::<Map> {
            time_to_live: Some(ms(millis)),
            ..Plan::on(&store).memory(memory)
        };
        let mut task = plan(100).start();
        task.edit([1, 2], move |state| state.or_default().extend((0..count).map(|n| (n, 0))));
        task.rig.pass(60);
        task.edit([1], move |state| {
            state.or_default().insert(count, 0);
            *state.or_default().get_mut(&0).unwrap() += 1;
            assert_eq!(state.or_default().get(&1), Some(&0));
        });
        task.rig.pass(40);
        assert_eq!(task.query(1, Map::len), Some(count as usize + 1));
        task.rig.pass(1);
        assert_eq!([1, 2].map(|key| task.query(key, keys)), [Some(vec![0, count]), None]);
        task.suspend();

        let mut task = plan(130).start();
        task.rig.run().clock.set(at(190));
        assert_eq!(task.rig.run().handle.status().operators[1].keys, 1);
        assert_eq!(task.query(1, keys), Some(vec![0, count]));
        task.rig.pass(1);
        assert_eq!(task.query(1, keys), None);
    }
}

#[test]
fn elements_migrate_and_a_vec_can_become_a_list() {
    let store = MemoryStore::new();
    let mut task = Plan::<Vec<u8>>::on(&store).start();
    task.edit([1], |state| state.or_default().extend(0..200));
    task.suspend();

    let schema =
        || StateList::schema().version(2).migrate(Vec::<u8>::schema(), StateList::from_iter);
    let mut task = Plan::<StateList<u8>> { schema, ..Plan::on(&store) }.start();
    task.edit([1], |state| state.or_default().push(200));
    task.suspend();

    let schema = || {
        StateList::schema_of(
            &String::schema().version(3).migrate(u8::schema().version(2), |n| n.to_string()),
        )
    };
    let mut task = Plan::<StateList<String>> { schema, ..Plan::on(&store) }.start();
    let all = task.query(1, |list| Vec::from_iter(list.iter().cloned()));
    assert_eq!(all, Some((0..=200).map(|n| n.to_string()).collect()));
}

struct Gather;

impl Aggregate for Gather {
    type In = i64;
    type Accumulator = StateList<i64>;
    type Out = Vec<i64>;

    fn create(&self) -> StateList<i64> {
        StateList::new()
    }

    fn add(&self, all: &mut StateList<i64>, number: i64) {
        all.push(number);
    }

    fn merge(&self, all: &mut StateList<i64>, later: &StateList<i64>) {
        all.extend(later.iter().copied());
    }

    fn result(&self, all: &StateList<i64>) -> Vec<i64> {
        all.iter().copied().collect()
    }
}

#[test]
fn windows_collect_long_lists_alike_in_memory_and_on_the_disk() {
    let kinds: [Windows; 3] = [
        Tumbling::of(ms(900)).into(),
        Sliding::of(ms(1800)).every(ms(900)).into(),
        Session::with_gap(ms(9)).into(),
    ];
    for windows in kinds.into_iter().take(effort(1, 3)) {
        let results = |memory| {
            let build = move |numbers: Stream<i64, _>| {
                numbers.key_by(|n| n % 3).window(windows).aggregate("all", Gather)
            };
            let mut harness = Harness::new(build).unwrap();
            for number in 0..2000 {
                harness.record_at(number, at(number)).unwrap();
                if number % 700 == 0 {
                    harness.state_memory(memory).unwrap().watermark(at(number - 1)).unwrap();
                }
            }
            Vec::from_iter(
                harness.finish().unwrap().take_records().into_iter().map(|it| (it.key, it.value)),
            )
        };
        let in_memory = results(1 << 30);
        let first = Vec::from_iter((0..900).step_by(3));
        assert!(in_memory.iter().any(|(_, all)| all.starts_with(&first)));
        assert_eq!(results(0), in_memory);
    }
}

#[test]
fn a_join_saves_only_the_new_records_of_a_busy_key() {
    let (store, (records, input)) = (MemoryStore::new(), postroom::input(1 << 14));
    let hour = Offset::after(Duration::from_secs(3600));
    let pairs = Stream::from_inputs(
        [input],
        EventTime::of(|it: &Either<i64, i64>| at(it.either(|n| n, |n| n))),
    )
    .key_by(|_| 0)
    .interval_join("join", Offset::after(ms(0))..=hour, |left, right| left + right);
    let mut rig =
        Setup::default().checkpoints(postroom::Checkpoints::in_store(store)).collect(pairs);
    let mut written = |times: std::ops::Range<i64>| {
        records.send_all(times.map(Either::Left)).unwrap();
        rig.checkpoint().unwrap();
        rig.run().handle.status().checkpoints.unwrap().last.unwrap().written
    };
    let (full, next) = (written(0..10_000), written(10_000..10_010));
    assert!(next < full / 200, "{next} bytes against {full}");
}

#[test]
fn a_read_that_comes_before_the_timer_sees_no_expired_element() {
    for memory in [1 << 30, 0] {
        let mut task =
            Plan::<Map> { time_to_live: Some(ms(100)), ..Plan::default().memory(memory) }.start();
        task.edit([1, 2, 3], |state| _ = state.or_default().insert(0, 0)).rig.pass(50);
        task.edit([1, 2, 3], |state| _ = state.or_default().insert(1, 0));
        let first = task.address().query(1, |map| map.map(keys));
        task.rig.clock.set(at(120));
        assert_eq!(task.rig.wait(first).unwrap(), Some(vec![1]));
    }
}

#[test]
fn elements_that_a_migration_makes_expire_when_their_key_would_have() {
    let (store, time_to_live) = (MemoryStore::new(), Some(ms(100)));
    let mut task = Plan::<Vec<u8>> { time_to_live, ..Plan::on(&store) }.start();
    task.edit([1], |state| state.or_default().push(0)).rig.pass(50);
    task.suspend();

    let schema =
        || StateList::schema().version(2).migrate(Vec::<u8>::schema(), StateList::from_iter);
    let mut task = Plan::<StateList<u8>> { schema, time_to_live, ..Plan::on(&store) }.start();
    task.rig.run().clock.set(at(100));
    assert_eq!(task.query(1, StateList::len), Some(1));
    task.rig.pass(1);
    assert_eq!(task.query(1, StateList::len), None);
}

#[test]
fn the_store_shrinks_when_a_few_large_elements_go() {
    let store = MemoryStore::new();
    let mut task = Plan::<StateMap<u32, String>>::on(&store).start();
    let full = task
        .edit([0], |it| it.or_default().extend((0..5000).map(|n| (n, text(n, 0)))))
        .checkpoint();
    task.edit([0], |it| it.or_default().extend((5000..5008).map(|n| (n, "x".repeat(1 << 20)))))
        .checkpoint();
    task.edit([0], |it| it.or_default().remove_range(5000..));
    task.suspend();
    assert!(data_files(&store).iter().map(|(_, length)| *length as u64).sum::<u64>() < 2 * full);
}

#[test]
fn elements_that_an_edit_migrates_expire_when_their_key_would_have() {
    let (store, time_to_live) = (MemoryStore::new(), Some(ms(100)));
    let mut task = Plan::<Vec<u8>> { time_to_live, ..Plan::on(&store) }.start();
    let clock = task.edit([1], |state| state.or_default().push(0)).rig.pass(90).clock.clock();
    task.suspend();

    let schema =
        || StateList::schema().version(2).migrate(Vec::<u8>::schema(), StateList::from_iter);
    let latest = Inspector::in_store(store.clone()).latest().unwrap().unwrap();
    let editor = SavepointEditor::new(&latest).clock(clock);
    let editor = editor.change_with("editor", schema(), |_: &mut SavedEntry<i32, _>| Ok(()));
    let edited =
        RestoreFrom::Named(editor.save_in_store(store.clone(), "edited").unwrap().name().clone());
    let plan = Plan::<StateList<u8>> { schema, time_to_live, ..Plan::on(&store) };
    let mut task = plan.checkpoints(|it| it.restore(edited)).start();
    task.rig.run().clock.set(at(101));
    assert_eq!(task.query(1, StateList::len), None);
}

#[test]
fn the_elements_of_a_dump_live_from_the_restore() {
    let (store, time_to_live) = (MemoryStore::new(), Some(ms(100)));
    let mut task = Plan::<StateList<u8>> { time_to_live, ..Plan::on(&store) }.start();
    task.edit([1], |state| state.or_default().push(0)).checkpoint();
    task.rig.clock.set(at(1000));
    let clock = task.rig.clock.clock();
    drop(task);

    let latest = Inspector::in_store(store.clone()).latest().unwrap().unwrap();
    let saved = latest.operator("editor").unwrap().keyed_state().unwrap();
    let dump =
        saved.entries::<i32, StateList<u8>>().unwrap().map(|it| it.unwrap().into_key_and_value());
    let dump = Vec::from_iter(dump.map(|(key, list)| (key, list.unwrap())));
    let built = SavepointBuilder::new()
        .clock(clock)
        .keyed("editor", dump)
        .save_in_store(store.clone(), "built");
    let built = RestoreFrom::Named(built.unwrap().name().clone());
    let plan = Plan::<StateList<u8>> { time_to_live, ..Plan::on(&store) };
    let mut task = plan.checkpoints(|it| it.restore(built)).start();
    assert_eq!(
        task.edit([1], |state| state.or_default().push(1)).query(1, StateList::len),
        Some(2)
    );
}
