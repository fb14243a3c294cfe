//! What an outer join adds: it knows which records have had no partner, and emits those when they expire.
//!
//! Such a record's place has an odd number. So it is stored as an inner join's record is, and keeps
//! its rank among the others when it meets a partner.

use std::marker::PhantomData;

use postroom_mailbox::Timestamp;

use super::bounds::Bounds;
use super::bucket::Bucket;
use crate::builtin::by_time::{Place, Side};
use crate::builtin::release::Release;
use crate::operator::Either;

pub(super) const OUTER_KIND: &str = "outer_interval_join";

pub(super) fn is_unmatched(place: &Place) -> bool {
    place.2 % 2 == 1
}

impl<L: 'static, R: 'static> Bucket<L, R> {
    pub(super) fn insert_outer(&mut self, record: Either<L, R>, time: Timestamp, is_matched: bool) {
        let number = |last: Option<u32>| last.map_or(0, |it| (it | 1) + 1) + u32::from(!is_matched);
        self.insert_numbered(record, time, number);
    }

    /// Moves an unmatched record, and `place` with it.
    pub(super) fn mark_matched(&mut self, place: &mut Place) {
        let record = self.take(*place);
        place.2 -= 1;
        self.0.insert(*place, record);
    }
}

pub(super) struct Expiry<'a, L, R, F> {
    pub(super) bounds: &'a Bounds,
    pub(super) join: &'a mut F,
    pub(super) types: PhantomData<fn(L, R)>,
}

impl<L: 'static, R: 'static, U, F> Release for Expiry<'_, L, R, F>
where
    F: FnMut(Option<&L>, Option<&R>) -> Option<U>,
{
    type Sides = Either<L, R>;
    type Out = U;

    const KIND: &'static str = OUTER_KIND;

    fn next(&self, kept: &Bucket<L, R>) -> Option<(Timestamp, Place)> {
        let first = |side| kept.first(side).map(|(it, _)| (self.bounds.expiry(side, it.1), it));
        [Side::Left, Side::Right].into_iter().filter_map(first).min()
    }

    fn release(&mut self, record: Either<L, R>, place: Place, _: &Bucket<L, R>) -> Option<U> {
        let record = is_unmatched(&place).then_some(record.as_ref())?;
        (self.join)(record.left(), record.right())
    }
}
