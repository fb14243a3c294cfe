//! Tables whose sources go idle.

use std::sync::mpsc::channel;
use std::time::Duration;

use postroom::testing::run_until_idle;
use postroom::{
    BoxError, Checkpoints, Either, EventTime, IterSource, ManualClock, MemoryStore, Next, Source,
    SourceContext, Stream, Updates,
};
use postroom_tests::*;

/// It goes idle by default, as Kafka's source does.
struct Topic;

impl Source for Topic {
    type Out = i64;

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        Ok(Next::End)
    }

    fn idle_after(&self) -> Option<Duration> {
        Some(ms(5000))
    }
}

fn topic(name: &str, wait: Option<Duration>) -> Stream<i64> {
    let time = || EventTime::of(|n: &i64| at(*n));
    Stream::from_source(Topic, wait.map_or(time(), |it| time().idle_after(it))).named(name).boxed()
}

fn join(sides: Stream<Either<i64, i64>>) -> Result<postroom::Report, postroom::TaskError> {
    let priced = sides.key_by(|_| ()).table_join("priced", Updates::upserts(), |n, _| n);
    priced.for_each("out", |_| Ok(())).build()?.run()
}

#[test]
fn a_table_whose_source_would_go_idle_unasked_is_refused() {
    let run = |wait| join(topic("orders", None).connect(topic("prices", wait)).boxed());
    assert_says(&run(None).unwrap_err(), "`prices` feeds a table");
    run(Some(ms(5000))).unwrap();
    run(Some(Duration::MAX)).unwrap();
}

#[test]
fn so_is_any_such_source_if_the_sides_cannot_be_told_apart() {
    let united = |wait| {
        let prices = topic("prices", wait).map(Either::Right);
        join(topic("orders", wait).map(Either::Left).union(prices).boxed())
    };
    let sorted = |wait| {
        let sides = topic("orders", wait).connect(topic("prices", wait));
        join(sides.key_by(|_| ()).sort_by_time("sorted").boxed())
    };
    let swap = |side| match side {
        Either::Left(price) => Either::Right(price),
        Either::Right(order) => Either::Left(order),
    };
    let swapped = topic("prices", None).connect(topic("orders", Some(ms(1)))).map(swap);
    for error in [united(None), sorted(None), join(swapped.boxed())] {
        assert_says(&error.unwrap_err(), "may feed a table");
    }
    united(Some(Duration::MAX)).unwrap();
    sorted(Some(Duration::MAX)).unwrap();
    // One source has one watermark for both sides.
    join(topic("both", None).map(Either::Left).boxed()).unwrap();
}

/// Joins in runs that suspend at their end. Each gives its orders with the times of their prices.
fn scheduled(idle_after: Duration, runs: [[&'static [i64]; 2]; 2]) -> [Vec<(i64, i64)>; 2] {
    let store = MemoryStore::new();
    runs.map(|[orders, prices]| {
        let (tell, seen) = channel();
        let time = || EventTime::of(|n: &i64| at(*n)).disorder(ms(0));
        let prices = IterSource::new(prices.iter().copied());
        let priced = Stream::from_source(IterSource::new(orders.iter().copied()), time())
            .connect(Stream::from_source(prices, time().idle_after(idle_after)).named("prices"))
            .key_by(|_| ())
            .table_join("priced", Updates::upserts(), |n, price| (n, *price.unwrap()))
            .for_each("out", move |it| Ok(tell.send(it)?))
            .checkpoints(Checkpoints::in_store(store.clone()));
        assert_eq!(priced.suspend_at_end().build().unwrap().run().unwrap().late_records(), 0);
        Vec::from_iter(seen.try_iter())
    })
}

#[test]
fn records_do_not_overtake_the_updates_that_came_between_two_runs() {
    let runs: [[&[i64]; 2]; 2] = [[&[50, 60], &[0, 66]], [&[50, 60, 69, 90], &[0, 66, 67, 200]]];
    assert_eq!(scheduled(ms(3_600_000), runs), [vec![(50, 0)], vec![(60, 0), (69, 67)]]);
}

#[test]
fn a_table_that_is_never_idle_is_waited_for_between_two_runs() {
    let runs: [[&[i64]; 2]; 2] = [[&[50, 70, 80], &[0, 55]], [&[50, 70, 80], &[0, 55, 66, 200]]];
    assert_eq!(scheduled(Duration::MAX, runs), [vec![(50, 0)], vec![(70, 66)]]);
}

#[test]
fn a_pushed_table_that_was_idle_is_waited_for_after_a_restore() {
    let (clock, (save, saved)) = (ManualClock::new(), channel());
    let run = |snapshot: Option<Vec<u8>>, steps: &[Either<i64, i64>]| {
        let ((order, orders), (price, prices)) = (postroom::input(8), postroom::input(8));
        let time = || EventTime::of(|n: &i64| at(*n)).disorder(ms(0));
        let (save, (tell, seen)) = (save.clone(), channel());
        let mut priced = Stream::from_inputs([orders], time())
            .connect(Stream::from_inputs([prices], time().idle_after(ms(10))).named("prices"))
            .key_by(|_| ())
            .table_join("priced", Updates::upserts(), |n, price| (n, *price.unwrap()))
            .for_each("out", move |it| Ok(tell.send(it)?))
            .on_snapshot(move |it| Ok(save.send(it.into_bytes())?))
            .clock(clock.clock());
        if let Some(snapshot) = snapshot {
            priced = priced.restore(snapshot);
        }
        let mut task = priced.build().unwrap();
        for step in steps {
            match *step {
                Either::Left(time) => order.send(time).unwrap(),
                Either::Right(time) => price.send(time).unwrap(),
            }
            run_until_idle(&mut task).unwrap();
        }
        for _ in 0..4 {
            clock.advance(ms(10));
            run_until_idle(&mut task).unwrap();
        }
        task.handle().suspend();
        run_until_idle(&mut task).unwrap();
        Vec::from_iter(seen.try_iter())
    };
    assert_eq!(run(None, &[Either::Right(0), Either::Left(50), Either::Left(60)]), [(50, 0)]);
    let later =
        run(saved.try_iter().last(), &[Either::Left(69), Either::Left(90), Either::Right(67)]);
    assert_eq!(later, [(60, 0), (69, 67)]);
}
