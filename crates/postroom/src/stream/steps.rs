//! Keyed steps that need no operator of the user's.

use std::marker::PhantomData;
use std::time::Duration;

use postroom_mailbox::BoxError;

use super::{KeyedStream, Stream};
use crate::builtin::{Aggregate, Deduplicate, KeyedClosure, Running};
use crate::chain::Chain;
use crate::operator::Context;
use crate::state::{KeySelector, KeyState, State};

impl<T: 'static, C: Chain<T>, S: KeySelector<T>, M> KeyedStream<T, C, S, M> {
    /// After each record, gives its key and the [aggregate](crate::aggregates) of all the key's records so far.
    /// No key is ever forgotten, and each result is made anew, which for `collect` copies the whole list.
    ///
    /// ```
    /// use postroom::aggregates::count;
    /// use postroom::testing::Harness;
    ///
    /// let mut harness = Harness::<char, _>::new(|letters| letters.key_by(|it| *it).aggregate("counts", count()))?;
    /// harness.record('a')?.record('b')?.record('a')?;
    /// assert_eq!(harness.take_records(), [('a', 1), ('b', 1), ('a', 2)]);
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    #[allow(clippy::type_complexity)]
    pub fn aggregate<A: Aggregate<In = T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> Stream<(S::Key, A::Out), impl Chain<(S::Key, A::Out), In = C::In> + use<T, C, M, S, A>, M>
    {
        self.process(name, Running(aggregate, PhantomData))
    }

    /// Handles each record with a closure, as [`KeyedOperator::on_record`](crate::KeyedOperator::on_record)
    /// would. A key's state is cleared when the last of the timers that it has set fires. For other timers or a migration, replace it by a
    /// `KeyedOperator` of the same name, which finds its state.
    ///
    /// ```
    /// use postroom::KeyState;
    /// use postroom::testing::Harness;
    ///
    /// // How much each sensor's reading has changed.
    /// let mut harness = Harness::<(char, i32), _>::new(|readings| {
    ///     readings.key_by(|it| it.0).process_with("changes", |(_, new), last: &mut KeyState<_, i32>, cx| {
    ///         last.set(new).into_iter().for_each(|old| cx.emit(new - old));
    ///         Ok(())
    ///     })
    /// })?;
    /// harness.record(('a', 10))?.record(('b', 1))?.record(('a', 7))?;
    /// assert_eq!(harness.take_records(), [-3]);
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn process_with<V: State, U: 'static, F>(
        self,
        name: &str,
        on_record: F,
    ) -> Stream<U, impl Chain<U, In = C::In> + use<T, C, M, S, V, U, F>, M>
    where
        F: FnMut(T, &mut KeyState<'_, S::Key, V>, &mut Context<'_, U>) -> Result<(), BoxError>
            + 'static,
    {
        self.process(name, KeyedClosure::<F, (S::Key, V, T, U)>(on_record, PhantomData))
    }

    /// Drops each record that is at most `within` of event time from one of its key that came before it and
    /// was passed on. A key is forgotten twice that long after its last such record.
    ///
    /// A record that is `within` or more behind the watermark may repeat one that has been forgotten. It is
    /// late, and is dropped or fails the task as for a [window](crate::WindowedStream), before any later window sees it.
    /// Like a window, it needs [`suspend_at_end`](crate::Pipeline::suspend_at_end) if more input will follow.
    ///
    /// ```
    /// use std::time::Duration;
    /// use postroom::Timestamp;
    /// use postroom::testing::Harness;
    ///
    /// let mut harness = Harness::<u32, _>::new(|ids| ids.key_by(|id| *id).deduplicate("once", Duration::from_secs(1)))?;
    /// for (id, millis) in [(7, 0), (8, 10), (7, 900), (7, 1500)] {
    ///     harness.record_at(id, Timestamp::from_millis(millis))?;
    /// }
    /// assert_eq!(harness.take_records(), [7, 8, 7]);
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn deduplicate(
        self,
        name: &str,
        within: Duration,
    ) -> Stream<T, impl Chain<T, In = C::In> + use<T, C, M, S>, M> {
        self.process(name, Deduplicate { within, types: PhantomData })
    }
}
