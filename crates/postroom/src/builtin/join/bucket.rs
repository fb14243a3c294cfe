//! One key's records of both sides, for one stretch of time.

use std::collections::VecDeque;

use postroom_mailbox::{BoxError, Timestamp};
use serde::{Deserialize, Serialize};

use super::bounds::{Bounds, Side};
use crate::operator::Either;
use crate::state::{Decoder, children};

/// In order of time, and then of arrival.
pub(super) type Records<T> = VecDeque<(Timestamp, T)>;

#[derive(Serialize, Deserialize)]
pub(super) struct Bucket<L, R> {
    pub(super) left: Records<L>,
    pub(super) right: Records<R>,
}

impl<L, R> Bucket<L, R> {
    pub(super) fn new() -> Self {
        Self { left: Records::new(), right: Records::new() }
    }

    /// Reads a bucket of an older version. `decode` gets each record as an encoded [`Either`].
    pub(super) fn migrate(bytes: &[u8], decode: &Decoder<Either<L, R>>) -> Result<Self, BoxError> {
        const DAMAGED: &str = "a bucket is not a join's; restore an undamaged checkpoint";
        let [b"\xa4left", left, b"\xa5right", right] = children(bytes)?[..] else {
            return Err(DAMAGED.into());
        };
        let mut bucket = Self::new();
        for (variant, records) in [(&b"\x81\xa4Left"[..], left), (b"\x81\xa5Right", right)] {
            for stored in children(records)? {
                let [time, record] = children(stored)?[..] else { return Err(DAMAGED.into()) };
                let record = decode(&[variant, record].concat())?;
                // The bucket's timer was set by the side that the record was on.
                if record.as_ref().left().is_some() != variant.ends_with(b"Left") {
                    return Err("its migration moves a record to the other side of the join; \
                         keep each on its own"
                        .into());
                }
                bucket.insert(record, rmp_serde::from_slice(time)?);
            }
        }
        Ok(bucket)
    }

    pub(super) fn insert(&mut self, record: Either<L, R>, time: Timestamp) {
        fn insert<T>(records: &mut Records<T>, record: T, time: Timestamp) {
            // With many keys most buckets get one record, and the default would be room for four.
            if records.capacity() == 0 {
                records.reserve_exact(1);
            }
            records.insert(records.partition_point(|(other, _)| *other <= time), (time, record));
        }
        match record {
            Either::Left(record) => insert(&mut self.left, record, time),
            Either::Right(record) => insert(&mut self.right, record, time),
        }
    }

    /// Erases the records that have expired at `watermark`, and returns when the next one does.
    pub(super) fn erase(&mut self, bounds: &Bounds, watermark: Timestamp) -> Option<Timestamp> {
        fn erase<T>(
            records: &mut Records<T>,
            expiry: impl Fn(Timestamp) -> Timestamp,
            watermark: Timestamp,
        ) -> Option<Timestamp> {
            while records.pop_front_if(|(time, _)| expiry(*time) <= watermark).is_some() {}
            records.front().map(|(time, _)| expiry(*time))
        }
        let left = erase(&mut self.left, |time| bounds.expiry(Side::Left, time), watermark);
        let right = erase(&mut self.right, |time| bounds.expiry(Side::Right, time), watermark);
        left.into_iter().chain(right).min()
    }
}
