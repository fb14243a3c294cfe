//! The builder's step for comparing the keys of a window.

use super::{Mode, Stream};
use crate::builtin::{AcrossKeys, Aggregate, Windowed};
use crate::chain::Chain;
use crate::state::{Key, State};

impl<K: Key + Ord, V: State, C: Chain<Windowed<K, V>>, M> Stream<Windowed<K, V>, C, M> {
    /// Gives the results of all keys for each window to an [aggregate](crate::aggregates), as soon as the
    /// watermark has closed that window. They go in order of key, so ties come out the same on any number of threads.
    ///
    /// Each result must come once, and on time. So windows with an allowed lateness or in processing time are refused.
    ///
    /// ```
    /// use std::time::Duration;
    /// use postroom::aggregates::{count, top};
    /// use postroom::testing::Harness;
    /// use postroom::{Timestamp, Tumbling, Windowed};
    ///
    /// let mut harness = Harness::<char, _>::new(|letters| {
    ///     letters
    ///         .key_by(|letter| *letter)
    ///         .window(Tumbling::of(Duration::from_secs(60)))
    ///         .aggregate("counts", count())
    ///         .across_keys("commonest", top(2, |it: &Windowed<char, u64>| it.value))
    ///         .map(|minute| String::from_iter(minute.value.iter().map(|it| it.key)))
    /// })?;
    /// for letter in "banana".chars() {
    ///     harness.record_at(letter, Timestamp::from_millis(0))?;
    /// }
    /// assert_eq!(harness.finish()?.take_records(), ["an"]);
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    #[allow(clippy::type_complexity)]
    pub fn across_keys<A: Aggregate<In = Windowed<K, V>>>(
        mut self,
        name: &str,
        aggregate: A,
    ) -> Stream<
        Windowed<(), A::Out>,
        impl Chain<Windowed<(), A::Out>, In = C::In> + use<K, V, C, M, A>,
        M,
    >
    where
        M: Mode<Windowed<K, V>>,
    {
        if self.plan.last_stateful().is_some_and(|it| self.plan.stages[it].fires_behind_watermark) {
            self.plan.refuse(
                "`across_keys` needs all of a window's results by the time that the watermark closes it; \
                 use event time, and a `disorder` in place of `allowed_lateness`",
            );
        }
        self.key_by(|result| result.window).process(name, AcrossKeys::new(aggregate))
    }
}
