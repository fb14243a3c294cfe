//! An operator with very many keys handles records in runs, which must not show.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::rc::Rc;

use postroom::{
    BoxError, Chain, Context, Either, Element, EventTime, Handle, IterSource, KeyState,
    KeyedOperator, ManualClock, Next, Operator, Source, SourceContext, Stream, Tumbling,
};
use postroom_tests::{
    Collect, Log, Rig, Setup, Total, answer, barrier, ms, record, record_at, watermark,
};

/// Enough keys for the operator to take runs.
const KEYS: i64 = 210_000;

/// Enough for runs, unless the source names positions.
const SOME_KEYS: i64 = 10_000;

/// Counts each key's records, and from a key's second on emits `key * 1000 + count`.
struct Count;

impl KeyedOperator for Count {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = i64;

    fn on_record(
        &mut self,
        key: i64,
        count: &mut KeyState<'_, i64, i64>,
        cx: &mut Context<'_, i64>,
    ) -> Result<(), BoxError> {
        let count = count.or_default();
        *count += 1;
        if *count > 1 {
            cx.emit(key * 1000 + *count);
        }
        if key < 0 { Err("a negative key".into()) } else { Ok(()) }
    }
}

fn counting(setup: Setup) -> Rig {
    setup.capacity(KEYS as usize).build(|keys| keys.key_by(|key| *key).process("count", Count))
}

fn filled() -> Rig {
    let mut rig = counting(Setup::default().snapshots());
    rig.send(0, (0..KEYS).map(record)).run();
    rig
}

#[test]
fn records_keep_their_order_among_watermarks_and_wait_for_no_batch() {
    let mut rig = filled();
    rig.send(0, [record(1), record(1), watermark(5), record(2)]).run();
    assert_eq!(rig.outputs(), [record(1002), record(1003), watermark(5), record(2002)]);
}

#[test]
fn an_ordered_query_sees_the_records_before_it_under_backpressure() {
    let mut rig = filled();
    let count = rig.inputs[0].ordered_keyed(&rig.handle.keyed::<Count>("count").unwrap());
    rig.out.gate.allow(1);
    rig.send(0, [7; 5].map(record));
    let reply = count.query(7, |count| count.copied());
    rig.run().out.gate.open();
    rig.run();
    assert_eq!(answer(reply), Some(6));
}

#[test]
fn a_snapshot_holds_exactly_the_records_before_its_barrier() {
    let mut rig = filled();
    rig.send(0, [record(7), record(7), barrier(1), record(7)]).run();
    let mut restored = counting(Setup::default().restore(rig.snapshot()));
    restored.send(0, [record(7), record(KEYS - 1)]).run();
    assert_eq!(restored.outputs(), [7004, (KEYS - 1) * 1000 + 2].map(record));
}

#[test]
fn no_record_runs_after_a_failure() {
    let mut rig = filled();
    let error = rig.send(0, [1, -1, 2, 3].map(record)).error();
    assert_eq!((error.operator(), error.dropped()), (Some("count"), 2));
    assert_eq!(rig.records(), [1002]);
}

#[test]
fn mail_gets_in_between_two_records_of_a_run() {
    let (handle, reply) = (Rc::new(RefCell::new(None::<Handle>)), Rc::new(RefCell::new(None)));
    let (own, asked) = (Rc::clone(&handle), Rc::clone(&reply));
    let mut rig = Setup::default().capacity(KEYS as usize).build(|keys| {
        keys.key_by(|key| *key).process("count", Count).inspect(move |_| {
            let Some(handle) = own.take() else { return };
            let count = handle.keyed::<Count>("count").unwrap();
            asked.replace(Some(count.query(7, |count| count.copied())));
        })
    });
    handle.replace(Some(rig.send(0, (0..KEYS).map(record)).run().handle.clone()));
    rig.send(0, [7; 100].map(record)).run();
    assert_eq!(answer(reply.take().unwrap()), Some(2));
    assert_eq!(rig.records(), Vec::from_iter(7002..7102));
}

#[test]
fn an_error_keeps_the_position_of_its_record() {
    struct Lines(i64);

    impl Source for Lines {
        type Out = i64;

        fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
            self.0 += 1;
            Ok(Next::Record(if self.0 == 30_005 { -1 } else { self.0 % SOME_KEYS }))
        }

        fn last_position(&self) -> Option<String> {
            Some(format!("line {}", self.0))
        }
    }

    let keys = Stream::from_source(Lines(0), EventTime::given());
    let error = Setup::default().collect(keys.key_by(|key| *key).process("count", Count)).error();
    assert_eq!(error.record().unwrap().position.as_deref(), Some("line 30005"));
}

#[test]
fn no_record_waits_for_an_iterator_that_may_block() {
    let handled = Rc::new(Cell::new(0));
    let seen = Rc::clone(&handled);
    let mut keys =
        (0..3 * SOME_KEYS).inspect(move |n| assert_eq!(seen.get(), 0.max(n - SOME_KEYS)));
    let keys =
        IterSource::new(std::iter::from_fn(move || Some(keys.next()? % SOME_KEYS)).chain([0]));
    let counts =
        Stream::from_source(keys, EventTime::given()).key_by(|key| *key).process("count", Count);
    let mut rig = Setup::default().collect(counts.inspect(move |_| handled.set(handled.get() + 1)));
    assert_eq!(rig.report().records(), 3 * SOME_KEYS as u64 + 1);
}

#[test]
fn windows_count_every_record_of_their_runs_once_through_a_snapshot() {
    let build = |setup: Setup| {
        setup.capacity(KEYS as usize).build(|numbers| {
            let windows = numbers.key_by(|n| n % SOME_KEYS).window(Tumbling::of(ms(40)));
            windows
                .aggregate("total", Total)
                .map(|it| ((it.key, it.window.start.as_millis()), it.value))
        })
    };
    let (time_of, mut expected) = (|n: i64| n / 1000 + n * 7919 % 5, BTreeMap::new());
    (0..120_000)
        .for_each(|n| *expected.entry((n % SOME_KEYS, time_of(n) / 40 * 40)).or_default() += n);
    let records = |numbers: std::ops::Range<i64>| numbers.map(|n| record_at(n, time_of(n)));

    let mut first = build(Setup::default().snapshots());
    first.send(0, records(0..55_000)).send(0, [barrier(1)]).send(0, records(55_000..120_000)).run();
    let mut second = build(Setup::default().restore(first.snapshot()));
    second.send(0, records(55_000..120_000));
    for mut rig in [first, second] {
        let results = rig.send(0, [watermark(1000)]).run().records();
        assert_eq!((results.len(), &BTreeMap::from_iter(results)), (expected.len(), &expected));
    }
}

#[test]
fn a_panic_in_a_window_names_its_record() {
    let mut rig = Setup::default().capacity(KEYS as usize).build(|numbers| {
        let windows = numbers.key_by(|n| n % SOME_KEYS).window(Tumbling::of(ms(40)));
        windows.reduce("last", |_, n| if n == 30_004 { panic!("it broke") } else { n })
    });
    let error = rig.send(0, (0..40_000).map(|n| record_at(n, 0))).error();
    assert_eq!((error.operator(), error.record().unwrap().number), (Some("last"), 30_005));
}

fn counted(keys: impl Source<Out = i64>) -> Stream<i64, impl Chain<i64, In = Infallible>> {
    Stream::from_source(keys, EventTime::given()).key_by(|key| *key).process("count", Count)
}

#[test]
fn no_record_waits_behind_slow_ones() {
    let (clock, handled) = (ManualClock::new(), Rc::new(Cell::new(0)));
    let (slow, seen) = (clock.clone(), Rc::clone(&handled));
    let keys = (0..3 * SOME_KEYS).map(move |n| {
        assert_eq!(seen.get(), 0.max(n - SOME_KEYS));
        slow.advance(ms(1));
        n % SOME_KEYS
    });
    let counts = counted(IterSource::new(keys)).for_each("out", move |_| {
        handled.set(handled.get() + 1);
        Ok(())
    });
    counts.clock(clock.clock()).build().unwrap().run().unwrap();
}

#[test]
fn every_record_before_a_failure_reaches_the_sink() {
    struct Fails(bool);

    impl Operator for Fails {
        type In = i64;
        type Out = i64;

        fn on_record(&mut self, n: i64, cx: &mut Context<'_, i64>) -> Result<(), BoxError> {
            assert!(n < 30_005 || !self.0, "it panicked");
            (n < 30_005).then(|| cx.emit(n % SOME_KEYS)).ok_or("it failed".into())
        }
    }

    for panics in [false, true] {
        let keys = Stream::from_source(IterSource::new(0..KEYS), EventTime::given())
            .process("fails", Fails(panics));
        let mut rig = Setup::default().collect(keys.key_by(|key| *key).process("count", Count));
        let error = rig.error();
        assert_eq!((error.operator(), error.record().unwrap().number), (Some("fails"), 30_006));
        assert_eq!(rig.records().len(), 20_005);
    }
}

#[test]
fn a_run_on_one_side_of_a_union_ends_before_the_other_side_is_read() {
    let [(left, lefts), (right, rights)] = [(); 2].map(|()| postroom::input(KEYS as usize));
    let read = Log::default();
    let side = |input, name| {
        let read = read.clone();
        Stream::from_inputs([input], EventTime::given())
            .named(name)
            .inspect(move |n: &i64| read.push(*n < 0))
    };
    let lefts = side(lefts, "left").key_by(|key| *key).process("count", Count);
    let mut rig = Setup::default().collect(lefts.union(side(rights, "right")));
    left.send_all(0..SOME_KEYS).unwrap();
    rig.run();
    read.take();
    // Each side has less than a read takes, so that one read goes on to the other.
    let mut outputs = Vec::new();
    for key in 0..4 {
        left.send(key).unwrap();
        right.send(-1).unwrap();
        outputs.extend(rig.run().records().into_iter().map(|n| n < 0));
    }
    assert_eq!((outputs.len(), outputs), (8, read.take()));
}

#[test]
fn a_source_is_not_polled_again_after_its_end_while_a_run_waits_for_room() {
    struct Once(std::ops::RangeInclusive<i64>);

    impl Source for Once {
        type Out = i64;

        fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
            let n = self.0.next().ok_or("it was polled after its end")?;
            Ok(if self.0.is_empty() { Next::End } else { Next::Record(n % SOME_KEYS) })
        }
    }

    let sink = Collect::default();
    sink.gate.allow(20_000);
    let counts = counted(Once(0..=30_005)).process("out", sink.clone());
    let mut driver = counts.driver().clock(ManualClock::new().clock()).open().unwrap();
    for round in 0..100 {
        if round == 50 {
            sink.gate.open();
        }
        driver.poll().unwrap();
        if driver.is_ready() {
            driver.read().unwrap();
        }
    }
    let records = sink.log.take().into_iter().filter_map(Element::into_record);
    assert_eq!(records.count(), 20_005);
}

#[test]
fn a_key_selector_that_panics_names_its_own_record() {
    let key = |n: &i64| if *n == 30_004 { panic!("it broke") } else { n % SOME_KEYS };
    let keys = Stream::from_source(IterSource::new(0..KEYS), EventTime::given());
    let mut rig = Setup::default().collect(keys.key_by(key).process("count", Count));
    assert_eq!(rig.error().record().unwrap().number, 30_005);
    assert_eq!(rig.records().len(), 20_004);
}

#[test]
fn every_record_before_a_failure_in_a_side_output_reaches_the_sink() {
    let numbers = Stream::from_source(IterSource::new(0..KEYS), EventTime::given());
    let keys = numbers
        .map(|n| if n < 30_005 { Either::Left(n % SOME_KEYS) } else { Either::Right(n) })
        .divert(|side| side.for_each("fails", |_| Err("it failed".into())));
    let mut rig = Setup::default().collect(keys.key_by(|key| *key).process("count", Count));
    assert_eq!(rig.error().operator(), Some("fails"));
    assert_eq!(rig.records().len(), 20_005);
}
