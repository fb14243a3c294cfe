//! What every worker is built from.

use std::convert::Infallible;
use std::num::NonZeroU16;
use std::sync::Arc;

use postroom::host::{DriverBuilder, KeyRouter, KeyWatch};
use postroom::{BoxError, Boxed, Checkpoints, Share, StateError};

use crate::message::Topology;
use crate::requests::Requests;

type Build<T, In> = dyn Fn(Share) -> Result<DriverBuilder<T, Boxed<T, In>>, BoxError> + Send + Sync;
/// Finds the worker, out of so many, that owns a record.
pub(crate) type Route<T> =
    Arc<dyn Fn(&T, &mut KeyRouter, usize) -> Result<usize, StateError> + Send + Sync>;
pub(crate) type MakeCheckpoints = Arc<dyn Fn() -> Checkpoints + Send + Sync>;
pub(crate) type OnRejoin = Arc<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Plan<T> {
    pub(crate) read: Arc<Build<T, Infallible>>,
    pub(crate) route: Route<T>,
    /// Checks that equal keys are routed alike, if their type needs that. A process shares one.
    pub(crate) watch: Option<KeyWatch>,
    pub(crate) write: Arc<Build<Infallible, T>>,
    pub(crate) checkpoints: Option<MakeCheckpoints>,
    /// How many workers read. `None` means all.
    pub(crate) readers: Option<usize>,
    pub(crate) key_groups: NonZeroU16,
    pub(crate) on_rejoin: OnRejoin,
    pub(crate) requests: Arc<Requests>,
}

impl<T> Plan<T> {
    pub(crate) fn topology(&self, workers: usize) -> Topology {
        let (readers, checkpointed) =
            (self.readers.map_or(workers, |it| it.clamp(1, workers)), self.checkpoints.is_some());
        Topology { workers, readers, key_groups: self.key_groups, checkpointed }
    }
}

impl<T> Clone for Plan<T> {
    fn clone(&self) -> Self {
        Self {
            read: Arc::clone(&self.read),
            route: Arc::clone(&self.route),
            watch: self.watch.clone(),
            write: Arc::clone(&self.write),
            checkpoints: self.checkpoints.clone(),
            on_rejoin: Arc::clone(&self.on_rejoin),
            requests: Arc::clone(&self.requests),
            ..*self
        }
    }
}
