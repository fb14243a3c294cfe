//! Savepoints of a cluster.

use std::convert::identity;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use postroom::{
    CheckpointName, CheckpointStore, Checkpoints, MemoryStore, ReplyError, RestoreFrom,
};
use postroom_timely::{Cluster, Savepoints};

use crate::pair::{Pair, Process};
use crate::support::{Sums, constantly};

fn on_request(store: &MemoryStore) -> impl Fn() -> Checkpoints + Clone + Send + Sync + use<> {
    let store = store.clone();
    move || Checkpoints::in_store(store.clone()).every(Duration::MAX)
}

#[track_caller]
fn assert_refused(process: &Process, name: &str, text: &str) {
    let error = process.savepoints.take(name).wait().unwrap_err().to_string();
    assert!(error.contains(text), "{error}");
}

#[test]
fn any_process_takes_one_that_stands_alone_even_if_a_stop_follows_at_once() {
    let (pair, mut store) = (Pair::new(), MemoryStore::new());
    let processes = pair.start(identity, |it| it.checkpoints(on_request(&store)));
    pair.read_up_to(10);
    processes[1].savepoints.take("first").wait().unwrap();
    pair.read_up_to(100);
    let saved = processes[1].savepoints.take("second");
    processes[1].stopper.stop();
    processes.into_iter().for_each(|it| _ = it.join().unwrap());
    saved.wait().unwrap();

    for file in store.list().unwrap().iter().filter(|it| !it.starts_with("savepoint-second")) {
        store.delete(file).unwrap();
    }
    let checkpoints = on_request(&store);
    let named = RestoreFrom::Named(CheckpointName::Savepoint("second".to_owned()));
    let dataflow = pair.dataflow().checkpoints(move || checkpoints().restore(named.clone()));
    pair.assert_finishes(200, [Process::start(Cluster::alone().threads(3), dataflow)]);
    assert_eq!(*pair.shared.restored.lock().unwrap(), [100]);
}

#[test]
fn a_name_that_is_bad_or_taken_is_refused_and_the_run_goes_on() {
    let (pair, store) = (Pair::new(), MemoryStore::new());
    let processes = pair.start(identity, |it| it.checkpoints(on_request(&store)));
    processes[0].savepoints.take("once").wait().unwrap();
    assert_refused(&processes[1], "once", "exists already");
    assert_refused(&processes[1], "../up", "cannot name a savepoint");
    pair.assert_finishes(100, processes);
}

#[test]
fn one_that_is_asked_for_while_a_process_is_missing_is_taken_after_the_rejoin() {
    let (pair, store) = (Pair::new(), MemoryStore::new());
    let processes = pair.start(identity, |it| it.checkpoints(on_request(&store)));
    pair.read_up_to(100);
    pair.wire.cut();
    processes[1].await_loss();
    let saved = processes[1].savepoints.take("later");
    pair.wire.mend();
    saved.wait().unwrap();
    pair.assert_finishes(200, processes);
}

#[test]
fn with_no_checkpoints_or_after_the_run_it_is_refused() {
    let pair = Pair::new();
    let process = Process::start(Cluster::alone(), pair.dataflow());
    assert_refused(&process, "nowhere", "set `Dataflow::checkpoints`");
    let savepoints = process.savepoints.clone();
    pair.assert_finishes(100, [process]);
    assert_eq!(savepoints.take("late").wait(), Err(ReplyError::Dropped));
}

#[test]
fn a_worker_that_waits_for_one_gets_an_error_and_does_not_hang() {
    let savepoints = Arc::new(OnceLock::<Savepoints>::new());
    let shared = Arc::clone(&savepoints);
    let dataflow = Sums::default().dataflow(move |seen| {
        if seen == 0 {
            assert_eq!(shared.wait().take("own").wait(), Err(ReplyError::OwnThread));
        }
    });
    savepoints.set(dataflow.savepoints()).unwrap();
    Cluster::alone().run(dataflow.checkpoints(constantly(&MemoryStore::new()))).unwrap();
}
