//! One key's records of both sides, for one stretch of time.

use std::ops::{Bound, ControlFlow, RangeInclusive};

use postroom_mailbox::{BoxError, Timestamp};

use super::bounds::{Bounds, Side};
use crate::operator::Either;
use crate::state::{Collection, Decoder, Schema, Tree, children, map_schema};

/// Whether a record is of the right side, its time, and its place among those with the same.
pub(super) type Place = (bool, Timestamp, u32);

pub(super) struct Bucket<L, R>(Tree<Place, Either<L, R>>);

fn first_at(side: Side, time: Timestamp) -> Place {
    (side == Side::Right, time, 0)
}

fn last_at(side: Side, time: Timestamp) -> Place {
    (side == Side::Right, time, u32::MAX)
}

pub(super) fn side_of<L, R>(record: &Either<L, R>) -> Side {
    if matches!(record, Either::Left(_)) { Side::Left } else { Side::Right }
}

const MOVED: &str =
    "its migration moves a record to the other side of the join; keep each on its own";

impl<L: 'static, R: 'static> Bucket<L, R> {
    pub(super) fn new() -> Self {
        Self(Tree::default())
    }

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
                let record =
                    Some(decode(&[variant, record].concat())?).filter(|it| side_of(it) == side);
                bucket.insert(record.ok_or(MOVED)?, rmp_serde::from_slice(time)?);
            }
        }
        Ok(bucket)
    }

    #[inline]
    pub(super) fn insert(&mut self, record: Either<L, R>, time: Timestamp) {
        let (first, last) = (first_at(side_of(&record), time), last_at(side_of(&record), time));
        let before = (self.0.len() > 0).then(|| self.0.range(first..=last).next_back()).flatten();
        self.0.insert((first.0, time, before.map_or(0, |(place, _)| place.2 + 1)), record);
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
        let start = after.map_or(Bound::Included(first_at(side, *times.start())), Bound::Excluded);
        self.0.try_range((start, Bound::Included(last_at(side, *times.end()))), visit)
    }

    /// Erases the records that have expired at `watermark`, and returns when the next one does.
    pub(super) fn erase(&mut self, bounds: &Bounds, watermark: Timestamp) -> Option<Timestamp> {
        let mut erase = |side| {
            let (all, mut last) =
                (first_at(side, Timestamp::MIN)..=last_at(side, Timestamp::MAX), None);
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

impl<L: 'static, R: 'static> Collection for Bucket<L, R> {
    type Key = Place;
    type Value = Either<L, R>;

    fn tree(&self) -> &Tree<Place, Either<L, R>> {
        &self.0
    }

    fn tree_mut(&mut self) -> &mut Tree<Place, Either<L, R>> {
        &mut self.0
    }

    /// The bucket's timer was set by the side that each record was on.
    fn from_tree(tree: Tree<Place, Either<L, R>>) -> Result<Self, BoxError> {
        let has_moved =
            tree.range(..).any(|(place, record)| place.0 != (side_of(record) == Side::Right));
        if has_moved { Err(MOVED.into()) } else { Ok(Self(tree)) }
    }
}
