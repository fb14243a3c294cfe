//! Sorting: each record goes at its own time.

use std::marker::PhantomData;

use postroom_mailbox::Timestamp;

use crate::builtin::by_time::{AllLeft, ByTime, Place, Side};
use crate::builtin::release::Release;

pub(crate) struct Sort<T>(pub(crate) PhantomData<fn(T)>);

impl<T: 'static> Release for Sort<T> {
    type Sides = AllLeft<T>;
    type Out = T;

    const KIND: &'static str = "sort_by_time";

    fn next(&self, kept: &ByTime<AllLeft<T>>) -> Option<(Timestamp, Place)> {
        kept.first(Side::Left).map(|(place, _)| (place.1, place))
    }

    fn release(&mut self, record: T, _: Place, _: &ByTime<AllLeft<T>>) -> Option<T> {
        Some(record)
    }
}
