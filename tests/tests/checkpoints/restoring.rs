//! Which checkpoint a run starts from, and which ids it goes on with.

use postroom::{CheckpointName, Checkpoints, MemoryStore, RestoreFrom};
use postroom_tests::*;

use crate::job::{Job, seen};

fn named(number: u64) -> RestoreFrom {
    RestoreFrom::Named(CheckpointName::Id(id(number)))
}

#[test]
fn an_empty_store_starts_empty_unless_a_checkpoint_is_required() {
    let job = Job::default();
    assert_eq!(job.restored(), [0; 0]);
    for (from, missing) in [(RestoreFrom::Latest, "checkpoint;"), (named(4), "checkpoint 4;")] {
        let error = job.try_start(job.checkpoints().restore(from)).unwrap_err();
        assert_says(&error, &format!("/store has no {missing} check the location"));
    }
}

#[test]
fn a_run_starts_from_the_latest_checkpoint_or_from_the_one_named() {
    let job = Job::saved();
    job.start(|it| it.retain(2)).send(0, [record(2)]).checkpoint().unwrap();
    for (from, records) in [
        (RestoreFrom::LatestIfAny, &[1, 2][..]),
        (RestoreFrom::Latest, &[1, 2]),
        (named(2), &[1, 2]),
        (named(1), &[1]),
    ] {
        assert_eq!(seen(&mut job.start(|it| it.restore(from))), records);
    }
}

#[test]
fn a_run_from_an_older_checkpoint_supersedes_the_newer_ones() {
    let job = Job::saved();
    job.start(|it| it.retain(2)).send(0, [record(2)]).checkpoint().unwrap();
    job.start(|it| it.restore(named(1))).run();
    assert_eq!(job.restored(), [1], "even if it ends before its first checkpoint");
    assert_eq!(job.start(|it| it).send(0, [record(3)]).checkpoint(), Ok(4));
    assert_eq!(job.restored(), [1, 3]);
}

#[test]
fn an_id_that_an_operator_has_seen_is_never_used_again_after_a_crash() {
    let job = Job::default();
    for number in 1..=3 {
        let mut rig = job.start(|it| it);
        job.hang(&mut rig, |rig| rig.handle.checkpoint());
        assert_eq!(rig.outputs(), [barrier(number)]);
        job.disk.cut_power(Loss::All);
    }
}

#[test]
fn a_memory_store_carries_state_from_one_task_to_the_next() {
    let (job, store) = (Job::default(), MemoryStore::new());
    let start = || job.try_start(Checkpoints::in_store(store.clone()));
    for sum in [5, 10] {
        let mut rig = start().unwrap();
        assert_says(&start().unwrap_err(), "in use");
        rig.send(0, [record(5)]).handle.suspend();
        rig.end().unwrap();
        assert_eq!(rig.records(), [sum]);
    }
}
