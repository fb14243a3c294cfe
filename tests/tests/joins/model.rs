//! Each step against its batch model, with a slow sink, restarts in mid-firing, and state on the disk.

use postroom::Either;
use postroom_tests::*;
use proptest::prelude::*;

use crate::batch::{results, window_end};
use crate::kinds::{Kind, Side, is_delete};
use crate::play::{Run, Step, Upset, any_start, seeded, steps};

fn check(kind: Kind, steps: Vec<(Step, Upset)>) {
    let mut run = Run::new(move |records| kind.add_to(records));
    let (mut input, mut got, mut reached) = (Vec::new(), Vec::new(), i64::MIN);
    for (step, upset) in steps {
        let before = reached;
        let outputs = match step {
            Step::Record { key, id, time } => {
                let record = if id % 2 == 0 { Either::Left } else { Either::Right }((key / 2, id));
                let closes = match kind {
                    Kind::Window { size } => window_end(time.into(), size),
                    _ => time.into(),
                };
                let is_late = closes <= reached.into() && reached > i64::MIN;
                // What a late update changes depends on when it comes, and has a test of its own.
                if is_late && matches!((kind, record), (Kind::Table { .. }, Either::Right(_))) {
                    continue;
                }
                let outputs = run.push(record_at(record, time), upset);
                if is_late {
                    assert_eq!(outputs, [(time, Either::Right(record))]);
                    continue;
                }
                input.push((record, time));
                outputs
            }
            Step::Time(time) => {
                reached = time;
                run.push(watermark(time), upset)
            }
        };
        assert!(outputs.iter().all(|it| it.0 > before || before == i64::MIN), "a result is late");
        got.extend(outputs.into_iter().map(|(time, output)| (time, output.left().unwrap())));
        got.sort();
        assert_eq!(got, results(kind, &input, reached), "at {step:?}");
    }
    if reached < i64::MAX {
        let keeps_rows = matches!(kind, Kind::Table { valid_for: None }) && has_rows(&input);
        assert_eq!(run.has_state(), keeps_rows);
    }
}

fn has_rows(input: &[(Side, i64)]) -> bool {
    (0..2).any(|key| {
        let updates = input.iter().filter_map(|(it, time)| Some((it.right()?, time)));
        let last = updates.filter(|(it, _)| it.0 == key).max_by_key(|(_, time)| *time);
        last.is_some_and(|(it, _)| !is_delete(&it))
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn sorting_matches_the_model(steps in any_start().prop_flat_map(steps)) {
        check(Kind::Sort, steps);
    }

    #[test]
    fn the_table_join_matches_the_model(
        valid_for in prop::option::of(1..20_u64),
        steps in any_start().prop_flat_map(steps),
    ) {
        check(Kind::Table { valid_for }, steps);
    }

    #[test]
    fn the_pattern_matches_the_model(within in 0..15_u64, steps in any_start().prop_flat_map(steps)) {
        check(Kind::Pattern { within }, steps);
    }

    #[test]
    fn outer_joins_match_the_model(
        (left, right) in prop::sample::select(&[(true, false), (false, true), (true, true)][..]),
        (lower, span) in (-15..8_i64, 0..20_i64),
        steps in any_start().prop_flat_map(steps),
    ) {
        check(Kind::Interval { left, right, lower, upper: lower + span }, steps);
    }

    #[test]
    fn the_window_join_matches_the_model(size in 1..20_u64, steps in steps(-10)) {
        check(Kind::Window { size }, steps);
    }
}
