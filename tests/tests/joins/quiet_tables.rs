//! Tables whose sources go idle.

use std::sync::mpsc::channel;
use std::time::Duration;

use postroom::{
    BoxError, Checkpoints, Either, EventTime, IterSource, MemoryStore, Next, Source, SourceContext,
    Stream, Updates,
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
    for error in [united(None), sorted(None)] {
        assert_says(&error.unwrap_err(), "may feed a table");
    }
    united(Some(Duration::MAX)).unwrap();
    sorted(Some(Duration::MAX)).unwrap();
    // One source has one watermark for both sides.
    join(topic("both", None).map(Either::Left).boxed()).unwrap();
}

#[test]
fn records_do_not_overtake_the_updates_that_came_between_two_runs() {
    let (store, (tell, seen)) = (MemoryStore::new(), channel());
    let run = |orders: &'static [i64], prices: &'static [i64]| {
        let time = || EventTime::of(|n: &i64| at(*n)).disorder(ms(0));
        let prices = Stream::from_source(
            IterSource::new(prices.iter().copied()),
            time().idle_after(ms(3_600_000)),
        );
        let tell = tell.clone();
        let priced = Stream::from_source(IterSource::new(orders.iter().copied()), time())
            .connect(prices.named("prices"))
            .key_by(|_| ())
            .table_join("priced", Updates::upserts(), |n, price| (n, price.copied()))
            .for_each("out", move |it| Ok(tell.send(it)?))
            .checkpoints(Checkpoints::in_store(store.clone()));
        assert_eq!(priced.suspend_at_end().build().unwrap().run().unwrap().late_records(), 0);
        Vec::from_iter(seen.try_iter())
    };
    assert_eq!(run(&[50, 60], &[0, 66]), [(50, Some(0))]);
    let later = run(&[50, 60, 69, 90], &[0, 66, 67, 200]);
    assert_eq!(later, [(60, Some(0)), (69, Some(67))]);
}
