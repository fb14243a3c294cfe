//! Between instants and the calendar's years -9999 to 9999.
//!
//! jiff's own instants stop a day short of either end, and so lack the common `9999-12-31`.

use std::ops::RangeInclusive;

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use jiff::tz::Offset;
use postroom::Timestamp;

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
/// The instants that have a date in UTC.
pub(super) const RANGE: RangeInclusive<Timestamp> =
    Timestamp::from_millis(-377_705_116_800_000)..=Timestamp::from_millis(253_402_300_799_999);

/// Rounds down to a millisecond.
pub(super) fn instant(local: DateTime, offset: Offset) -> Timestamp {
    let minutes = i32::from(local.hour()) * 60 + i32::from(local.minute());
    let seconds = minutes * 60 + i32::from(local.second()) - offset.seconds();
    let millis = seconds * 1000 + i32::from(local.millisecond());
    after_midnight(local.year().into(), local.month().into(), local.day().into(), millis)
}

/// The instant `millis` after a date begins in UTC. jiff's difference of two dates is far slower.
#[inline(always)]
pub(super) fn after_midnight(year: i32, month: i32, day: i32, millis: i32) -> Timestamp {
    // Years start in March, so that a leap day comes last, and count from -10000 to stay positive.
    const EPOCH_DAY: i64 = 4_371_894;
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let (year, month) = ((year + 10_000) as u32, month as u32);
    let before = year * 365 + year / 4 - year / 100 + year / 400 + (month * 153 + 2) / 5;
    let days = i64::from(before) + i64::from(day) - EPOCH_DAY;
    Timestamp::from_millis(days * 86_400_000 + i64::from(millis))
}

/// What a clock at `offset` shows, if the calendar reaches that far.
pub(super) fn local(time: Timestamp, offset: Offset) -> Option<DateTime> {
    let millis = time.as_millis().checked_add(i64::from(offset.seconds()) * 1000)?;
    EPOCH.checked_add(SignedDuration::from_millis(millis)).ok()
}
