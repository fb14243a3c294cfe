//! The builder's steps for the interval join.

#![allow(clippy::type_complexity)]

use std::ops::RangeBounds;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{KeyedStream, Stream};
use crate::builtin::{Bounds, DropLate, EmitLate, IntervalJoin, Lateness, Offset};
use crate::chain::{Chain, Then};
use crate::operator::Either;
use crate::runtime::StagePlan;
use crate::state::KeySelector;

impl<L, R, C, S, M> KeyedStream<Either<L, R>, C, S, M>
where
    L: Serialize + DeserializeOwned + 'static,
    R: Serialize + DeserializeOwned + 'static,
    C: Chain<Either<L, R>>,
    S: KeySelector<Either<L, R>>,
{
    /// Pairs each left record with the right records of its key whose time, counted from its own,
    /// is within `bounds`. A pair is emitted when its second record comes, and has the later of
    /// the two timestamps.
    ///
    /// A record is kept until the watermark reaches the last time that a partner could have. One
    /// that comes below the watermark is late, and is dropped or fails the task as for a
    /// [window](crate::WindowedStream). To migrate those that are kept, see [`record_schema`](Self::record_schema).
    ///
    /// ```
    /// use std::time::Duration;
    /// use postroom::testing::Harness;
    /// use postroom::{Either, Offset, Timestamp};
    ///
    /// // Each order, with the prices of its item from the second before.
    /// let mut harness = Harness::<Either<(char, u32), (char, u32)>, _>::new(|both| {
    ///     let second_before = Offset::before(Duration::from_secs(1))..=Offset::ZERO;
    ///     both.key_by(|(Either::Left((item, _)) | Either::Right((item, _)))| *item)
    ///         .interval_join("priced", second_before, |(_, count), (_, price)| count * price)
    /// })?;
    /// harness.record_at(Either::Right(('a', 7)), Timestamp::from_millis(0))?;
    /// harness.record_at(Either::Right(('a', 8)), Timestamp::from_millis(1500))?;
    /// harness.record_at(Either::Left(('a', 10)), Timestamp::from_millis(2000))?;
    /// assert_eq!(harness.take_records(), [80]);
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn interval_join<U: 'static, B: RangeBounds<Offset>, F: FnMut(&L, &R) -> U + 'static>(
        self,
        name: &str,
        bounds: B,
        pair: F,
    ) -> Stream<U, impl Chain<U, In = C::In> + use<L, R, C, M, S, U, B, F>, M> {
        self.join::<U, F, DropLate>(name, bounds, pair)
    }

    /// Like [`interval_join`](Self::interval_join), with the pairs on the left. Late records are
    /// on the right, with their own timestamps.
    pub fn interval_join_with_late_records<
        U: 'static,
        B: RangeBounds<Offset>,
        F: FnMut(&L, &R) -> U + 'static,
    >(
        self,
        name: &str,
        bounds: B,
        pair: F,
    ) -> Stream<
        Either<U, Either<L, R>>,
        impl Chain<Either<U, Either<L, R>>, In = C::In> + use<L, R, C, M, S, U, B, F>,
        M,
    > {
        self.join::<U, F, EmitLate>(name, bounds, pair)
    }

    fn join<U, F: FnMut(&L, &R) -> U + 'static, Late: Lateness<U, Either<L, R>>>(
        mut self,
        name: &str,
        bounds: impl RangeBounds<Offset>,
        pair: F,
    ) -> Stream<Late::Out, Then<C, IntervalJoin<L, R, S, F, Late>>, M> {
        let (bounds, schema) = (Bounds::new(bounds), self.take_record_schema());
        let check = match schema.has_default_codec() {
            true => bounds.map(drop),
            false => Err("a join takes no codec; start its `record_schema` from `State::schema`"),
        };
        let operator =
            IntervalJoin::new(self.selector, bounds.unwrap_or(Bounds::UNUSED), pair, schema);
        self.stream.then(StagePlan::built_in(name), check, operator)
    }
}
