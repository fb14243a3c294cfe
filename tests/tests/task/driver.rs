//! A chain inside a host's own loop.

use std::convert::Infallible;
use std::num::NonZeroU16;
use std::task::Poll;

use postroom::host::Driver;
use postroom::testing::Harness;
use postroom::{
    Chain, Checkpoints, Element, EventTime, IterSource, ManualClock, MemoryStore, Outcome,
    Pipeline, Schedule, Stream, Timer, Tumbling,
};
use postroom_tests::*;

fn outputs<T>(driver: &mut Driver<T, impl Chain<T>>) -> Vec<Element<T>> {
    std::iter::from_fn(|| driver.next_output().unwrap()).collect()
}

fn sum() -> Stream<i64, impl Chain<i64, In = i64>> {
    Stream::pushed().key_by(|_| 0).process("sum", Sum)
}

#[test]
fn a_driver_whose_operators_are_send_moves_between_threads() {
    let sums = Stream::pushed().flat_map(|n| [n; 2]).key_by(|_| 0).process("sum", Sum);
    let totals = sums.key_by(|_| 0).window(Tumbling::of(ms(10))).aggregate("total", Total);
    let mut driver = totals.map(|total| total.value).driver().open().unwrap();
    driver.push(record_at(1, 0)).unwrap();
    let finish = move || driver.end_input().map(|()| outputs(&mut driver));
    let outputs = std::thread::spawn(finish).join().unwrap().unwrap();
    assert_eq!(outputs, [record_at(3, 9), watermark(i64::MAX)]);
}

#[test]
fn outputs_are_made_only_as_the_host_takes_them() {
    let made = Log::default();
    let log = made.clone();
    let stream = Stream::pushed().flat_map(|n| 0..n).inspect(move |_| log.push(()));
    let mut driver = stream.driver().open().unwrap();
    driver.push(record(10_000)).unwrap();
    assert!(!driver.is_ready() && made.take().len() <= 1024);
    assert!(outputs(&mut driver).into_iter().eq((0..10_000).map(record)));
    assert!(driver.is_ready());
}

#[test]
fn pushing_into_a_driver_that_is_not_ready_is_an_error() {
    let mut driver = Stream::pushed().driver().name("host").open().unwrap();
    let error = (0..10_000).find_map(|n| driver.push(record(n)).err()).unwrap();
    assert_eq!(error.task(), "host");
    assert_says(&error, "not ready");
}

#[test]
fn a_driver_that_ends_in_a_sink_needs_no_output_taken() {
    let out = Collect::default();
    let mut driver = Stream::pushed().sink("out", out.clone()).driver().open().unwrap();
    for n in 1..2000 {
        for element in [record(n), watermark(n), barrier(n as u64)] {
            driver.push(element).unwrap();
        }
        assert!(driver.poll_snapshot().unwrap().is_some());
    }
    assert_eq!(out.records().len(), 1999);
}

#[test]
fn a_snapshot_holds_only_what_came_before_its_barrier() {
    let mut driver = sum().driver().open().unwrap();
    for element in [record(1), barrier(4), record(10)] {
        driver.push(element).unwrap();
    }
    assert_eq!(outputs(&mut driver), [record(1), barrier(4), record(11)]);
    let bytes = driver.poll_snapshot().unwrap().unwrap().into_bytes();

    let regrouped = sum().driver().key_groups(NonZeroU16::MIN).restore(bytes.clone()).open();
    assert_says(&regrouped.unwrap_err(), "128 key groups");
    let mut driver = sum().driver().restore(bytes).open().unwrap();
    driver.push(record(100)).unwrap();
    assert!(matches!(driver.snapshot(), Ok(Poll::Ready(_))));
    assert_eq!(outputs(&mut driver), [record(101), barrier(5)]);
}

#[test]
fn a_snapshot_waits_for_the_host_to_take_paused_outputs() {
    let mut driver = Stream::pushed().flat_map(|n| 0..n).driver().open().unwrap();
    driver.push(record(3000)).unwrap();
    assert!(driver.snapshot().unwrap().is_pending());
    assert!(outputs(&mut driver).into_iter().eq((0..3000).map(record).chain([barrier(1)])));
    assert_eq!(driver.poll_snapshot().unwrap().unwrap().id(), id(1));
}

#[test]
fn the_end_of_input_waits_for_the_host_to_take_outputs() {
    let alarms = Stream::pushed().key_by(|n| *n).process("alarms", Alarms(Timer::event));
    let mut driver = alarms.driver().open().unwrap();
    (0..3000).for_each(|key| driver.push(record_at(key, 1)).unwrap());
    driver.end_input().unwrap();
    assert!(!driver.has_finished());
    assert_eq!(outputs(&mut driver).len(), 3001);
    assert!(driver.has_finished() && !driver.is_ready());
}

#[test]
fn the_host_is_woken_for_calls_and_told_when_to_poll_for_timers() {
    let (clock, wakes) = (ManualClock::new(), Wakes::default());
    let probe = Probe::new("a", &Log::default()).emits("on_timer", 1);
    let builder = Stream::pushed().process("a", probe).driver();
    let mut driver = builder.clock(clock.clock()).waker(wakes.waker()).open().unwrap();
    let a = driver.operator::<Probe>("a").unwrap();
    assert!(!wakes.take());
    drop(a.call(|_, cx| cx.set_timer(Schedule::after(ms(10)), 0)));
    assert!(wakes.take());
    driver.poll().unwrap();
    assert_eq!(driver.until_next_timer(), Some(ms(10)));

    clock.advance(ms(10));
    driver.poll().unwrap();
    assert_eq!((outputs(&mut driver), driver.until_next_timer()), (vec![record(1)], None));
}

#[test]
fn a_timer_that_waits_for_room_does_not_keep_the_host_awake() {
    let clock = ManualClock::new();
    let probe = Probe::new("a", &Log::default()).emits("on_timer", 1);
    let builder = Stream::pushed().process("a", probe).driver();
    let mut driver = builder.clock(clock.clock()).open().unwrap();
    let a = driver.operator::<Probe>("a").unwrap();
    drop(a.call(|_, cx| cx.set_timer(Schedule::fixed_rate(ms(10), ms(10)), 0)));
    driver.poll().unwrap();
    while driver.is_ready() {
        driver.push(record(0)).unwrap();
    }
    clock.advance(ms(10));
    driver.poll().unwrap();
    assert_eq!(driver.until_next_timer(), None);

    assert_eq!(outputs(&mut driver).pop(), Some(record(1)));
    assert_eq!(driver.until_next_timer(), Some(ms(10)));
}

#[test]
fn a_failure_closes_the_operators_once_and_is_returned_from_then_on() {
    for fault in Fault::ALL {
        let log = Log::default();
        let probe = Probe::new("a", &log).fails("on_record", fault);
        let mut driver = Stream::pushed().process("a", probe).driver().open().unwrap();
        assert_eq!(driver.push(record(1)).unwrap_err().operator(), Some("a"));
        assert_eq!(log.take(), ["a.open", "a.on_record 1", "a.close"]);
        for later in [driver.push(record(2)), driver.poll(), driver.end_input(), driver.close()] {
            assert_says(&later.unwrap_err(), "boom");
        }
        assert_says(&driver.next_output().unwrap_err(), "boom");
        drop(driver);
        assert!(log.take().is_empty());
    }
}

#[test]
fn a_closed_driver_takes_nothing_and_fails_its_calls() {
    let mut driver = sum().driver().open().unwrap();
    let reply = driver.keyed::<Sum>("sum").unwrap().query(0, |_| ());
    driver.close().unwrap();
    assert_says(&driver.push(record(1)).unwrap_err(), "closed");
    assert!(reply.is_ready() && reply.wait().is_err());
}

#[test]
fn the_harness_reads_state_and_goes_back_to_a_snapshot() {
    let mut harness = Harness::new(|s| s.key_by(|_| 0).process("sum", Sum)).unwrap();
    let snapshot = harness.record(1).unwrap().snapshot().unwrap();
    assert_eq!(harness.record(2).unwrap().state::<Sum>("sum", &0).unwrap(), Some(3));
    harness.restore(snapshot.into_bytes()).unwrap();
    assert_eq!(harness.state::<Sum>("sum", &0).unwrap(), Some(1));
}

#[test]
fn a_driver_reads_a_source_as_far_as_its_host_takes_the_outputs() {
    let source =
        Stream::from_source(postroom::IterSource::new(0..5000), postroom::EventTime::given());
    let (mut driver, mut records) = (source.driver().open().unwrap(), Vec::new());
    while !driver.has_finished() {
        driver.read().unwrap();
        let outputs = Vec::from_iter(std::iter::from_fn(|| driver.next_output().unwrap()));
        assert!(outputs.len() <= 2048);
        records.extend(outputs.into_iter().filter_map(postroom::Element::into_record));
    }
    assert_eq!(records, Vec::from_iter(0..5000));
}

fn three_numbers() -> Pipeline<impl Chain<Infallible, In = Infallible>> {
    Stream::from_source(IterSource::new(1..=3), EventTime::given()).for_each("out", |_| Ok(()))
}

#[test]
fn a_driver_keeps_the_settings_of_its_pipeline() {
    let groups = NonZeroU16::new(7).unwrap();
    let mut driver = three_numbers().key_groups(groups).driver().open().unwrap();
    while driver.read().unwrap() {}
    let Poll::Ready(snapshot) = driver.snapshot().unwrap() else { panic!("it is small") };
    let restored = || three_numbers().restore(snapshot.clone().into_bytes());

    let driver = restored().key_groups(groups).driver().open().unwrap();
    assert_eq!(driver.report(Outcome::Finished).records(), 3);
    let error = restored().driver().open().unwrap_err().to_string();
    assert!(error.contains("key groups"), "{error}");
}

#[test]
fn a_driver_refuses_checkpoints_that_it_would_not_take() {
    let pipeline = three_numbers().checkpoints(Checkpoints::in_store(MemoryStore::new()));
    let error = pipeline.driver().open().unwrap_err().to_string();
    assert!(error.contains("a driver has no `checkpoints`"), "{error}");
}
