//! A worker that blocks, in a process that still sends heartbeats.

use std::sync::{Arc, Mutex, RwLock};
use std::thread;
use std::time::Duration;

use postroom::{EventTime, IterSource, MemoryStore, Stream};
use postroom_timely::{Cluster, ClusterError, Dataflow};

use crate::pair::{Pair, Process, wait_until};
use crate::support::constantly;

const TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Opening,
    Writing,
    Dropping,
}

/// Blocks one worker at one stage, while the test holds the lock.
#[derive(Clone)]
struct Trap {
    worker: usize,
    stage: Stage,
    lock: Arc<RwLock<()>>,
    is_sprung: Arc<Mutex<bool>>,
}

/// What one worker's chain has of it.
struct Snare(Trap, usize);

impl Snare {
    fn pass(&self, stage: Stage) {
        if (self.1, stage) == (self.0.worker, self.0.stage) {
            *self.0.is_sprung.lock().unwrap() = true;
            drop(self.0.lock.read());
        }
    }
}

impl Drop for Snare {
    fn drop(&mut self) {
        self.pass(Stage::Dropping);
    }
}

impl Trap {
    fn new(worker: usize, stage: Stage) -> Self {
        Self { worker, stage, lock: Arc::default(), is_sprung: Arc::default() }
    }

    fn dataflow(&self) -> Dataflow<u64> {
        let trap = self.clone();
        Dataflow::by_key(
            |_| Ok(Stream::from_source(IterSource::new(0..100), EventTime::given())),
            |n| *n,
            move |numbers, share| {
                let snare = Snare(trap.clone(), share.index());
                snare.pass(Stage::Opening);
                Ok(numbers.for_each("sink", move |_| {
                    snare.pass(Stage::Writing);
                    Ok(())
                }))
            },
        )
        .readers(1)
    }

    /// Only the worker's own process is impatient, so that no other worker is blamed on a busy machine.
    fn start(
        &self,
        pair: &Pair,
        dataflow: impl Fn(Dataflow<u64>) -> Dataflow<u64>,
    ) -> [Process; 2] {
        [0, 1].map(|process| {
            let timeout = if process == self.worker { TIMEOUT } else { Duration::MAX };
            let cluster = pair.cluster(process).threads(1).worker_timeout(timeout);
            Process::start(cluster, dataflow(self.dataflow()))
        })
    }

    #[track_caller]
    fn assert_blamed(&self, process: Process) {
        let error = process.join().unwrap_err();
        assert!(error.to_string().contains("`Cluster::worker_timeout`"), "{error}");
        assert!(matches!(error, ClusterError::Failed { worker, .. } if worker == self.worker));
    }
}

#[test]
fn the_first_worker_or_one_that_is_opening_fails_every_process() {
    for (worker, stage) in [(0, Stage::Opening), (1, Stage::Opening), (0, Stage::Writing)] {
        let (pair, trap, store) = (Pair::new(), Trap::new(worker, stage), MemoryStore::new());
        let _held = trap.lock.write();
        let processes = trap.start(&pair, |it| it.checkpoints(constantly(&store)));
        processes.into_iter().for_each(|it| trap.assert_blamed(it));
    }
}

#[test]
fn any_worker_does_so_with_no_checkpoints_too() {
    let (pair, trap) = (Pair::new(), Trap::new(1, Stage::Writing));
    let _held = trap.lock.write();
    trap.start(&pair, |it| it).into_iter().for_each(|it| trap.assert_blamed(it));
}

#[test]
fn one_that_cannot_drop_its_chain_fails_its_process() {
    let trap = Trap::new(0, Stage::Dropping);
    let _held = trap.lock.write();
    trap.assert_blamed(Process::start(Cluster::alone().worker_timeout(TIMEOUT), trap.dataflow()));
}

#[test]
fn one_that_holds_up_a_rejoin_fails_its_process_so_that_it_can_be_started_again() {
    let (pair, trap, store) = (Pair::new(), Trap::new(1, Stage::Opening), MemoryStore::new());
    let _held = trap.lock.write();
    let [first, second] = trap.start(&pair, |it| it.checkpoints(constantly(&store)));
    wait_until(|| *trap.is_sprung.lock().unwrap() || second.has_ended());
    pair.wire.cut();
    trap.assert_blamed(second);
    first.stopper.stop();
    first.join().unwrap_err();
}

#[test]
fn one_that_is_slow_with_each_record_is_not_stuck() {
    let dataflow = Dataflow::by_key(
        |_| Ok(Stream::from_source(IterSource::new(0..120), EventTime::given())),
        |n: &u64| *n,
        |numbers, _| {
            Ok(numbers.for_each("slow", |_| {
                thread::sleep(Duration::from_millis(5));
                Ok(())
            }))
        },
    );
    Cluster::alone().worker_timeout(Duration::from_millis(400)).run(dataflow).unwrap();
}

#[test]
fn one_that_is_slow_with_each_record_of_a_read_or_a_firing_is_not_stuck() {
    let pause = || thread::sleep(Duration::from_millis(5));
    let dataflow = Dataflow::by_key(
        move |_| {
            let numbers = Stream::from_source(IterSource::new(0..120), EventTime::given());
            Ok(numbers.inspect(move |_| pause()).filter(|n| *n == 0))
        },
        |n: &u64| *n,
        move |numbers, _| {
            Ok(numbers.flat_map(|_| 0..120).for_each("slow", move |_| {
                pause();
                Ok(())
            }))
        },
    );
    Cluster::alone().worker_timeout(Duration::from_millis(400)).run(dataflow).unwrap();
}
