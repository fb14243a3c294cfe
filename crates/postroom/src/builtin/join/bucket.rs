//! One key's records of both sides, for one stretch of time.

use std::ops::{Bound, ControlFlow, RangeInclusive};

use postroom_mailbox::{BoxError, Timestamp};

use super::bounds::Bounds;
use crate::builtin::by_time::{ByTime, MOVED, Place, Side, Sides};
use crate::operator::Either;
use crate::state::{Decoder, Schema, children, map_schema};

pub(super) type Bucket<L, R> = ByTime<Either<L, R>>;

impl<L: 'static, R: 'static> Bucket<L, R> {
    pub(super) fn schema(records: Schema<Either<L, R>>) -> Schema<Self> {
        let schema = map_schema(&records);
        records.also_from_format_1(schema, "struct", Self::from_format_1)
    }

    /// There it was a list for each side. `decode` gets each record as an encoded [`Either`].
    fn from_format_1(bytes: &[u8], decode: &Decoder<Either<L, R>>) -> Result<Self, BoxError> {
        const DAMAGED: &str = "a bucket is not a join's; restore an undamaged checkpoint";
        let [b"\xa4left", left, b"\xa5right", right] = children(bytes)?[..] else {
            return Err(DAMAGED.into());
        };
        let mut bucket = Self::new();
        let sides =
            [(Side::Left, &b"\x81\xa4Left"[..], left), (Side::Right, b"\x81\xa5Right", right)];
        for (side, variant, records) in sides {
            for stored in children(records)? {
                let [time, record] = children(stored)?[..] else { return Err(DAMAGED.into()) };
                let record = Some(decode(&[variant, record].concat())?)
                    .filter(|it| Either::side(it) == side);
                bucket.insert(record.ok_or(MOVED)?, rmp_serde::from_slice(time)?);
            }
        }
        Ok(bucket)
    }

    /// Visits the records of `side` within `times`, from the one that follows `after`.
    #[inline(always)]
    pub(super) fn try_for_each(
        &self,
        side: Side,
        times: &RangeInclusive<Timestamp>,
        after: Option<Place>,
        visit: impl FnMut(&Place, &Either<L, R>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (first, last) = side.places(*times.start(), *times.end()).into_inner();
        let start = after.map_or(Bound::Included(first), Bound::Excluded);
        self.0.try_range((start, Bound::Included(last)), visit)
    }

    /// Erases the records that have expired at `watermark`, and returns when the next one does.
    pub(super) fn erase(&mut self, bounds: &Bounds, watermark: Timestamp) -> Option<Timestamp> {
        let mut erase = |side: Side| {
            let (all, mut last) = (side.places(Timestamp::MIN, Timestamp::MAX), None);
            let next =
                self.0.try_range(all.clone(), |place, _| match bounds.expiry(side, place.1) {
                    expiry if expiry > watermark => ControlFlow::Break(expiry),
                    _ => {
                        last = Some(*place);
                        ControlFlow::Continue(())
                    }
                });
            last.into_iter().for_each(|last| self.0.remove_range(*all.start()..=last));
            next.break_value()
        };
        erase(Side::Left).into_iter().chain(erase(Side::Right)).min()
    }
}
