//! A table that the reading chain connects, and the writing chain joins.

use std::time::Duration;

use postroom::{BoxError, EventTime, Next, Source, SourceContext, Stream, Timestamp, Updates};
use postroom_timely::{Cluster, Dataflow};

/// Gives times, and is idle at each `None`. Like Kafka's source, it also goes idle by default.
struct Topic(std::slice::Iter<'static, Option<i64>>);

impl Source for Topic {
    type Out = i64;

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        cx.waker().wake_by_ref();
        Ok(self.0.next().map_or(Next::End, |it| it.map_or(Next::Idle, Next::Record)))
    }

    fn idle_after(&self) -> Option<Duration> {
        Some(Duration::from_secs(3600))
    }
}

/// Each order with the time of its price.
fn priced(readers: usize, wait: Option<Duration>) -> Result<Vec<(i64, Option<i64>)>, String> {
    const ORDERS: &[Option<i64>] = &[Some(10), None, None, None, Some(30), Some(50)];
    const PRICES: &[Option<i64>] = &[Some(5), Some(9000)];
    let (tell, seen) = crossbeam_channel::unbounded();
    let dataflow = Dataflow::by_key(
        move |_| {
            let time =
                || EventTime::of(|n: &i64| Timestamp::from_millis(*n)).disorder(Duration::ZERO);
            let prices = Stream::from_source(
                Topic(PRICES.iter()),
                wait.map_or(time(), |it| time().idle_after(it)),
            );
            Ok(Stream::from_source(Topic(ORDERS.iter()), time()).connect(prices.named("prices")))
        },
        |_| 0,
        move |sides, _| {
            let (tell, sides) = (tell.clone(), sides.key_by(|_| 0));
            let priced =
                sides.table_join("priced", Updates::upserts(), |n, price| (n, price.copied()));
            Ok(priced.for_each("out", move |it| Ok(tell.send(it)?)))
        },
    );
    Cluster::alone()
        .threads(readers)
        .run(dataflow.readers(readers))
        .map_err(|error| error.to_string())?;
    Ok(seen.try_iter().collect())
}

#[test]
fn an_update_that_is_far_ahead_does_not_move_time_while_the_records_are_idle() {
    assert_eq!(priced(1, Some(Duration::MAX)).unwrap(), [10, 30, 50].map(|n| (n, Some(5))));
}

#[test]
fn a_table_that_would_go_idle_unasked_is_refused() {
    let error = priced(1, None).unwrap_err();
    assert!(error.contains("`prices` feeds a table"), "{error}");
}

#[test]
fn records_that_can_go_idle_are_refused_from_several_readers() {
    let error = priced(2, Some(Duration::MAX)).unwrap_err();
    assert!(error.contains("their share of `source`"), "{error}");
}
