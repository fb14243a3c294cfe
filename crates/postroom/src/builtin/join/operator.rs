//! The join operator: a table entry for each key and bucket of time, with one timer for the first
//! of its records to expire.
//!
//! A record probes the other side, and is then stored. Invariant: no record is stored or erased
//! while a probe is paused, so it goes on from the last partner that it met.

use std::marker::PhantomData;
use std::ops::{ControlFlow, RangeInclusive};
use std::task::{Poll, ready};
use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::bounds::{BUCKETS, Bounds, BucketEnd, Side};
use super::bucket::{Bucket, Place, side_of};
use crate::builtin::{Lateness, check_may_drop};
use crate::checkpoint::Barrier;
use crate::keyed::KeyedBackend;
use crate::operator::{Context, Either, LentTable, Operator, Runs, Waiting};
use crate::runtime::UsageError;
use crate::state::{KeySelector, RestoreContext, Schema, SnapshotContext, Timer};

pub(crate) struct IntervalJoin<L, R, S: KeySelector<Either<L, R>>, F, Late> {
    selector: S,
    bounds: Bounds,
    pair: F,
    probe: Option<Probe<L, R>>,
    backend: KeyedBackend<S::Key, BucketEnd, Bucket<L, R>>,
    lateness: PhantomData<Late>,
}

/// A record on its way through its partners.
struct Probe<L, R> {
    record: Either<L, R>,
    time: Timestamp,
    /// The times that are left to look at, a bucket at a time.
    ahead: Option<RangeInclusive<Timestamp>>,
    /// The last partner that it has met in the first of those buckets.
    met: Option<Place>,
}

impl<L, R, S, F, U, Late> IntervalJoin<L, R, S, F, Late>
where
    L: Serialize + DeserializeOwned + 'static,
    R: Serialize + DeserializeOwned + 'static,
    S: KeySelector<Either<L, R>>,
    F: FnMut(&L, &R) -> U,
    Late: Lateness<U, Either<L, R>>,
{
    pub(crate) fn new(selector: S, bounds: Bounds, pair: F, records: Schema<Either<L, R>>) -> Self {
        let backend = KeyedBackend::new(Bucket::schema(records));
        Self { selector, bounds, pair, probe: None, backend, lateness: PhantomData }
    }

    fn finish_probe(&mut self, cx: &mut Context<'_, Late::Out>) -> Poll<()> {
        let Self { selector, bounds, pair, probe, backend, .. } = self;
        if let Some(Probe { record, time, ahead, met }) = probe {
            let key = selector.key(record);
            while let Some(times) = ahead {
                let end = bounds.bucket_of(*times.start());
                if let Some(bucket) = backend.table.fetch::<_, S>(&key, end) {
                    let other =
                        if side_of(record) == Side::Left { Side::Right } else { Side::Left };
                    let meeting = bucket.try_for_each(
                        other,
                        times,
                        *met,
                        #[inline(always)]
                        |place, partner| {
                            if !cx.has_room() {
                                return ControlFlow::Break(());
                            }
                            if let (Either::Left(l), Either::Right(r))
                            | (Either::Right(r), Either::Left(l)) = (&*record, partner)
                            {
                                cx.emit_at(Late::result(pair(l, r)), place.1.max(*time));
                            }
                            *met = Some(*place);
                            ControlFlow::Continue(())
                        },
                    );
                    if meeting.is_break() {
                        return Poll::Pending;
                    }
                    *met = None;
                }
                let last = *times.end();
                *ahead = (end.0 < last).then(|| end.0 + Duration::from_millis(1)..=last);
            }
        }
        if let Some(Probe { record, time, .. }) = probe.take() {
            let expiry = Timer::event(bounds.expiry(side_of(&record), time));
            backend.table.access(record, selector, bounds.bucket_of(time), |record, bucket| {
                bucket.or_insert_with(Bucket::new).insert(record, time);
                bucket.keep_earlier_timer(expiry);
            });
        }
        Poll::Ready(())
    }

    #[inline(never)]
    fn erase(&mut self, mut cx: Context<'_, Late::Out>) -> Poll<Result<(), BoxError>> {
        self.backend.fire(&mut cx, |timer, _, bucket, cx| {
            // The watermark is the lesser only if a restore has reset it during a firing.
            let reached = cx.watermark().max(timer.time());
            match bucket.get_mut().and_then(|it| it.erase(&self.bounds, reached)) {
                Some(next) => bucket.set_timer(Timer::event(next)),
                None => drop(bucket.clear()),
            }
            Poll::Ready(Ok(()))
        })
    }
}

impl<L, R, S, F, U, Late> Operator for IntervalJoin<L, R, S, F, Late>
where
    L: Serialize + DeserializeOwned + 'static,
    R: Serialize + DeserializeOwned + 'static,
    S: KeySelector<Either<L, R>>,
    F: FnMut(&L, &R) -> U + 'static,
    Late: Lateness<U, Either<L, R>>,
{
    type In = Either<L, R>;
    type Out = Late::Out;

    #[inline]
    fn on_record(
        &mut self,
        record: Either<L, R>,
        cx: &mut Context<'_, Late::Out>,
    ) -> Result<(), BoxError> {
        let time = cx.timestamp().ok_or(UsageError::NoTimestampForJoin)?;
        let watermark = self.backend.table.watermark_of(&record, &self.selector, cx.watermark());
        if time < watermark {
            if Late::DROPS {
                check_may_drop(time, watermark, &cx.at(None))?;
            }
            cx.count_late_record();
            Late::late(record).into_iter().for_each(|late| cx.emit(late));
        } else {
            let ahead = self.bounds.partners(side_of(&record), time);
            self.probe = Some(Probe { record, time, ahead, met: None });
        }
        Ok(())
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Late::Out>) -> Poll<Result<(), BoxError>> {
        ready!(self.finish_probe(&mut cx.at(None)));
        if self.backend.needs_attention() { self.erase(cx.at(None)) } else { Poll::Ready(Ok(())) }
    }

    /// The barrier waits for one record's pairs. Erasing that is due but not done is saved.
    fn before_barrier(
        &mut self,
        _: &Barrier,
        cx: &mut Context<'_, Late::Out>,
    ) -> Poll<Result<(), BoxError>> {
        self.finish_probe(cx).map(Ok)
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(self.bounds.snapshot(cx)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.bounds.restore(cx)
    }

    const RUNS: Runs = Runs::WhenLarge;

    /// It uses no guess, but a record's several look-ups then find their buckets in the cache.
    fn guess_slots(&self, run: &mut [Waiting<Either<L, R>>]) {
        for step in 0..=BUCKETS {
            let buckets = run.iter_mut().filter_map(|it| {
                let partners = self.bounds.partners(side_of(&it.record), it.time?)?;
                Some((&it.record, self.bounds.bucket_after(*partners.start(), step), &mut it.slot))
            });
            self.backend.table.guess_all(&self.selector, buckets);
        }
    }

    #[inline(always)]
    fn keyed_table(&mut self) -> Option<LentTable<'_>> {
        Some(self.backend.lend())
    }
}
