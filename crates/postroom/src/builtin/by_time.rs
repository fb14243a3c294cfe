//! The records that a join or a step in event-time order keeps for one key.

use std::marker::PhantomData;
use std::ops::{Bound, RangeInclusive};

use postroom_mailbox::{BoxError, Timestamp};

use crate::operator::Either;
use crate::state::{Collection, Tree};

pub(super) const MOVED: &str =
    "its migration moves a record to the other side of the join; keep each on its own";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    /// The places of this side's records from `first` to `last`.
    #[inline]
    pub(super) fn places(self, first: Timestamp, last: Timestamp) -> RangeInclusive<Place> {
        (self == Self::Right, first, 0)..=(self == Self::Right, last, u32::MAX)
    }
}

/// Tells which side a record is of.
pub(crate) trait Sides: 'static {
    type Record: 'static;

    fn side(record: &Self::Record) -> Side;
}

impl<L: 'static, R: 'static> Sides for Either<L, R> {
    type Record = Self;

    #[inline]
    fn side(record: &Self) -> Side {
        if matches!(record, Self::Left(_)) { Side::Left } else { Side::Right }
    }
}

pub(crate) struct AllLeft<T>(PhantomData<T>);

impl<T: 'static> Sides for AllLeft<T> {
    type Record = T;

    fn side(_: &T) -> Side {
        Side::Left
    }
}

/// Whether a record is of the right side, its time, and a number that orders those with the same.
pub(crate) type Place = (bool, Timestamp, u32);

/// Each side's records in order of time, and those of one time in order of arrival.
pub(crate) struct ByTime<S: Sides>(pub(super) Tree<Place, S::Record>);

impl<S: Sides> ByTime<S> {
    pub(super) fn new() -> Self {
        Self(Tree::default())
    }

    #[inline]
    pub(super) fn insert(&mut self, record: S::Record, time: Timestamp) {
        self.insert_numbered(record, time, |last| last.map_or(0, |last| last + 1));
    }

    /// `number` is given the greatest that the record's side and time have, and must exceed it.
    #[inline]
    pub(super) fn insert_numbered(
        &mut self,
        record: S::Record,
        time: Timestamp,
        number: impl FnOnce(Option<u32>) -> u32,
    ) {
        let places = S::side(&record).places(time, time);
        let is_right = places.start().0;
        let last = (self.0.len() > 0).then(|| self.0.range(places).next_back()).flatten();
        self.0.insert((is_right, time, number(last.map(|(place, _)| place.2))), record);
    }

    #[inline]
    pub(super) fn first(&self, side: Side) -> Option<(Place, &S::Record)> {
        let start = *side.places(Timestamp::MIN, Timestamp::MAX).start();
        self.first_from(Bound::Included(start)).filter(|(place, _)| place.0 == start.0)
    }

    /// The place that follows `place` on its side.
    #[inline]
    pub(super) fn after(&self, place: Place) -> Option<Place> {
        Some(self.first_from(Bound::Excluded(place))?.0).filter(|next| next.0 == place.0)
    }

    #[inline]
    fn first_from(&self, start: Bound<Place>) -> Option<(Place, &S::Record)> {
        self.0.first_in((start, Bound::Unbounded)).map(|(place, record)| (*place, record))
    }

    pub(super) fn take(&mut self, place: Place) -> S::Record {
        self.0.remove(&place).expect("a record has just been found there").1
    }
}

impl<S: Sides> Collection for ByTime<S> {
    type Key = Place;
    type Value = S::Record;

    fn tree(&self) -> &Tree<Place, S::Record> {
        &self.0
    }

    fn tree_mut(&mut self) -> &mut Tree<Place, S::Record> {
        &mut self.0
    }

    /// The key's timer was set by the side that each record was on.
    fn from_tree(tree: Tree<Place, S::Record>) -> Result<Self, BoxError> {
        let has_moved =
            tree.range(..).any(|(place, record)| place.0 != (S::side(record) == Side::Right));
        if has_moved { Err(MOVED.into()) } else { Ok(Self(tree)) }
    }
}
