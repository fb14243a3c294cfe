//! The table join: a record goes at its own time, and a version when it no longer applies.
//!
//! So the oldest version that is kept is the one in force, unless its time has yet to come.

use std::marker::PhantomData;
use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};

use crate::builtin::Offset;
use crate::builtin::by_time::{ByTime, Place, Side};
use crate::builtin::release::Release;
use crate::operator::Either;

const MAY_BE_DELETED: &str = "an update came late for a row that is not in the table, and may have been deleted since; \
    give its `EventTime` a greater `disorder`, or take it with `table_join_with_late_records`";

type IsDelete<R> = Box<dyn Fn(&R) -> bool + Send>;

/// What the right records of a [table join](crate::KeyedStream::table_join) do to their key's row.
#[derive(derive_more::Debug)]
#[debug("Updates(valid_for: {valid_for:?})")]
#[must_use]
pub struct Updates<R> {
    is_delete: Option<IsDelete<R>>,
    valid_for: Option<Duration>,
}

impl<R> Updates<R> {
    /// Each is the row's version from its own time until the next update's.
    pub fn upserts() -> Self {
        Self { is_delete: None, valid_for: None }
    }

    /// One that `is_delete` accepts removes the row instead.
    pub fn or_deletes(self, is_delete: impl Fn(&R) -> bool + Send + 'static) -> Self {
        Self { is_delete: Some(Box::new(is_delete)), ..self }
    }

    /// A version applies only to records that are less than this much event time after it, and is
    /// then erased. The default is for good.
    pub fn valid_for(self, time: Duration) -> Self {
        Self { valid_for: Some(time), ..self }
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        match self.valid_for.is_none_or(|time| Offset::after(time).millis() > Some(0)) {
            true => Ok(()),
            false => {
                Err("`valid_for` must be a whole number of milliseconds, from 1 to below 2^63")
            }
        }
    }

    /// The first time that an update does not apply to, if no other follows it.
    fn end_of(&self, update: &R, time: Timestamp) -> Option<Timestamp> {
        if self.is_delete.as_ref().is_some_and(|is_delete| is_delete(update)) {
            return Some(time);
        }
        time.as_millis().checked_add(self.valid_for?.as_millis() as i64).map(Timestamp::from_millis)
    }
}

pub(crate) struct TableJoin<L, R, F> {
    pub(crate) updates: Updates<R>,
    pub(crate) join: F,
    pub(crate) records: PhantomData<fn(L)>,
}

impl<L: 'static, R: 'static, U, F: FnMut(L, Option<&R>) -> U> Release for TableJoin<L, R, F> {
    type Sides = Either<L, R>;
    type Out = U;

    const KIND: &'static str = "table_join";
    const IS_TABLE: bool = true;

    /// To drop an update would leave its row wrong for good.
    fn keeps_late(
        &self,
        record: &Either<L, R>,
        kept: Option<&ByTime<Either<L, R>>>,
        watermark: Timestamp,
    ) -> Result<bool, BoxError> {
        let Either::Right(update) = record else { return Ok(false) };
        let is_in_force = |(place, _): (Place, _)| place.1 <= watermark;
        let has_row = kept.and_then(|it| it.first(Side::Right)).is_some_and(is_in_force);
        match &self.updates.is_delete {
            Some(is_delete) if !has_row && !is_delete(update) => Err(MAY_BE_DELETED.into()),
            _ => Ok(true),
        }
    }

    fn next(&self, kept: &ByTime<Either<L, R>>) -> Option<(Timestamp, Place)> {
        let version = kept.first(Side::Right).and_then(|(place, update)| {
            let end = self.updates.end_of(update.as_ref().right()?, place.1);
            let replaced = kept.after(place).map(|next| next.1);
            Some((end.into_iter().chain(replaced).min()?, place))
        });
        let record = kept.first(Side::Left).map(|(place, _)| (place.1, place));
        // Of the two at one time the version goes first, so that an update applies at its very time.
        version.into_iter().chain(record).min_by_key(|(time, _)| *time)
    }

    fn release(
        &mut self,
        record: Either<L, R>,
        place: Place,
        kept: &ByTime<Either<L, R>>,
    ) -> Option<U> {
        let record = record.left()?;
        let version = kept.first(Side::Right).filter(|(since, _)| since.1 <= place.1);
        Some((self.join)(record, version.and_then(|(_, update)| update.as_ref().right())))
    }
}
