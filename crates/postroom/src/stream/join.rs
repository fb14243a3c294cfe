//! The builder's steps for keying two sides, and for the interval join.

#![allow(clippy::type_complexity)]

use std::ops::RangeBounds;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{KeyedStream, Mode, Stream};
use crate::builtin::{Bounds, DropLate, EmitLate, IntervalJoin, Lateness, Offset};
use crate::chain::{Chain, Then};
use crate::operator::Either;
use crate::runtime::StagePlan;
use crate::state::{Key, KeySelector, State};

impl<L: 'static, R: 'static, C: Chain<Either<L, R>>, M> Stream<Either<L, R>, C, M> {
    /// Like [`key_by`](Self::key_by), with a closure for each side.
    pub fn key_by_sides<K: Key>(
        self,
        left: impl Fn(&L) -> K + 'static,
        right: impl Fn(&R) -> K + 'static,
    ) -> KeyedStream<Either<L, R>, M::Chain<C>, impl KeySelector<Either<L, R>, Key = K>, M>
    where
        M: Mode<Either<L, R>>,
    {
        self.key_by(move |record| record.as_ref().either(&left, &right))
    }
}

impl<L: 'static, R: 'static, C: Chain<Either<L, R>>, S: KeySelector<Either<L, R>>, M>
    KeyedStream<Either<L, R>, C, S, M>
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
    ///     both.key_by_sides(|order| order.0, |price| price.0)
    ///         .interval_join("priced", second_before, |(_, count), (_, price)| count * price)
    /// })?;
    /// harness.record_at(Either::Right(('a', 7)), Timestamp::from_millis(0))?;
    /// harness.record_at(Either::Right(('a', 8)), Timestamp::from_millis(1500))?;
    /// harness.record_at(Either::Left(('a', 10)), Timestamp::from_millis(2000))?;
    /// assert_eq!(harness.take_records(), [80]);
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn interval_join<U: 'static, B: RangeBounds<Offset>, F>(
        self,
        name: &str,
        bounds: B,
        mut pair: F,
    ) -> Stream<U, impl Chain<U, In = C::In> + use<L, R, C, M, S, U, B, F>, M>
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(&L, &R) -> U + 'static,
    {
        self.join::<U, _, DropLate, false>(name, bounds, move |l, r| Some(pair(l?, r?)))
    }

    /// Like [`interval_join`](Self::interval_join), with late records on the right.
    pub fn interval_join_with_late_records<U: 'static, B: RangeBounds<Offset>, F>(
        self,
        name: &str,
        bounds: B,
        mut pair: F,
    ) -> Stream<
        Either<U, Either<L, R>>,
        impl Chain<Either<U, Either<L, R>>, In = C::In> + use<L, R, C, M, S, U, B, F>,
        M,
    >
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(&L, &R) -> U + 'static,
    {
        self.join::<U, _, EmitLate, false>(name, bounds, move |l, r| Some(pair(l?, r?)))
    }

    /// Like [`interval_join`](Self::interval_join), and a left record that has had no partner is joined
    /// with `None` when the watermark reaches the last time that one could have, or its own if that is
    /// later. The result is stamped with that time, so it is not late downstream.
    ///
    /// A record at the watermark is late too. An inner join and an outer one refuse each other's state.
    pub fn left_interval_join<U: 'static, B: RangeBounds<Offset>, F>(
        self,
        name: &str,
        bounds: B,
        mut join: F,
    ) -> Stream<U, impl Chain<U, In = C::In> + use<L, R, C, M, S, U, B, F>, M>
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(&L, Option<&R>) -> U + 'static,
    {
        self.join::<U, _, DropLate, true>(name, bounds, move |l, r| Some(join(l?, r)))
    }

    /// Like [`left_interval_join`](Self::left_interval_join), with late records on the right.
    pub fn left_interval_join_with_late_records<U: 'static, B: RangeBounds<Offset>, F>(
        self,
        name: &str,
        bounds: B,
        mut join: F,
    ) -> Stream<
        Either<U, Either<L, R>>,
        impl Chain<Either<U, Either<L, R>>, In = C::In> + use<L, R, C, M, S, U, B, F>,
        M,
    >
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(&L, Option<&R>) -> U + 'static,
    {
        self.join::<U, _, EmitLate, true>(name, bounds, move |l, r| Some(join(l?, r)))
    }

    /// Like [`left_interval_join`](Self::left_interval_join), for the right records that have had no partner.
    pub fn right_interval_join<U: 'static, B: RangeBounds<Offset>, F>(
        self,
        name: &str,
        bounds: B,
        mut join: F,
    ) -> Stream<U, impl Chain<U, In = C::In> + use<L, R, C, M, S, U, B, F>, M>
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(Option<&L>, &R) -> U + 'static,
    {
        self.join::<U, _, DropLate, true>(name, bounds, move |l, r| Some(join(l, r?)))
    }

    /// Like [`right_interval_join`](Self::right_interval_join), with late records on the right.
    pub fn right_interval_join_with_late_records<U: 'static, B: RangeBounds<Offset>, F>(
        self,
        name: &str,
        bounds: B,
        mut join: F,
    ) -> Stream<
        Either<U, Either<L, R>>,
        impl Chain<Either<U, Either<L, R>>, In = C::In> + use<L, R, C, M, S, U, B, F>,
        M,
    >
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(Option<&L>, &R) -> U + 'static,
    {
        self.join::<U, _, EmitLate, true>(name, bounds, move |l, r| Some(join(l, r?)))
    }

    /// Like [`left_interval_join`](Self::left_interval_join), for both sides. `join` is never given `None` for both.
    pub fn full_interval_join<U: 'static, B: RangeBounds<Offset>, F>(
        self,
        name: &str,
        bounds: B,
        mut join: F,
    ) -> Stream<U, impl Chain<U, In = C::In> + use<L, R, C, M, S, U, B, F>, M>
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(Option<&L>, Option<&R>) -> U + 'static,
    {
        self.join::<U, _, DropLate, true>(name, bounds, move |l, r| Some(join(l, r)))
    }

    /// Like [`full_interval_join`](Self::full_interval_join), with late records on the right.
    pub fn full_interval_join_with_late_records<U: 'static, B: RangeBounds<Offset>, F>(
        self,
        name: &str,
        bounds: B,
        mut join: F,
    ) -> Stream<
        Either<U, Either<L, R>>,
        impl Chain<Either<U, Either<L, R>>, In = C::In> + use<L, R, C, M, S, U, B, F>,
        M,
    >
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(Option<&L>, Option<&R>) -> U + 'static,
    {
        self.join::<U, _, EmitLate, true>(name, bounds, move |l, r| Some(join(l, r)))
    }

    fn join<U, F, Late: Lateness<U, Either<L, R>>, const OUTER: bool>(
        mut self,
        name: &str,
        bounds: impl RangeBounds<Offset>,
        join: F,
    ) -> Stream<Late::Out, Then<C, IntervalJoin<L, R, S, F, Late, OUTER>>, M>
    where
        Either<L, R>: State,
        F: FnMut(Option<&L>, Option<&R>) -> Option<U> + 'static,
    {
        let (bounds, schema) = (Bounds::new(bounds), self.take_record_schema());
        let check = match schema.has_default_codec() {
            true => bounds.map(drop),
            false => Err("a join takes no codec; start its `record_schema` from `State::schema`"),
        };
        let operator =
            IntervalJoin::new(self.selector, bounds.unwrap_or(Bounds::UNUSED), join, schema);
        self.stream.then(StagePlan::built_in(name), check, operator)
    }
}
