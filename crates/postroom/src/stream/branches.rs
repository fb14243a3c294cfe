//! Streams that meet, and streams that part.

use std::convert::{Infallible, identity};
use std::marker::PhantomData;

use super::{Mode, Pipeline, Stream};
use crate::builtin::{Map, Tee};
use crate::chain::{Chain, Divert, Merge, Precedence, Pushed, Then};
use crate::operator::Either;
use crate::runtime::StagePlan;

impl<T: 'static, C: Chain<T, In = Infallible>, M> Stream<T, C, M> {
    /// Merges two streams of one type. Their sources need different [names](Self::named).
    ///
    /// The watermark is the lesser of theirs, leaving out a stream that is idle or has ended. Each
    /// stream's operators finish when its own input ends. Of two sources, the one that lags in event
    /// time is read first. So with a watermark after each record, files are merged in the same
    /// order in every run.
    ///
    /// ```
    /// use postroom::{EventTime, IterSource, Stream, Timestamp};
    ///
    /// let source = |name, times: [i64; 2]| {
    ///     let time = EventTime::of(|time: &i64| Timestamp::from_millis(*time));
    ///     Stream::from_source(IterSource::new(times), time).named(name)
    /// };
    /// let both = source("odd", [1, 3]).union(source("even", [2, 4]));
    /// let report = both.for_each("print", |time| Ok(println!("{time}"))).build()?.run()?;
    /// assert_eq!(report.records(), 4);
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn union(
        self,
        other: Stream<T, impl Chain<T, In = Infallible>, M>,
    ) -> Stream<T, impl Chain<T, In = Infallible>, M>
    where
        M: Mode<T>,
    {
        self.unite(other, false)
    }

    /// With `needs_whole_sides`, each thread gets the watermark of all of each side, and not only of its share.
    fn unite(
        self,
        other: Stream<T, impl Chain<T, In = Infallible>, M>,
        needs_whole_sides: bool,
    ) -> Stream<T, impl Chain<T, In = Infallible>, M>
    where
        M: Mode<T>,
    {
        let [left, right] =
            [self.plan.piece, other.plan.piece].map(|it| (it.is_alone, it.reads_sources));
        let spread = left != right || needs_whole_sides && !self.plan.piece.is_alone;
        M::spread(self, spread).merge(M::spread(other, spread), true)
    }

    /// Like [`union`](Self::union) for two streams of any types, with this one as the left.
    pub fn connect<U: 'static>(
        self,
        other: Stream<U, impl Chain<U, In = Infallible>, M>,
    ) -> Stream<Either<T, U>, impl Chain<Either<T, U>, In = Infallible>, M>
    where
        M: Mode<Either<T, U>>,
    {
        // A table join may follow, and must then know when all the records are idle. Sides that stay
        // together have the laggard read first, so they are parted only if that can happen.
        let mut heads = self.plan.stages.iter().filter(|it| it.inputs.is_empty());
        let may_idle = heads.any(|it| it.times_out || !it.has_end);
        let mut both = self.map(Either::Left).unite(other.map(Either::Right), may_idle);
        both.plan.stages.last_mut().into_iter().for_each(|union| union.connects = true);
        both
    }

    /// Unless `is_timed`, the other stream has no say in event time.
    pub(super) fn merge<N>(
        self,
        mut other: Stream<T, impl Chain<T, In = Infallible>, N>,
        is_timed: bool,
    ) -> Stream<T, impl Chain<T, In = Infallible>, M> {
        let Self { chain, mut plan, mode, .. } = self;
        let (left_lanes, tail) = (plan.lanes.len(), other.plan.tail);
        let both_read = plan.reads && other.plan.reads;
        let right = plan.append(other.plan);
        other.chain.renumber(right.start);
        let tail = right.start + tail.unwrap_or(0);
        let stage = StagePlan::merging(format!("union #{}", right.end), tail, is_timed);
        let precedence = match is_timed {
            false => Precedence::Right,
            true if plan.lanes.is_empty() => Precedence::Laggard,
            true => Precedence::InTurn,
        };
        let merge =
            Merge::new((chain, other.chain), [0..right.start, right], left_lanes, precedence);
        // Only `apply` can hide from the compiler that a stream is pushed into.
        let mistake = "a stream that is pushed into cannot be merged; start it from a source";
        let check = both_read.then_some(()).ok_or(mistake);
        Stream::new(merge, plan, mode).then(stage, check, Map(identity, PhantomData))
    }
}

impl<T: Clone + 'static, C: Chain<T>, M> Stream<T, C, M> {
    /// Sends a copy of each record through the operators that `side` adds, which end in a sink, and goes on with
    /// the original. Call it again for each further branch. When any of them has no room, all wait.
    ///
    /// ```
    /// use postroom::aggregates::count;
    /// use postroom::{EventTime, IterSource, Stream};
    ///
    /// Stream::from_source(IterSource::new("aba".chars()), EventTime::given())
    ///     .branch(|copies| copies.for_each("log", |letter| Ok(eprintln!("{letter}"))))
    ///     .key_by(|letter| *letter)
    ///     .aggregate("counts", count())
    ///     .for_each("print", |count| Ok(println!("{count:?}")))
    ///     .build()?
    ///     .run()?;
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    #[allow(clippy::type_complexity)]
    pub fn branch<Side: Chain<Infallible, In = T>>(
        self,
        side: impl FnOnce(Stream<T, M::Chain<Pushed<T>>, M>) -> Pipeline<Side>,
    ) -> Stream<T, Divert<Then<C, Tee<T>>, M::Side<Side>>, M>
    where
        M: Mode<T>,
    {
        self.stateless("branch", Tee(PhantomData)).divert(side)
    }
}

impl<T: 'static, S: 'static, C: Chain<Either<T, S>>, M> Stream<Either<T, S>, C, M> {
    /// Goes on with the left records, and sends the right ones through the operators that `side`
    /// adds, which end in a sink. Both ways get every watermark and barrier, and when either has no
    /// room, both wait.
    ///
    /// ```
    /// use postroom::{Either, EventTime, IterSource, Stream};
    ///
    /// Stream::from_source(IterSource::new(["1", "two", "3"]), EventTime::given())
    ///     .map(|text| text.parse::<u32>().map_or(Either::Right(text), Either::Left))
    ///     .divert(|bad| bad.for_each("warn", |text| Ok(eprintln!("not a number: {text}"))))
    ///     .for_each("print", |number| Ok(println!("{number}")))
    ///     .build()?
    ///     .run()?;
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn divert<Side: Chain<Infallible, In = S>>(
        mut self,
        side: impl FnOnce(Stream<S, M::Chain<Pushed<S>>, M>) -> Pipeline<Side>,
    ) -> Stream<T, Divert<C, M::Side<Side>>, M>
    where
        M: Mode<S>,
    {
        let (mut side, plan) = self.mode.part(&self.plan, side).into_parts();
        let stages = self.plan.append(plan);
        side.renumber(stages.start);
        Stream::new(Divert::new(self.chain, side, stages), self.plan, self.mode)
    }
}
