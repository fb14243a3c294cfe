//! Holds state and timers equal to a plain model's, through evictions, checkpoints and crashes.
//!
//! The operator checks each access against the model, and a restore puts back the model as it was at
//! that barrier. So the steps may interleave with sweeps and merges in any way.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::num::NonZeroU16;
use std::rc::Rc;
use std::time::Duration;

use postroom::inspect::Inspector;
use postroom::{
    BoxError, CheckpointId, CheckpointName, Checkpoints, Context, Element, EventTime, InputSender,
    Key, KeyState, KeyedOperator, MemoryStore, RestoreContext, SnapshotContext, StateMap, Stream,
    Timer,
};
use postroom_tests::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Debug, Clone, Copy)]
enum Command {
    /// Sets a run of elements.
    Put(u16, u16),
    Remove(u16, u16),
    Clear,
    /// Trades its map for one that the operator keeps aside.
    Swap,
    SetTimer(i64),
    CancelTimer(i64),
}

#[derive(Debug, Clone, Copy)]
enum Step {
    /// For each of a run of keys.
    Do(u16, u16, Command),
    Watermark(i64),
    /// It is asked for and given this many turns, so that later steps run beside it.
    Checkpoint(usize),
    Savepoint,
    /// The last checkpoint is restored with this budget.
    Crash(Option<usize>),
    /// Long enough for a sparse table to shrink.
    Wait,
}

type Elements = BTreeMap<u16, u32>;

#[derive(Debug, Clone, Default, PartialEq)]
struct Model {
    values: BTreeMap<u16, Elements>,
    /// By time and then by when they were set.
    timers: BTreeMap<(i64, u32), u16>,
    commands: u32,
}

#[derive(Default)]
struct Models {
    now: Model,
    at_barrier: BTreeMap<CheckpointId, Model>,
}

trait Numbered: Key + Ord + Send {
    fn of(number: u16) -> Self;
    fn number(&self) -> u16;
}

impl Numbered for u16 {
    fn of(number: u16) -> Self {
        number
    }

    fn number(&self) -> u16 {
        *self
    }
}

/// Keys that are not plain lie otherwise on the disk.
impl Numbered for [u8; 2] {
    fn of(number: u16) -> Self {
        number.to_le_bytes()
    }

    fn number(&self) -> u16 {
        u16::from_le_bytes(*self)
    }
}

type Map = StateMap<u16, u32>;

fn plain(map: &Map) -> Elements {
    map.iter().map(|(key, value)| (*key, *value)).collect()
}

struct Checker<K> {
    models: Rc<RefCell<Models>>,
    aside: Option<(K, Map)>,
}

impl<K: Numbered> KeyedOperator for Checker<K> {
    type Key = K;
    type In = (K, Command);
    type Out = Infallible;
    type State = Map;

    fn on_record(
        &mut self,
        (key, command): Self::In,
        state: &mut KeyState<'_, K, Map>,
        cx: &mut Context<'_, Infallible>,
    ) -> Result<(), BoxError> {
        let (Model { values, timers, commands }, number) =
            (&mut self.models.borrow_mut().now, key.number());
        assert_eq!(state.get().map(plain).as_ref(), values.get(&number), "of key {number}");
        *commands += 1;
        let due = |after| cx.watermark().as_millis().max(0) + after;
        match command {
            Command::Put(from, count) => {
                let elements = (from..from + count).map(|element| (element, *commands));
                state.or_default().extend(elements.clone());
                values.entry(number).or_default().extend(elements);
            }
            Command::Remove(from, count) => {
                state.or_default().remove_range(from..from + count);
                values
                    .entry(number)
                    .or_default()
                    .retain(|it, _| !(from..from + count).contains(it));
            }
            Command::Clear => drop((state.clear(), values.remove(&number))),
            Command::Swap => {
                let other = self.aside.take().map(|(_, map)| map).unwrap_or_default();
                values.insert(number, plain(&other));
                self.aside = state.set(other).map(|map| (key, map));
            }
            Command::SetTimer(after) => {
                state.set_timer(Timer::event(at(due(after))));
                if !timers
                    .range((due(after), 0)..(due(after) + 1, 0))
                    .any(|(_, key)| *key == number)
                {
                    timers.insert((due(after), *commands), number);
                }
            }
            Command::CancelTimer(after) => {
                state.cancel_timer(Timer::event(at(due(after))));
                timers
                    .extract_if((due(after), 0)..(due(after) + 1, 0), |_, key| *key == number)
                    .count();
            }
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        state: &mut KeyState<'_, K, Map>,
        _: &mut Context<'_, Infallible>,
    ) -> Result<(), BoxError> {
        let (Model { values, timers, .. }, number) =
            (&mut self.models.borrow_mut().now, state.key().number());
        let first = timers.pop_first().map(|((time, _), key)| (time, key));
        assert_eq!(Some((timer.time().as_millis(), number)), first);
        assert_eq!(state.clear().as_ref().map(plain), values.remove(&number));
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        let Models { now, at_barrier } = &mut *self.models.borrow_mut();
        at_barrier.insert(cx.id(), now.clone());
        Ok(())
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let Models { now, at_barrier } = &mut *self.models.borrow_mut();
        now.clone_from(&at_barrier[&cx.id()]);
        Ok(())
    }
}

struct Run<K> {
    store: MemoryStore,
    models: Rc<RefCell<Models>>,
    rig: Rig,
    commands: InputSender<(K, Command)>,
}

impl<K: Numbered> Run<K> {
    fn start(store: MemoryStore, models: Rc<RefCell<Models>>, memory: Option<usize>) -> Self {
        models.borrow_mut().now = Model::default();
        let (commands, input) = postroom::input::<(K, Command)>(1 << 16);
        let pipeline = Stream::from_inputs([input], EventTime::given())
            .key_by_ref(|(key, _)| key)
            .process("checker", Checker { models: Rc::clone(&models), aside: None })
            .for_each("out", |_| Ok(()))
            .key_groups(NonZeroU16::new(3).unwrap());
        let pipeline = memory.into_iter().fold(pipeline, |it, bytes| it.state_memory(bytes));
        let checkpoints = Checkpoints::in_store(store.clone()).every(Duration::MAX).retain(2);
        Self {
            store,
            models,
            rig: Setup::default().checkpoints(checkpoints).pipeline(pipeline),
            commands,
        }
    }

    /// Compares each checkpoint and savepoint with the model at its barrier. No task may be running.
    fn check_store(store: &MemoryStore, models: &Models) {
        let inspector = Inspector::in_store(store.clone());
        for name in inspector.list().unwrap() {
            let saved = inspector.open(&name).unwrap();
            saved.verify().unwrap();
            let (state, mut found) =
                (saved.operator("checker").unwrap().keyed_state().unwrap(), Model::default());
            let (mut timers, mut keys) = (Vec::new(), 0);
            for entry in state.entries::<K, Map>().unwrap().map(Result::unwrap) {
                let number = entry.key().number();
                found.values.extend(entry.value().map(|map| (number, plain(map))));
                timers
                    .extend(entry.timers().iter().map(|timer| (timer.time().as_millis(), number)));
                keys += 1;
            }
            let expected = &models.at_barrier[&saved.id()];
            let mut all =
                Vec::from_iter(expected.timers.iter().map(|((time, _), key)| (*time, *key)));
            (_, _) = (all.sort_unstable(), timers.sort_unstable());
            assert!(found.values == expected.values && timers == all, "{name} differs");
            assert_eq!(state.keys(), keys, "in {name}");
            if let CheckpointName::Savepoint(name) = name {
                let files = [".manifest", ".data"].map(|end| format!("savepoint-{name}{end}"));
                files.iter().for_each(|file| {
                    postroom::CheckpointStore::delete(&mut store.clone(), file).unwrap()
                });
            }
        }
    }

    fn stop(self) -> (MemoryStore, Rc<RefCell<Models>>) {
        drop(self.rig);
        Self::check_store(&self.store, &self.models.borrow());
        (self.store, self.models)
    }
}

fn check<K: Numbered>(memory: Option<usize>, steps: Vec<Step>) {
    let (mut run, mut watermark) = (Run::<K>::start(MemoryStore::new(), Rc::default(), memory), 0);
    let mut pending = None;
    for (index, step) in steps.into_iter().enumerate() {
        match step {
            Step::Do(from, count, command) => {
                (from..from + count)
                    .for_each(|key| assert!(run.commands.try_send((K::of(key), command)).is_ok()));
                run.rig.step().unwrap();
            }
            Step::Watermark(rise) => {
                watermark += rise;
                assert!(run.commands.try_send_element(Element::Watermark(at(watermark))).is_ok());
                run.rig.step().unwrap();
            }
            Step::Checkpoint(turns) => {
                let last = pending.replace(run.rig.handle.checkpoint());
                last.into_iter().for_each(|last| _ = run.rig.wait(last).unwrap());
                let barriers = run.models.borrow().at_barrier.len();
                let asked = pending.as_ref().unwrap();
                run.rig
                    .until(|_| asked.is_ready() || run.models.borrow().at_barrier.len() > barriers);
                (0..turns).for_each(|_| _ = run.rig.step().unwrap());
            }
            Step::Savepoint => {
                _ = run.rig.wait(run.rig.handle.savepoint(&index.to_string())).unwrap()
            }
            Step::Wait => run.rig.run().clock.advance(Duration::from_secs(11)),
            Step::Crash(memory) => {
                let (store, models) = run.stop();
                (run, pending) = (Run::start(store, models, memory), None);
            }
        }
    }
    run.rig.checkpoint().unwrap();
    run.rig.handle.finish();
    run.rig.end().unwrap();
    assert!(run.stop().1.borrow().now.timers.is_empty());
}

fn budget() -> impl Strategy<Value = Option<usize>> {
    prop::option::weighted(0.7, (0..17).prop_map(|bits| 1_usize << bits))
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let small = prop_oneof![
        5 => (0..6_u16, 1..4_u16).prop_map(|(from, count)| Command::Put(from, count)),
        1 => Just(Command::Clear),
        3 => (1..8_i64).prop_map(Command::SetTimer),
        1 => (1..8_i64).prop_map(Command::CancelTimer),
    ];
    let large = prop_oneof![
        2 => (0..900_u16, 100..900_u16).prop_map(|(from, count)| Command::Put(from, count)),
        6 => (0..900_u16, 1..9_u16).prop_map(|(from, count)| Command::Put(from, count)),
        3 => (0..900_u16, 1..200_u16).prop_map(|(from, count)| Command::Remove(from, count)),
        1 => Just(Command::Swap),
    ];
    let step = prop_oneof![
        30 => (0..200_u16, 1..40_u16, small).prop_map(|(from, count, it)| Step::Do(from, count, it)),
        20 => (0..4_u16, large).prop_map(|(key, command)| Step::Do(key, 1, command)),
        4 => (1..3_i64).prop_map(Step::Watermark),
        20 => (0..3_usize).prop_map(Step::Checkpoint),
        2 => Just(Step::Savepoint),
        2 => budget().prop_map(Step::Crash),
    ];
    prop::collection::vec(step, 40..160)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: effort(3, 40),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn memory_disk_and_checkpoints_equal_the_model(memory in budget(), is_plain: bool, steps in steps()) {
        if is_plain { check::<u16>(memory, steps) } else { check::<[u8; 2]>(memory, steps) }
    }
}

#[test]
fn a_table_that_shrinks_keeps_its_values_timers_and_changes() {
    let (put, high) = (Command::Put(0, 2), |command| Step::Do(5600, 400, command));
    for memory in [None, Some(1 << 30)] {
        let fill = [
            Step::Do(0, 6000, put),
            high(Command::SetTimer(3)),
            Step::Do(5999, 1, Command::Put(0, 900)),
        ];
        let empty = [
            Step::Wait,
            Step::Checkpoint(0),
            Step::Do(0, 5000, Command::Clear),
            Step::Wait,
            Step::Checkpoint(0),
        ];
        let change = [
            Step::Checkpoint(0),
            Step::Do(5900, 100, put),
            Step::Savepoint,
            Step::Wait,
            Step::Wait,
            Step::Wait,
        ];
        let go_on = [
            Step::Do(5700, 50, Command::Clear),
            Step::Do(0, 20, put),
            Step::Checkpoint(0),
            Step::Checkpoint(0),
        ];
        let steps = [&fill[..], &empty, &change, &go_on, &[Step::Savepoint, Step::Watermark(5)]];
        check::<u16>(memory, steps.concat());
    }
}
