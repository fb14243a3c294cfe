//! One saved state, and the reading of its values.

use std::fmt;

use super::reader::Reader;
use super::{InspectError, SavedEntry, StateKind};
use crate::checkpoint::format::{OperatorState, StateInfo};
use crate::state::{EntryDecoder, Key, Namespace, Problem, Schema, Sessions, State, check_kind};

/// One of an operator's states in a checkpoint.
#[derive(Clone, Copy)]
pub struct SavedState<'a> {
    pub(super) reader: &'a Reader,
    pub(super) operator: &'a OperatorState,
    pub(super) saved: &'a StateInfo,
}

impl<'a> SavedState<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        &self.saved.name
    }

    /// Whether it has one [value](Self::value), or [entries](Self::entries).
    pub fn kind(self) -> StateKind {
        self.saved.kind
    }

    /// The name of the [codec](crate::Codec) that wrote it. The default's is `msgpack`.
    pub fn codec(self) -> &'a str {
        &self.saved.codec
    }

    /// The [version](Schema::version) of its schema.
    pub fn version(self) -> u32 {
        self.saved.version
    }

    /// How many keys have a value or a timer. A key counts once for each of its windows but once for
    /// all its sessions, and a plain state has none.
    pub fn keys(self) -> u64 {
        self.saved.keys()
    }

    /// Its bytes, with those of its keys and timers, and of changes that have not been merged yet.
    pub fn size(self) -> u64 {
        self.saved.size()
    }

    /// Reads a plain state.
    ///
    /// # Errors
    /// If it is not plain, was saved as another type or version, or cannot be read.
    pub fn value<T: State>(self) -> Result<T, InspectError> {
        self.value_with(&T::schema())
    }

    /// Like [`value`](Self::value), with a version, migration or codec other than the default.
    ///
    /// # Errors
    /// As [`value`](Self::value).
    pub fn value_with<T: 'static>(self, schema: &Schema<T>) -> Result<T, InspectError> {
        let only = <[T; 1]>::try_from(self.values_with(schema)?).map(|[value]| value);
        only.map_err(|_| {
            InspectError::lacks(self.operator, format!("single value for `{}`", self.name()))
        })
    }

    /// Reads a plain state of an operator that several tasks ran: a value for each that saved one.
    ///
    /// # Errors
    /// As [`value`](Self::value).
    pub fn values<T: State>(self) -> Result<Vec<T>, InspectError> {
        self.values_with(&T::schema())
    }

    /// Like [`values`](Self::values), with a version, migration or codec other than the default.
    ///
    /// # Errors
    /// As [`value`](Self::value).
    pub fn values_with<T: 'static>(self, schema: &Schema<T>) -> Result<Vec<T>, InspectError> {
        check_kind(self.saved, StateKind::Plain).map_err(|problem| self.error(problem))?;
        let decode = schema.decoder(self.saved).map_err(|problem| self.error(problem))?;
        let read = |block| {
            decode(&self.reader.data.block(block).map_err(Problem::Read)?).map_err(Problem::Decode)
        };
        self.saved.blocks.iter().map(read).collect::<Result<_, _>>().map_err(|it| self.error(it))
    }

    /// The entries of a keyed or windowed state, in no stated order. They are read as they are
    /// asked for, a block at a time, so the state need not fit in memory. Session windows give an
    /// entry for each session, with its accumulator and the timers of its key.
    ///
    /// # Errors
    /// If the state is plain, or was saved with other types or as another version. A block that
    /// cannot be read or decoded gives one error in place of its entries and of any that it may
    /// have replaced, and the others follow.
    pub fn entries<K: Key, V: State>(
        self,
    ) -> Result<impl Iterator<Item = Result<SavedEntry<K, V>, InspectError>>, InspectError> {
        self.entries_with(&V::schema())
    }

    /// Like [`entries`](Self::entries), with a version, migration or codec other than the default.
    ///
    /// # Errors
    /// As [`entries`](Self::entries).
    pub fn entries_with<K: Key, V: 'static>(
        self,
        schema: &Schema<V>,
    ) -> Result<
        impl Iterator<Item = Result<SavedEntry<K, V>, InspectError>> + use<'a, K, V>,
        InspectError,
    > {
        if self.kind() != StateKind::Windowed {
            check_kind(self.saved, StateKind::Keyed).map_err(|problem| self.error(problem))?;
        }
        let mut decoder = EntryDecoder::new(self.saved, schema).map_err(|it| self.error(it))?;
        let (mut saved, has_sessions) =
            (self.reader.entries(self.saved), self.name() == Sessions::STATE_NAME);
        let blocks = std::iter::from_fn(move || {
            let mut entries = Vec::new();
            let read = saved.next_block(|entry| match has_sessions {
                true => SavedEntry::decode_sessions(entry, &mut decoder)
                    .map(|all| entries.extend(all.into_iter().map(Ok))),
                false => SavedEntry::decode(entry, &mut decoder).map(|one| entries.push(Ok(one))),
            })?;
            Some(read.map_or_else(|problem| vec![Err(self.error(problem))], |()| entries))
        });
        Ok(blocks.flatten())
    }

    fn error(self, problem: Problem) -> InspectError {
        self.reader.error(&self.operator.name, self.name(), problem)
    }
}

impl fmt::Debug for SavedState<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedState")
            .field("name", &self.name())
            .field("kind", &self.kind())
            .field("keys", &self.keys())
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}
