//! Stopping, failing and restoring, with several readers.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use postroom::host::Publisher;
use postroom::{CheckpointName, CheckpointStore, Checkpoints, MemoryStore, Outcome, RestoreFrom};
use postroom_timely::{Cluster, Dataflow, Stopper, timely};

use crate::support::{NUMBERS, Sums, constantly};

fn stopping_early(sums: &Sums) -> Dataflow<u64> {
    let stopper = Arc::new(OnceLock::<Stopper>::new());
    let shared = Arc::clone(&stopper);
    let dataflow = sums.dataflow(move |_| shared.wait().stop());
    stopper.set(dataflow.stopper()).unwrap();
    dataflow
}

#[test]
fn every_number_counts_once_however_often_a_run_fails_and_changes_size() {
    let (sums, store) = (Sums::default(), MemoryStore::new());
    let run = |threads, fatal: u64| {
        let dataflow = sums.dataflow(move |seen| assert_ne!(seen, fatal, "as planned"));
        Cluster::alone().threads(threads).run(dataflow.checkpoints(constantly(&store)))
    };
    for threads in [3, 2, 5] {
        let error = run(threads, sums.seen.load(SeqCst) + NUMBERS / 10).unwrap_err();
        assert!(error.to_string().contains("as planned"), "{error}");
    }
    // The sink is not two-phase, and the other workers may reach the end before a panic has unwound.
    sums.results.lock().unwrap().clear();
    let report = run(4, u64::MAX).unwrap();
    assert_eq!((report.outcome(), report.records()), (Outcome::Finished, NUMBERS));
    sums.assert_right();
}

#[test]
fn a_stop_runs_all_that_was_read_and_the_next_run_repeats_none_of_it() {
    let (sums, store) = (Sums::default(), MemoryStore::new());
    let first =
        Cluster::alone().threads(3).run(stopping_early(&sums).checkpoints(constantly(&store)));
    assert_eq!(first.unwrap().records(), sums.seen.load(SeqCst));

    Cluster::alone().threads(2).run(sums.dataflow(drop).checkpoints(constantly(&store))).unwrap();
    assert_eq!(sums.seen.load(SeqCst), NUMBERS);
    sums.assert_right();
    let manifests =
        store.clone().list().unwrap().into_iter().filter(|it| it.ends_with(".manifest"));
    assert_eq!(manifests.count(), 1, "older checkpoints are deleted");
}

#[test]
fn an_older_checkpoint_that_is_restored_becomes_the_latest() {
    let store = MemoryStore::new();
    let run = |restore: RestoreFrom| {
        let store = store.clone();
        let checkpoints = move || {
            Checkpoints::in_store(store.clone())
                .every(Duration::MAX)
                .retain(9)
                .restore(restore.clone())
        };
        Cluster::alone()
            .threads(2)
            .run(Sums::default().dataflow(drop).checkpoints(checkpoints))
            .unwrap();
    };
    let latest = || {
        Publisher::open(Checkpoints::in_store(store.clone())).unwrap().restored().cloned().unwrap()
    };
    run(RestoreFrom::LatestIfAny);
    let first = latest();
    run(RestoreFrom::Latest);
    run(RestoreFrom::Named(first));
    assert!(matches!(latest(), CheckpointName::Id(id) if id.get() == 4), "the third is the copy");
}

#[test]
fn it_runs_on_the_workers_of_a_host_that_started_timely() {
    let sums = Sums::default();
    let dataflow = sums.dataflow(drop).checkpoints(constantly(&MemoryStore::new()));
    let workers =
        timely::execute(timely::Config::process(3), move |worker| dataflow.run_on(worker));
    let records = workers.unwrap().join().into_iter().map(|it| it.unwrap().unwrap().records());
    assert_eq!(Vec::from_iter(records), [NUMBERS / 2, NUMBERS / 2, 0]);
    sums.assert_right();
}
