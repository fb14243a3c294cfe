//! Both designs get the same event-time input, and must give the same outputs and state.
//!
//! The checkpoint thread races the data thread, so a barrier lands anywhere after the place chosen
//! for it. The mailbox then gets its barriers where those landed, and no interleaving may differ.

use std::convert::Infallible;
use std::sync::mpsc::{Receiver, channel, sync_channel};
use std::thread;
use std::time::Duration;

use postroom::{
    Aggregate, Barrier, BoxError, Chain, CheckpointId, Context, Element, EventTime, KeyState,
    KeyedOperator, Pipeline, Stream, Timer, Timestamp, Tumbling,
};
use postroom_lock::{Checkpoint, FairParkingLot, Lock, LockedTask, ParkingLot, StdMutex};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A key and an amount.
type Sale = (u8, u64);

/// Passes on a key's running total with each sale, and once more when the key has gone quiet.
struct Running;

impl KeyedOperator for Running {
    type Key = u8;
    type In = Sale;
    type Out = Sale;
    type State = u64;

    fn on_record(
        &mut self,
        (key, amount): Sale,
        total: &mut KeyState<'_, u8, u64>,
        cx: &mut Context<'_, Sale>,
    ) -> Result<(), BoxError> {
        *total.or_default() += amount;
        cx.emit((key, *total.or_default()));
        let time = cx.timestamp().ok_or("no timestamp")?;
        total.set_timer(Timer::event(time + Duration::from_millis(amount)));
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        total: &mut KeyState<'_, u8, u64>,
        cx: &mut Context<'_, Sale>,
    ) -> Result<(), BoxError> {
        cx.emit((*total.key(), total.clear().unwrap_or(0)));
        Ok(())
    }
}

struct Sum;

impl Aggregate for Sum {
    type In = Sale;
    type Accumulator = u64;
    type Out = u64;

    fn create(&self) -> u64 {
        0
    }

    fn add(&self, sum: &mut u64, (_, amount): Sale) {
        *sum += amount;
    }

    fn merge(&self, sum: &mut u64, other: &u64) {
        *sum += other;
    }

    fn result(&self, sum: &u64) -> u64 {
        *sum
    }
}

type Job<C> = (Pipeline<C>, Receiver<String>);

fn job<C: Chain<Sale>>(sales: Stream<Sale, C>) -> Job<impl Chain<Infallible, In = C::In>> {
    let (out, outputs) = channel();
    let pipeline = sales
        .key_by(|sale| sale.0)
        .process("running", Running)
        .key_by(|sale| sale.0 % 3)
        .window(Tumbling::of(Duration::from_millis(20)))
        .aggregate("sum", Sum)
        .for_each("out", move |window| Ok(out.send(format!("{window:?}"))?));
    (pipeline, outputs)
}

fn barrier(index: usize) -> Barrier {
    Barrier::new(CheckpointId::new(index as u64 + 1))
}

/// Lets the checkpoint thread go before each element whose index is in `triggers`.
fn under_lock(
    lock: impl Lock,
    restore: Option<Vec<u8>>,
    input: &[Element<Sale>],
    triggers: &[usize],
) -> (Vec<String>, Vec<Checkpoint>) {
    let (pipeline, outputs) = job(Stream::pushed());
    let chain = restore.into_iter().fold(pipeline.driver(), |chain, bytes| chain.restore(bytes));
    let (mut task, mut checkpointer) = LockedTask::start(lock, chain).unwrap();
    let (trigger, triggered) = sync_channel(0);
    let checkpoints = thread::spawn(move || {
        let barriers = triggered.iter().enumerate().map(|(index, ())| barrier(index));
        barriers.map(|barrier| checkpointer.checkpoint(barrier).unwrap()).collect()
    });
    for (index, element) in input.iter().enumerate() {
        if triggers.contains(&index) {
            trigger.send(()).unwrap();
        }
        match *element {
            Element::Record(sale, time) => task.record(sale, time).unwrap(),
            Element::Watermark(time) => task.watermark(time).unwrap(),
            _ => unreachable!("the input has only records and watermarks"),
        }
    }
    drop(trigger);
    let checkpoints = checkpoints.join().unwrap();
    task.finish().unwrap();
    (outputs.try_iter().collect(), checkpoints)
}

/// Takes a snapshot at each of `positions`.
fn under_mailbox(
    restore: Option<Vec<u8>>,
    input: &[Element<Sale>],
    positions: &[usize],
) -> (Vec<String>, Vec<Vec<u8>>) {
    let mut elements = input.to_vec();
    for (index, &position) in positions.iter().enumerate().rev() {
        elements.insert(position, Element::Barrier(barrier(index)));
    }
    let (sender, lane) = postroom::input(elements.len() + 1);
    elements.into_iter().for_each(|element| sender.send_element(element).unwrap());
    sender.end();

    let (pipeline, outputs) = job(Stream::from_inputs([lane], EventTime::given()));
    let (store, snapshots) = channel();
    let pipeline = restore.into_iter().fold(pipeline, Pipeline::restore);
    let pipeline = pipeline.on_snapshot(move |it| Ok(store.send(it.into_bytes())?));
    pipeline.build().unwrap().run().unwrap();
    (outputs.try_iter().collect(), snapshots.try_iter().take(positions.len()).collect())
}

fn compare(lock: impl Lock + Copy, input: &[Element<Sale>], triggers: &[usize]) {
    let (outputs, checkpoints) = under_lock(lock, None, input, triggers);
    let positions: Vec<_> = checkpoints.iter().map(|it| it.position as usize).collect();
    let (expected, snapshots) = under_mailbox(None, input, &positions);
    assert_eq!(outputs, expected);
    assert_eq!(snapshots.len(), checkpoints.len());

    for ((checkpoint, theirs), at) in checkpoints.into_iter().zip(snapshots).zip(positions) {
        let ours = checkpoint.snapshot.into_bytes();
        // With no more input, the final watermark turns every timer and window into output.
        for rest in [&[], &input[at..]] {
            let (restored, _) = under_lock(lock, Some(ours.clone()), rest, &[]);
            let (expected, _) = under_mailbox(Some(theirs.clone()), rest, &[]);
            assert_eq!(restored, expected, "restored at {at} of {}", input.len());
            assert!(rest.is_empty() || outputs.ends_with(&restored), "replayed from {at}");
        }
    }
}

/// Time drifts forwards, and some records are late.
fn input() -> impl Strategy<Value = Vec<Element<Sale>>> {
    let step = (prop::bool::weighted(0.2), 0..8_u8, 1..40_u64, -25..10_i64);
    prop::collection::vec(step, 0..200).prop_map(|steps| {
        let element = |(now, (is_watermark, key, amount, skew))| match is_watermark {
            true => Element::Watermark(Timestamp::from_millis(now - 10)),
            false => Element::Record((key, amount), Some(Timestamp::from_millis(now + skew))),
        };
        (0..).zip(steps).map(element).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn both_designs_give_equal_outputs_and_restored_state(
        input in input(),
        triggers in prop::collection::vec(0..200_usize, 0..6),
    ) {
        compare(StdMutex, &input, &triggers);
        compare(ParkingLot, &input, &triggers);
        compare(FairParkingLot, &input, &triggers);
    }
}
