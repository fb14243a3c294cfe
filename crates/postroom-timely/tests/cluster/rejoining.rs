//! What counts as a lost process, and which failures get another attempt.

use std::convert::identity;
use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use postroom::host::Publisher;
use postroom::{CheckpointName, Checkpoints, FolderStore, MemoryStore, RestoreFrom};
use postroom_timely::{Cluster, Dataflow};

use crate::pair::{Pair, Process, wait_until};

const PEER_TIMEOUT: Duration = Duration::from_secs(1);

fn often(checkpoints: Checkpoints) -> Checkpoints {
    checkpoints.every(Duration::from_millis(20))
}

fn checkpointed() -> impl Fn(Dataflow<u64>) -> Dataflow<u64> {
    let store = MemoryStore::new();
    move |dataflow| {
        let store = store.clone();
        dataflow.checkpoints(move || often(Checkpoints::in_store(store.clone())))
    }
}

fn impatient(cluster: Cluster) -> Cluster {
    cluster.peer_timeout(PEER_TIMEOUT)
}

/// Returns once both wait to rejoin.
fn cut(pair: &Pair, processes: &[Process; 2]) {
    pair.wire.cut();
    processes.iter().for_each(|it| assert!(it.await_loss().contains("closed its connection")));
}

#[test]
fn after_each_broken_connection_the_chains_are_dropped_and_the_last_checkpoint_is_restored() {
    let pair = Pair::new();
    let processes = pair.start(identity, checkpointed());
    for limit in [100, 200, 300] {
        pair.save_up_to(limit);
        cut(&pair, &processes);
        assert_eq!(Arc::strong_count(&pair.shared), 5, "the test's, and two for each dataflow");
        pair.wire.mend();
    }
    assert!(pair.assert_finishes(400, processes).iter().all(|it| it.restarts() == 3));
    assert_eq!(*pair.shared.restored.lock().unwrap(), [100, 200, 300]);
    assert_eq!(Arc::strong_count(&pair.shared), 1);
}

#[test]
fn a_connection_that_goes_silent_is_given_up_and_made_again() {
    let pair = Pair::new();
    let processes = pair.start(impatient, checkpointed());
    pair.save_up_to(100);
    pair.wire.mute();
    pair.read_up_to(200);
    assert!(processes[0].await_loss().contains("process 1 was silent"));
    pair.assert_finishes(300, processes);
}

#[test]
fn a_process_whose_workers_are_all_busy_is_not_lost() {
    let pair = Pair::new();
    let slow = || {
        pair.dataflow_after(|| {
            thread::sleep(PEER_TIMEOUT * 3 / 2);
            Ok(())
        })
    };
    // With no checkpoints, a loss would end the run.
    pair.assert_finishes(100, [0, 1].map(|it| Process::start(impatient(pair.cluster(it)), slow())));
}

#[test]
fn with_no_checkpoints_a_loss_ends_the_run() {
    let pair = Pair::new();
    let processes = pair.start(identity, identity);
    pair.read_up_to(100);
    pair.wire.cut();
    processes.into_iter().for_each(|it| it.assert_fails("closed its connection; once all"));
}

#[test]
fn the_wait_for_a_lost_process_ends_at_the_timeout() {
    let pair = Pair::new();
    let processes = pair.start(|it| it.rejoin_timeout(Duration::from_millis(50)), checkpointed());
    pair.save_up_to(100);
    pair.wire.cut();
    let [first, second] = processes;
    first.assert_fails("process 1 at 127.0.0.1:0 had not rejoined");
    second.assert_fails("had not rejoined");
}

#[test]
fn a_stop_ends_the_wait_and_a_process_that_is_started_again_rejoins() {
    let (pair, checkpointed) = (Pair::new(), checkpointed());
    let processes = pair.start(identity, &checkpointed);
    pair.save_up_to(100);
    cut(&pair, &processes);
    let [first, second] = processes;
    first.stopper.stop();
    first.assert_fails("stopped before all had rejoined");

    pair.wire.mend();
    // A process that does not fit is refused, and the other goes on waiting.
    Process::start(pair.cluster(0).threads(1), pair.dataflow()).assert_fails("all processes alike");
    let first = Process::start(pair.cluster(0), checkpointed(pair.dataflow()));
    pair.assert_finishes(200, [first, second]);
    assert_eq!(*pair.shared.restored.lock().unwrap(), [100]);
}

#[test]
fn a_chain_that_fails_gets_no_second_attempt() {
    let (pair, checkpointed) = (Pair::new(), checkpointed());
    let broken = pair.dataflow_after(|| Err("it broke".into()));
    let processes = [(0, pair.dataflow()), (1, broken)]
        .map(|(index, dataflow)| Process::start(pair.cluster(index), checkpointed(dataflow)));
    processes.into_iter().for_each(|it| it.assert_fails("it broke"));
}

#[test]
fn a_cluster_that_rejoins_does_not_take_the_store_back_from_a_successor() {
    let (pair, dir) = (Pair::new(), tempfile::tempdir().unwrap());
    let path = dir.path().to_owned();
    let checkpoints = move || often(Checkpoints::in_store(FolderStore::new(&path).without_lock()));
    let processes = pair.start(identity, |it| it.checkpoints(checkpoints.clone()));
    pair.save_up_to(100);
    cut(&pair, &processes);

    let mut successor = Publisher::open(checkpoints()).unwrap();
    pair.wire.mend();
    processes.into_iter().for_each(|it| it.assert_fails("was taken over by another process"));
    successor.restart().expect("it still owns the store");
}

#[test]
fn a_cluster_that_was_rewound_rejoins_from_its_last_checkpoint() {
    let (pair, store) = (Pair::new(), MemoryStore::new());
    let start = |restore: RestoreFrom| {
        let store = store.clone();
        let checkpoints =
            move || often(Checkpoints::in_store(store.clone())).restore(restore.clone());
        pair.start(identity, |it| it.checkpoints(checkpoints.clone()))
    };
    let processes = start(RestoreFrom::LatestIfAny);
    pair.read_up_to(100);
    processes[0].savepoints.take("old").wait().unwrap();
    processes[0].stopper.stop();
    processes.into_iter().for_each(|it| _ = it.join().unwrap());

    let processes = start(RestoreFrom::Rewind(CheckpointName::Savepoint("old".to_owned())));
    pair.save_up_to(200);
    cut(&pair, &processes);
    pair.wire.mend();
    pair.assert_finishes(300, processes);
    assert_eq!(*pair.shared.restored.lock().unwrap(), [100, 200]);
}

#[test]
fn callers_that_are_no_peers_do_not_keep_the_cluster_from_forming() {
    let pair = Pair::new();
    let first = Process::start(pair.cluster(0), pair.dataflow());
    wait_until(|| TcpStream::connect(&pair.wire.target).is_ok());
    let [_silent, mut talkative] = [(); 2].map(|()| TcpStream::connect(&pair.wire.target).unwrap());
    talkative.write_all(b"GET /health HTTP/1.1\r\n\r\n").unwrap();
    pair.assert_finishes(100, [first, Process::start(pair.cluster(1), pair.dataflow())]);
}
