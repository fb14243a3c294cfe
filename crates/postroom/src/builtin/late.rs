//! What becomes of late records. It is a type, because it decides the type of the output.

use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};

use crate::operator::{Context, Either, TaskContext};
use crate::status::date;

#[derive(Debug, thiserror::Error)]
enum Late {
    #[error(
        "a record stamped {} came {by:?} late, and not every source before this step says how much disorder to \
         expect; give each one's `EventTime` a `disorder`, of at least that for the record's own, or use \
         the step's `with_late_records` form",
        date(*time)
    )]
    OutOfOrder { time: Timestamp, by: Duration },
    #[error(
        "a record stamped {} came after the final watermark; emit it before the input ends, as an event-time \
         timer can, or use the step's `with_late_records` form",
        date(*.0)
    )]
    AfterEnd(Timestamp),
}

/// Whether `watermark` has said that no record of this time will come. The initial one says nothing.
#[inline]
pub(super) fn is_late(time: Timestamp, watermark: Timestamp) -> bool {
    time <= watermark && watermark > Timestamp::MIN
}

/// Fails for a late record that nobody has said may be left out.
#[cold]
pub(crate) fn check_may_drop(
    time: Timestamp,
    watermark: Timestamp,
    cx: &TaskContext<'_>,
) -> Result<(), BoxError> {
    if cx.has_time_ended(watermark) {
        Err(Late::AfterEnd(time).into())
    } else if cx.assumes_order() {
        // The watermark is a millisecond behind the greatest timestamp.
        let by = watermark.duration_since(time).saturating_add(Duration::from_millis(1));
        Err(Late::OutOfOrder { time, by }.into())
    } else {
        Ok(())
    }
}

/// The output of an operator that makes an `R` from records of `T`.
pub trait Lateness<R, T>: 'static {
    type Out: 'static;

    const DROPS: bool;

    fn result(result: R) -> Self::Out;
    fn late(record: T) -> Option<Self::Out>;

    /// Counts a late record and emits or drops it, or else fails.
    #[inline(always)]
    fn refuse(
        record: T,
        time: Timestamp,
        watermark: Timestamp,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        if Self::DROPS {
            check_may_drop(time, watermark, &cx.at(None))?;
        }
        cx.count_late_record();
        Self::late(record).into_iter().for_each(|late| cx.emit(late));
        Ok(())
    }
}

pub(crate) struct DropLate;

impl<R: 'static, T> Lateness<R, T> for DropLate {
    type Out = R;

    const DROPS: bool = true;

    fn result(result: R) -> R {
        result
    }

    fn late(_: T) -> Option<R> {
        None
    }
}

pub(crate) struct EmitLate;

impl<R: 'static, T: 'static> Lateness<R, T> for EmitLate {
    type Out = Either<R, T>;

    const DROPS: bool = false;

    fn result(result: R) -> Self::Out {
        Either::Left(result)
    }

    fn late(record: T) -> Option<Self::Out> {
        Some(Either::Right(record))
    }
}
