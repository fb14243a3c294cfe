//! Each job here gives the same output whatever befalls it.

use std::future::poll_fn;
use std::task::Poll;

use postroom::testing::{Scenario, Simulation};
use postroom::{
    AsyncCalls, BoxError, BroadcastOperator, Context, Either, EventTime, IterSource, Job, KeyState,
    KeyedOperator, Offset, Operator, Route, Session, Sliding, Stream, Timer, TimersAtEnd,
    Timestamp, Tumbling, Windows,
};
use postroom_tests::*;

/// A key, and a time that is up to 12 ms out of order.
type Event = (i64, i64);
type Row = Vec<i64>;

fn events(name: &str, count: i64, salt: i64) -> Stream<Event> {
    let scramble = move |n: i64, range| (n * 7919 + salt).pow(2) / 13 % range;
    let events = (0..count).map(move |n| (scramble(n, 7), n + n / 25 * 15 - scramble(n + 500, 13)));
    let time = EventTime::of(|event: &Event| at(event.1)).disorder(ms(4));
    Stream::from_source(IterSource::new(events), time).named(name).boxed()
}

#[track_caller]
fn check(job: impl Fn(&Scenario<Row>) -> Job) {
    Simulation::new(job).seeds(0..effort(2, 30)).check().unwrap();
}

/// One task reads, and the scenario's tasks run `keyed` on each key's events.
fn by_key(
    scenario: &Scenario<Row>,
    keyed: impl Fn(Stream<Event>) -> Stream<Row> + Send + Sync + 'static,
) -> Job {
    let (mut job, sink) = (Job::new("keyed"), scenario.sink());
    let exchange = job.exchange("read", "keyed", Route::by_key(|event: &Event| event.0));
    job.tasks("read", 1, move |task| Ok(events("events", 120, 0).send_to(task.output(exchange))));
    job.tasks("keyed", scenario.tasks(), move |task| {
        Ok(keyed(task.input(exchange).boxed()).sink("out", sink.clone()))
    });
    job
}

fn windows(events: Stream<Event>, windows: Windows, lateness: u64) -> Stream<Row> {
    let windowed = events.key_by(|it| it.0).window(windows).allowed_lateness(ms(lateness));
    let results = windowed.with_late_records().reduce("windows", |a, b| (a.0, a.1 + b.1));
    let row = |it: postroom::Windowed<i64, Event>| {
        vec![it.key, it.window.start.as_millis(), it.window.end.as_millis(), it.value.1]
    };
    results.map(move |it| it.either(row, |late| vec![late.0, late.1])).boxed()
}

#[test]
fn keyed_state_and_timers() {
    check(|scenario| {
        by_key(scenario, |events| {
            let sums = events.flat_map(|(key, time)| [0, 1].map(|n| (time + n).abs() * 7 + key));
            sums.key_by(|n| n % 7).process("sums", Sum).map(|n| vec![n]).boxed()
        })
    });
    check(|scenario| {
        by_key(scenario, |events| {
            events
                .map(|it| it.0)
                .key_by(|key| *key)
                .process("alarms", Alarms(Timer::event))
                .map(|key| vec![key])
                .boxed()
        })
    });
}

/// Emits each event's number among its key's, a little later.
struct Delay;

impl KeyedOperator for Delay {
    type Key = i64;
    type In = Event;
    type Out = Row;
    type State = u64;

    fn on_record(
        &mut self,
        _: Event,
        count: &mut KeyState<i64, u64>,
        cx: &mut Context<Row>,
    ) -> Result<(), BoxError> {
        *count.or_default() += 1;
        let timer = Timer::processing(cx.now() + ms(10)).tagged(*count.or_default());
        count.set_timer(timer);
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        count: &mut KeyState<i64, u64>,
        cx: &mut Context<Row>,
    ) -> Result<(), BoxError> {
        cx.emit(vec![*count.key(), timer.tag().try_into()?]);
        Ok(())
    }
}

#[test]
fn processing_time_timers() {
    check(|scenario| {
        by_key(scenario, |events| {
            let delayed = events.key_by(|it| it.0).process("delay", Delay);
            delayed.timers_at_end(TimersAtEnd::Fire).boxed()
        })
    });
}

/// Holds the watermark further back in each task than in the one before.
struct Lag;

impl Operator for Lag {
    type In = Event;
    type Out = Event;

    fn on_record(&mut self, event: Event, cx: &mut Context<Event>) -> Result<(), BoxError> {
        cx.emit(event);
        Ok(())
    }

    fn on_watermark(&mut self, cx: &mut Context<Event>) -> Result<(), BoxError> {
        let (time, lag) = (cx.watermark(), ms(20 * cx.share().index() as u64));
        cx.hold_watermark(if time == Timestamp::MAX { time } else { time - lag });
        Ok(())
    }
}

/// Fails if a key sees a lower watermark than it has seen before.
struct Witness;

impl KeyedOperator for Witness {
    type Key = i64;
    type In = Event;
    type Out = Row;
    type State = i64;

    fn on_record(
        &mut self,
        (key, time): Event,
        seen: &mut KeyState<i64, i64>,
        cx: &mut Context<Row>,
    ) -> Result<(), BoxError> {
        let now = cx.watermark().as_millis();
        if let Some(before) = seen.set(now).filter(|before| *before > now) {
            return Err(format!("the watermark of key {key} fell from {before} to {now}").into());
        }
        cx.emit(vec![key, time]);
        Ok(())
    }
}

#[test]
fn no_key_sees_the_watermark_fall_though_it_moves_to_a_task_that_lags() {
    check(|scenario| {
        by_key(scenario, |events| {
            events.process("lag", Lag).key_by(|it| it.0).process("witness", Witness).boxed()
        })
    });
}

#[test]
fn tumbling_windows() {
    for lateness in [0, 4] {
        check(|it| by_key(it, move |events| windows(events, Tumbling::of(ms(5)).into(), lateness)));
    }
}

#[test]
fn sliding_windows() {
    for lateness in [0, 4] {
        check(|it| {
            by_key(it, move |events| {
                windows(events, Sliding::of(ms(7)).every(ms(3)).into(), lateness)
            })
        });
    }
}

#[test]
fn session_windows() {
    for lateness in [0, 4] {
        check(|it| {
            by_key(it, move |events| windows(events, Session::with_gap(ms(4)).into(), lateness))
        });
    }
}

#[test]
fn windows_of_windows_across_a_second_exchange() {
    check(|scenario| {
        let (mut job, sink) = (Job::new("twice"), scenario.sink());
        let [first, second] = [["read", "first"], ["first", "second"]]
            .map(|[from, to]| job.exchange(from, to, Route::by_key(|it: &Event| it.0)));
        job.tasks("read", 1, move |task| Ok(events("events", 120, 0).send_to(task.output(first))));
        job.tasks("first", scenario.tasks(), move |task| {
            let windowed = task.input(first).key_by(|it| it.0).window(Tumbling::of(ms(5)));
            let sums = windowed.reduce("first", |a, b| (a.0, a.1 + b.1));
            Ok(sums.map(|it| (it.key % 3, it.value.1)).send_to(task.output(second)))
        });
        job.tasks("second", 5 - scenario.tasks(), move |task| {
            Ok(windows(task.input(second).boxed(), Tumbling::of(ms(20)).into(), 0)
                .sink("out", sink.clone()))
        });
        job
    });
}

#[test]
fn an_interval_join_of_two_sources() {
    check(|scenario| {
        let (mut job, sink) = (Job::new("join"), scenario.sink());
        let key = |it: &Either<Event, Event>| it.either(|it| it.0, |it| it.0);
        let both = job.exchange("read", "join", Route::by_key(key));
        job.tasks("read", 1, move |task| {
            Ok(events("left", 80, 0).connect(events("right", 50, 3)).send_to(task.output(both)))
        });
        job.tasks("join", scenario.tasks(), move |task| {
            let bounds = Offset::before(ms(6))..=Offset::after(ms(3));
            let pairs = task
                .input(both)
                .key_by(key)
                .interval_join("pairs", bounds, |l, r| vec![l.0, l.1, r.1]);
            Ok(pairs.sink("out", sink.clone()))
        });
        job
    });
}

/// Takes as many polls as its record says, and fails the first time for some.
fn call() -> impl FnMut(&Event) -> std::pin::Pin<Box<dyn Future<Output = Result<Event, BoxError>>>>
{
    let mut refused = std::collections::HashSet::new();
    move |&event| {
        let (mut polls, fails) = (event.0, event.1 % 5 == 0 && refused.insert(event));
        Box::pin(poll_fn(move |cx| {
            polls -= 1;
            cx.waker().wake_by_ref();
            if polls > 0 {
                Poll::Pending
            } else {
                Poll::Ready(if fails { Err("busy".into()) } else { Ok(event) })
            }
        }))
    }
}

#[test]
fn async_calls_before_and_after_an_exchange() {
    check(|scenario| {
        let (mut job, sink) = (Job::new("calls"), scenario.sink());
        let exchange = job.exchange("read", "keyed", Route::by_key(|it: &Event| it.0));
        job.tasks("read", 1, move |task| {
            let called = events("events", 80, 0).map_async(
                "ordered",
                AsyncCalls::ordered(2).retry(1, ms(3)),
                call(),
            );
            Ok(called.send_to(task.output(exchange)))
        });
        job.tasks("keyed", scenario.tasks(), move |task| {
            let rows = windows(task.input(exchange).boxed(), Tumbling::of(ms(5)).into(), 0);
            let events = rows.map(|row| (row[0], row[row.len() - 1]));
            let called =
                events.map_async("unordered", AsyncCalls::unordered(3).retry(1, ms(3)), call());
            Ok(called.map(|it| vec![it.0, it.1]).sink("out", sink.clone()))
        });
        job
    });
}

/// Counts each key's events, and checks at the end that it has had every update once.
struct Tally(i64);

impl KeyedOperator for Tally {
    type Key = i64;
    type In = Event;
    type Out = Row;
    type State = i64;

    fn on_record(
        &mut self,
        (key, _): Event,
        count: &mut KeyState<i64, i64>,
        cx: &mut Context<Row>,
    ) -> Result<(), BoxError> {
        *count.or_default() += 1;
        cx.emit(vec![key, *count.or_default()]);
        Ok(())
    }

    fn finish(&mut self, cx: &mut Context<Row>) -> Poll<Result<(), BoxError>> {
        let sum = (0..30).sum::<i64>();
        assert_eq!(self.0, sum, "the rules of task {}", cx.share());
        Poll::Ready(Ok(()))
    }
}

impl BroadcastOperator for Tally {
    type Update = i64;
    type Rules = i64;

    fn rules(&mut self) -> &mut i64 {
        &mut self.0
    }

    fn on_update(&mut self, update: i64, _: &mut Context<Row>) -> Result<(), BoxError> {
        self.0 += update;
        Ok(())
    }
}

#[test]
fn broadcast_rules_and_sources_that_end_at_different_times() {
    check(|scenario| {
        let (mut job, sink) = (Job::new("rules"), scenario.sink());
        let records = job.exchange("read", "tally", Route::by_key(|it: &Event| it.0));
        let updates = job.exchange("updates", "tally", Route::broadcast());
        job.tasks("read", 2, move |task| {
            let count = [10, 90][task.share().index()];
            Ok(events("events", count, count).send_to(task.output(records)))
        });
        job.tasks("updates", 1, move |task| {
            Ok(Stream::from_source(IterSource::new(0..30), EventTime::given())
                .send_to(task.output(updates)))
        });
        job.tasks("tally", scenario.tasks(), move |task| {
            let keyed = task.input(records).key_by(|it| it.0);
            Ok(keyed
                .process_with_broadcast("tally", Tally(0), task.input(updates))
                .sink("out", sink.clone()))
        });
        job
    });
}

#[test]
fn a_side_output_that_takes_a_detour_and_rejoins() {
    check(|scenario| {
        let (mut job, sink) = (Job::new("diamond"), scenario.sink());
        let detour = job.exchange("read", "relay", Route::round_robin());
        let [direct, relayed] = ["read", "relay"]
            .map(|from| job.exchange(from, "keyed", Route::by_key(|it: &Event| it.0)));
        job.tasks("read", 1, move |task| {
            // In order, since which records are late would depend on the way that they take.
            let time = EventTime::of(|it: &Event| at(it.1));
            Ok(Stream::from_source(IterSource::new((0..100).map(|n| (n % 7, n))), time)
                .map(|it| if it.1 % 3 == 0 { Either::Left(it) } else { Either::Right(it) })
                .divert(|side| side.send_to(task.output(detour)))
                .send_to(task.output(direct)))
        });
        job.tasks("relay", 5 - scenario.tasks(), move |task| {
            Ok(task.input(detour).send_to(task.output(relayed)))
        });
        job.tasks("keyed", scenario.tasks(), move |task| {
            let both = task.input(direct).union(task.input(relayed)).boxed();
            Ok(windows(both, Tumbling::of(ms(10)).into(), 0).sink("out", sink.clone()))
        });
        job
    });
}
