//! What the models do not reach: ties, settings, failures, and restores into another step.

use postroom::testing::Harness;
use postroom::{CoGroup, Either, EventTime, IterSource, Session, State, Stream};
use postroom_tests::*;

use crate::kinds::{Kind, Record, Side, updates, with_right};

const INNER: Kind = Kind::Interval { left: false, right: false, lower: 0, upper: 5 };
const LEFT: Kind = Kind::Interval { left: true, right: false, lower: 0, upper: 5 };
const TABLE: Kind = Kind::Table { valid_for: None };

/// A snapshot with one record, at time 0.
fn saved(kind: Kind, record: Side) -> Vec<u8> {
    kind.open().unwrap().record_at(record, at(0)).unwrap().snapshot().unwrap().into_bytes()
}

#[test]
fn sorted_records_of_one_key_and_time_keep_their_order_of_arrival() {
    let mut harness = Kind::Sort.open().unwrap();
    let input = [
        (Either::Right((0, 9)), 5),
        (Either::Left((0, 3)), 5),
        (Either::Left((1, 4)), 2),
        (Either::Right((0, 7)), 5),
    ];
    for (record, time) in input {
        harness.record_at(record, at(time)).unwrap().restart().unwrap();
    }
    let rows = harness.finish().unwrap().take_records().into_iter().filter_map(Either::left);
    assert_eq!(Vec::from_iter(rows.map(|(left, right)| left.or(right).unwrap().1)), [4, 9, 3, 7]);
}

#[test]
fn a_table_keeps_only_the_versions_that_the_watermark_needs() {
    let (mut harness, mut sizes) = (TABLE.open().unwrap(), Vec::new());
    for time in 1000..1200 {
        harness
            .record_at(Either::Right((0, 1)), at(time))
            .unwrap()
            .watermark(at(time - 3))
            .unwrap();
        sizes.extend((time % 100 == 10).then(|| harness.snapshot().unwrap().into_bytes().len()));
    }
    assert!(sizes[1] < sizes[0] + 20, "{sizes:?}");
}

#[test]
fn state_is_refused_by_a_step_that_would_misread_it() {
    let pattern = Kind::Pattern { within: 5 };
    for (before, after) in [(INNER, LEFT), (LEFT, INNER), (TABLE, pattern), (Kind::Sort, TABLE)] {
        let error = after.open().unwrap().restore(saved(before, Either::Left((0, 1)))).unwrap_err();
        assert_says(&error, "was saved as the step");
    }
}

#[test]
fn a_left_join_restores_as_a_full_one() {
    let mut full = Kind::Interval { left: true, right: true, lower: 0, upper: 5 }.open().unwrap();
    full.restore(saved(LEFT, Either::Right((0, 1)))).unwrap().finish().unwrap();
    assert_eq!(full.take_records(), [Either::Left((None, Some((0, 1))))]);
}

#[test]
fn a_pattern_restores_with_a_shorter_time_and_its_timeout_is_not_late() {
    let mut long = Kind::Pattern { within: 100 }.open().unwrap();
    long.record_at(Either::Left((0, 1)), at(0)).unwrap().watermark(at(50)).unwrap();
    let mut short = Kind::Pattern { within: 10 }.open().unwrap();
    short.restore(long.snapshot().unwrap().into_bytes()).unwrap().take_outputs();
    short.record_at(Either::Right((0, 2)), at(60)).unwrap().watermark(at(60)).unwrap();
    assert_eq!(
        short.take_outputs(),
        [record_at(Either::Left((Some((0, 1)), None)), 60), watermark(60)]
    );
}

#[test]
fn a_tables_rows_are_migrated() {
    let mut harness = Harness::<Side, _>::new(|records| {
        let renumber = |it: Side| it.either(Either::Left, |(key, id)| Either::Right((key, id + 1)));
        records
            .key_by_sides(|it| it.0, |it| it.0)
            .record_schema(Side::schema().version(2).migrate(Side::schema(), renumber))
            .table_join("step", updates(None), with_right)
    })
    .unwrap();
    harness.restore(saved(TABLE, Either::Right((0, 1)))).unwrap();
    harness.record_at(Either::Left((0, 7)), at(0)).unwrap().finish().unwrap();
    assert_eq!(harness.take_records(), [(Some((0, 7)), Some((0, 2)))]);
}

#[test]
fn bad_input_and_settings_are_errors() {
    assert_says(&TABLE.open().unwrap().record(Either::Left((0, 0))).unwrap_err(), "no timestamp");
    for valid_for in [0, u64::MAX] {
        let error = Kind::Table { valid_for: Some(valid_for) }.open().unwrap_err();
        assert_says(&error, "`valid_for` must be");
    }
}

#[test]
fn a_late_record_fails_the_task_unless_disorder_is_allowed_for() {
    let run = |disorder: Option<u64>| {
        let time = EventTime::of(|it: &Record| at(it.1 as i64));
        let time = disorder.map(ms).into_iter().fold(time, EventTime::disorder);
        let sorted = Stream::from_source(IterSource::new([(0, 10), (0, 9)]), time)
            .key_by(|it| it.0)
            .sort_by_time("sort");
        sorted.for_each("out", |_| Ok(())).build()?.run().map(|report| report.late_records())
    };
    assert_says(&run(None).unwrap_err(), "came 1ms late");
    assert_eq!([0, 1].map(|disorder| run(Some(disorder)).unwrap()), [1, 0]);
}

#[test]
fn a_co_group_merges_sessions_and_lists_a_side_that_has_no_partner() {
    let mut harness = Harness::<Side, _>::new(|records| {
        let sessions = records.key_by_sides(|it| it.0, |it| it.0).window(Session::with_gap(ms(10)));
        sessions.aggregate("both", CoGroup::default()).map(|it| it.value)
    })
    .unwrap();
    let input = [
        (Either::Left((0, 1)), 0),
        (Either::Left((0, 2)), 16),
        (Either::Right((0, 3)), 8),
        (Either::Right((0, 4)), 50),
    ];
    for (record, time) in input {
        harness.record_at(record, at(time)).unwrap().restart().unwrap();
    }
    let groups = harness.finish().unwrap().take_records();
    assert_eq!(groups, [(vec![(0, 1), (0, 2)], vec![(0, 3)]), (vec![], vec![(0, 4)])]);
}

#[test]
fn a_late_update_applies_from_then_on_unless_it_may_undo_a_delete() {
    use Either::{Left, Right};
    // The price 0 deletes the row.
    let prices = |input: Vec<(Either<(), u32>, i64)>| {
        let (tell, prices) = std::sync::mpsc::channel();
        let time = EventTime::of(|it: &(_, i64)| at(it.1)).disorder(ms(0));
        let sides = Stream::from_source(IterSource::new(input), time).map(|it| it.0).key_by(|_| ());
        let updates = postroom::Updates::upserts().or_deletes(|price| *price == 0);
        let priced = sides.table_join("priced", updates, |(), price| price.copied());
        let report = priced.for_each("out", move |it| Ok(tell.send(it)?)).build()?.run()?;
        Ok::<_, postroom::TaskError>((Vec::from_iter(prices), report.late_records()))
    };
    let (first, then) = ([(Right(5), 10), (Left(()), 20), (Left(()), 30)], (Left(()), 40));
    for (late, price) in
        [((Right(6), 15), Some(6)), ((Right(4), 5), Some(5)), ((Right(0), 15), None)]
    {
        assert_eq!(
            prices([&first[..], &[late, then]].concat()).unwrap(),
            (vec![Some(5), price, price], 1)
        );
    }
    let undone = [&first[..], &[(Right(0), 16), (Right(6), 15), then]].concat();
    assert_says(&prices(undone).unwrap_err(), "may have been deleted since");
}
