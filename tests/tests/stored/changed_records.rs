//! The records that `reduce` and joins keep, and broadcast rules, change their type.

use postroom::testing::Harness;
use postroom::{
    BoxError, BroadcastOperator, Codec, Context, Either, EventTime, IterSource, KeyState,
    KeyedOperator, Offset, Schema, Session, Sliding, State, Stream, TaskError, Tumbling, Windows,
};
use postroom_tests::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

trait Record: Serialize + DeserializeOwned + Clone + 'static {}

impl<T: Serialize + DeserializeOwned + Clone + 'static> Record for T {}

fn cents() -> Schema<String> {
    String::schema().version(2).migrate(u32::schema(), |dollars| format!("{dollars}00"))
}

fn reduced<T: Record>(windows: Windows, schema: fn() -> Schema<T>) -> Harness<T, T> {
    Harness::new(move |records| {
        let windows = records.key_by(|_| ()).record_schema(schema()).window(windows);
        windows.reduce("first", |first, _| first).map(|it| it.value)
    })
    .unwrap()
}

#[test]
fn the_records_of_reduce_are_migrated_once_in_every_kind_of_window() {
    let sliding = Sliding::of(ms(10)).every(ms(5));
    for windows in [Tumbling::of(ms(10)).into(), sliding.into(), Session::with_gap(ms(10)).into()] {
        let mut old = reduced(windows, u32::schema);
        let saved = old.record_at(7, at(0)).unwrap().snapshot().unwrap().into_bytes();
        let error = reduced(windows, String::schema).restore(saved.clone()).unwrap_err();
        assert_says(&error, "a migration");
        let mut new = reduced(windows, cents);
        new.restore(saved).unwrap().restart().unwrap();
        assert_eq!(new.finish().unwrap().take_records()[0], "700");
    }
}

type Joined<L, R> = Harness<Either<L, R>, (L, R)>;

fn joined<L: Record, R: Record>(
    schema: fn() -> Schema<Either<L, R>>,
) -> Result<Joined<L, R>, TaskError> {
    Harness::new(move |both| {
        let bounds = Offset::before(ms(100))..=Offset::after(ms(100));
        let both = both.key_by(|_| ()).record_schema(schema());
        both.interval_join("join", bounds, |left: &L, right: &R| (left.clone(), right.clone()))
    })
}

fn saved_join() -> Vec<u8> {
    let mut old = joined::<u32, u8>(Either::schema).unwrap();
    for record in [Either::Left(123_456_789), Either::Right(1), Either::Left(7)] {
        old.record_at(record, at(0)).unwrap();
    }
    old.snapshot().unwrap().into_bytes()
}

#[test]
fn the_records_of_a_join_are_migrated_once_and_keep_their_order() {
    let mut new = joined::<String, u8>(|| {
        Either::schema().version(2).migrate(Either::<u32, u8>::schema(), |old| {
            old.either(|dollars| Either::Left(format!("{dollars}00")), |it| Either::Right(it + 1))
        })
    })
    .unwrap();
    new.restore(saved_join()).unwrap().restart().unwrap();
    new.record_at(Either::Right(9), at(1)).unwrap();
    new.record_at(Either::Left("new".into()), at(101)).unwrap();
    new.record_at(Either::Left("newer".into()), at(100)).unwrap();
    let pairs = [("12345678900", 9), ("700", 9), ("new", 9), ("newer", 2), ("newer", 9)];
    assert_eq!(new.take_records(), pairs.map(|(left, right)| (left.to_owned(), right)));
}

#[test]
fn a_join_refuses_records_that_would_change_or_change_sides() {
    let error = joined::<f32, u8>(Either::schema).unwrap().restore(saved_join()).unwrap_err();
    assert_says(&error, "123456789 would come back as 123456792");
    let swapped = joined::<u8, u32>(|| {
        let swap = |old: Either<u32, u8>| old.either(Either::Right, Either::Left);
        Either::schema().version(2).migrate(Either::schema(), swap)
    });
    assert_says(&swapped.unwrap().restore(saved_join()).unwrap_err(), "the other side");
}

/// Its one rule is emitted for each record.
struct Rule<T>(T, fn() -> Schema<T>);

impl<T: Record> KeyedOperator for Rule<T> {
    type Key = ();
    type In = ();
    type Out = T;
    type State = ();

    fn on_record(
        &mut self,
        (): (),
        _: &mut KeyState<(), ()>,
        cx: &mut Context<T>,
    ) -> Result<(), BoxError> {
        cx.emit(self.0.clone());
        Ok(())
    }
}

impl<T: Record> BroadcastOperator for Rule<T> {
    type Update = ();
    type Rules = T;

    fn rules(&mut self) -> &mut T {
        &mut self.0
    }

    fn rules_schema(&self) -> Schema<T> {
        self.1()
    }

    fn on_update(&mut self, (): (), _: &mut Context<T>) -> Result<(), BoxError> {
        Ok(())
    }
}

#[test]
fn broadcast_rules_are_migrated() {
    fn run<T: Record>(rule: Rule<T>, saved: Option<Vec<u8>>) -> (Vec<u8>, Option<T>) {
        let one = || Stream::from_source(IterSource::new([()]), EventTime::given());
        let ruled =
            one().key_by(|()| ()).process_with_broadcast("rule", rule, one().named("updates"));
        let builder = saved.into_iter().fold(ruled.driver(), |it, saved| it.restore(saved));
        let mut driver = builder.open().unwrap();
        let std::task::Poll::Ready(snapshot) = driver.snapshot().unwrap() else {
            panic!("it waits")
        };
        while driver.read().unwrap() {}
        let mut output = std::iter::from_fn(|| driver.next_output().unwrap());
        (snapshot.into_bytes(), output.find_map(postroom::Element::into_record))
    }
    let (saved, _) = run(Rule(7, u32::schema), None);
    assert_eq!(run(Rule(String::new(), cents), Some(saved)).1.unwrap(), "700");
}

#[test]
fn a_record_schema_that_would_not_be_used_is_refused() {
    struct Nothing;

    impl Codec<Either<u8, u8>> for Nothing {
        fn name(&self) -> &str {
            "nothing"
        }

        fn encode(&self, _: &Either<u8, u8>, _: &mut Vec<u8>) -> Result<(), BoxError> {
            Ok(())
        }

        fn decode(&self, _: &[u8]) -> Result<Either<u8, u8>, BoxError> {
            Ok(Either::Left(0))
        }
    }
    assert_says(&joined(|| Schema::with_codec(Nothing)).unwrap_err(), "a join takes no codec");
    let harness = Harness::<(), u32>::new(|records| {
        records.key_by(|()| ()).record_schema(<()>::schema()).process("rule", Rule(7, u32::schema))
    });
    assert_says(&harness.unwrap_err(), "only `reduce`, joins");
}
