//! A sink's thread, which tries each transaction until it is committed.

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError};

use super::ledger::Writer;
use super::session::{Session, Transaction};
use crate::client::Cluster;
use crate::error::{Error, Failure, no_thread};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The task's end of the thread. Dropping it stops that.
pub(super) struct Committer {
    transactions: Sender<Transaction>,
    /// One for connecting, and then one for each transaction.
    outcomes: Receiver<Result<(), Error>>,
    _alive: Sender<()>,
}

impl Committer {
    /// `counts` are how many of the writer's transactions are known to be committed, and prepared.
    pub(super) fn spawn(
        (cluster, topic): (Cluster, String),
        writer: Writer,
        counts: (u64, u64),
        waker: Waker,
    ) -> Result<Self, Error> {
        let (transactions, work) = crossbeam_channel::unbounded::<Transaction>();
        let ((post, outcomes), (alive, closed)) =
            (crossbeam_channel::unbounded(), crossbeam_channel::bounded(0));
        let run = move || {
            let go_on = || match closed.try_recv() {
                Err(TryRecvError::Disconnected) => {
                    Err(Failure::Passing("the sink has closed".to_owned()))
                }
                _ => Ok(()),
            };
            let report = |attempt: &mut dyn FnMut() -> Result<(), Failure>| {
                retry(&cluster, &closed, attempt)
                    .into_iter()
                    .for_each(|outcome| _ = post.send(outcome));
                waker.wake_by_ref();
            };
            let mut own = Session::new((&cluster, &topic), writer, counts, &go_on);
            report(&mut || own.connect(u64::MAX));
            loop {
                match work.recv_timeout(LONGEST_PAUSE) {
                    Ok(transaction) if transaction.writer == own.writer => {
                        report(&mut || own.commit(&transaction))
                    }
                    // It was restored from another task, or from under another name, which may have gone on since.
                    Ok(transaction) => {
                        let (writer, counts) =
                            (transaction.writer.clone(), (transaction.number - 1, u64::MAX));
                        let mut other = Session::new((&cluster, &topic), writer, counts, &go_on);
                        report(&mut || other.commit(&transaction));
                    }
                    Err(RecvTimeoutError::Timeout) => own.hear(),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        };
        let thread = std::thread::Builder::new().name("kafka-committer".to_owned());
        thread.spawn(run).map_err(|error| no_thread(&error))?;
        Ok(Self { transactions, outcomes, _alive: alive })
    }

    pub(super) fn begin(&self, transaction: Transaction) {
        _ = self.transactions.send(transaction);
    }

    pub(super) fn poll(&self) -> Poll<Result<(), Error>> {
        match self.outcomes.try_recv() {
            Ok(outcome) => Poll::Ready(outcome),
            Err(TryRecvError::Empty) => Poll::Pending,
            Err(TryRecvError::Disconnected) => Poll::Ready(Err(Failure::Passing(
                "the sink's thread has panicked".to_owned(),
            )
            .into_error())),
        }
    }
}

/// Returns `None` if the sink closes first.
fn retry(
    cluster: &Cluster,
    closed: &Receiver<()>,
    attempt: &mut dyn FnMut() -> Result<(), Failure>,
) -> Option<Result<(), Error>> {
    let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        let Err(failure) = attempt() else { return Some(Ok(())) };
        if closed.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected) {
            return None;
        } else if let Err(error) = cluster.allow_retry(failure, began) {
            return Some(Err(error));
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
