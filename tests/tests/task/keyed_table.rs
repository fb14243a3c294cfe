//! Keyed state and timers in a plain operator whose records are batches.

use std::task::Poll;
use std::time::Duration;

use postroom::host::{Driver, KeyRouter, RestorePoint};
use postroom::testing::Harness;
use postroom::{
    Barrier, BoxError, Chain, CheckpointId, Context, Element, KeyedTable, LentTable, Operator,
    Share, Stream, Timer, TimersAtEnd, Timestamp,
};

const MANY: u32 = 20_000;

fn at(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis)
}

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    Keeps,
    NeverFires,
    Replaces,
}

/// Counts each key's rows, and emits the count when the row's timer fires. It drops late rows.
#[derive(Default)]
struct Counts {
    table: KeyedTable<u32, u64>,
    mistake: Option<Mistake>,
}

type Batch = Vec<(u32, Timer)>;

impl Operator for Counts {
    type In = Batch;
    type Out = (u32, u64);

    fn on_record(&mut self, batch: Batch, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
        if batch.is_empty() && self.mistake == Some(Mistake::Replaces) {
            self.table = KeyedTable::default();
        }
        batch.into_iter().try_for_each(|(key, timer)| {
            self.table.with(&key, cx, |count, cx| {
                if timer.time() > cx.watermark() {
                    *count.or_default() += 1;
                    count.set_timer(timer);
                }
            })
        })
    }

    fn poll_ready(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        if self.mistake == Some(Mistake::NeverFires) {
            return Poll::Ready(Ok(()));
        }
        self.table.fire_timers(cx, |_, count, cx| {
            let total = count.clear().ok_or("a timer fired twice")?;
            cx.emit((*count.key(), total));
            Ok(())
        })
    }

    fn before_barrier(
        &mut self,
        _: &Barrier,
        _: &mut Context<'_, Self::Out>,
    ) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn keyed_table(&mut self) -> Option<LentTable<'_>> {
        (self.mistake != Some(Mistake::Keeps)).then(|| self.table.lend())
    }
}

fn harness(mistake: Option<Mistake>) -> Harness<Batch, (u32, u64)> {
    Harness::new(move |batches| batches.process("counts", Counts { mistake, ..Counts::default() }))
        .unwrap()
}

fn chain(mistake: Option<Mistake>) -> Stream<(u32, u64), impl Chain<(u32, u64), In = Batch>> {
    Stream::pushed().process("counts", Counts { mistake, ..Counts::default() })
}

fn batch(keys: impl IntoIterator<Item = u32>, due: i64) -> Element<Batch> {
    Element::Record(keys.into_iter().map(|key| (key, Timer::event(at(due)))).collect(), None)
}

fn barrier() -> Element<Batch> {
    Element::Barrier(Barrier::new(CheckpointId::new(1)))
}

fn outputs<T>(driver: &mut Driver<T, impl Chain<T>>) -> Vec<Element<T>> {
    std::iter::from_fn(|| driver.next_output().unwrap()).collect()
}

fn records<T>(driver: &mut Driver<T, impl Chain<T>>) -> Vec<T> {
    outputs(driver).into_iter().filter_map(Element::into_record).collect()
}

fn snapshot<T>(driver: &mut Driver<T, impl Chain<T>>) -> Vec<u8> {
    assert!(driver.is_taking_snapshot());
    std::iter::repeat_with(|| driver.poll_snapshot().unwrap())
        .flatten()
        .next()
        .unwrap()
        .into_bytes()
}

#[test]
fn state_and_both_kinds_of_timer_survive_a_restart() -> Result<(), BoxError> {
    let mut harness = harness(None);
    let (event, processing) = (Timer::event(at(10)), Timer::processing(at(50)));
    harness.record(vec![(1, event), (2, processing), (1, event)])?.restart()?;
    assert_eq!(harness.operator("counts", |it: &Counts| it.table.get(&1).copied())?, Some(2));

    harness.watermark(at(10))?;
    let fired = [Element::Record((1, 2), Some(at(10))), Element::Watermark(at(10))];
    assert!(harness.take_outputs().ends_with(&fired));
    assert_eq!(harness.advance(Duration::from_millis(50))?.take_records(), []);
    assert_eq!(harness.advance(Duration::from_millis(1))?.take_records(), [(2, 1)]);
    Ok(())
}

#[test]
fn processing_time_timers_fire_at_the_end_only_if_asked() -> Result<(), BoxError> {
    for (choice, expected) in [(TimersAtEnd::Drop, vec![]), (TimersAtEnd::Fire, vec![(1, 1)])] {
        let mut harness =
            Harness::new(move |it| it.process("counts", Counts::default()).timers_at_end(choice))?;
        harness.record(vec![(1, Timer::processing(at(50)))])?.finish()?;
        assert_eq!(harness.take_records(), expected);
    }
    Ok(())
}

#[test]
fn batches_go_on_during_a_snapshot_and_are_not_in_it() -> Result<(), BoxError> {
    let mut driver = chain(None).driver().open()?;
    driver.push(batch(0..MANY, 10))?;
    driver.push(barrier())?;
    assert_eq!(driver.poll_snapshot()?, None);
    driver.push(batch(MANY / 2..2 * MANY, 10))?;

    let mut restored = chain(None).driver().restore(snapshot(&mut driver)).open()?;
    restored.push(Element::Watermark(at(10)))?;
    assert!(records(&mut restored).into_iter().eq((0..MANY).map(|key| (key, 1))));
    Ok(())
}

#[test]
fn a_firing_pauses_for_room_and_a_restore_carries_on_with_it() -> Result<(), BoxError> {
    let mut driver = chain(None).driver().open()?;
    driver.push(batch(0..MANY, 10))?;
    driver.push(Element::Watermark(at(10)))?;
    assert!(!driver.is_ready());
    driver.push(barrier())?;
    let mut restored = chain(None).driver().restore(snapshot(&mut driver)).open()?;

    let before = outputs(&mut driver).into_iter().map_while(Element::into_record);
    let after = records(&mut restored);
    assert!(!after.is_empty());
    assert!(before.chain(after).eq((0..MANY).map(|key| (key, 1))));
    Ok(())
}

#[test]
fn after_a_rescaling_each_key_keeps_its_state_and_its_own_watermark() -> Result<(), BoxError> {
    let mut router = KeyRouter::default();
    let [slow, fast] =
        [0, 1].map(|task| (0..).find(|key: &u32| router.task_of(key, 2).unwrap() == task).unwrap());
    let mut snapshots = Vec::new();
    for (task, key, watermark) in [(0, slow, 10), (1, fast, 50)] {
        let mut driver = chain(None).driver().share(Share::new(task, 2).unwrap()).open()?;
        for element in [batch([key], 100), Element::Watermark(at(watermark)), barrier()] {
            driver.push(element)?;
        }
        snapshots.push(snapshot(&mut driver));
    }

    let mut merged =
        chain(None).driver().restore_part_of(&RestorePoint::from_snapshots(snapshots)?).open()?;
    merged.push(batch([fast, slow], 30))?;
    merged.push(Element::Watermark(at(30)))?;
    assert_eq!(records(&mut merged), [(slow, 2)]);
    Ok(())
}

#[test]
fn a_table_that_is_not_lent_takes_no_state() {
    let error = harness(Some(Mistake::Keeps)).push(batch([1], 10)).map(drop).unwrap_err();
    assert!(error.to_string().contains("return it from `Operator::keyed_table`"), "{error}");
}

#[test]
fn timers_that_are_never_fired_fail_the_task_before_the_watermark_passes() -> Result<(), BoxError> {
    let mut harness = harness(Some(Mistake::NeverFires));
    let error = harness.push(batch([1], 10))?.watermark(at(10)).map(drop).unwrap_err();
    assert!(error.to_string().contains("`KeyedTable::fire_timers`"), "{error}");
    assert_eq!(harness.take_outputs(), []);
    Ok(())
}

#[test]
fn a_table_that_is_replaced_during_a_snapshot_fails_it() -> Result<(), BoxError> {
    let mut driver = chain(Some(Mistake::Replaces)).driver().open()?;
    for element in [batch(0..MANY, 10), barrier(), batch([], 10)] {
        driver.push(element)?;
    }
    let error = driver.poll_snapshot().unwrap_err();
    assert!(error.to_string().contains("keep one table"), "{error}");
    Ok(())
}

#[test]
fn a_time_to_live_is_renewed_by_an_access_and_survives_a_restart() -> Result<(), BoxError> {
    let mut harness = Harness::new(|batches| {
        let table = KeyedTable::default().time_to_live(Duration::from_millis(100));
        batches.process("counts", Counts { table, mistake: None })
    })?;
    let never = Timer::event(Timestamp::MAX);
    harness.record(vec![(1, never), (2, never)])?.advance(Duration::from_millis(60))?;
    harness.record(vec![(2, never)])?.restart()?.advance(Duration::from_millis(60))?;
    let counts = |it: &Counts| [1, 2].map(|key| it.table.get(&key).copied());
    assert_eq!(harness.operator("counts", counts)?, [None, Some(2)]);
    Ok(())
}
