//! Checkpoints of a task that has much state, or much to do.

use std::task::{Poll, Waker};

use postroom::{
    Barrier, BoxError, Context, Element, EventTime, IterSource, KeyState, KeyedOperator,
    ManualClock, Operator, Stream, Timer,
};
use postroom_tests::*;

use crate::job::Job;

#[test]
fn records_flow_during_a_sweep_and_are_not_in_its_checkpoint() {
    const KEYS: i64 = 16_000;
    let job = Job::default();
    let start = || {
        let setup = Setup::default().checkpoints(job.checkpoints());
        setup.build(|s| s.key_by(|n| n % KEYS).process("sum", Sum))
    };
    let (mut rig, last) = (start(), KEYS - 1);
    let reply = rig.send(0, (0..KEYS).map(record)).run().handle.checkpoint();
    rig.until(|rig| rig.outputs().contains(&barrier(1)));
    rig.send(0, [record(last)]).step().unwrap();
    assert_eq!((rig.records(), reply.is_ready()), (vec![2 * last], false));
    rig.wait(reply).unwrap();
    assert_eq!(start().send(0, [record(last)]).run().records(), [2 * last]);
}

/// Keeps 64 KiB for each key, and emits how many records the key had before.
struct Hoard;

const HOARD: usize = 64 << 10;

impl KeyedOperator for Hoard {
    type Key = i64;
    type In = i64;
    type Out = usize;
    type State = String;

    fn on_record(
        &mut self,
        _: i64,
        state: &mut KeyState<i64, String>,
        cx: &mut Context<usize>,
    ) -> Result<(), BoxError> {
        let text = state.or_default();
        let before = text.len().saturating_sub(HOARD);
        *text = "x".repeat(HOARD + before + 1);
        cx.emit(before);
        Ok(())
    }
}

#[test]
fn a_slow_store_holds_up_input_only_once_its_queue_is_full() {
    const KEYS: i64 = 1000;
    let job = Job::default();
    let start = || {
        let setup = Setup::default().checkpoints(job.checkpoints());
        setup.build(|s| s.key_by(|n| *n).process("hoard", Hoard))
    };
    let mut rig = start();
    job.disk.set_trap(Trap::new("write", ".data", Mishap::Hang));
    let reply = rig.send(0, (0..KEYS).map(record)).run().handle.checkpoint();
    rig.until(|_| job.disk.sprung().is_some()).run().outputs();

    // Each of these makes the task encode an entry that the sweep has not reached.
    let read = rig.send(0, (0..KEYS).rev().map(record)).run().records().len();
    assert!((8 << 20..=32 << 20).contains(&(read * HOARD)), "{read} records were read");
    job.disk.release();
    rig.wait(reply).unwrap();
    assert_eq!(read + rig.run().records().len(), KEYS as usize);
    assert_eq!(start().send(0, (0..KEYS).map(record)).run().records(), [1; KEYS as usize]);
}

/// Passes records on, and logs only barriers.
struct Lookout(Log);

impl Operator for Lookout {
    type In = i64;
    type Out = i64;

    fn on_record(&mut self, record: i64, cx: &mut Context<i64>) -> Result<(), BoxError> {
        cx.emit(record);
        Ok(())
    }

    fn before_barrier(
        &mut self,
        barrier: &Barrier,
        _: &mut Context<i64>,
    ) -> Poll<Result<(), BoxError>> {
        self.0.push(barrier.id().to_string());
        Poll::Ready(Ok(()))
    }
}

#[test]
fn very_many_timers_fire_once_each_across_a_checkpoint_in_the_middle_of_their_firing() {
    let timers: i64 = effort(30_000, 1_000_000);
    let keys = timers / 10;
    let job = Job::default();
    let start = || {
        // Nothing is due until the one watermark at the end of the input.
        let time = EventTime::of(move |n: &i64| at(n / keys)).disorder(ms(1 << 40));
        let numbers = Stream::from_source(IterSource::new(0..timers), time);
        let numbers = numbers.process("lookout", Lookout(job.log.clone()));
        let alarms = numbers.key_by(move |n| n % keys).process("alarms", Alarms(Timer::event));
        Setup::default().checkpoints(job.checkpoints()).collect(alarms)
    };
    let mut rig = start();
    rig.out.gate.allow(timers as usize / 2);
    let reply = rig.run().handle.checkpoint();
    rig.until(|_| !job.log.take().is_empty()).out.gate.allow(1000);
    rig.wait(reply).unwrap();
    let mut outputs = rig.outputs();
    let place = outputs.iter().position(|output| *output == barrier(1)).unwrap();
    assert!((timers as usize / 2..outputs.len() - 1).contains(&place), "{place} had fired");
    outputs.truncate(place);

    job.disk.cut_power(Loss::All);
    let mut restored = start();
    restored.until(|rig| {
        outputs.extend(rig.outputs());
        outputs.last() == Some(&watermark(i64::MAX))
    });
    let fired = outputs.into_iter().filter_map(|output| match output {
        Element::Record(key, time) => Some(time?.as_millis() * keys + key),
        _ => None,
    });
    assert!(fired.eq(0..timers));
}

#[test]
fn a_snapshot_takes_under_a_second_beside_a_firing_into_a_sink_that_blocks() {
    let (clock, (took, snapshots)) = (ManualClock::new(), std::sync::mpsc::channel());
    let (slow, now) = (clock.clone(), clock.clone());
    let numbers = Stream::from_source(IterSource::new(0..10_000), EventTime::of(|_: &i64| at(0)));
    let alarms = numbers.key_by(|n| *n).process("alarms", Alarms(Timer::event));
    let pipeline = alarms.inspect(move |_| slow.advance(ms(1))).for_each("out", |_| Ok(()));
    let pipeline = pipeline.clock(clock.clock());
    let mut task = pipeline.on_snapshot(move |_| Ok(took.send(now.now())?)).build().unwrap();
    let start = clock.now();
    while clock.now() == start {
        assert!(task.step(Waker::noop()).unwrap().report().is_none());
    }
    let asked = clock.now();
    task.handle().barrier(Barrier::new(id(1)));
    task.run().unwrap();
    assert!(snapshots.recv().unwrap() < asked + ms(1000));
}
