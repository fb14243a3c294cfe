//! Where an operator saves its plain state, and finds it again.

use std::ops::Range;

use postroom_mailbox::Timestamp;

use super::error::Problem;
use super::{KeyGroupWatermarks, SavedEntries, Schema, State, StateError};
use crate::checkpoint::format::{Base, Block, OperatorState, SnapshotWriter, StateInfo, StateKind};
use crate::checkpoint::{CheckpointId, RestorePoint, Share};

/// The prefix of the states that postroom keeps beside a user's own.
pub(crate) const RESERVED: &str = "postroom.";

/// Takes one operator's plain state at a barrier.
///
/// Plain state is encoded while the task waits, so keep it small. Keyed state has no such limit.
#[derive(derive_more::Debug)]
#[debug("SnapshotContext({:?})", self.id())]
pub struct SnapshotContext<'a> {
    writer: &'a mut SnapshotWriter,
    operator: usize,
}

impl<'a> SnapshotContext<'a> {
    pub(crate) fn new(writer: &'a mut SnapshotWriter, operator: usize) -> Self {
        Self { writer, operator }
    }

    /// The checkpoint being taken.
    pub fn id(&self) -> CheckpointId {
        self.writer.manifest.id
    }

    /// Saves `value` under `name`.
    ///
    /// # Errors
    /// If the value would not come back as it is, or the name is used twice or is reserved.
    pub fn save<T: State>(&mut self, name: &str, value: &T) -> Result<(), StateError> {
        self.save_with(name, value, &T::schema())
    }

    /// Like [`save`](Self::save), with a version or codec other than the default.
    ///
    /// # Errors
    /// As [`save`](Self::save).
    pub fn save_with<T: 'static>(
        &mut self,
        name: &str,
        value: &T,
        schema: &Schema<T>,
    ) -> Result<(), StateError> {
        if name.starts_with(RESERVED) {
            return Err(StateError::new(name, Problem::Reserved));
        }
        self.write(name, value, schema)
    }

    pub(crate) fn save_reserved<T: State>(
        &mut self,
        name: &str,
        value: &T,
    ) -> Result<(), StateError> {
        debug_assert!(name.starts_with(RESERVED), "`{name}` could clash with a user's state");
        self.write(name, value, &T::schema())
    }

    pub(crate) fn write<T: 'static>(
        &mut self,
        name: &str,
        value: &T,
        schema: &Schema<T>,
    ) -> Result<(), StateError> {
        let mut bytes = Vec::new();
        schema.encode(value, &mut bytes).map_err(|problem| StateError::new(name, problem))?;
        let state = self.declare(schema.describe(name, StateKind::Plain, None))?;
        let block = self.append(None, 1, &bytes);
        self.declared(state).blocks.push(block);
        Ok(())
    }

    pub(super) fn key_groups(&self) -> u16 {
        self.writer.manifest.key_groups
    }

    pub(super) fn own_key_groups(&self) -> Range<u16> {
        self.writer.manifest.operators[self.operator].share.key_groups(self.key_groups())
    }

    pub(super) fn save_watermarks(&mut self, watermarks: &KeyGroupWatermarks) {
        let saved = &mut self.writer.manifest.operators[self.operator];
        saved.floors = watermarks.save(saved.progress.watermark);
    }

    /// Lists a state in the manifest, and returns its place there.
    pub(super) fn declare(&mut self, state: StateInfo) -> Result<usize, StateError> {
        let states = &mut self.writer.manifest.operators[self.operator].states;
        if states.iter().any(|other| other.name == state.name) {
            return Err(StateError::new(&state.name, Problem::SavedTwice));
        }
        states.push(state);
        Ok(states.len() - 1)
    }

    pub(super) fn declared(&mut self, state: usize) -> &mut StateInfo {
        &mut self.writer.manifest.operators[self.operator].states[state]
    }

    /// Writes a block, which a declared state must list.
    pub(super) fn append(&mut self, key_group: Option<u16>, entries: u64, bytes: &[u8]) -> Block {
        self.writer.append(key_group, entries, bytes)
    }

    pub(super) fn base(&self) -> Base {
        self.writer.base
    }
}

/// Gives one operator back its plain state. A saved state that it does not load fails the restore.
///
/// Keyed state follows its keys when the number of tasks changes. Plain state cannot, so an operator
/// that may be rescaled loads it with [`load_dealt`](Self::load_dealt) or [`load_all`](Self::load_all).
#[derive(derive_more::Debug)]
#[debug("RestoreContext({:?})", self.id())]
pub struct RestoreContext<'a> {
    point: &'a RestorePoint,
    share: Share,
    /// How many tasks saved the operator.
    saved_by: usize,
    /// The name that they saved it under.
    pub(crate) saved_as: &'a str,
    /// The operator's restored watermark.
    pub(crate) watermark: Timestamp,
    /// The highest watermark that any task had.
    pub(crate) furthest: Timestamp,
    /// For the operator's table to take, if some of its key groups are ahead of `watermark`.
    pub(crate) key_group_watermarks: Option<Box<KeyGroupWatermarks>>,
    /// Each with the index of the task that saved it, in that order.
    unclaimed: Vec<(usize, &'a StateInfo)>,
}

impl<'a> RestoreContext<'a> {
    pub(crate) fn new(
        point: &'a RestorePoint,
        tasks: &[&'a OperatorState],
        share: Share,
        watermark: Timestamp,
    ) -> Self {
        let states = |task: &&'a OperatorState| {
            task.states.iter().zip(std::iter::repeat(task.share.index()))
        };
        let unclaimed = tasks.iter().flat_map(states).map(|(state, task)| (task, state)).collect();
        let furthest = tasks.iter().map(|task| task.progress.watermark).fold(watermark, Ord::max);
        let key_group_watermarks =
            KeyGroupWatermarks::restore(tasks, share, point.manifest.key_groups, watermark);
        let (saved_by, saved_as) = (tasks.len(), tasks.first().map_or("", |task| &task.name));
        Self {
            point,
            share,
            saved_by,
            saved_as,
            watermark,
            furthest,
            key_group_watermarks,
            unclaimed,
        }
    }

    /// This task's place among those that run the operator now.
    pub fn share(&self) -> Share {
        self.share
    }

    /// Whether another number of tasks saved it.
    pub fn is_rescaled(&self) -> bool {
        self.saved_by != self.share.count()
    }

    /// The checkpoint being restored.
    pub fn id(&self) -> CheckpointId {
        self.point.id()
    }

    /// Takes the value that this task saved under `name`, if there is one.
    ///
    /// # Errors
    /// If it was saved as another type or version, or by another number of tasks, or is damaged.
    pub fn load<T: State>(&mut self, name: &str) -> Result<Option<T>, StateError> {
        self.load_with(name, &T::schema())
    }

    /// Like [`load`](Self::load), with a version, migration or codec other than the default.
    ///
    /// # Errors
    /// As [`load`](Self::load).
    pub fn load_with<T: 'static>(
        &mut self,
        name: &str,
        schema: &Schema<T>,
    ) -> Result<Option<T>, StateError> {
        let saved = self.claim_plain(name, schema);
        if self.is_rescaled() && !saved.is_empty() {
            let (saved, found) = (self.saved_by, self.share.count());
            return Err(StateError::new(name, Problem::Rescaled { saved, found }));
        }
        Ok(self
            .read_plain(saved.into_iter().filter(|(task, _)| self.share.is_dealt(*task)), schema)?
            .pop())
    }

    /// Takes this task's part of the values that were saved under `name`. Each goes to exactly one
    /// task, so with as many tasks as before it is the task's own.
    ///
    /// # Errors
    /// If one was saved as another type or version, or is damaged.
    pub fn load_dealt<T: State>(&mut self, name: &str) -> Result<Vec<T>, StateError> {
        self.load_dealt_with(name, &T::schema())
    }

    /// Like [`load_dealt`](Self::load_dealt), with a version, migration or codec other than the default.
    ///
    /// # Errors
    /// As [`load_dealt`](Self::load_dealt).
    pub fn load_dealt_with<T: 'static>(
        &mut self,
        name: &str,
        schema: &Schema<T>,
    ) -> Result<Vec<T>, StateError> {
        let saved = self.claim_plain(name, schema).into_iter();
        self.read_plain(saved.filter(|(task, _)| self.share.is_dealt(*task)), schema)
    }

    /// Takes the values that all tasks saved under `name`, in their order: for a state that is alike in
    /// all of them, or from which each picks its own.
    ///
    /// # Errors
    /// As [`load_dealt`](Self::load_dealt).
    pub fn load_all<T: State>(&mut self, name: &str) -> Result<Vec<T>, StateError> {
        self.load_all_with(name, &T::schema())
    }

    /// Like [`load_all`](Self::load_all), with a version, migration or codec other than the default.
    ///
    /// # Errors
    /// As [`load_dealt`](Self::load_dealt).
    pub fn load_all_with<T: 'static>(
        &mut self,
        name: &str,
        schema: &Schema<T>,
    ) -> Result<Vec<T>, StateError> {
        let saved = self.claim_plain(name, schema);
        self.read_plain(saved.into_iter(), schema)
    }

    /// Takes a state that is alike in all tasks.
    pub(crate) fn load_alike<T: State>(&mut self, name: &str) -> Result<Option<T>, StateError> {
        self.load_alike_with(name, &T::schema())
    }

    pub(crate) fn load_alike_with<T: 'static>(
        &mut self,
        name: &str,
        schema: &Schema<T>,
    ) -> Result<Option<T>, StateError> {
        let mut saved = self.claim(name);
        let own = saved.iter().position(|(task, _)| *task == self.share.index() % self.saved_by);
        saved.rotate_left(own.unwrap_or(0));
        Ok(self.read_plain(saved.into_iter().take(1), schema)?.pop())
    }

    fn claim_plain<T: 'static>(
        &mut self,
        name: &str,
        schema: &Schema<T>,
    ) -> Vec<(usize, &'a StateInfo)> {
        let names = std::iter::once(name).chain(schema.former_names().iter().map(String::as_str));
        names.map(|name| self.claim(name)).find(|saved| !saved.is_empty()).unwrap_or_default()
    }

    fn read_plain<T: 'static>(
        &self,
        saved: impl Iterator<Item = (usize, &'a StateInfo)>,
        schema: &Schema<T>,
    ) -> Result<Vec<T>, StateError> {
        let read = |state: &StateInfo| {
            check_kind(state, StateKind::Plain)?;
            let decode = schema.decoder(state)?;
            let value = |block| decode(&self.read(block)?).map_err(Problem::Decode);
            state.blocks.first().map(value).transpose()
        };
        let named = |(_, state): (_, &StateInfo)| {
            read(state).map_err(|it| StateError::new(&state.name, it))
        };
        saved.filter_map(|saved| named(saved).transpose()).collect()
    }

    /// Takes what each task saved under `name`.
    pub(crate) fn claim(&mut self, name: &str) -> Vec<(usize, &'a StateInfo)> {
        self.unclaimed.extract_if(.., |(_, state)| state.name == name).collect()
    }

    pub(super) fn read(&self, block: &Block) -> Result<Vec<u8>, Problem> {
        self.point.reader.block(block).map_err(Problem::Read)
    }

    /// The entries of a table, in the blocks that are wanted.
    pub(super) fn entries(
        &self,
        state: &StateInfo,
        is_wanted: impl Fn(&Block) -> bool,
    ) -> SavedEntries<'a> {
        SavedEntries::new(&self.point.reader, state, self.key_groups(), is_wanted)
    }

    pub(super) fn key_groups(&self) -> u16 {
        self.point.manifest.key_groups
    }

    pub(crate) fn into_unclaimed(self) -> impl DoubleEndedIterator<Item = &'a StateInfo> {
        self.unclaimed.into_iter().map(|(_, state)| state)
    }
}

pub(crate) fn check_kind(saved: &StateInfo, found: StateKind) -> Result<(), Problem> {
    if saved.kind == found {
        return Ok(());
    }
    let (saved, found) = (format!("{:?}", saved.kind), format!("{found:?}"));
    Err(Problem::LayoutChanged { what: "the kind", saved, found })
}
