//! What a user says about the work.

use std::convert::Infallible;
use std::fmt;
use std::num::NonZeroU16;
use std::sync::Arc;

use postroom::host::KeyWatch;
use postroom::{BoxError, Boxed, Chain, Checkpoints, Key, Pipeline, Report, Share, Stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::worker::Worker;

use crate::attempt::Attempt;
use crate::plan::{Plan, Route};
use crate::{ClusterError, Savepoints, Stopper, operator};

const KEY_GROUPS: NonZeroU16 = NonZeroU16::new(128).unwrap();

/// A chain that reads, an exchange of `T`s by key, and a chain that ends in a sink. Each worker of a
/// [`Cluster`](crate::Cluster) builds its own two chains, so they need not be `Send`. It builds them
/// anew each time that the cluster rejoins.
#[must_use = "a dataflow does nothing until it is run"]
pub struct Dataflow<T>(pub(crate) Plan<T>);

impl<T: Serialize + DeserializeOwned + 'static> Dataflow<T> {
    /// `read` must read only its [`Share`] of the input. `write` gets the records whose `key` the
    /// worker owns, and its keyed operators must use that key. No name may be used in both.
    pub fn by_key<R, K, W>(
        read: impl Fn(Share) -> Result<Stream<T, R>, BoxError> + Send + Sync + 'static,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        write: impl Fn(Stream<T, Boxed<T, T>>, Share) -> Result<Pipeline<W>, BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Self
    where
        R: Chain<T, In = Infallible>,
        K: Key,
        W: Chain<Infallible, In = T>,
    {
        Self(Plan {
            read: Arc::new(move |share| Ok(read(share)?.boxed().driver().name("read"))),
            route: Arc::new(move |it, router, workers| router.task_of(&key(it), workers)),
            watch: KeyWatch::of::<K>(),
            write: Arc::new(move |share| {
                Ok(write(Stream::pushed().boxed(), share)?.boxed().driver().name("write"))
            }),
            checkpoints: None,
            readers: None,
            key_groups: KEY_GROUPS,
            on_rejoin: Arc::new(|_| {}),
            requests: Arc::default(),
        })
    }

    /// Like [`by_key`](Self::by_key), for a key that is part of the record.
    pub fn by_key_ref<R, Q, W>(
        read: impl Fn(Share) -> Result<Stream<T, R>, BoxError> + Send + Sync + 'static,
        key: impl Fn(&T) -> &Q + Send + Sync + 'static,
        write: impl Fn(Stream<T, Boxed<T, T>>, Share) -> Result<Pipeline<W>, BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Self
    where
        R: Chain<T, In = Infallible>,
        Q: Serialize + ToOwned<Owned: Key> + ?Sized,
        W: Chain<Infallible, In = T>,
    {
        let route: Route<T> = Arc::new(move |it, router, workers| router.task_of(key(it), workers));
        let Self(unrouted) = Self::by_key(read, |_| (), write);
        Self(Plan { route, watch: KeyWatch::of::<Q::Owned>(), ..unrouted })
    }

    /// Has it take checkpoints, and start from one. `checkpoints` is called several times, and must
    /// name the same store in every process. The first process's settings hold. A worker that does
    /// not store its part ends the run, whatever [`Checkpoints::tolerate_failures`] says.
    pub fn checkpoints(
        self,
        checkpoints: impl Fn() -> Checkpoints + Send + Sync + 'static,
    ) -> Self {
        Self(Plan { checkpoints: Some(Arc::new(checkpoints)), ..self.0 })
    }

    /// Has only the first so many workers read, and at least one. By default they all do, and the run
    /// fails if they all begin with the same record, as they would if each read the whole input.
    ///
    /// Use no more than the input has shares. A reader with nothing to read holds the watermark back
    /// until the others hear of that, so which records are late would vary from run to run.
    pub fn readers(self, readers: usize) -> Self {
        Self(Plan { readers: Some(readers), ..self.0 })
    }

    /// See [`Pipeline::key_groups`].
    pub fn key_groups(self, key_groups: NonZeroU16) -> Self {
        Self(Plan { key_groups, ..self.0 })
    }

    /// Has `notify` told why, each time that this process has dropped its chains and begins to wait
    /// for the others. It runs on the thread of [`Cluster::run`](crate::Cluster::run).
    pub fn on_rejoin(self, notify: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Plan { on_rejoin: Arc::new(notify), ..self.0 })
    }

    /// What takes savepoints while it runs.
    pub fn savepoints(&self) -> Savepoints {
        Savepoints(Arc::downgrade(&self.0.requests))
    }

    /// What stops it before its input ends.
    pub fn stopper(&self) -> Stopper {
        Stopper(Arc::downgrade(&self.0.requests))
    }

    /// For a host that starts timely itself: adds this to the worker's dataflows, and steps the worker
    /// until it ends. Every worker must do so. The counts are this worker's own. The connections are
    /// the host's, and so are the threads: there are no heartbeats, worker timeout or rejoining.
    ///
    /// # Errors
    /// If a chain or a checkpoint fails on any worker.
    ///
    /// # Panics
    /// timely does, when it loses a connection.
    pub fn run_on(&self, worker: &mut Worker) -> Result<Report, ClusterError> {
        let attempt = Arc::new(Attempt::unsupervised());
        let exit = operator::run(self.0.clone(), &attempt, Arc::default(), worker);
        exit.expect("nothing gives this attempt up")
    }
}

impl<T> fmt::Debug for Dataflow<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataflow")
            .field("key_groups", &self.0.key_groups)
            .field("checkpointed", &self.0.checkpoints.is_some())
            .finish_non_exhaustive()
    }
}
