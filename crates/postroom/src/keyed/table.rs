//! Keyed state for a plain operator, which chooses the keys itself.
//!
//! The runtime drives the table through [`Operator::keyed_table`], so the operator forwards no hook.
//! Invariant: a table that the runtime does not know takes no state, and is in no snapshot.

use std::hash::Hash;
use std::task::Poll;
use std::time::Duration;

use postroom_mailbox::BoxError;

#[cfg(doc)]
use super::KeyedOperator;
use super::backend::{KeyedBackend, keep_budget};
#[cfg(doc)]
use crate::operator::Operator;
use crate::operator::{Context, LentTable};
use crate::state::{Key, KeyState, Lent, Schema, State, Timer, Ttl};

/// State and timers for many keys, as a field of an [`Operator`] whose records are batches.
///
/// It is saved, restored and rescaled like a [`KeyedOperator`]'s state, and in the same format. The
/// operator [lends](Self::lend) it to the runtime, and [fires](Self::fire_timers) its timers if it
/// sets any or has a time to live. Leaving out either fails the task, and says so.
///
/// ```
/// use std::task::Poll;
/// use postroom::testing::Harness;
/// use postroom::{BoxError, Context, KeyedTable, LentTable, Operator, Timer, Timestamp};
///
/// /// Counts the words of each batch, and emits batches of counts when the input ends.
/// #[derive(Default)]
/// struct Count(KeyedTable<String, u64>);
///
/// impl Operator for Count {
///     type In = Vec<&'static str>;
///     type Out = Vec<(String, u64)>;
///
///     fn on_record(&mut self, words: Self::In, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
///         words.into_iter().try_for_each(|word| {
///             self.0.with(word, cx, |count, _| {
///                 *count.or_default() += 1;
///                 count.set_timer(Timer::event(Timestamp::MAX));
///             })
///         })
///     }
///
///     fn poll_ready(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
///         let mut counts = Vec::new();
///         let fired = self.0.fire_timers(cx, |_, count, _| {
///             Ok(counts.extend(count.clear().map(|n| (count.key().clone(), n))))
///         });
///         if !counts.is_empty() {
///             cx.emit(counts);
///         }
///         fired
///     }
///
///     fn keyed_table(&mut self) -> Option<LentTable<'_>> {
///         Some(self.0.lend())
///     }
/// }
///
/// let mut harness = Harness::new(|batches| batches.process("count", Count::default()))?;
/// harness.record(vec!["to", "be"])?.restart()?.record(vec!["be"])?.finish()?;
/// assert_eq!(harness.take_records(), [[("to".into(), 1), ("be".into(), 2)]]);
/// # Ok::<(), BoxError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("KeyedTable")]
pub struct KeyedTable<K, V> {
    backend: KeyedBackend<K, (), V>,
}

impl<K: Key, V: 'static> KeyedTable<K, V> {
    /// An empty table with a version, migrations or a codec. Otherwise use [`default`](Self::default).
    pub fn with_schema(schema: Schema<V>) -> Self {
        Self { backend: KeyedBackend::new(schema) }
    }

    /// Lets each key's state expire, as [`KeyedOperator::time_to_live`] does. [`with`](Self::with)
    /// renews it, and [`fire_timers`](Self::fire_timers) frees it.
    #[must_use]
    pub fn time_to_live(mut self, time_to_live: Duration) -> Self {
        self.backend.time_to_live = Some(time_to_live);
        self
    }

    /// What [`Operator::keyed_table`] returns.
    #[inline]
    pub fn lend(&mut self) -> LentTable<'_> {
        self.backend.lend()
    }

    /// The state of `key`, if it has any. An element of a collection is there until
    /// [`fire_timers`](Self::fire_timers) or [`with`](Self::with) has found it expired.
    #[inline]
    pub fn get<Q>(&self, key: &Q) -> Option<&V>
    where
        Q: ?Sized + Eq + Hash + ToOwned<Owned = K> + 'static,
    {
        self.backend.table.get::<&Q, Lent>(key, (), self.backend.ttl())
    }

    /// Hands `visit` the state and timers of `key`, which is copied only if it is new.
    ///
    /// Inside, [`Context::watermark`] is the key's own. After a rescaling that can be ahead of the
    /// operator's, so judge lateness there.
    ///
    /// # Errors
    /// If the operator does not lend this table, a processing-time timer cannot be set, or the key
    /// is another task's, or the disk for state fails.
    #[inline]
    pub fn with<Q, Out, R>(
        &mut self,
        key: &Q,
        cx: &mut Context<'_, Out>,
        visit: impl FnOnce(&mut KeyState<'_, K, V>, &mut Context<'_, Out>) -> R,
    ) -> Result<R, BoxError>
    where
        Q: ?Sized + Eq + Hash + ToOwned<Owned = K> + 'static,
    {
        self.backend.check_lent()?;
        let time_to_live = self.backend.time_to_live;
        let result = self
            .backend
            .access(key, (&Lent, None), time_to_live, cx, |_, state, cx| visit(state, cx));
        if self.backend.needs_attention() {
            keep_budget(&mut self.backend.table)?;
            self.backend.set_alarm(cx)?;
        }
        Ok(result)
    }

    /// Hands each timer that is due to `on_timer`, as [`KeyedOperator::on_timer`] would be. Call it
    /// from [`Operator::poll_ready`], and do not be ready before it is.
    ///
    /// It pauses when there is no [room](Context::has_room), which also bounds a batch that is gathered
    /// from one call. Timers left over are in any snapshot, so an operator that holds nothing else back
    /// can let a barrier pass a long firing, by being ready in [`Operator::before_barrier`].
    ///
    /// # Errors
    /// Those of `on_timer`, or if a processing-time timer cannot be set.
    #[inline]
    pub fn fire_timers<Out>(
        &mut self,
        cx: &mut Context<'_, Out>,
        mut on_timer: impl FnMut(
            Timer,
            &mut KeyState<'_, K, V>,
            &mut Context<'_, Out>,
        ) -> Result<(), BoxError>,
    ) -> Poll<Result<(), BoxError>> {
        if !self.backend.needs_attention() {
            return Poll::Ready(Ok(()));
        }
        let time_to_live = self.backend.time_to_live;
        self.backend.fire(cx, |timer, (), state, cx| {
            let ttl = Ttl::new(time_to_live, || cx.now());
            Poll::Ready(state.with_ttl(ttl, false, |state| on_timer(timer, state, cx)))
        })
    }
}

impl<K: Key, V: State> Default for KeyedTable<K, V> {
    fn default() -> Self {
        Self::with_schema(V::schema())
    }
}
