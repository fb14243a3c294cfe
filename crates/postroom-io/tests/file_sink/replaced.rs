//! A run that has been replaced, and then goes on: it was frozen, or cut off from all but the folder.

use std::convert::Infallible;
use std::task::Poll;

use postroom::host::{Driver, RestorePoint};
use postroom::{Boxed, Element, ManualClock, Share, Stream, TaskError};

use crate::spy::Spy;
use crate::support::{Out, Row};

struct Run(Driver<Infallible, Boxed<Infallible, Row>>);

impl Run {
    /// It changes nothing until it is started.
    fn open(out: &Out, share: Share, snapshots: &[&[u8]]) -> Self {
        // A lock does not reach another machine, or lapses when its own is cut off.
        let sink = out.csv().on(Spy::without_locks());
        let driver = Stream::pushed().sink("files", sink).boxed().driver();
        let mut driver = driver.clock(ManualClock::new().clock()).share(share).checkpointed();
        if !snapshots.is_empty() {
            let point = RestorePoint::from_snapshots(snapshots.iter().map(|it| it.to_vec()));
            driver = driver.restore_part_of(&point.unwrap());
        }
        Self(driver.open_held().unwrap())
    }

    fn start(mut self) -> Result<Self, TaskError> {
        self.0.release()?;
        self.0.poll()?;
        Ok(self)
    }

    /// Writes a row, and takes a snapshot that is not yet known to be durable.
    fn prepare(&mut self, id: u32) -> Result<Vec<u8>, TaskError> {
        self.0.push(Element::Record(Row { id }, None))?;
        let Poll::Ready(snapshot) = self.0.snapshot()? else { panic!("the barrier is stuck") };
        Ok(snapshot.into_bytes())
    }

    fn finish(mut self) {
        self.0.end_input().unwrap();
        let Poll::Ready(snapshot) = self.0.snapshot().unwrap() else { panic!("it is stuck") };
        self.0.checkpoint_complete(snapshot.id()).unwrap();
    }
}

fn open(out: &Out, snapshot: Option<&[u8]>) -> Run {
    Run::open(out, Share::new(0, 1).unwrap(), snapshot.as_slice())
}

fn start(out: &Out, snapshot: Option<&[u8]>) -> Run {
    open(out, snapshot).start().unwrap()
}

#[test]
fn its_writes_reach_neither_the_successors_file_nor_the_committed_one() {
    let out = Out::new();
    let mut replaced = start(&out, None);
    let snapshot = replaced.prepare(1).unwrap();
    let mut successor = start(&out, Some(&snapshot));
    successor.prepare(2).unwrap();
    replaced.prepare(8).unwrap();
    successor.finish();
    replaced.prepare(9).unwrap();
    assert_eq!(out.contents(), ["id\n1\n2\n"]);
    assert!(out.hidden().is_empty());
}

#[test]
fn its_recovery_does_not_cut_the_successors_file_back() {
    let out = Out::new();
    let snapshot = start(&out, None).prepare(1).unwrap();
    let replaced = open(&out, Some(&snapshot));
    let later = start(&out, Some(&snapshot)).prepare(2).unwrap();
    replaced.start().unwrap().prepare(9).unwrap();
    start(&out, Some(&later)).finish();
    assert_eq!(out.contents(), ["id\n1\n2\n"]);
    assert!(out.hidden().is_empty());
}

#[test]
fn its_recovery_does_not_remove_the_successors_files() {
    let out = Out::new();
    let replaced = open(&out, None);
    let mut successor = start(&out, None);
    successor.prepare(1).unwrap();
    replaced.start().unwrap();
    successor.finish();
    assert_eq!(out.contents(), ["id\n1\n"]);
}

#[test]
fn its_recovery_does_not_commit_a_file_that_a_larger_group_carries_on_with() {
    let (out, alone) = (Out::new(), Share::new(0, 1).unwrap());
    let group = |snapshots| [0, 1].map(|it| Run::open(&out, Share::new(it, 2).unwrap(), snapshots));
    let snapshots = group(&[]).map(|run| run.start().unwrap().prepare(1).unwrap());
    let snapshots = [&*snapshots[0], &*snapshots[1]];
    let replaced = Run::open(&out, alone, &snapshots);
    let mut successors = group(&snapshots).map(|run| run.start().unwrap());
    successors.iter_mut().for_each(|run| _ = run.prepare(2).unwrap());
    replaced.start().unwrap();
    successors.into_iter().for_each(Run::finish);
    assert_eq!(out.contents(), ["id\n1\n2\n"; 2]);
}

#[test]
fn restarts_pile_up_no_copies_and_an_older_snapshot_still_restores() {
    let out = Out::new();
    let older = start(&out, None).prepare(1).unwrap();
    let newer = start(&out, Some(&older)).prepare(2).unwrap();
    for _ in 0..5 {
        start(&out, Some(&newer)).prepare(3).unwrap();
    }
    assert!(out.hidden().len() <= 3, "one for each snapshot, and the last run's");
    start(&out, Some(&older)).finish();
    assert_eq!(out.contents(), ["id\n1\n"]);
    assert!(out.hidden().is_empty());
}

#[test]
fn restarts_that_each_take_a_snapshot_pile_up_no_copies() {
    let out = Out::new();
    let mut snapshot = start(&out, None).prepare(0).unwrap();
    for id in 1..20 {
        snapshot = start(&out, Some(&snapshot)).prepare(id).unwrap();
        assert!(out.hidden().len() <= 6, "{:?}", out.hidden());
    }
    start(&out, Some(&snapshot)).finish();
    let rows = out.contents().concat().replace("id\n", "");
    assert_eq!(rows, String::from_iter((0..20).map(|id| format!("{id}\n"))));
    assert!(out.hidden().is_empty());
}
