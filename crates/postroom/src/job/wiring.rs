//! What one task of a job is built with.

use std::any::Any;
use std::cell::Cell;
use std::convert::Infallible;
use std::sync::Arc;

use super::JobError;
use crate::chain::Chain;
use crate::checkpoint::Share;
use crate::exchange::{Exchange, Input, Mesh, Output, Partitioner, RecordWriter};
use crate::state::KeyRouter;
use crate::stream::Stream;

/// One end of an exchange: a `Vec<Input<T>>` or a `RecordWriter<T>`.
pub(super) type End = Box<dyn Any + Send>;

/// Where a task is in its job.
#[derive(Debug, Clone, Default)]
pub(crate) struct Seat {
    pub(super) name: String,
    pub(super) group: usize,
    pub(super) share: Share,
    /// Its index among all the job's tasks, in which a group's follow each other.
    pub(super) position: usize,
    /// The most exchanges that a record crosses to reach it.
    pub(super) depth: usize,
}

impl Seat {
    pub(super) fn new(
        name: &str,
        group: usize,
        share: Share,
        position: usize,
        depth: usize,
    ) -> Self {
        let name =
            if share.is_whole() { name.to_owned() } else { format!("{name}[{}]", share.index()) };
        Self { name, group, share, position, depth }
    }
}

/// One task's place in its [`Job`](crate::Job), and its ends of the job's exchanges. It must use
/// each of those once.
#[derive(derive_more::Debug)]
#[debug("Wiring({:?})", self.seat.share)]
pub struct Wiring {
    pub(super) seat: Seat,
    pub(super) mesh: Arc<Mesh>,
    pub(super) knows_share: Cell<bool>,
    /// The index and name of each exchange, and its end until that is taken.
    ends: Vec<(usize, String, Option<End>)>,
    took_wrong_end: bool,
}

impl Wiring {
    pub(super) fn new(seat: Seat, mesh: Arc<Mesh>) -> Self {
        Self { seat, mesh, knows_share: Cell::new(false), ends: Vec::new(), took_wrong_end: false }
    }

    pub(super) fn add(&mut self, index: usize, name: String, end: End) {
        self.ends.push((index, name, Some(end)));
    }

    /// Which task of its group this is.
    pub fn share(&self) -> Share {
        self.knows_share.set(true);
        self.seat.share
    }

    /// The records that an exchange brings to this task. Its watermark is the least of the senders'.
    pub fn input<T: Send + 'static>(
        &mut self,
        exchange: Exchange<T>,
    ) -> Stream<T, impl Chain<T, In = Infallible> + use<T>> {
        let (name, inputs) = self.take::<Vec<Input<T>>>(exchange.index).unwrap_or_default();
        Stream::from_exchange(&name, inputs)
    }

    /// Where this task's records go into an exchange.
    pub fn output<T: Send + 'static>(&mut self, exchange: Exchange<T>) -> Output<T> {
        let nowhere =
            || RecordWriter::new(Vec::new(), Partitioner::Forward, KeyRouter::default(), 0);
        let (name, writer) =
            self.take(exchange.index).unwrap_or_else(|| (String::new(), nowhere()));
        Output { name, writer }
    }

    /// The methods that build a chain cannot fail, so [`check`](Self::check) reports a wrong end.
    fn take<E: 'static>(&mut self, exchange: usize) -> Option<(String, E)> {
        let own = self.ends.iter_mut().find(|(index, ..)| *index == exchange);
        let Some((name, end)) =
            own.and_then(|(_, name, end)| Some((name, end.take_if(|it| it.is::<E>())?)))
        else {
            self.took_wrong_end = true;
            return None;
        };
        Some((name.clone(), *end.downcast().ok()?))
    }

    /// An end that was taken may still have been dropped, so this looks at the chain's `stages`.
    pub(super) fn check(&self, stages: &[&str]) -> Result<(), JobError> {
        match self.ends.iter().find(|(_, name, _)| !stages.contains(&name.as_str())) {
            _ if self.took_wrong_end => Err(JobError::WrongEnd),
            Some((_, name, _)) => Err(JobError::UnusedEnd(name.clone())),
            None => Ok(()),
        }
    }
}
