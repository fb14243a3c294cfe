//! How records get from one group of tasks to the next.

use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;

use crate::state::{Key, KeyRouter, KeyWatch, StateError};

/// Gives the index of the task that a record goes to, out of so many.
pub(crate) trait FindTask<T>:
    Fn(&T, &mut KeyRouter, usize) -> Result<usize, StateError> + 'static
{
}

impl<T, F: Fn(&T, &mut KeyRouter, usize) -> Result<usize, StateError> + 'static> FindTask<T> for F {}

pub(super) type AnyFindTask<T> = dyn FindTask<T> + Send + Sync;

/// Passes on the task that the router has just found, unless an equal key has had other bytes.
#[inline]
pub(crate) fn watched(
    task: usize,
    router: &KeyRouter,
    watch: Option<&KeyWatch>,
) -> Result<usize, StateError> {
    watch.map_or(Ok(task), |watch| watch.check(router.last_key()).map(|_| task))
}

pub(crate) enum Partitioner<T, F: ?Sized = AnyFindTask<T>> {
    Forward,
    RoundRobin,
    ByKey(Arc<F>),
    Broadcast(fn(&T) -> T),
}

impl<T> Clone for Partitioner<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Forward => Self::Forward,
            Self::RoundRobin => Self::RoundRobin,
            Self::ByKey(find) => Self::ByKey(Arc::clone(find)),
            Self::Broadcast(copy) => Self::Broadcast(*copy),
        }
    }
}

/// Which task of an [exchange](crate::Job::exchange) gets each record. Watermarks and barriers go to
/// all that may get one, and what one task sends to another keeps its order.
#[derive(derive_more::Debug)]
#[debug("Route({:?})", self.capacity)]
#[must_use]
pub struct Route<T> {
    pub(crate) partitioner: Partitioner<T>,
    pub(crate) capacity: Option<usize>,
}

impl<T> Route<T> {
    fn new(partitioner: Partitioner<T>) -> Self {
        Self { partitioner, capacity: None }
    }

    /// Each task sends to the one with its own index, so both groups must be of one size.
    pub fn forward() -> Self {
        Self::new(Partitioner::Forward)
    }

    /// Each task sends to all the others in turn.
    pub fn round_robin() -> Self {
        Self::new(Partitioner::RoundRobin)
    }

    /// Each record goes to the task that owns its key. That task's keyed operators must use the same
    /// key, or the job fails. So does the job, on two [keys](Key) that are equal but
    /// encode differently.
    pub fn by_key<K: Key>(key: impl Fn(&T) -> K + Send + Sync + 'static) -> Self {
        Self::keyed::<K>(move |it, router, tasks| router.task_of(&key(it), tasks))
    }

    /// Like [`by_key`](Self::by_key), for a key that is part of the record.
    pub fn by_key_ref<Q: Serialize + ToOwned<Owned: Key> + ?Sized>(
        key: impl Fn(&T) -> &Q + Send + Sync + 'static,
    ) -> Self {
        Self::keyed::<Q::Owned>(move |it, router, tasks| router.task_of(key(it), tasks))
    }

    fn keyed<K: Key>(
        find: impl Fn(&T, &mut KeyRouter, usize) -> Result<usize, StateError> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Partitioner::ByKey(match KeyWatch::of::<K>() {
            None => Arc::new(find),
            Some(watch) => Arc::new(move |it: &T, router: &mut KeyRouter, tasks| {
                watched(find(it, router, tasks)?, router, Some(&watch))
            }),
        }))
    }

    /// Every task gets a copy of every record.
    pub fn broadcast() -> Self
    where
        T: Clone,
    {
        Self::new(Partitioner::Broadcast(T::clone))
    }

    /// Fixes how many elements may be on their way between each two tasks. A barrier waits behind them.
    ///
    /// By default a task's lanes hold what it reads in about 50 ms, and at most 1,024 elements each. So
    /// checkpoints stay quick under backpressure.
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity: Some(capacity), ..self }
    }
}

/// Names one of a job's [exchanges](crate::Job::exchange), for the tasks at its two ends.
#[derive(derive_more::Debug)]
#[debug("Exchange({:?})", self.index)]
pub struct Exchange<T> {
    pub(crate) index: usize,
    pub(crate) record: PhantomData<fn(T) -> T>,
}

impl<T> Clone for Exchange<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Exchange<T> {}
