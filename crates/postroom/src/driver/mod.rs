//! A chain with no mailbox, for a host that has a loop of its own.

mod builder;
mod outlet;

use std::task::Poll;
use std::time::Duration;

pub use builder::DriverBuilder;
use outlet::Outlet;
use postroom_mailbox::Timestamp;

use crate::address::{KeyedAddress, OperatorAddress};
use crate::chain::{Chain, Read};
use crate::checkpoint::format::SnapshotWriter;
use crate::checkpoint::{Barrier, CheckpointId, Snapshot};
use crate::event_time::TimeSignal;
use crate::executor::{Executor, Totals};
use crate::keyed::{KeyedCore, KeyedOperator};
use crate::operator::{Element, Operator};
use crate::runtime::{AddressError, Call, Downstream, Milestone, Push, TaskError, UsageError};

/// A chain that its host pushes elements and time into, and takes outputs and snapshots from.
///
/// It has no mailbox and starts no thread. It is `Send` when its operators are. Each method runs
/// the chain until it has nothing to do, or must wait: for the host to take its outputs, or for an
/// operator that is not ready. A failure closes every operator, and is returned by every later
/// call. Dropping a driver closes it.
///
/// ```
/// use postroom::{Element, Stream};
///
/// let mut driver = Stream::<u32>::pushed().map(|n| n * 2).driver().open()?;
/// driver.push(Element::Record(21, None))?;
/// assert_eq!(driver.next_output()?, Some(Element::Record(42, None)));
/// # Ok::<(), postroom::TaskError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("Driver({:?})", self.executor.plan().task)]
pub struct Driver<T, C: Chain<T>> {
    executor: Executor<T, C, Outlet<T>>,
    /// Until the driver is closed.
    calls: Option<crossbeam_channel::Receiver<Call>>,
    /// How many more pushes until state is weighed, for a host that never polls.
    until_turn: u64,
}

impl<T, C: Chain<T>> Driver<T, C> {
    /// Whether it can take an element. If not, take its outputs, and [`poll`](Self::poll) it when
    /// its [waker](DriverBuilder::waker) is woken.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.executor.is_ready() && self.executor.tail.has_room() && self.calls.is_some()
    }

    /// Lets a driver that was [held](DriverBuilder::open_held) go on.
    ///
    /// # Errors
    /// If an operator fails.
    pub fn release(&mut self) -> Result<(), TaskError> {
        self.run(Executor::release)
    }

    /// For a chain that starts from [sources](crate::Stream::from_source): reads a few thousand records
    /// at most, if it is [ready](Self::is_ready), and [ends the input](Self::end_input) when they end.
    /// Returns whether there may be more at once. If not, its waker or its next timer says when.
    ///
    /// # Errors
    /// If a source or operator fails, or the chain has no source.
    pub fn read(&mut self) -> Result<bool, TaskError> {
        if !self.executor.plan().reads {
            self.refuse(UsageError::DriverHasNoSource)?;
        }
        self.open_gates();
        let (ready, mut more) = (self.is_ready(), false);
        self.run(|executor| match ready.then(|| executor.read(false)) {
            Some(Read::Ended) if executor.is_ready() => executor.end_input(),
            read => more = matches!(read, Some(Read::More | Read::Ended)),
        })?;
        Ok(more || self.open_gates())
    }

    /// Returns whether any opened.
    fn open_gates(&mut self) -> bool {
        let mut opened = false;
        while let Some(gate) = self.executor.next_loaded() {
            self.executor.open_gate(gate);
            opened = true;
        }
        opened
    }

    /// Runs one element through the chain. A barrier starts a snapshot, for
    /// [`poll_snapshot`](Self::poll_snapshot) to finish, unless its id is not above the last.
    ///
    /// # Errors
    /// If an operator fails, or if it is given anything but a barrier or a cancellation while it
    /// is not [ready](Self::is_ready).
    #[inline(always)]
    pub fn push(&mut self, element: Element<C::In>) -> Result<(), TaskError> {
        match element {
            Element::Record(record, timestamp) => self.push_input(Push::Record(record, timestamp)),
            Element::Watermark(time) => self.push_signal(TimeSignal::Watermark(time)),
            Element::Idle => self.push_signal(TimeSignal::Idle),
            Element::Active => self.push_signal(TimeSignal::Active),
            Element::Barrier(barrier) => self.run(|executor| _ = executor.barrier(barrier)),
            Element::CancelBarrier(id) => self.run(|executor| executor.abort(id)),
        }
    }

    #[inline(never)]
    fn push_signal(&mut self, signal: TimeSignal) -> Result<(), TaskError> {
        if signal == TimeSignal::Watermark(Timestamp::MAX) {
            self.executor.rt.lifecycle.reach(Milestone::GivenFinalWatermark);
        }
        self.push_input(Push::Signal(signal))
    }

    #[inline(always)]
    fn push_input(&mut self, item: Push<C::In>) -> Result<(), TaskError> {
        if !self.is_ready() {
            return self.refuse(UsageError::DriverNotReady);
        }
        self.executor.push(item);
        self.until_turn -= 1;
        if self.executor.is_settled() && self.until_turn > 0 { Ok(()) } else { self.end_push() }
    }

    #[inline(never)]
    fn end_push(&mut self) -> Result<(), TaskError> {
        if self.until_turn == 0 {
            let rt = &mut self.executor.rt;
            self.until_turn =
                rt.settings.budget.as_ref().map_or(u64::MAX, |_| rt.flow.budget().max(1).into());
            rt.settings.budget.iter().for_each(|_| rt.flow.run_again());
        }
        self.settle()
    }

    #[cold]
    fn refuse(&mut self, mistake: UsageError) -> Result<(), TaskError> {
        self.run(|executor| executor.fail(mistake))
    }

    #[inline(never)]
    fn run(&mut self, work: impl FnOnce(&mut Executor<T, C, Outlet<T>>)) -> Result<(), TaskError> {
        self.executor.check()?;
        if self.calls.is_none() {
            return Err(self.executor.plan().error(None, UsageError::DriverClosed));
        }
        work(&mut self.executor);
        self.settle()
    }

    #[inline(never)]
    fn settle(&mut self) -> Result<(), TaskError> {
        while self.executor.is_runnable() && self.executor.check().is_ok() {
            self.run_calls();
            self.executor.advance();
        }
        self.executor.check().or_else(|_| self.close())
    }

    fn run_calls(&mut self) {
        let Some(calls) = &self.calls else { return };
        calls.try_iter().take(calls.len()).for_each(|call| self.executor.call(call));
    }

    /// Runs waiting calls and the timers that are due, and carries on with paused work.
    ///
    /// # Errors
    /// If an operator fails.
    pub fn poll(&mut self) -> Result<(), TaskError> {
        self.run_calls();
        self.run(|executor| {
            executor.check_timers();
            executor.advance();
        })
    }

    /// How long until [`poll`](Self::poll) has a timer to fire, if the wall clock does not step.
    /// Timers that `poll` found waiting for room do not count, so ask again once it is ready.
    pub fn until_next_timer(&self) -> Option<Duration> {
        self.executor.until_next_timer()
    }

    /// Takes the next output, making more if work was paused for room.
    ///
    /// # Errors
    /// If an operator fails.
    #[inline]
    pub fn next_output(&mut self) -> Result<Option<Element<T>>, TaskError> {
        self.executor.check()?;
        if self.executor.tail.take_emptied() {
            self.run(Executor::advance)?;
        }
        Ok(self.executor.tail.pop())
    }

    /// Encodes a short slice of the snapshot that the last barrier started, and returns it once it
    /// is whole. Elements may be pushed between two calls: they do not change it.
    ///
    /// # Errors
    /// If a state cannot be saved.
    pub fn poll_snapshot(&mut self) -> Result<Option<Snapshot>, TaskError> {
        let mut whole = None;
        self.run(|executor| whole = executor.sweep(true))?;
        Ok(whole.map(SnapshotWriter::into_snapshot))
    }

    /// Whether [`poll_snapshot`](Self::poll_snapshot) has work to do.
    pub fn is_taking_snapshot(&self) -> bool {
        self.executor.is_sweeping()
    }

    /// Takes a whole snapshot now, with the next unused id. It is pending if the barrier must wait
    /// for the host or an operator; finish it then with [`poll_snapshot`](Self::poll_snapshot).
    ///
    /// # Errors
    /// If a state cannot be saved, or another snapshot is under way.
    pub fn snapshot(&mut self) -> Result<Poll<Snapshot>, TaskError> {
        if self.is_taking_snapshot() {
            self.refuse(UsageError::DriverInSnapshot)?;
        }
        let id = CheckpointId::after(self.executor.latest_checkpoint());
        self.push(Element::Barrier(Barrier::new(id)))?;
        while self.is_taking_snapshot() {
            if let Some(snapshot) = self.poll_snapshot()? {
                return Ok(Poll::Ready(snapshot));
            }
        }
        Ok(Poll::Pending)
    }

    /// Tells the operators that a checkpoint is durable. To abort one, push
    /// [`Element::CancelBarrier`].
    ///
    /// # Errors
    /// If an operator fails.
    pub fn checkpoint_complete(&mut self, id: CheckpointId) -> Result<(), TaskError> {
        self.run(|executor| executor.complete(id))
    }

    /// Ends the input for good: the final watermark, then each operator's `end_input` and
    /// `finish`. Take outputs and poll until it [has finished](Self::has_finished).
    ///
    /// # Errors
    /// If an operator fails, or if it is neither [ready](Self::is_ready) nor ending already.
    pub fn end_input(&mut self) -> Result<(), TaskError> {
        match self.executor.has_input_ended() {
            true => self.poll(),
            false if self.is_ready() => self.run(Executor::end_input),
            false => self.refuse(UsageError::DriverNotReadyToEnd),
        }
    }

    /// Whether every operator has finished. It can still take snapshots and notices.
    pub fn has_finished(&self) -> bool {
        self.executor.has_finished() && self.executor.is_settled()
    }

    /// Says that every driver that is [committed by the host](DriverBuilder::committed_by_host) has
    /// finished. Its sinks have committed once it [is settled](Self::is_settled).
    ///
    /// # Errors
    /// If an operator fails.
    pub fn commit(&mut self) -> Result<(), TaskError> {
        self.run(Executor::commit)
    }

    /// Whether no work is paused: no barrier waits, and sinks have committed all that they may.
    pub fn is_settled(&self) -> bool {
        self.executor.is_settled()
    }

    /// Readies it for a [last](Barrier::last) barrier, to be pushed once it [is settled](Self::is_settled):
    /// later timers, the end of input and calls that could change state are left for the next run.
    ///
    /// # Errors
    /// If an operator fails.
    pub fn suspend(&mut self) -> Result<(), TaskError> {
        self.run(|executor| {
            executor.begin_suspending();
            executor.quiesce_timers();
            executor.refuse_changes();
        })
    }

    pub(crate) fn totals(&self) -> Totals {
        self.executor.totals()
    }

    /// Closes every operator, unless that has been done.
    ///
    /// # Errors
    /// If an operator fails to close, or the driver had failed.
    pub fn close(&mut self) -> Result<(), TaskError> {
        self.calls = None;
        self.executor.close(true);
        self.executor.check()
    }

    /// Whether every source has asked for its [share](crate::TaskContext::share) of the input so far.
    pub fn knows_share(&self) -> bool {
        let rt = &self.executor.rt;
        (0..rt.stages.len()).all(|index| !rt.plan.is_input(index) || rt.knows_share(index))
    }

    /// Whether its watermarks come from a source that does not say how much
    /// [disorder](crate::EventTime::disorder) to expect.
    pub fn assumes_order(&self) -> bool {
        self.executor.plan().tail.is_some_and(|tail| self.executor.rt.stages[tail].assumes_order)
    }

    /// Says that it is fed by a driver that [assumes order](Self::assumes_order), so that it fails
    /// instead of dropping a late record.
    pub fn assume_order(&mut self) {
        self.executor.rt.stages.iter_mut().for_each(|stage| stage.assumes_order = true);
    }

    /// How many records its operators have found late.
    pub fn late_records(&self) -> u64 {
        self.executor.totals().late_records
    }

    /// Gives another thread a count that rises with each record that an operator takes, so that it can
    /// tell a long call to the driver from one that is stuck.
    pub fn progress(&self) -> Box<dyn Fn() -> u64 + Send + Sync> {
        let calls = self.executor.outline().1.records;
        Box::new(move || calls.iter().map(|it| it.count()).sum())
    }

    /// An address whose calls run in the next [`poll`](Self::poll).
    ///
    /// # Errors
    /// If no operator has this name and type.
    pub fn operator<O: Operator>(&self, name: &str) -> Result<OperatorAddress<O>, AddressError> {
        self.executor.directory().operator(name)
    }

    /// Like [`operator`](Self::operator), for a keyed one.
    ///
    /// # Errors
    /// If no keyed operator has this name and type.
    pub fn keyed<O: KeyedOperator>(&self, name: &str) -> Result<KeyedAddress<O>, AddressError> {
        self.executor.directory().keyed(name)
    }

    pub(crate) fn inspect<O: Operator, R>(
        &mut self,
        name: &str,
        read: impl FnOnce(&O) -> R,
    ) -> Result<R, AddressError> {
        self.inspect_target::<O, O, R>(name, read)
    }

    pub(crate) fn inspect_state<O: KeyedOperator, R>(
        &mut self,
        name: &str,
        key: &O::Key,
        read: impl FnOnce(Option<&O::State>) -> R,
    ) -> Result<R, AddressError> {
        let now = self.executor.rt.settings.clock.now();
        self.inspect_target::<O, KeyedCore<O>, R>(name, |core| read(core.get(key, now)))
    }

    fn inspect_target<O, Target: 'static, R>(
        &mut self,
        name: &str,
        read: impl FnOnce(&Target) -> R,
    ) -> Result<R, AddressError> {
        let stage = self.executor.directory().find::<O, Target>(name)?;
        Ok(self
            .executor
            .inspect(stage, |it| read(it.downcast_ref().expect("its type was checked"))))
    }
}

impl<T, C: Chain<T>> Drop for Driver<T, C> {
    fn drop(&mut self) {
        self.executor.close(false);
    }
}
