//! The builder's steps for the window join, which is a co-group and then the product of its lists.

#![allow(clippy::type_complexity)]

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{KeyedStream, Stream};
use crate::builtin::{CoGroup, IntoWindows, WindowKind, Windowed, pairs};
use crate::chain::Chain;
use crate::operator::Either;
use crate::state::KeySelector;

type Lists<L, R> = (Vec<L>, Vec<R>);

impl<L: 'static, R: 'static, C: Chain<Either<L, R>>, S: KeySelector<Either<L, R>>, M>
    KeyedStream<Either<L, R>, C, S, M>
{
    /// Pairs each left record with each right record of its key and [window](Self::window), when that fires.
    /// For records with no partner too, or windows by count, aggregate the window with a [`CoGroup`].
    ///
    /// Pairs are made only as there is room downstream, and a barrier waits for those of one key's window.
    pub fn window_join<U: 'static, W: IntoWindows<Either<L, R>>, F: Fn(&L, &R) -> U + 'static>(
        mut self,
        name: &str,
        windows: W,
        pair: F,
    ) -> Stream<
        Windowed<S::Key, U>,
        impl Chain<Windowed<S::Key, U>, In = C::In> + use<L, R, C, M, S, U, W, F>,
        M,
    >
    where
        L: Clone + Serialize + DeserializeOwned,
        R: Clone + Serialize + DeserializeOwned,
        W::Kind: WindowKind<Either<L, R>, Out<S::Key, Lists<L, R>> = Windowed<S::Key, Lists<L, R>>>,
    {
        let (both, pair) = (CoGroup::with_record_schema(self.take_record_schema()), Arc::new(pair));
        let groups = self.window(windows).aggregate(name, both);
        groups.flat_map(move |group| pairs(group, Arc::clone(&pair)))
    }

    /// Like [`window_join`](Self::window_join), with late records on the right.
    pub fn window_join_with_late_records<
        U: 'static,
        W: IntoWindows<Either<L, R>>,
        F: Fn(&L, &R) -> U + 'static,
    >(
        mut self,
        name: &str,
        windows: W,
        pair: F,
    ) -> Stream<
        Either<Windowed<S::Key, U>, Either<L, R>>,
        impl Chain<Either<Windowed<S::Key, U>, Either<L, R>>, In = C::In> + use<L, R, C, M, S, U, W, F>,
        M,
    >
    where
        L: Clone + Serialize + DeserializeOwned,
        R: Clone + Serialize + DeserializeOwned,
        W::Kind: WindowKind<Either<L, R>, Out<S::Key, Lists<L, R>> = Windowed<S::Key, Lists<L, R>>>,
    {
        let (both, pair) = (CoGroup::with_record_schema(self.take_record_schema()), Arc::new(pair));
        self.window(windows).with_late_records().aggregate(name, both).flat_map(move |output| {
            let (pairs, late) = match output {
                Either::Left(group) => (Some(pairs(group, Arc::clone(&pair))), None),
                Either::Right(late) => (None, Some(late)),
            };
            pairs.into_iter().flatten().map(Either::Left).chain(late.map(Either::Right))
        })
    }
}
