//! Plays steps to an operator behind a slow sink, with restarts that may come in mid-firing.

use std::cell::Cell;
use std::convert::Infallible;
use std::fmt::Debug;
use std::num::NonZeroU16;
use std::rc::Rc;
use std::time::Duration;

use postroom::host::Driver;
use postroom::{Boxed, Element, ManualClock, Offset, Stream, TaskError};
use postroom_tests::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

pub(crate) type Pushed<T, In> = Stream<T, Boxed<T, In>>;

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    let (cases, rng_seed) = (postroom_tests::effort(cases.div_ceil(8), cases), RngSeed::Fixed(1));
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub(crate) fn offset(millis: i64) -> Offset {
    (if millis < 0 { Offset::before } else { Offset::after })(ms(millis.unsigned_abs()))
}

/// The nearest time that there is.
pub(crate) fn clamp(millis: i128) -> i64 {
    millis.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Step {
    /// `id` is unique.
    Record { key: u8, id: usize, time: i64 },
    /// The watermark or the clock rises to this.
    Time(i64),
}

/// What gets in the way of a step.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Upset {
    /// The sink takes this many records, and then one at a time.
    room: usize,
    /// A snapshot is taken as soon as the sink is full, and the run goes on from it.
    restart: bool,
    /// After that restart, it has no memory for state.
    spills: bool,
}

/// Starts near the epoch, or near either end of time.
pub(crate) fn any_start() -> impl Strategy<Value = i64> {
    prop_oneof![4 => -30..0_i64, 1 => Just(i64::MIN), 1 => Just(i64::MAX - 70)]
}

/// Records on both sides of a rising time, which at last leaves all of them far behind.
pub(crate) fn steps(start: i64) -> impl Strategy<Value = Vec<(Step, Upset)>> {
    let upset = (1..5_usize, prop::bool::weighted(0.2));
    let rise = prop_oneof![12 => Just(0), 5 => 1..8_i64, 1 => 8..40_i64];
    vec((rise, 0..3_u8, -20..25_i64, upset), 0..50).prop_map(move |draws| to_steps(start, draws))
}

/// Like [`steps`], with a record in most milliseconds, so that a long window has very many panes.
pub(crate) fn dense_steps(start: i64) -> impl Strategy<Value = Vec<(Step, Upset)>> {
    let upset = (1..5_usize, prop::bool::weighted(0.02));
    let rise = prop_oneof![120 => Just(0), 50 => 1..3_i64, 1 => 8..40_i64];
    let lead = prop_oneof![20 => 1..4_i64, 1 => -40..25_i64];
    vec((rise, Just(0), lead, upset), 100..250).prop_map(move |draws| to_steps(start, draws))
}

/// Each draw has a rise of time or else 0, and a record's key, lead and upset.
fn to_steps(start: i64, mut draws: Vec<(i64, u8, i64, (usize, bool))>) -> Vec<(Step, Upset)> {
    draws.push((1000, 0, 0, (2, true)));
    let mut now = start;
    let step = |(id, (rise, key, lead, (room, restart)))| {
        now = now.saturating_add(rise);
        let record = Step::Record { key, id, time: now.saturating_add(lead) };
        (
            if rise > 0 { Step::Time(now) } else { record },
            Upset { room, restart, spills: room % 2 == 0 },
        )
    };
    draws.into_iter().enumerate().map(step).collect()
}

type Sunk<In> = Driver<Infallible, Boxed<Infallible, In>>;
type Build<In, Out> = Box<dyn Fn(Pushed<In, In>) -> Pushed<Out, In>>;

pub(crate) struct Run<In: 'static, Out: 'static> {
    build: Build<In, Out>,
    clock: ManualClock,
    sink: Collect<Out>,
    driver: Sunk<In>,
    /// How many records the operator has emitted since the sink last made room.
    emitted: Rc<Cell<usize>>,
    snapshots: u64,
}

impl<In, Out: Debug + Ord> Run<In, Out> {
    pub(crate) fn new(build: impl Fn(Pushed<In, In>) -> Pushed<Out, In> + 'static) -> Self {
        let (clock, sink, emitted) =
            (ManualClock::new(), Collect::default(), Rc::<Cell<_>>::default());
        let counter = Rc::clone(&emitted);
        let build: Build<In, Out> = Box::new(move |records| {
            let emitted = Rc::clone(&counter);
            build(records).inspect(move |_| emitted.set(emitted.get() + 1)).boxed()
        });
        let driver = Self::open(&build, &clock, &sink, None, false).unwrap();
        Self { build, clock, sink, driver, emitted, snapshots: 0 }
    }

    fn open(
        build: &Build<In, Out>,
        clock: &ManualClock,
        sink: &Collect<Out>,
        snapshot: Option<Vec<u8>>,
        spills: bool,
    ) -> Result<Sunk<In>, TaskError> {
        let stream = build(Stream::pushed().boxed());
        let driver = stream.process("out", sink.clone()).boxed().driver();
        let driver = driver.clock(clock.clock()).key_groups(NonZeroU16::new(2).unwrap());
        let driver = if spills { driver.state_memory(0) } else { driver };
        snapshot.into_iter().fold(driver, |driver, bytes| driver.restore(bytes)).open()
    }

    pub(crate) fn push(&mut self, element: Element<In>, upset: Upset) -> Vec<(i64, Out)> {
        self.with_room(upset.room, |driver| driver.push(element));
        self.settle(upset)
    }

    pub(crate) fn set_clock(&mut self, time: i64, upset: Upset) -> Vec<(i64, Out)> {
        self.clock.advance(ms((time - self.clock.now().as_millis()) as u64));
        self.with_room(upset.room, Driver::poll);
        self.settle(upset)
    }

    /// Returns the step's records, with their timestamps and in order of both.
    fn settle(&mut self, upset: Upset) -> Vec<(i64, Out)> {
        let mut outputs = Vec::new();
        if upset.restart {
            let snapshot = Some(self.snapshot());
            // What came after the barrier will come again.
            let before = |output: &Element<Out>| !matches!(output, Element::Barrier(_));
            outputs.extend(self.sink.log.take().into_iter().take_while(before));
            self.driver =
                Self::open(&self.build, &self.clock, &self.sink, snapshot, upset.spills).unwrap();
        }
        while {
            self.with_room(1, Driver::poll);
            !self.driver.is_ready() || self.driver.until_next_timer() == Some(Duration::ZERO)
        } {}
        outputs.extend(self.sink.log.take());
        outputs.pop_if(|last| matches!(last, Element::Watermark(_)));
        let stamped = |output| match output {
            Element::Record(record, Some(time)) => (time.as_millis(), record),
            other => panic!("{other:?} has no timestamp, or has overtaken a record"),
        };
        let mut records: Vec<_> = outputs.into_iter().map(stamped).collect();
        assert!(records.is_sorted_by_key(|(time, _)| *time), "{records:?}");
        records.sort();
        records
    }

    fn with_room(
        &mut self,
        room: usize,
        work: impl FnOnce(&mut Sunk<In>) -> Result<(), TaskError>,
    ) {
        self.sink.gate.allow(room);
        self.emitted.set(0);
        work(&mut self.driver).unwrap();
        assert!(self.emitted.get() <= room, "it did not pause for room");
    }

    fn snapshot(&mut self) -> Vec<u8> {
        self.snapshots += 1;
        self.driver.push(barrier(self.snapshots)).unwrap();
        loop {
            match self.driver.poll_snapshot().unwrap() {
                Some(snapshot) => return snapshot.into_bytes(),
                None => self.with_room(1, Driver::poll),
            }
        }
    }

    /// Whether a snapshot has any value or timer of a key.
    pub(crate) fn has_state(&mut self) -> bool {
        // The body of the manifest follows a header of 20 bytes.
        let manifest: Value = rmp_serde::from_slice(&self.snapshot()[20..]).unwrap();
        self.sink.log.take();
        let all = |list: &Value| list.as_array().unwrap().clone();
        let mut states = all(&manifest["operators"]).into_iter().flat_map(|it| all(&it["states"]));
        states.any(|state| state["keys"].as_u64().is_some_and(|keys| keys > 0))
    }

    pub(crate) fn late_records(&self) -> u64 {
        self.driver.late_records()
    }
}
