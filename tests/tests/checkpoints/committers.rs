//! Checkpoints that count only once another system has committed them.

use std::sync::{Arc, Mutex};

use postroom::host::Committer;
use postroom::{BoxError, CheckpointError, CheckpointId, CheckpointName, RestoreFrom, TaskError};
use postroom_tests::*;

use crate::job::{Job, files_of, seen};

/// Where a commit stops, as if the process had died there.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Crash {
    Published,
    Committed,
}

/// Stands for a broker, which outlives every run.
#[derive(Clone, Default)]
struct Broker {
    committed: Arc<Mutex<Option<CheckpointId>>>,
    crash: Option<Crash>,
    is_down: bool,
}

impl Broker {
    fn pass(&self, point: Crash) -> Result<(), BoxError> {
        if self.crash == Some(point) { Err("it crashed".into()) } else { Ok(()) }
    }

    fn last(&self) -> Option<u64> {
        self.committed.lock().unwrap().map(CheckpointId::get)
    }

    fn start(&self, job: &Job) -> Result<Rig, TaskError> {
        job.try_start(job.checkpoints().retain(9).tolerate_failures(9).committer(self.clone()))
    }

    /// A job whose checkpoint 1 holds the record 1.
    fn saved() -> (Self, Job) {
        let (broker, job) = (Self::default(), Job::default());
        let mut rig = broker.start(&job).unwrap();
        rig.send(0, [record(1)]).handle.suspend();
        rig.end().unwrap();
        assert_eq!((broker.last(), job.notices()), (Some(1), vec!["complete 1".to_owned()]));
        (broker, job)
    }
}

impl Committer for Broker {
    fn commit(&mut self, id: CheckpointId) -> Result<(), BoxError> {
        self.pass(Crash::Published)?;
        *self.committed.lock().unwrap() = Some(id);
        self.pass(Crash::Committed)
    }

    fn committed(&mut self) -> Result<Option<CheckpointId>, BoxError> {
        assert!(!self.is_down, "it is down");
        Ok(*self.committed.lock().unwrap())
    }
}

#[test]
fn after_a_crash_between_seal_and_commit_the_committer_says_what_is_restored() {
    for (crash, records, kept) in
        [(Crash::Published, &[1][..], &[1, 3][..]), (Crash::Committed, &[1, 2], &[1, 2, 3])]
    {
        let (broker, job) = Broker::saved();
        let mut rig = Broker { crash: Some(crash), ..broker.clone() }.start(&job).unwrap();
        rig.send(0, [record(2)]).checkpoint().unwrap_err();
        let error = rig.error();
        let cause = error.cause().downcast_ref();
        assert!(matches!(cause, Some(CheckpointError::OutcomeUnknown { .. })), "{error}");
        assert_says(&error, "the committer failed: it crashed");
        assert!(job.notices().is_empty(), "{crash:?}");

        job.disk.cut_power(Loss::All);
        let mut rig = broker.start(&job).unwrap();
        assert_eq!(seen(&mut rig), records, "{crash:?}");
        rig.handle.suspend();
        rig.end().unwrap();
        assert_eq!((broker.last(), job.files()), (Some(3), files_of(kept)), "{crash:?}");
    }
}

#[test]
fn a_first_checkpoint_that_was_published_but_not_committed_is_not_restored() {
    let (broker, job) = (Broker::default(), Job::default());
    let mut rig = Broker { crash: Some(Crash::Published), ..broker.clone() }.start(&job).unwrap();
    rig.send(0, [record(1)]).checkpoint().unwrap_err();
    rig.error();
    assert_eq!(job.files(), files_of(&[1]));
    assert!(seen(&mut broker.start(&job).unwrap()).is_empty());
}

#[test]
fn a_run_does_not_start_unless_it_knows_and_finds_what_was_committed() {
    let (broker, job) = Broker::saved();
    let error = Broker { is_down: true, ..broker.clone() }.start(&job).unwrap_err();
    let cause = error.cause().downcast_ref();
    assert!(matches!(cause, Some(CheckpointError::Committer { .. })), "{error}");

    *broker.committed.lock().unwrap() = Some(id(7));
    assert_says(&broker.start(&job).unwrap_err(), "/store has no checkpoint 7");
    assert_eq!(job.files(), files_of(&[1]));
}

#[test]
fn a_savepoint_is_not_committed_but_the_copy_that_restores_it_is() {
    let (broker, job) = Broker::saved();
    let mut rig = broker.start(&job).unwrap();
    let reply = rig.send(0, [record(2)]).run().handle.savepoint("kept");
    assert_eq!((rig.wait(reply), broker.last()), (Ok(id(2)), Some(1)));
    drop(rig);

    let from = RestoreFrom::Named(CheckpointName::Savepoint("kept".to_owned()));
    drop(job.start(|it| it.restore(from).committer(broker.clone())));
    assert_eq!(broker.last(), Some(3));
    assert_eq!(seen(&mut broker.start(&job).unwrap()), [1, 2]);
}

#[test]
fn a_committer_that_is_new_or_has_lost_commits_is_refused_until_told_where_to_carry_on() {
    let plain = Job::default();
    let mut rig = plain.start(|it| it);
    rig.send(0, [record(1)]).handle.suspend();
    rig.end().unwrap();
    drop(rig);
    let (broker, committed) = Broker::saved();
    broker.start(&committed).unwrap().checkpoint().unwrap();

    for (job, files) in [(plain, &[1][..]), (committed, &[1, 2])] {
        let (blank, last) = (Broker::default(), *files.last().unwrap());
        assert_says(&blank.start(&job).unwrap_err(), &format!("does not know checkpoint {last}"));
        assert_eq!(job.files(), files_of(files));
        let from = RestoreFrom::Rewind(CheckpointName::Id(id(last)));
        drop(job.start(|it| it.restore(from).committer(blank.clone())));
        assert_eq!(seen(&mut blank.start(&job).unwrap()), [1]);
    }
}
