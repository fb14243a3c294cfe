//! The lanes between the tasks of one run of a job.

use std::any::Any;
use std::sync::{Mutex, OnceLock};

use super::{Backlog, Input, Outbox, input};
use crate::runtime::Piece;
use crate::state::{KeyRouter, KeyWatch};
use crate::sync::lock;

/// What the sender and the receiver with one index have of an exchange. There may be only one of them.
pub(crate) struct Ends<T> {
    pub(crate) outboxes: Vec<Outbox<T>>,
    pub(crate) inputs: Vec<Input<T>>,
    pub(crate) watch: Option<KeyWatch>,
}

impl<T> Default for Ends<T> {
    fn default() -> Self {
        Self { outboxes: Vec::new(), inputs: Vec::new(), watch: None }
    }
}

pub(crate) struct Mesh {
    pub(crate) router: KeyRouter,
    longest_lane: usize,
    /// A `Vec<Ends<T>>` for each exchange of a parallel chain. The first thread to need one makes it.
    exchanges: Mutex<Vec<Box<dyn Any + Send>>>,
    /// How the first thread to build that chain has cut it.
    pieces: OnceLock<Vec<Piece>>,
}

impl Mesh {
    pub(crate) fn new(router: KeyRouter, longest_lane: Option<usize>) -> Self {
        let longest_lane = longest_lane.unwrap_or(usize::MAX);
        Self { router, longest_lane, exchanges: Mutex::default(), pieces: OnceLock::new() }
    }

    /// Makes a lane from each sender to each receiver or, if `is_forward`, only to the one with its index.
    /// With no `capacity`, their readers bound them by time.
    pub(crate) fn connect<T: Send + 'static>(
        &self,
        [senders, receivers]: [usize; 2],
        is_forward: bool,
        capacity: Option<usize>,
    ) -> Vec<Ends<T>> {
        let most = capacity.unwrap_or(Backlog::LONGEST_LANE).min(self.longest_lane);
        let mut ends = Vec::from_iter((0..senders.max(receivers)).map(|_| Ends::default()));
        for from in 0..senders {
            for to in if is_forward { from..from + 1 } else { 0..receivers } {
                let (sender, lane) = input(most);
                ends[from].outboxes.push(Outbox::new(sender));
                ends[to].inputs.push(Input { is_bounded_by_time: capacity.is_none(), ..lane });
            }
        }
        ends
    }

    /// Takes a thread's ends of the exchange with this number. There are none if another thread has made it for other records.
    pub(crate) fn ends<T: Send + 'static>(
        &self,
        number: usize,
        tasks: [usize; 2],
        is_forward: bool,
        watch: impl FnOnce() -> Option<KeyWatch>,
        thread: usize,
    ) -> Option<Ends<T>> {
        let mut exchanges = lock(&self.exchanges);
        if number == exchanges.len() {
            let (mut ends, watch) = (self.connect::<T>(tasks, is_forward, None), watch());
            ends.iter_mut().for_each(|ends| ends.watch.clone_from(&watch));
            exchanges.push(Box::new(ends));
        }
        let ends: &mut Vec<Ends<T>> = exchanges[number].downcast_mut()?;
        Some(ends.get_mut(thread).map(std::mem::take).unwrap_or_default())
    }

    /// Whether a thread has cut its chain as the first one did.
    pub(crate) fn agree(&self, pieces: Vec<Piece>) -> bool {
        *self.pieces.get_or_init(|| pieces.clone()) == pieces
    }
}
