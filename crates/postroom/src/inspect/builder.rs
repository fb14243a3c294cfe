//! Makes a savepoint from keys and values.

use std::convert::Infallible;
use std::num::NonZeroU16;
use std::path::Path;

use postroom_mailbox::{BoxError, Clock, Timestamp};

use super::draft::{self, Draft};
use super::reader::Reader;
use super::table_writer::TableWriter;
use super::{InspectError, SavedCheckpoint, read_back};
use crate::checkpoint::format::{Entry, Manifest, OperatorState, Progress, StateInfo};
use crate::checkpoint::{CheckpointId, CheckpointStore, Share};
use crate::state::{EntryEncoder, Key, KeyRouter, Namespace, Schema, State};

/// Makes a savepoint from a dump of keys and values, for a task or job to
/// [start from](crate::RestoreFrom::Named) with any number of tasks.
///
/// The dump is read when the savepoint is saved, and need not fit in memory or be in any order.
/// Sources, and the operators that are not named, start empty. A value's
/// [time to live](crate::KeyedOperator::time_to_live) starts when it is restored.
///
/// ```
/// use postroom::inspect::SavepointBuilder;
/// use postroom::{Checkpoints, MemoryStore, RestoreFrom};
///
/// let (store, dump) = (MemoryStore::new(), "ann,120\nbob,45");
/// let balances = dump.lines().map(|line| {
///     let (name, cents) = line.split_once(',').ok_or("a line has no comma")?;
///     Ok::<_, postroom::BoxError>((name.to_owned(), cents.parse::<u64>()?))
/// });
/// let savepoint = SavepointBuilder::new()
///     .try_keyed("balance", balances)
///     .keyed("visits", [(7_u32, 1_u64), (8, 3)])
///     .save_in_store(store.clone(), "imported")?;
/// assert_eq!(savepoint.operator("balance")?.keys(), 2);
///
/// let start = RestoreFrom::Named(savepoint.name().clone());
/// let checkpoints = Checkpoints::in_store(store).restore(start);
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("SavepointBuilder({:?})", Vec::from_iter(self.dumps.iter().map(|(name, _)| name)))]
#[must_use = "nothing is written until it is saved"]
pub struct SavepointBuilder<'a> {
    key_groups: u16,
    clock: Clock,
    /// Each with its operator's name.
    dumps: Vec<(String, Box<dyn Dump + 'a>)>,
}

impl Default for SavepointBuilder<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> SavepointBuilder<'a> {
    /// One with no state yet.
    pub fn new() -> Self {
        let key_groups = KeyRouter::default().groups();
        Self { key_groups, clock: Clock::system(), dumps: Vec::new() }
    }

    /// The [key groups](crate::Pipeline::key_groups) of the job, if it sets them.
    pub fn key_groups(self, groups: NonZeroU16) -> Self {
        Self { key_groups: groups.get(), ..self }
    }

    /// The [clock](crate::Pipeline::clock) of the job, if it sets one. The savepoint takes its
    /// [time](SavedCheckpoint::time) from it, and a restored clock starts no earlier.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Gives the [keyed operator](crate::KeyedOperator) of this name a value for each key. The types
    /// must be its `Key` and `State`.
    pub fn keyed<K: Key, V: State>(
        self,
        operator: &str,
        entries: impl IntoIterator<Item = (K, V), IntoIter: 'a>,
    ) -> Self {
        self.keyed_with(operator, V::schema(), entries)
    }

    /// Like [`keyed`](Self::keyed), with a version or codec other than the default.
    pub fn keyed_with<K: Key, V: 'static>(
        self,
        operator: &str,
        schema: Schema<V>,
        entries: impl IntoIterator<Item = (K, V), IntoIter: 'a>,
    ) -> Self {
        self.try_keyed_with(operator, schema, entries.into_iter().map(Ok::<_, Infallible>))
    }

    /// Like [`keyed`](Self::keyed), for a dump whose reading may fail. Then no savepoint is made.
    pub fn try_keyed<K: Key, V: State, E: Into<BoxError>>(
        self,
        operator: &str,
        entries: impl IntoIterator<Item = Result<(K, V), E>, IntoIter: 'a>,
    ) -> Self {
        self.try_keyed_with(operator, V::schema(), entries)
    }

    /// Like [`try_keyed`](Self::try_keyed), with a version or codec other than the default.
    pub fn try_keyed_with<K: Key, V: 'static, E: Into<BoxError>>(
        mut self,
        operator: &str,
        schema: Schema<V>,
        entries: impl IntoIterator<Item = Result<(K, V), E>, IntoIter: 'a>,
    ) -> Self {
        let (entries, encoder) = (entries.into_iter(), EntryEncoder::new(schema));
        self.dumps.push((operator.to_owned(), Box::new(Typed { entries, encoder, key_bytes: 0 })));
        self
    }

    /// Writes the savepoint to a folder, which is made if it is missing.
    ///
    /// # Errors
    /// As [`save_in_store`](Self::save_in_store).
    pub fn save_in_dir(
        self,
        dir: impl AsRef<Path>,
        name: &str,
    ) -> Result<SavedCheckpoint, InspectError> {
        draft::in_dir(dir.as_ref(), |store| self.save_in_store(store, name))
    }

    /// Writes the savepoint to any store, under a [name](crate::Handle::savepoint) that nobody else
    /// is writing. It is read back before it is published.
    ///
    /// # Errors
    /// If the name is taken or not allowed, a key or an operator is given twice, a key or value
    /// cannot be stored, or a dump or the store fails. What was written is removed.
    pub fn save_in_store(
        mut self,
        store: impl CheckpointStore,
        name: &str,
    ) -> Result<SavedCheckpoint, InspectError> {
        InspectError::check_named_once(self.dumps.iter().map(|(name, _)| name))?;
        let empty = Manifest::new(CheckpointId::new(0), Timestamp::MIN, self.key_groups);
        let mut draft = Draft::begin(store, name, empty, &self.clock)?;
        for (operator, dump) in &mut self.dumps {
            let saved = OperatorState {
                name: operator.clone(),
                share: Share::WHOLE,
                progress: Progress::default(),
                floors: Vec::new(),
                idle: None,
                states: vec![dump.write(operator, &mut draft)?],
            };
            // A manifest lists its operators from last to first.
            draft.manifest().operators.insert(0, saved);
        }
        draft.publish(|written| {
            let mut dumps = self.dumps.iter().zip(written.manifest.operators.iter().rev());
            dumps.try_for_each(|((_, dump), operator)| dump.check(written, operator))
        })
    }
}

/// One operator's keys and values, with their types hidden.
trait Dump {
    fn write(&mut self, operator: &str, draft: &mut Draft) -> Result<StateInfo, InspectError>;

    fn check(&self, written: &Reader, operator: &OperatorState) -> Result<(), InspectError>;
}

struct Typed<I, K, V> {
    entries: I,
    encoder: EntryEncoder<K, V>,
    key_bytes: u64,
}

impl<I, K: Key, V: 'static, E: Into<BoxError>> Dump for Typed<I, K, V>
where
    I: Iterator<Item = Result<(K, V), E>>,
{
    fn write(&mut self, operator: &str, draft: &mut Draft) -> Result<StateInfo, InspectError> {
        let Self { entries, encoder, key_bytes } = self;
        let mut table = TableWriter::new(draft, encoder.describe(<()>::STATE_NAME, <()>::KIND));
        let failed = |problem| InspectError::unwritable(operator, <()>::STATE_NAME, problem);
        for entry in entries {
            let (key, mut value) = entry.map_err(|cause| InspectError::refused(operator, cause))?;
            encoder.forget_expiries(&mut value);
            let key = encoder.key(&key).map_err(failed)?;
            let value = encoder.value(&value).map_err(failed)?;
            *key_bytes += key.len() as u64;
            let (window, timers, element) = Default::default();
            table.add(&Entry { key: &key, window, value: Some(&value), timers, element })?;
        }
        table.finish()
    }

    fn check(&self, written: &Reader, operator: &OperatorState) -> Result<(), InspectError> {
        let check = |it| read_back::check(written, (operator, it), &self.encoder, self.key_bytes);
        operator.states.iter().try_for_each(check)
    }
}
