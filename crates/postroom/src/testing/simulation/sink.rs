//! A two-phase sink on a system that survives every crash, and stalls and fails when it is told to.

use std::collections::BTreeMap;
use std::task::Poll;

use postroom_mailbox::{BoxError, Timestamp};

use super::faults::{ActiveFaults, INJECTED, Shared, take_one};
use crate::builtin::{Commit, Prepare, TwoPhaseSink};
use crate::operator::TaskContext;
use crate::sync::lock;

/// The system that the sink writes to.
pub(super) struct Ledger<T> {
    /// The prepared transactions, by number. One that is never committed is never removed.
    prepared: BTreeMap<u64, Vec<T>>,
    transactions: u64,
    pub(super) committed: Vec<T>,
}

/// The end of a simulated job. Made by [`Scenario::sink`](super::Scenario::sink).
#[derive(derive_more::Debug)]
#[debug("SimulatedSink({:?})", self.written.len())]
pub struct SimulatedSink<T> {
    faults: Shared<ActiveFaults>,
    pub(super) ledger: Shared<Ledger<T>>,
    written: Vec<T>,
}

impl<T> SimulatedSink<T> {
    pub(super) fn new(faults: Shared<ActiveFaults>) -> Self {
        let ledger = Ledger { prepared: BTreeMap::new(), transactions: 0, committed: Vec::new() };
        Self { faults, ledger: Shared::new(ledger.into()), written: Vec::new() }
    }

    fn is_stalled(&self, cx: &TaskContext<'_>) -> bool {
        let Some(waiting) = &mut lock(&self.faults).stalled else { return false };
        if !waiting.iter().any(|waker| waker.will_wake(cx.waker())) {
            waiting.push(cx.waker().clone());
        }
        true
    }
}

impl<T: 'static> TwoPhaseSink for SimulatedSink<T> {
    type In = T;
    type Transaction = u64;

    fn write(
        &mut self,
        record: T,
        _: Option<Timestamp>,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        if take_one(&mut lock(&self.faults).writes_to_fail) {
            return Err(INJECTED.into());
        }
        self.written.push(record);
        Ok(())
    }

    fn poll_ready(&mut self, cx: &mut TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        if self.is_stalled(cx) { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    fn prepare(
        &mut self,
        out: &mut Prepare<'_, u64>,
        _: &mut TaskContext<'_>,
    ) -> Poll<Result<(), BoxError>> {
        if !self.written.is_empty() {
            let Ledger { prepared, transactions, .. } = &mut *lock(&self.ledger);
            *transactions += 1;
            prepared.insert(*transactions, std::mem::take(&mut self.written));
            out.add(*transactions);
        }
        Poll::Ready(Ok(()))
    }

    fn commit(&mut self, number: &u64, cx: &mut TaskContext<'_>) -> Result<Commit, BoxError> {
        if self.is_stalled(cx) {
            return Ok(Commit::Pending);
        } else if take_one(&mut lock(&self.faults).commits_to_fail) {
            return Ok(Commit::Retry(INJECTED.into()));
        }
        let Ledger { prepared, committed, .. } = &mut *lock(&self.ledger);
        committed.extend(prepared.remove(number).unwrap_or_default());
        Ok(Commit::Done)
    }
}

impl<T> Clone for SimulatedSink<T> {
    fn clone(&self) -> Self {
        Self { faults: self.faults.clone(), ledger: self.ledger.clone(), written: Vec::new() }
    }
}
