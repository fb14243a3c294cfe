use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::checkpoint::format::{Base, Manifest, OperatorState, Progress, SnapshotWriter};
use crate::checkpoint::{CheckpointId, RestorePoint};
use crate::state::{EntryDecoder, Itself, SavedEntries, SnapshotContext, State};

const KEY_GROUPS: u16 = 3;

#[derive(Debug, Clone)]
enum Step {
    Set(u8, u32),
    Clear(u8),
    SetTimer(u8, Timer),
    DeleteTimer(u8, Timer),
    /// Gives the key's value an expiry.
    Renew(u8, Timestamp),
    /// Fires one timer, whose callback clears the value.
    Fire(TimeDomain),
    DropExpired,
    /// Ignored during a snapshot.
    Barrier,
    Sweep {
        advance: bool,
    },
    Abort,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    // A few keys are busy, and the rest make the index split.
    let key = prop_oneof![0..6u8, 0..120u8];
    let domain = prop_oneof![Just(TimeDomain::Event), Just(TimeDomain::Processing)];
    let time = (0..3i64).prop_map(Timestamp::from_millis);
    let timer =
        prop_oneof![time.clone().prop_map(Timer::event), time.clone().prop_map(Timer::processing)];
    let timer = (timer, 0..2u64).prop_map(|(timer, tag)| timer.tagged(tag));
    let step = prop_oneof![
        24 => (key.clone(), any::<u32>()).prop_map(|(key, value)| Step::Set(key, value)),
        12 => key.clone().prop_map(Step::Clear),
        10 => (key.clone(), timer.clone()).prop_map(|(key, timer)| Step::SetTimer(key, timer)),
        6 => (key.clone(), timer).prop_map(|(key, timer)| Step::DeleteTimer(key, timer)),
        6 => (key, time).prop_map(|(key, time)| Step::Renew(key, time)),
        6 => domain.prop_map(Step::Fire),
        2 => Just(Step::DropExpired),
        6 => Just(Step::Barrier),
        20 => prop::bool::weighted(0.8).prop_map(|advance| Step::Sweep { advance }),
        1 => Just(Step::Abort),
    ];
    prop::collection::vec(step, 0..600)
}

/// All that a key has.
#[derive(Debug, Clone, Default, PartialEq)]
struct Held {
    value: Option<u32>,
    timers: BTreeSet<Timer>,
    expiry: Option<Timestamp>,
}

type Model = BTreeMap<u8, Held>;

/// A table, and a plain map that is changed in step with it.
struct Pair {
    table: Table<u8, (), u32>,
    model: Model,
    /// The snapshot under way, and the model at its barrier.
    snapshot: Option<(SnapshotWriter, Model)>,
}

impl Pair {
    fn run(&mut self, step: Step) {
        match step {
            Step::Set(key, value) => self.access(key, |state, held| {
                state.set(value);
                held.value = Some(value);
            }),
            Step::Clear(key) => self.access(key, clear),
            Step::SetTimer(key, timer) => self.access(key, |state, held| {
                state.set_timer(timer);
                held.timers.insert(timer);
            }),
            Step::DeleteTimer(key, timer) => self.access(key, |state, held| {
                state.cancel_timer(timer);
                held.timers.remove(&timer);
            }),
            Step::Renew(key, now) => self.access(key, |state, held| {
                state.timers.set_expiry(state.slot, state.get().map(|_| now));
                held.expiry = held.value.and(Some(now));
            }),
            Step::Fire(domain) => self.fire(domain),
            Step::DropExpired => self.drop_expired(Timestamp::from_millis(1)),
            Step::Barrier => self.barrier(),
            Step::Sweep { advance } => self.sweep(advance),
            Step::Abort => {
                self.table.abort_snapshot();
                self.snapshot = None;
            }
        }
    }

    fn access(&mut self, key: u8, change: impl FnOnce(&mut KeyState<'_, u8, u32>, &mut Held)) {
        let held = self.model.entry(key).or_default();
        self.table.access(key, &Itself, (), |_, state| change(state, held));
    }

    fn fire(&mut self, domain: TimeDomain) {
        let Some(due) = self.table.content.timers.next_due(domain, Timestamp::MAX) else { return };
        self.table.fire(due, |timer, (), state| {
            let held = self.model.entry(*state.key()).or_default();
            assert!(held.timers.remove(&timer), "{timer:?} fired, but was not set");
            clear(state, held);
        });
    }

    fn drop_expired(&mut self, limit: Timestamp) {
        while let Poll::Ready(Some(slot)) = self.table.poll_expired(limit) {
            self.table.drop_expired(slot, limit);
        }
        for held in self.model.values_mut() {
            if held.expiry.take_if(|expiry| *expiry <= limit).is_some() {
                held.value = None;
            }
        }
    }

    fn barrier(&mut self) {
        if self.snapshot.is_none() {
            let mut writer = empty_snapshot();
            self.table.begin_snapshot(&mut SnapshotContext::new(&mut writer, 0)).unwrap();
            self.model.retain(|_, held| *held != Held::default());
            self.snapshot = Some((writer, self.model.clone()));
        }
    }

    /// Checks the snapshot if this finishes it.
    fn sweep(&mut self, advance: bool) {
        let Some((mut writer, copy)) = self.snapshot.take() else { return };
        match self.table.sweep(4 * u32::from(advance), &mut SnapshotContext::new(&mut writer, 0)) {
            Poll::Pending => self.snapshot = Some((writer, copy)),
            Poll::Ready(swept) => {
                swept.unwrap();
                assert_eq!(read(writer), copy);
            }
        }
    }

    fn finish_snapshot(&mut self) {
        while self.snapshot.is_some() {
            self.sweep(true);
        }
    }
}

fn clear(state: &mut KeyState<'_, u8, u32>, held: &mut Held) {
    state.clear();
    state.timers.set_expiry(state.slot, None);
    (held.value, held.expiry) = (None, None);
}

fn empty_snapshot() -> SnapshotWriter {
    let (name, progress) = (String::new(), Progress::default());
    let (share, floors, idle, states) = Default::default();
    let mut manifest = Manifest::new(CheckpointId::new(1), Timestamp::MIN, KEY_GROUPS);
    manifest.operators.push(OperatorState { name, share, progress, floors, idle, states });
    SnapshotWriter::new(manifest, Base::Never)
}

fn read(writer: SnapshotWriter) -> Model {
    let bytes = writer.into_snapshot().into_bytes();
    let RestorePoint { manifest, reader, .. } = RestorePoint::from_snapshot(bytes).unwrap();
    let saved = &manifest.operators[0].states[0];
    let (mut decoder, mut model) =
        (EntryDecoder::new(saved, &u32::schema()).unwrap(), Model::new());
    let mut entries = SavedEntries::new(&reader, saved, KEY_GROUPS, |_| true);
    let mut add = |entry: crate::checkpoint::format::Entry<'_>| {
        let (key, value) = decoder.decode(&entry).unwrap();
        let mut held = Held { value, ..Held::default() };
        for stored in entry.timers.iter() {
            match Timer::from_stored(*stored) {
                Some(timer) => _ = held.timers.insert(timer),
                None => held.expiry = Some(Timestamp::from_millis(stored.time)),
            }
        }
        assert_eq!(model.insert(key, held), None, "key {key} was saved twice");
        Ok(())
    };
    while entries.next_block(&mut add).transpose().unwrap().is_some() {}
    model
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_snapshot_equals_a_copy_made_at_its_barrier(steps in steps()) {
        let table = Table::new(u32::schema());
        let mut pair = Pair { table, model: Model::new(), snapshot: None };
        steps.into_iter().for_each(|step| pair.run(step));
        pair.finish_snapshot();
        // Shows that the snapshots left the table itself as it should be.
        pair.barrier();
        pair.finish_snapshot();
    }
}
