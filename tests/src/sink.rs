//! A sink that is as slow as a test wants.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use postroom::{Barrier, BoxError, CheckpointNotice, Context, Element, Operator};
use postroom::{SnapshotContext, TaskContext};

use crate::Log;

/// Keeps an operator waiting. It starts open.
#[derive(Debug, Clone, Default)]
pub struct Gate(Arc<Mutex<GateState>>);

#[derive(Debug, Default)]
struct GateState {
    /// How many more records pass, if that is limited.
    left: Option<usize>,
    waiting: Option<Waker>,
}

impl Gate {
    /// A gate that starts shut.
    pub fn shut() -> Self {
        let gate = Self::default();
        gate.allow(0);
        gate
    }

    /// Shuts after this many more records.
    pub fn allow(&self, records: usize) {
        self.set(Some(records));
    }

    /// Opens for good.
    pub fn open(&self) {
        self.set(None);
    }

    fn set(&self, left: Option<usize>) {
        let before =
            std::mem::replace(&mut *self.0.lock().unwrap(), GateState { left, waiting: None });
        before.waiting.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Result<(), BoxError>> {
        let mut state = self.0.lock().unwrap();
        if state.left != Some(0) {
            return Poll::Ready(Ok(()));
        }
        state.waiting = Some(waker.clone());
        Poll::Pending
    }

    fn count_record(&self) {
        let mut state = self.0.lock().unwrap();
        state.left = state.left.map(|left| left.saturating_sub(1));
    }
}

/// A sink that logs every element that reaches it, and is ready while its gate is open.
#[derive(Debug)]
pub struct Collect<T> {
    /// What has reached it.
    pub log: Log<Element<T>>,
    /// What holds it up.
    pub gate: Gate,
}

impl<T> Default for Collect<T> {
    fn default() -> Self {
        Self { log: Log::default(), gate: Gate::default() }
    }
}

impl<T> Clone for Collect<T> {
    fn clone(&self) -> Self {
        Self { log: self.log.clone(), gate: self.gate.clone() }
    }
}

impl<T> Collect<T> {
    /// Takes all that has reached it, and returns the records.
    pub fn records(&self) -> Vec<T> {
        self.log.take().into_iter().filter_map(Element::into_record).collect()
    }

    fn note(&self, element: Element<T>) -> Result<(), BoxError> {
        self.log.push(element);
        Ok(())
    }
}

impl<T: 'static> Operator for Collect<T> {
    type In = T;
    type Out = Infallible;

    fn on_record(&mut self, record: T, cx: &mut Context<Infallible>) -> Result<(), BoxError> {
        self.gate.count_record();
        self.note(Element::Record(record, cx.timestamp()))
    }

    fn on_watermark(&mut self, cx: &mut Context<Infallible>) -> Result<(), BoxError> {
        self.note(Element::Watermark(cx.watermark()))
    }

    fn on_idleness(&mut self, cx: &mut Context<Infallible>) -> Result<(), BoxError> {
        self.note(if cx.is_idle() { Element::Idle } else { Element::Active })
    }

    fn poll_ready(&mut self, cx: &mut Context<Infallible>) -> Poll<Result<(), BoxError>> {
        self.gate.poll(cx.waker())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext) -> Result<(), BoxError> {
        self.note(Element::Barrier(Barrier::new(cx.id())))
    }

    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        _: &mut TaskContext,
    ) -> Result<(), BoxError> {
        self.note(Element::CancelBarrier(notice.id()))
    }
}
