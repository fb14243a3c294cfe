//! Every step over the same records, so that few types are compiled.

use postroom::testing::Harness;
use postroom::{Either, TaskError, Tumbling, Updates};
use postroom_tests::*;

use crate::play::{Pushed, offset};

/// A key, and a number that is unique.
pub(crate) type Record = (u8, usize);
pub(crate) type Side = Either<Record, Record>;
pub(crate) type Row = (Option<Record>, Option<Record>);
/// A result, or a late record.
pub(crate) type Output = Either<Row, Side>;

/// Times are in milliseconds.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    Sort,
    Table { valid_for: Option<u64> },
    Pattern { within: u64 },
    Interval { left: bool, right: bool, lower: i64, upper: i64 },
    Window { size: u64 },
}

pub(crate) fn is_delete(update: &Record) -> bool {
    update.1.is_multiple_of(5)
}

pub(crate) fn updates(valid_for: Option<u64>) -> Updates<Record> {
    let updates = Updates::upserts().or_deletes(is_delete);
    valid_for.map(ms).into_iter().fold(updates, Updates::valid_for)
}

pub(crate) fn row(left: Option<&Record>, right: Option<&Record>) -> Row {
    (left.copied(), right.copied())
}

pub(crate) fn with_right(left: Record, right: Option<&Record>) -> Row {
    (Some(left), right.copied())
}

pub(crate) fn pair(left: &Record, right: &Record) -> Row {
    (Some(*left), Some(*right))
}

impl Kind {
    pub(crate) fn add_to(self, records: Pushed<Side, Side>) -> Pushed<Output, Side> {
        let keyed = records.key_by_sides(|left| left.0, |right| right.0);
        match self {
            Self::Sort => keyed
                .sort_by_time_with_late_records("step")
                .map(|it| it.either(|it| Either::Left((it.left(), it.right())), Either::Right))
                .boxed(),
            Self::Table { valid_for } => {
                keyed.table_join_with_late_records("step", updates(valid_for), with_right).boxed()
            }
            Self::Pattern { within } => {
                keyed.followed_by_with_late_records("step", ms(within), with_right).boxed()
            }
            Self::Interval { left, right, lower, upper } => {
                let bounds = offset(lower)..=offset(upper);
                match (left, right) {
                    (false, false) => {
                        keyed.interval_join_with_late_records("step", bounds, pair).boxed()
                    }
                    (true, false) => keyed
                        .left_interval_join_with_late_records("step", bounds, |l, r| {
                            row(Some(l), r)
                        })
                        .boxed(),
                    (false, true) => keyed
                        .right_interval_join_with_late_records("step", bounds, |l, r| {
                            row(l, Some(r))
                        })
                        .boxed(),
                    (true, true) => {
                        keyed.full_interval_join_with_late_records("step", bounds, row).boxed()
                    }
                }
            }
            Self::Window { size } => keyed
                .window_join_with_late_records("step", Tumbling::of(ms(size)), pair)
                .map(|it| it.either(|pair| Either::Left(pair.value), Either::Right))
                .boxed(),
        }
    }

    pub(crate) fn open(self) -> Result<Harness<Side, Output>, TaskError> {
        Harness::new(move |records| self.add_to(records))
    }
}
