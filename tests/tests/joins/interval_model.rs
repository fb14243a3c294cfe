//! The interval join, against a model that compares each record with every one that it keeps.

use std::ops::{Bound, RangeBounds};

use postroom::Either;
use postroom_tests::*;
use proptest::prelude::*;

use crate::play::{Run, Step, Upset, any_start, offset, seeded, steps};

type Bounds = (Bound<i64>, Bound<i64>);
type Record = (u8, usize);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Output {
    Pair(Record, Record),
    Late(Either<Record, Record>),
}

struct Model {
    bounds: Bounds,
    watermark: i64,
    kept: Vec<(Either<Record, Record>, i64)>,
    late: u64,
}

impl Model {
    fn record(&mut self, record: Either<Record, Record>, time: i64) -> Vec<(i64, Output)> {
        if time < self.watermark {
            self.late += 1;
            return vec![(time, Output::Late(record))];
        }
        let pair = |&(other, then): &(_, i64)| {
            let (left, right, apart) = match (record, other) {
                (Either::Left(left), Either::Right(right)) => (left, right, then - time),
                (Either::Right(right), Either::Left(left)) => (left, right, time - then),
                _ => return None,
            };
            let joins = left.0 == right.0 && self.bounds.contains(&apart);
            joins.then_some((time.max(then), Output::Pair(left, right)))
        };
        let mut pairs: Vec<_> = self.kept.iter().filter_map(pair).collect();
        pairs.sort();
        self.kept.push((record, time));
        pairs
    }

    fn advance(&mut self, watermark: i64) {
        let inward = |bound, step: i64| match bound {
            Bound::Included(millis) => millis,
            Bound::Excluded(millis) => millis + step,
            Bound::Unbounded => unreachable!("both bounds are given"),
        };
        let (lower, upper) = (inward(self.bounds.0, 1), inward(self.bounds.1, -1));
        if watermark > self.watermark {
            self.watermark = watermark;
            self.kept.retain(|(record, time)| {
                time.saturating_add(record.either(|_| upper, |_| -lower).max(0)) > watermark
            });
        }
    }
}

fn check(bounds: Bounds, steps: Vec<(Step, Upset)>) {
    let mut model = Model { bounds, watermark: i64::MIN, kept: Vec::new(), late: 0 };
    let mut run = Run::<Either<Record, Record>, _>::new(move |records| {
        let bounds = (bounds.0.map(offset), bounds.1.map(offset));
        records
            .key_by(|(Either::Left((key, _)) | Either::Right((key, _)))| *key)
            .interval_join_with_late_records("join", bounds, |a, b| Output::Pair(*a, *b))
            .map(|output| output.either(|pair| pair, Output::Late))
            .boxed()
    });
    for (step, upset) in steps {
        match step {
            Step::Record { key, id, time } => {
                let record = if id % 2 == 0 { Either::Left } else { Either::Right }((key / 2, id));
                let got = run.push(record_at(record, time), upset);
                assert_eq!(got, model.record(record, time), "at {step:?}");
            }
            Step::Time(time) => {
                model.advance(time);
                assert_eq!(run.push(watermark(time), upset), []);
            }
        }
        assert_eq!(run.has_state(), !model.kept.is_empty(), "at {step:?}");
    }
    assert_eq!(run.late_records(), model.late);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_join_matches_the_model(
        (lower, span) in (-25..10_i64, 0..40_i64),
        inclusive in any::<(bool, bool)>(),
        steps in any_start().prop_flat_map(steps),
    ) {
        let bound = |inclusive| if inclusive { Bound::Included } else { Bound::Excluded };
        check((bound(inclusive.0)(lower), bound(inclusive.1)(lower + span)), steps);
    }
}
