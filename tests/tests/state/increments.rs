//! Checkpoints that write only what has changed, and the files that they share.

use std::cell::RefCell;
use std::io::Write;

use postroom::inspect::Inspector;
use postroom::{CheckpointName, CheckpointStore, KeyState, MemoryStore, RestoreFrom};
use serde::{Deserialize, Serialize};

use crate::support::*;

const KEYS: u32 = 4000;

fn filled(plan: Plan<String>) -> (Running<u32, String>, u64) {
    let mut task = plan.start();
    let full = set(&mut task, 0..KEYS, 0).checkpoint();
    (task, full)
}

fn set(
    task: &mut Running<u32, String>,
    keys: impl Iterator<Item = u32>,
    version: u32,
) -> &mut Running<u32, String> {
    task.edit(keys, move |state| drop(state.set(text(*state.key(), version))))
}

fn stored_bytes(store: &MemoryStore) -> u64 {
    data_files(store).iter().map(|(_, length)| *length as u64).sum()
}

#[test]
fn a_checkpoint_writes_what_has_changed_also_after_a_restore() {
    let store = MemoryStore::new();
    let (mut task, full) = filled(Plan::on(&store));
    assert!(set(&mut task, 0..KEYS / 100, 1).checkpoint() < full * 3 / 200);
    assert!(task.edit(100..140, |state| drop(state.clear())).checkpoint() < full / 200);
    task.suspend();

    let mut task = Plan::on(&store).start();
    assert!(set(&mut task, 50..51, 2).checkpoint() < full / 1000);
    let found = [0, 50, 100, 140].map(|key| task.query(key, String::clone));
    assert_eq!(found, [Some(text(0, 1)), Some(text(50, 2)), None, Some(text(140, 0))]);
}

#[test]
fn stored_bytes_and_files_stay_bounded_however_state_changes() {
    for (changed, restarts) in [(1, false), (KEYS / 10, false), (KEYS / 2, false), (KEYS / 4, true)]
    {
        let store = MemoryStore::new();
        let (mut task, full) = filled(Plan::on(&store));
        for version in 1..postroom_tests::effort(10, 30) {
            let first = version * changed % KEYS;
            set(&mut task, first..first + changed, version).checkpoint();
            if restarts {
                task.suspend();
                task = Plan::on(&store).start();
            }
            let latest = Inspector::in_store(store.clone()).latest().unwrap().unwrap();
            assert!(latest.size() <= 2 * full + 1000, "{} bytes against {full}", latest.size());
        }
        task.suspend();
        assert!(stored_bytes(&store) <= 2 * full + 1000, "{:?}", data_files(&store));
        assert!(data_files(&store).len() <= 26, "{:?}", data_files(&store));
    }
}

#[test]
fn the_store_shrinks_with_the_state() {
    for plan in [Plan::on, |store: &_| Plan::on(store).memory(10_000)] {
        let store = MemoryStore::new();
        let (mut task, full) = filled(plan(&store));
        for step in 0..9 {
            task.edit(step * KEYS / 10..(step + 1) * KEYS / 10, |state| drop(state.clear()))
                .checkpoint();
        }
        task.suspend();
        assert!(stored_bytes(&store) < full / 4, "{:?}", data_files(&store));
    }
}

#[test]
fn every_retained_checkpoint_stays_whole_and_a_crash_leaves_no_file_behind() {
    let store = MemoryStore::new();
    let (mut task, _) = filled(Plan::on(&store).checkpoints(|it| it.retain(3)));
    let mut orphan = store.clone().create("checkpoint-0000000001.data-7").unwrap();
    orphan.write_all(b"a merge that a crash cut short").unwrap();
    orphan.finish().unwrap();
    (1..20).for_each(|version| _ = set(&mut task, 0..KEYS / 3, version).checkpoint());
    task.suspend();

    let inspector = Inspector::in_store(store.clone());
    let names = inspector.list().unwrap();
    assert_eq!(names.len(), 3);
    names.iter().for_each(|name| inspector.open(name).unwrap().verify().unwrap());
    assert!(data_files(&store).iter().all(|(name, _)| !name.ends_with("-7")));
}

#[test]
fn a_savepoint_stands_alone_and_takes_no_change_from_the_next_checkpoint() {
    let (store, elsewhere) = (MemoryStore::new(), MemoryStore::new());
    let (mut task, full) = filled(Plan::on(&store));
    set(&mut task, 0..10, 1).edit(10..20, |state| drop(state.clear()));
    task.rig.wait(task.rig.handle.savepoint("moved")).unwrap();
    assert!(task.checkpoint() < full / 100);
    drop(task);

    for file in ["savepoint-moved.data", "savepoint-moved.manifest"] {
        let mut copy = elsewhere.clone().create(file).unwrap();
        copy.write_all(&store.clone().read(file, 0, u64::MAX).unwrap()).unwrap();
        copy.finish().unwrap();
    }
    let moved = RestoreFrom::Named(CheckpointName::Savepoint("moved".into()));
    for plan in [Plan::on(&store), Plan::on(&elsewhere).checkpoints(|it| it.restore(moved))] {
        let mut task = plan.texts();
        let found = [0, 10, 20].map(|key| task.query(key, String::clone));
        assert_eq!(found, [Some(text(0, 1)), None, Some(text(20, 0))]);
    }
}

#[test]
fn a_checkpoint_is_full_again_if_a_file_that_it_would_need_has_gone() {
    let store = MemoryStore::new();
    let (mut task, full) = filled(Plan::on(&store));
    store.clone().delete("checkpoint-0000000001.data").unwrap();
    assert_eq!(set(&mut task, 0..1, 0).checkpoint(), full);
    drop(task);
    assert_eq!(Plan::on(&store).texts().query(7, String::clone), Some(text(7, 0)));
}

#[test]
fn one_checkpoint_completes_a_change_of_type_so_that_its_alias_can_go() {
    #[derive(Serialize, Deserialize)]
    struct Old {
        note: String,
    }
    #[derive(Serialize, Deserialize)]
    struct Renamed {
        #[serde(alias = "note")]
        text: String,
    }
    #[derive(Serialize, Deserialize)]
    struct New {
        text: String,
    }

    for memory in [1 << 30, 10_000] {
        let store = MemoryStore::new();
        let mut task = Plan::on(&store).start();
        task.edit(0..KEYS, |state| drop(state.set(Old { note: text(*state.key(), 0) })));
        task.suspend();
        Plan::<Renamed>::on(&store).memory(memory).start::<u32>().suspend();
        assert_eq!(
            Plan::on(&store).start().query(7_u32, |it: &New| it.text.clone()),
            Some(text(7, 0))
        );
    }
}

#[test]
fn the_store_stays_near_the_state_when_values_differ_in_size() {
    let large = |state: &mut KeyState<'_, u32, String>| drop(state.set("x".repeat(1 << 20)));
    let shrinks: [fn(&mut KeyState<'_, u32, String>); 2] =
        [|it| drop(it.clear()), |it| drop(it.set(String::new()))];
    for shrink in shrinks {
        let store = MemoryStore::new();
        let (mut task, full) = filled(Plan::on(&store));
        task.edit(0..8, large).checkpoint();
        let savepoint = task.edit(0..8, shrink).rig.handle.savepoint("between");
        task.rig.wait(savepoint).unwrap();
        store.clone().delete("savepoint-between.data").unwrap();
        task.suspend();
        assert!(stored_bytes(&store) < 2 * full, "{:?}", data_files(&store));
    }

    let store = MemoryStore::new();
    let (mut task, full) = filled(Plan::on(&store));
    for first in (KEYS..).step_by(50).take(10) {
        set(&mut task, first..first + 50, 0).edit([0], large).checkpoint();
        let latest = Inspector::in_store(store.clone()).latest().unwrap().unwrap();
        assert!(latest.size() < 5 * (full + (1 << 20)) / 2, "{} bytes", latest.size());
    }
}

#[test]
fn a_key_that_comes_and_goes_from_the_disk_is_written_once() {
    let (mut task, full) = filled(Plan::on(&MemoryStore::new()).memory(2000));
    (1..300).for_each(|version| _ = set(&mut task, 0..KEYS / 100, version));
    let written = task.checkpoint();
    assert!(written < full / 50, "{written} bytes against {full}");
}

#[test]
fn a_checkpoint_is_full_again_once_a_savepoint_has_found_damage() {
    let store = MemoryStore::new();
    let (mut task, full) = filled(Plan::on(&store).checkpoints(|it| it.tolerate_failures(1)));
    store.clone().create("checkpoint-0000000001.data").unwrap().finish().unwrap();
    assert!(task.rig.wait(task.rig.handle.savepoint("refused")).is_err());
    assert_eq!(task.checkpoint(), full);
}

#[test]
fn a_change_through_a_shared_reference_is_saved() {
    let store = MemoryStore::new();
    let mut task = Plan::<RefCell<String>>::on(&store).start();
    task.edit(0..KEYS, |state| drop(state.set(text(*state.key(), 0).into()))).checkpoint();
    task.query(7, |note| note.borrow_mut().clear());
    task.suspend();
    assert_eq!(Plan::on(&store).texts().query(7, String::len), Some(0));
}
