//! Where an operator saves its plain state, and finds it again.

use std::fmt;

use super::error::Problem;
use super::{Schema, State, StateError};
use crate::checkpoint::CheckpointId;
use crate::checkpoint::format::{
    Block, Manifest, OperatorState, SnapshotReader, SnapshotWriter, StateInfo, StateKind,
};

/// The prefix of the states that postroom keeps beside a user's own.
pub(crate) const RESERVED: &str = "postroom.";

/// Takes one operator's plain state at a barrier.
///
/// Plain state is encoded while the task waits, so keep it small. Keyed state has no such limit.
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

    fn write<T: 'static>(
        &mut self,
        name: &str,
        value: &T,
        schema: &Schema<T>,
    ) -> Result<(), StateError> {
        let mut bytes = Vec::new();
        schema.encode(value, &mut bytes).map_err(|problem| StateError::new(name, problem))?;
        let state = self.declare(schema.describe(name, StateKind::Plain, None))?;
        self.add_block(state, None, 1, &bytes);
        Ok(())
    }

    pub(super) fn key_groups(&self) -> u16 {
        self.writer.manifest.key_groups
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

    pub(super) fn add_block(
        &mut self,
        state: usize,
        key_group: Option<u16>,
        entries: u64,
        bytes: &[u8],
    ) {
        let block = self.writer.append(key_group, entries, bytes);
        self.writer.manifest.operators[self.operator].states[state].blocks.push(block);
    }
}

impl fmt::Debug for SnapshotContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SnapshotContext").field("id", &self.id()).finish_non_exhaustive()
    }
}

/// Gives one operator back its plain state. A saved state that it does not load fails the restore.
pub struct RestoreContext<'a> {
    manifest: &'a Manifest,
    reader: &'a mut SnapshotReader,
    unclaimed: Vec<&'a StateInfo>,
}

impl<'a> RestoreContext<'a> {
    pub(crate) fn new(
        manifest: &'a Manifest,
        operator: &'a OperatorState,
        reader: &'a mut SnapshotReader,
    ) -> Self {
        Self { manifest, reader, unclaimed: operator.states.iter().collect() }
    }

    /// The checkpoint being restored.
    pub fn id(&self) -> CheckpointId {
        self.manifest.id
    }

    /// Takes the value that was saved under `name`, if there is one.
    ///
    /// # Errors
    /// If it was saved as another type or version, or is damaged.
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
        let mut names =
            std::iter::once(name).chain(schema.former_names().iter().map(String::as_str));
        let Some(saved) = names.find_map(|name| self.claim(name)) else { return Ok(None) };
        self.read_plain(saved, schema).map_err(|problem| StateError::new(name, problem))
    }

    fn read_plain<T: 'static>(
        &mut self,
        saved: &StateInfo,
        schema: &Schema<T>,
    ) -> Result<Option<T>, Problem> {
        check_kind(saved, StateKind::Plain)?;
        let decode = schema.decoder(saved)?;
        let Some(block) = saved.blocks.first() else { return Ok(None) };
        decode(&self.read(block)?).map(Some).map_err(Problem::Decode)
    }

    pub(super) fn claim(&mut self, name: &str) -> Option<&'a StateInfo> {
        let place = self.unclaimed.iter().position(|state| state.name == name)?;
        Some(self.unclaimed.remove(place))
    }

    pub(super) fn read(&mut self, block: &Block) -> Result<Vec<u8>, Problem> {
        self.reader.block(block).map_err(Problem::Read)
    }

    pub(super) fn file(&self) -> &str {
        &self.reader.file
    }

    pub(super) fn key_groups(&self) -> u16 {
        self.manifest.key_groups
    }

    pub(crate) fn into_unclaimed(self) -> Vec<&'a StateInfo> {
        self.unclaimed
    }
}

pub(crate) fn check_kind(saved: &StateInfo, found: StateKind) -> Result<(), Problem> {
    if saved.kind == found {
        return Ok(());
    }
    let (saved, found) = (format!("{:?}", saved.kind), format!("{found:?}"));
    Err(Problem::LayoutChanged { what: "the kind", saved, found })
}

impl fmt::Debug for RestoreContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RestoreContext").field("id", &self.id()).finish_non_exhaustive()
    }
}
