//! Steps in a parallel chain of two sources, which stops halfway and goes on with another number of threads.

use postroom::{
    Checkpoints, Either, EventTime, IterSource, Job, ManualClock, MemoryStore, Tumbling,
};
use postroom_tests::*;

use crate::batch::results;
use crate::kinds::{Kind, Record, Row, pair, row, updates, with_right};
use crate::play::offset;

const RECORDS: usize = 600;

/// Up to 12 ms out of order.
fn time_of(id: usize) -> i64 {
    (id / 4 + id * id % 13) as i64
}

fn record(id: usize) -> Record {
    ((id * id / 3 % 7) as u8, id)
}

/// The right side is the odd numbers, and ends early.
fn is_read(id: usize) -> bool {
    id.is_multiple_of(2) || id < RECORDS * 3 / 4
}

fn job(kind: Kind, threads: usize, records: usize, rows: &Log<Row>) -> Job {
    let rows = rows.clone();
    Job::parallel("joins", threads, move |worker| {
        let read = |name, first| {
            let ids = (first..records).step_by(2).filter(|id| is_read(*id));
            let time = EventTime::of(|it: &Record| at(time_of(it.1))).disorder(ms(12));
            worker.read(IterSource::new(Vec::from_iter(ids.map(record))), time).named(name)
        };
        let both = read("left", 0).connect(read("right", 1)).boxed();
        let (keyed, rows) = (both.key_by_sides(|it| it.0, |it| it.0), rows.clone());
        let joined = match kind {
            Kind::Table { valid_for } => {
                keyed.table_join("step", updates(valid_for), with_right).boxed()
            }
            Kind::Interval { lower, upper, .. } => {
                keyed.full_interval_join("step", offset(lower)..=offset(upper), row).boxed()
            }
            Kind::Window { size } => {
                keyed.window_join("step", Tumbling::of(ms(size)), pair).map(|it| it.value).boxed()
            }
            _ => unreachable!("the other steps are the table join's operator"),
        };
        Ok(joined.for_each("rows", move |row| {
            rows.push(row);
            Ok(())
        }))
    })
}

#[test]
fn results_do_not_depend_on_the_threads_before_or_after_a_restore() {
    let side = |id| if id % 2 == 0 { Either::Left } else { Either::Right }(record(id));
    let input =
        Vec::from_iter((0..RECORDS).filter(|id| is_read(*id)).map(|id| (side(id), time_of(id))));
    let kinds = [
        Kind::Table { valid_for: Some(20) },
        Kind::Interval { left: true, right: true, lower: -2, upper: 3 },
        Kind::Window { size: 10 },
    ];
    for kind in kinds {
        let mut expected =
            Vec::from_iter(results(kind, &input, i64::MAX).into_iter().map(|it| it.1));
        expected.sort();
        for (before, after) in [(1, 4), (4, 1), (2, 3)] {
            let (store, rows) = (MemoryStore::new(), Log::default());
            let [mut first, mut second] =
                [job(kind, before, RECORDS / 2, &rows), job(kind, after, RECORDS, &rows)];
            first.suspend_at_end();
            for job in [&mut first, &mut second] {
                job.clock(ManualClock::new().clock())
                    .checkpoints(Checkpoints::in_store(store.clone()));
            }
            first.run().unwrap();
            second.run().unwrap();
            let mut got = rows.take();
            got.sort();
            assert_eq!(got, expected, "{kind:?} on {before} and then {after} threads");
        }
    }
}
