//! Which times join, how long records are kept, and in which buckets.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use postroom_mailbox::{BoxError, Timestamp};

use crate::builtin::Offset;
use crate::builtin::by_time::Side;
use crate::checkpoint::format::StateKind;
use crate::state::{Namespace, RestoreContext, SnapshotContext, StateError};

const BOUNDS: &str = "postroom.join-bounds";

/// The buckets that the span is cut into. More make a probe look up more entries, and fewer make
/// each entry larger. Stored state depends on it.
pub(super) const BUCKETS: i64 = 4;

/// A bucket's last millisecond.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BucketEnd(pub(super) Timestamp);

impl Namespace for BucketEnd {
    const KIND: StateKind = StateKind::Windowed;
    const STATE_NAME: &str = "postroom.join";

    fn to_stored(self) -> Option<i64> {
        self.0.to_stored()
    }

    fn from_stored(window: Option<i64>) -> Option<Self> {
        Timestamp::from_stored(window).map(Self)
    }
}

/// Inclusive bounds on the right time less the left. With `lower` above `upper`, nothing joins.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds {
    lower: i64,
    upper: i64,
    /// The length of a bucket.
    width: i64,
}

impl Bounds {
    /// For an operator that will never run, because its bounds were refused.
    pub(crate) const UNUSED: Self = Self { lower: 0, upper: 0, width: 1 };

    pub(crate) fn new(range: impl RangeBounds<Offset>) -> Result<Self, &'static str> {
        let read = |bound: Bound<&Offset>| {
            let (Bound::Included(offset) | Bound::Excluded(offset)) = bound else {
                return Err("a join without both bounds would keep records for good; give both");
            };
            let millis = offset.millis().ok_or(
                "a join's bounds must be whole numbers of milliseconds, below 2^63 either way",
            )?;
            Ok((millis, i64::from(matches!(bound, Bound::Excluded(_)))))
        };
        let ((lower, raise), (upper, cut)) = (read(range.start_bound())?, read(range.end_bound())?);
        if lower > upper {
            return Err("a join's lower bound is above its upper bound; swap them");
        }
        let (lower, upper) = (lower.saturating_add(raise), upper.saturating_sub(cut));
        let width = (i128::from(upper) - i128::from(lower)).max(0) / i128::from(BUCKETS) + 1;
        Ok(Self { lower, upper, width: width as i64 })
    }

    /// How much later than a record of `side` its partners are, at least and at most.
    #[inline]
    fn reach(&self, side: Side) -> (i128, i128) {
        let (lower, upper) = (i128::from(self.lower), i128::from(self.upper));
        if side == Side::Left { (lower, upper) } else { (-upper, -lower) }
    }

    /// The times of a record's partners, unless there are no such times.
    #[inline]
    pub(super) fn partners(
        &self,
        side: Side,
        time: Timestamp,
    ) -> Option<RangeInclusive<Timestamp>> {
        let (time, (least, most)) = (i128::from(time.as_millis()), self.reach(side));
        let first = i64::try_from((time + least).max(i64::MIN.into())).ok()?;
        let last = i64::try_from((time + most).min(i64::MAX.into())).ok()?;
        (first <= last).then(|| Timestamp::from_millis(first)..=Timestamp::from_millis(last))
    }

    /// The watermark at which a record is erased.
    #[inline]
    pub(super) fn expiry(&self, side: Side, time: Timestamp) -> Timestamp {
        let expiry = i128::from(time.as_millis()) + self.reach(side).1.max(0);
        Timestamp::from_millis(expiry.try_into().unwrap_or(i64::MAX))
    }

    #[inline]
    pub(super) fn bucket_of(&self, time: Timestamp) -> BucketEnd {
        let time = time.as_millis();
        let last = time.saturating_add(self.width - 1 - time.rem_euclid(self.width));
        BucketEnd(Timestamp::from_millis(last))
    }

    /// The bucket that is `steps` after that of `time`.
    #[inline]
    pub(super) fn bucket_after(&self, time: Timestamp, steps: i64) -> BucketEnd {
        let later = time.as_millis().saturating_add(self.width.saturating_mul(steps));
        self.bucket_of(Timestamp::from_millis(later))
    }

    pub(super) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), StateError> {
        cx.save_reserved(BOUNDS, &(self.lower, self.upper))
    }

    /// Refuses a snapshot with other bounds, whose buckets and timers would not fit these.
    pub(super) fn restore(&self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        match cx.load_alike::<(i64, i64)>(BOUNDS)? {
            Some((lower, upper)) if (lower, upper) != (self.lower, self.upper) => Err(format!(
                "the join was saved with bounds from {lower} to {upper} ms, but now has {} to {} \
                 ms; change them back, or rename the operator to start it empty",
                self.lower, self.upper
            )
            .into()),
            _ => Ok(()),
        }
    }
}
