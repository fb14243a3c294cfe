//! The builder's steps that see a key's records in order of event time.

#![allow(clippy::type_complexity)]

use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{KeyedStream, Stream};
use crate::builtin::{
    DropLate, EmitLate, FollowedBy, InOrder, Lateness, Release, Sides, Sort, TableJoin, Updates,
};
use crate::chain::{Chain, Then};
use crate::operator::Either;
use crate::runtime::StagePlan;
use crate::state::{KeySelector, State};

impl<T: 'static, C: Chain<T>, S: KeySelector<T>, M> KeyedStream<T, C, S, M> {
    /// Keeps each record until the watermark reaches it, so that a task's records go on in order of event
    /// time. Those of one key and time keep their order of arrival.
    ///
    /// A record at or below the watermark is late, and is dropped or fails the task as for a
    /// [window](crate::WindowedStream). To migrate those that are kept, see [`record_schema`](Self::record_schema).
    pub fn sort_by_time(
        self,
        name: &str,
    ) -> Stream<T, impl Chain<T, In = C::In> + use<T, C, M, S>, M>
    where
        T: State,
    {
        self.in_order::<_, DropLate>(name, Ok(()), Sort(PhantomData))
    }

    /// Like [`sort_by_time`](Self::sort_by_time), with late records on the right.
    pub fn sort_by_time_with_late_records(
        self,
        name: &str,
    ) -> Stream<Either<T, T>, impl Chain<Either<T, T>, In = C::In> + use<T, C, M, S>, M>
    where
        T: State,
    {
        self.in_order::<_, EmitLate>(name, Ok(()), Sort(PhantomData))
    }

    fn in_order<R, Late: Lateness<R::Out, T>>(
        mut self,
        name: &str,
        check: Result<(), &'static str>,
        rule: R,
    ) -> Stream<Late::Out, Then<C, InOrder<R, S, Late>>, M>
    where
        T: State,
        R: Release<Sides: Sides<Record = T>> + 'static,
    {
        let records = self.take_record_schema();
        let mut stage = StagePlan::built_in(name);
        stage.joins_table = R::IS_TABLE;
        self.stream.then(stage, check, InOrder::new(rule, self.selector, &records))
    }
}

impl<L: 'static, R: 'static, C: Chain<Either<L, R>>, S: KeySelector<Either<L, R>>, M>
    KeyedStream<Either<L, R>, C, S, M>
{
    /// Keeps a table from the right records, and joins each left one with its key's version as of its
    /// own time, or with `None`. An update at that very time applies, and of several the last to come.
    ///
    /// A result has its record's timestamp, and is emitted when the watermark of both sides reaches
    /// that. Order and late records are as for [`sort_by_time`](Self::sort_by_time). A late update applies from then on.
    pub fn table_join<U: 'static, F>(
        self,
        name: &str,
        updates: Updates<R>,
        join: F,
    ) -> Stream<U, impl Chain<U, In = C::In> + use<L, R, C, M, S, U, F>, M>
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(L, Option<&R>) -> U + 'static,
    {
        self.in_order::<_, DropLate>(
            name,
            updates.check(),
            TableJoin { updates, join, records: PhantomData },
        )
    }

    /// Like [`table_join`](Self::table_join), with late records on the right.
    pub fn table_join_with_late_records<U: 'static, F>(
        self,
        name: &str,
        updates: Updates<R>,
        join: F,
    ) -> Stream<
        Either<U, Either<L, R>>,
        impl Chain<Either<U, Either<L, R>>, In = C::In> + use<L, R, C, M, S, U, F>,
        M,
    >
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(L, Option<&R>) -> U + 'static,
    {
        self.in_order::<_, EmitLate>(
            name,
            updates.check(),
            TableJoin { updates, join, records: PhantomData },
        )
    }

    /// Finds "A, then B within a time", where the left records are the As. Each A has one outcome: with the
    /// first B of its key that is from zero to `within` after it, at that B's time, or else with `None`,
    /// at the end of `within`. So one B answers all the As that wait for it.
    ///
    /// An outcome is emitted when the watermark reaches its time. Order and late records are as for
    /// [`sort_by_time`](Self::sort_by_time).
    pub fn followed_by<U: 'static, F>(
        self,
        name: &str,
        within: Duration,
        outcome: F,
    ) -> Stream<U, impl Chain<U, In = C::In> + use<L, R, C, M, S, U, F>, M>
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(L, Option<&R>) -> U + 'static,
    {
        self.in_order::<_, DropLate>(
            name,
            Ok(()),
            FollowedBy { within, outcome, types: PhantomData },
        )
    }

    /// Like [`followed_by`](Self::followed_by), with late records on the right.
    pub fn followed_by_with_late_records<U: 'static, F>(
        self,
        name: &str,
        within: Duration,
        outcome: F,
    ) -> Stream<
        Either<U, Either<L, R>>,
        impl Chain<Either<U, Either<L, R>>, In = C::In> + use<L, R, C, M, S, U, F>,
        M,
    >
    where
        L: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
        F: FnMut(L, Option<&R>) -> U + 'static,
    {
        self.in_order::<_, EmitLate>(
            name,
            Ok(()),
            FollowedBy { within, outcome, types: PhantomData },
        )
    }
}
