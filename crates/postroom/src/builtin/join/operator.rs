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

use super::bounds::{BUCKETS, Bounds, BucketEnd};
use super::bucket::Bucket;
use super::outer::{Expiry, OUTER_KIND, is_unmatched};
use crate::builtin::by_time::{Place, Side, Sides};
use crate::builtin::kind::{check_kind, save_kind};
use crate::builtin::late::{Lateness, is_late};
use crate::builtin::release::release_due;
use crate::checkpoint::Barrier;
use crate::keyed::KeyedBackend;
use crate::operator::{Context, Either, LentTable, Operator, Runs, Waiting};
use crate::runtime::UsageError;
use crate::state::{KeySelector, RestoreContext, Schema, SnapshotContext, Timer};

const INNER_KIND: &str = "interval_join";

/// `join` is given each pair, and if `OUTER` each record of either side that had no partner.
pub(crate) struct IntervalJoin<
    L: 'static,
    R: 'static,
    S: KeySelector<Either<L, R>>,
    F,
    Late,
    const OUTER: bool,
> {
    selector: S,
    bounds: Bounds,
    join: F,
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
    /// Whether it has met any. Only an outer join keeps track.
    is_matched: bool,
}

impl<L, R, S, F, U, Late, const OUTER: bool> IntervalJoin<L, R, S, F, Late, OUTER>
where
    L: 'static,
    R: 'static,
    S: KeySelector<Either<L, R>>,
    F: FnMut(Option<&L>, Option<&R>) -> Option<U>,
    Late: Lateness<U, Either<L, R>>,
{
    pub(crate) fn new(selector: S, bounds: Bounds, join: F, records: Schema<Either<L, R>>) -> Self {
        let backend = KeyedBackend::new(Bucket::schema(records));
        Self { selector, bounds, join, probe: None, backend, lateness: PhantomData }
    }

    fn finish_probe(&mut self, cx: &mut Context<'_, Late::Out>) -> Poll<()> {
        let Self { selector, bounds, join, probe, backend, .. } = self;
        if let Some(Probe { record, time, ahead, met, is_matched }) = probe {
            let key = selector.key(record);
            while let Some(times) = ahead {
                let end = bounds.bucket_of(*times.start());
                if let Some(bucket) = backend.table.fetch::<_, S>(&key, end) {
                    let other =
                        if Either::side(record) == Side::Left { Side::Right } else { Side::Left };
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
                                && let Some(pair) = join(Some(l), Some(r))
                            {
                                cx.emit_at(Late::result(pair), place.1.max(*time));
                            }
                            *met = Some(*place);
                            if OUTER && is_unmatched(place) {
                                return ControlFlow::Break(());
                            }
                            ControlFlow::Continue(())
                        },
                    );
                    if OUTER && let Some(place) = met {
                        *is_matched = true;
                        if is_unmatched(place) {
                            let slot = backend.table.slot_for(None, record, selector, end);
                            backend.table.visit(slot, |it| {
                                it.or_insert_with(Bucket::new).mark_matched(place)
                            });
                            continue;
                        }
                    }
                    if meeting.is_break() {
                        return Poll::Pending;
                    }
                    *met = None;
                }
                let last = *times.end();
                *ahead = (end.0 < last).then(|| end.0 + Duration::from_millis(1)..=last);
            }
        }
        if let Some(Probe { record, time, is_matched, .. }) = probe.take() {
            let expiry = Timer::event(bounds.expiry(Either::side(&record), time));
            backend.table.access(record, selector, bounds.bucket_of(time), |record, bucket| {
                let records = bucket.or_insert_with(Bucket::new);
                if OUTER {
                    records.insert_outer(record, time, is_matched);
                } else {
                    records.insert(record, time);
                }
                bucket.keep_earlier_timer(expiry);
            });
        }
        Poll::Ready(())
    }

    #[inline(never)]
    fn erase(&mut self, mut cx: Context<'_, Late::Out>) -> Poll<Result<(), BoxError>> {
        let Self { bounds, join, backend, .. } = self;
        backend.drain(&mut cx, |table, due, cx| {
            if OUTER {
                let mut expiry = Expiry { bounds, join, types: PhantomData };
                return release_due(&mut expiry, table, due, Late::result, cx);
            }
            // The watermark is the lesser only if a restore has reset it during a firing.
            let reached = cx.watermark().max(due.timer.time());
            table.fire(due, |_, _, bucket| {
                match bucket.get_mut().and_then(|it| it.erase(bounds, reached)) {
                    Some(next) => bucket.set_timer(Timer::event(next)),
                    None => drop(bucket.clear()),
                }
            });
            Poll::Ready(Ok(()))
        })
    }
}

impl<L, R, S, F, U, Late, const OUTER: bool> Operator for IntervalJoin<L, R, S, F, Late, OUTER>
where
    L: 'static,
    R: 'static,
    S: KeySelector<Either<L, R>>,
    F: FnMut(Option<&L>, Option<&R>) -> Option<U> + 'static,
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
        let time = cx.timestamp().ok_or(UsageError::NoTimestamp)?;
        let watermark = self.backend.table.watermark_of(&record, &self.selector, cx.watermark());
        // An inner join takes a record at the watermark, as Flink's does. An outer one may have said
        // already that there is none.
        if time < watermark || OUTER && is_late(time, watermark) {
            return Late::refuse(record, time, watermark, cx);
        }
        let ahead = self.bounds.partners(Either::side(&record), time);
        self.probe = Some(Probe { record, time, ahead, met: None, is_matched: false });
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
        self.bounds.snapshot(cx)?;
        if OUTER { save_kind(OUTER_KIND, cx) } else { Ok(()) }
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        check_kind(if OUTER { OUTER_KIND } else { INNER_KIND }, INNER_KIND, cx)?;
        self.bounds.restore(cx)
    }

    const RUNS: Runs = Runs::WhenLarge;

    /// It uses no guess, but a record's several look-ups then find their buckets in the cache.
    fn guess_slots(&self, run: &mut [Waiting<Either<L, R>>]) {
        for step in 0..=BUCKETS {
            let buckets = run.iter_mut().filter_map(|it| {
                let partners = self.bounds.partners(Either::side(&it.record), it.time?)?;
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
