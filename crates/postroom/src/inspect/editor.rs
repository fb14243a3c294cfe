//! Makes a savepoint from another, with some values changed.

use std::path::Path;
use std::time::Duration;

use postroom_mailbox::{BoxError, Clock, Timestamp};

use super::draft::{self, Draft};
use super::reader::Reader;
use super::rewrite::{Rewrite, Rewriter};
use super::{InspectError, SavedCheckpoint, SavedEntry, StateKind};
use crate::checkpoint::CheckpointStore;
use crate::checkpoint::format::{Block, Manifest, first_batch};
use crate::state::{Key, Problem, Schema, State};

/// The state in which an operator saves its time to live, in milliseconds.
const TIME_TO_LIVE: &str = "postroom.time-to-live";

/// Makes a savepoint from a checkpoint or another savepoint, with some values changed or dropped.
///
/// All else is kept: timers, expiries, watermarks, the positions of sources, and every other state.
/// The original is only read, a block at a time. The result needs none of its files, so with no
/// change this turns a checkpoint into a savepoint that can be copied elsewhere.
///
/// ```
/// use postroom::inspect::{SavedEntry, SavepointEditor};
/// # use postroom::inspect::SavepointBuilder;
/// # let store = postroom::MemoryStore::new();
/// # let balances = [("ann".to_owned(), -5_i64), ("test".to_owned(), 9)];
/// # let original = SavepointBuilder::new().keyed("balance", balances).save_in_store(store.clone(), "a")?;
///
/// let mended = SavepointEditor::new(&original)
///     .change("balance", |entry: &mut SavedEntry<String, i64>| {
///         if entry.key() == "test" {
///             entry.clear_value();
///         } else if entry.value().is_some_and(|cents| *cents < 0) {
///             entry.set_value(0);
///         }
///         Ok(())
///     })
///     .save_in_store(store, "mended")?;
/// assert_eq!(mended.operator("balance")?.keys(), 1);
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("SavepointEditor({:?})", self.original.name())]
#[must_use = "nothing is written until it is saved"]
pub struct SavepointEditor<'a> {
    original: &'a SavedCheckpoint,
    clock: Clock,
    /// Each with its operator's name.
    changes: Vec<(String, Box<dyn Rewrite + 'a>)>,
}

impl<'a> SavepointEditor<'a> {
    /// One that changes nothing yet.
    pub fn new(original: &'a SavedCheckpoint) -> Self {
        Self { original, clock: Clock::system(), changes: Vec::new() }
    }

    /// The [clock](crate::Pipeline::clock) of the job, if it sets one. The savepoint takes its
    /// [time](SavedCheckpoint::time) from it, unless the original's is later, and a restored clock
    /// starts no earlier.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Hands `change` each of an operator's [entries](super::SavedState::entries) that has a value,
    /// and saves the value that it leaves there. After an error no savepoint is made.
    ///
    /// A value keeps its expiry. An element that is inserted into a [collection](crate::StateMap), or
    /// borrowed to be changed there, starts its time to live at the savepoint's time.
    pub fn change<K: Key, V: State>(
        self,
        operator: &str,
        change: impl FnMut(&mut SavedEntry<K, V>) -> Result<(), BoxError> + 'a,
    ) -> Self {
        self.change_with(operator, V::schema(), change)
    }

    /// Like [`change`](Self::change), with a version, migration or codec other than the default.
    /// Values that are migrated are saved in their new version.
    pub fn change_with<K: Key, V: 'static>(
        mut self,
        operator: &str,
        schema: Schema<V>,
        change: impl FnMut(&mut SavedEntry<K, V>) -> Result<(), BoxError> + 'a,
    ) -> Self {
        self.changes.push((operator.to_owned(), Box::new(Rewriter::new(operator, schema, change))));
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
    /// is writing. The store may be the original's.
    ///
    /// # Errors
    /// If the name is taken or not allowed, an operator is named twice or has no keyed state of
    /// these types, the original cannot be read, or a change or the store fails. What was written is
    /// removed.
    pub fn save_in_store(
        mut self,
        store: impl CheckpointStore,
        name: &str,
    ) -> Result<SavedCheckpoint, InspectError> {
        InspectError::check_named_once(self.changes.iter().map(|(name, _)| name))?;
        for (operator, _) in &self.changes {
            self.original.operator(operator)?.keyed_state()?;
        }
        let source = self.original.reader();
        let Manifest { id, time, input_ended, idle, key_groups, mut operators, .. } =
            source.manifest_by_task()?;
        let outline = Manifest { input_ended, idle, ..Manifest::new(id, time, key_groups) };
        let mut draft = Draft::begin(store, name, outline, &self.clock)?;
        let (time, mut changes) = (draft.manifest().time, Vec::new());
        for (operator, change) in &mut self.changes {
            changes.push((&*operator, change, expiry(self.original, operator, time)?));
        }
        for task in &mut operators {
            let mut change = changes.iter_mut().find(|(name, ..)| **name == task.name);
            for state in &mut task.states {
                match change.as_mut().filter(|_| state.kind != StateKind::Plain) {
                    Some((_, change, expiry)) => {
                        *state = change.rewrite(source, state, *expiry, &mut draft)?
                    }
                    None => {
                        let failed = |problem| source.error(&task.name, &state.name, problem);
                        copy(&mut state.blocks, source, &mut draft, failed)?;
                        copy(&mut state.changes, source, &mut draft, failed)?;
                    }
                }
            }
        }
        draft.manifest().operators = operators;
        draft.publish(|_| Ok(()))
    }
}

/// When something that an operator writes at `time` expires, if it has a time to live.
fn expiry(
    checkpoint: &SavedCheckpoint,
    operator: &str,
    time: Timestamp,
) -> Result<Option<Timestamp>, InspectError> {
    let Ok(saved) = checkpoint.operator(operator)?.state(TIME_TO_LIVE) else { return Ok(None) };
    Ok(saved.values()?.pop().map(|millis| time + Duration::from_millis(millis)))
}

/// Copies blocks as they are, and lists the copies in their place.
fn copy(
    mut blocks: &mut [Block],
    source: &Reader,
    draft: &mut Draft,
    failed: impl Fn(Problem) -> InspectError,
) -> Result<(), InspectError> {
    while !blocks.is_empty() {
        let batch = first_batch(blocks.iter().copied());
        let read = source.data.blocks(&batch).map_err(|cause| failed(Problem::Read(cause)))?;
        for (block, bytes) in blocks.iter_mut().zip(read) {
            let replaces = block.replaces;
            *block = draft.append(block.key_group, block.entries, &bytes)?;
            block.replaces = replaces;
        }
        blocks = &mut blocks[batch.len()..];
    }
    Ok(())
}
