//! A loss while the workers commit and close.

use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use postroom::host::Publisher;
use postroom::{
    BoxError, Checkpoints, EventTime, FolderStore, Next, Source, SourceContext, Stream,
    TaskContext, Timestamp,
};
use postroom_timely::Dataflow;

use crate::pair::{Pair, Process, wait_until};

#[derive(Default)]
struct Gate {
    closing: AtomicUsize,
    is_open: AtomicBool,
}

/// The first process's waits to close until the gate opens.
struct Empty {
    is_first: bool,
    gate: Arc<Gate>,
}

impl Source for Empty {
    type Out = u64;

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<u64>, BoxError> {
        Ok(Next::End)
    }

    fn close(&mut self, _: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.gate.closing.fetch_add(1, SeqCst);
        wait_until(|| !self.is_first || self.gate.is_open.load(SeqCst));
        Ok(())
    }
}

#[test]
fn a_process_that_has_closed_does_not_wait_long_and_the_leader_keeps_its_place_in_the_fence() {
    let (pair, dir, gate) = (Pair::new(), tempfile::tempdir().unwrap(), Arc::<Gate>::default());
    let path = dir.path().to_owned();
    let checkpoints = move || Checkpoints::in_store(FolderStore::new(&path).without_lock());
    let start = |process, patience| {
        let gate = Arc::clone(&gate);
        let dataflow = Dataflow::by_key(
            move |_| {
                let source = Empty { is_first: process == 0, gate: Arc::clone(&gate) };
                Ok(Stream::from_source(source, EventTime::of(|_: &u64| Timestamp::from_millis(0))))
            },
            |n| *n,
            |numbers, _| Ok(numbers.for_each("drop", |_| Ok(()))),
        );
        let cluster = pair.cluster(process).threads(1);
        let cluster = cluster.connect_timeout(Duration::from_secs(patience));
        Process::start(cluster, dataflow.checkpoints(checkpoints.clone()))
    };
    let first = start(0, 60);
    wait_until(|| TcpStream::connect(&pair.wire.target).is_ok());
    let second = start(1, 1);
    wait_until(|| gate.closing.load(SeqCst) == 2);
    // Time for the second's report to arrive. The test holds without it, but shows less.
    std::thread::sleep(Duration::from_millis(100));
    pair.wire.cut();
    second.assert_fails("had not rejoined after 1s");

    gate.is_open.store(true, SeqCst);
    first.await_loss();
    let mut successor = Publisher::open(checkpoints()).unwrap();
    pair.wire.mend();
    [first, start(1, 60)].into_iter().for_each(|it| it.assert_fails("was taken over"));
    successor.restart().expect("it still owns the store");
}
