//! The builder's steps for windows.

#![allow(clippy::type_complexity)]

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{KeyedStream, Local, Mode, Stream};
use crate::builtin::{
    Aggregate, DropLate, EmitLate, IntoWindows, Lateness, Reduce, WindowKind, Windows,
};
use crate::chain::Chain;
use crate::operator::Either;
use crate::runtime::StagePlan;
use crate::state::KeySelector;

impl<T: 'static, C: Chain<T>, M> Stream<T, C, M> {
    /// Groups all records into windows, whose results have the key `()`. One thread gets them all, so in a
    /// [job](crate::Job) that is wired by hand, put it in a group of one.
    pub fn window_all<W: IntoWindows<T>>(
        self,
        windows: W,
    ) -> WindowedStream<T, M::Chain<C>, impl KeySelector<T, Key = ()>, false, M, W::Kind>
    where
        M: Mode<T>,
    {
        self.key_by(|_| ()).window(windows)
    }
}

impl<T: 'static, C: Chain<T>, S: KeySelector<T>, M> KeyedStream<T, C, S, M> {
    /// Groups each key's records into [tumbling](crate::Tumbling), [sliding](crate::Sliding),
    /// [session](crate::Session) or [calendar](crate::Calendar) windows, or [by count](crate::ByCount).
    pub fn window<W: IntoWindows<T>>(
        self,
        windows: W,
    ) -> WindowedStream<T, C, S, false, M, W::Kind> {
        WindowedStream { keyed: self, windows: windows.into_kind(), lateness: Duration::ZERO }
    }
}

/// A keyed stream that is grouped into windows.
///
/// A window fires when the watermark reaches its last millisecond or, in processing time, when the
/// clock has passed it. That millisecond is the result's timestamp. A window with no record gives
/// no result, unless those are [asked for](Self::with_empty_windows). A result is a [`Windowed`](crate::Windowed),
/// except [by count](crate::ByCount) or with [early results](Self::early_results).
///
/// A record is *late* if all its windows are gone. It is [counted](crate::Report::late_records), and
/// emitted if [`with_late_records`](Self::with_late_records) has set `LATE`. Otherwise it is dropped if
/// the program has given a [disorder](crate::EventTime::disorder), an allowed lateness or its own
/// watermarks, and fails the task if not.
///
/// ```
/// use std::time::Duration;
/// use postroom::testing::Harness;
/// use postroom::{Session, Timestamp};
///
/// let mut harness = Harness::<(char, u32), _>::new(|clicks| {
///     clicks
///         .key_by(|(user, _)| *user)
///         .window(Session::with_gap(Duration::from_millis(10)))
///         .reduce("visits", |(user, a), (_, b)| (user, a + b))
///         .map(|visit| (visit.window.start.as_millis(), visit.window.end.as_millis(), visit.value))
/// })?;
/// for time in [0, 5, 40] {
///     harness.record_at(('a', 1), Timestamp::from_millis(time))?;
/// }
/// assert_eq!(harness.finish()?.take_records(), [(0, 15, ('a', 2)), (40, 50, ('a', 1))]);
/// # Ok::<(), postroom::TaskError>(())
/// ```
#[must_use = "a stream does nothing until it ends in a sink and is built"]
#[derive(derive_more::Debug)]
#[debug("WindowedStream({:?}, {windows:?})", self.keyed.stream)]
pub struct WindowedStream<T, C, S, const LATE: bool = false, M = Local, W = Windows> {
    keyed: KeyedStream<T, C, S, M>,
    windows: W,
    lateness: Duration,
}

impl<T, C, S, const LATE: bool, M, W> WindowedStream<T, C, S, LATE, M, W> {
    pub(super) fn map_windows<V>(
        self,
        change: impl FnOnce(W) -> V,
    ) -> WindowedStream<T, C, S, LATE, M, V> {
        WindowedStream { keyed: self.keyed, windows: change(self.windows), lateness: self.lateness }
    }
}

impl<T: 'static, C: Chain<T>, S: KeySelector<T>, const LATE: bool, M, W: WindowKind<T>>
    WindowedStream<T, C, S, LATE, M, W>
{
    /// Keeps a window for this much event time after it has fired. Each record that joins it
    /// meanwhile fires it again at once, with all that it holds.
    pub fn allowed_lateness(self, lateness: Duration) -> Self {
        Self { lateness, ..self }
    }

    fn fold<A: Aggregate<In = T>, L: Lateness<W::Out<S::Key, A::Out>, T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> Stream<L::Out, impl Chain<L::Out, In = C::In> + use<T, C, M, W, S, A, L, LATE>, M> {
        let check = self.keyed.check_no_record_schema();
        let Self { keyed: KeyedStream { stream, selector, .. }, windows, lateness } = self;
        let mut stage = StagePlan::built_in(name);
        stage.fires_behind_watermark = !lateness.is_zero() || !windows.is_in_event_time();
        let (operator, settings) = windows.operator::<S, A, L>(selector, lateness, aggregate);
        stream.then(stage, settings.and(check), operator)
    }
}

impl<T: 'static, C: Chain<T>, S: KeySelector<T>, M, W: WindowKind<T>>
    WindowedStream<T, C, S, false, M, W>
{
    /// Emits late records too, as [`Either::Right`] with their own timestamps.
    pub fn with_late_records(self) -> WindowedStream<T, C, S, true, M, W> {
        WindowedStream { keyed: self.keyed, windows: self.windows, lateness: self.lateness }
    }

    /// Folds each window's records as they come, and emits its result when it fires. See [`aggregates`](crate::aggregates).
    pub fn aggregate<A: Aggregate<In = T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> Stream<
        W::Out<S::Key, A::Out>,
        impl Chain<W::Out<S::Key, A::Out>, In = C::In> + use<T, C, M, W, S, A>,
        M,
    > {
        self.fold::<A, DropLate>(name, aggregate)
    }

    /// Combines each window's records two at a time, and emits the last one left when it fires.
    /// Sliding windows and sessions combine them in parts, so the order should not matter.
    ///
    /// To migrate the records that it keeps, see [`KeyedStream::record_schema`].
    pub fn reduce<F: Fn(T, T) -> T + 'static>(
        mut self,
        name: &str,
        combine: F,
    ) -> Stream<
        W::Out<S::Key, T>,
        impl Chain<W::Out<S::Key, T>, In = C::In> + use<T, C, M, W, S, F>,
        M,
    >
    where
        T: Clone + Serialize + DeserializeOwned,
    {
        let schema = self.keyed.take_record_schema();
        self.aggregate(name, Reduce(combine, schema))
    }
}

impl<T: 'static, C: Chain<T>, S: KeySelector<T>, M, W: WindowKind<T>>
    WindowedStream<T, C, S, true, M, W>
{
    /// Folds each window's records as they come. Results are on the left, and late records on the
    /// right.
    pub fn aggregate<A: Aggregate<In = T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> Stream<
        Either<W::Out<S::Key, A::Out>, T>,
        impl Chain<Either<W::Out<S::Key, A::Out>, T>, In = C::In> + use<T, C, M, W, S, A>,
        M,
    > {
        self.fold::<A, EmitLate>(name, aggregate)
    }

    /// Combines each window's records two at a time. Results are on the left, and late records on
    /// the right.
    pub fn reduce<F: Fn(T, T) -> T + 'static>(
        mut self,
        name: &str,
        combine: F,
    ) -> Stream<
        Either<W::Out<S::Key, T>, T>,
        impl Chain<Either<W::Out<S::Key, T>, T>, In = C::In> + use<T, C, M, W, S, F>,
        M,
    >
    where
        T: Clone + Serialize + DeserializeOwned,
    {
        let schema = self.keyed.take_record_schema();
        self.aggregate(name, Reduce(combine, schema))
    }
}
