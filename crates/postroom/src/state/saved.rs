//! Reads the entries of a saved table, for a restore and for inspection alike.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use super::encoding::{encode_key, key_group, shape_of};
use super::error::Problem;
use super::key_bytes::read_key;
use super::schema::Decoder;
use super::timers::check_stored;
use super::{Key, Schema};
use crate::checkpoint::FormatError;
use crate::checkpoint::format::{
    Block, Entry, HEAD, Layers, SnapshotReader, StateInfo, StateKind, StoredTimer, put_bin,
};

/// A large collection, as far as it has been read.
#[derive(Default)]
struct Gathered {
    timers: Option<Vec<StoredTimer>>,
    /// Its elements, which end to end are the bytes of the whole.
    value: Vec<u8>,
}

/// What each key had at the barrier, with every check that needs no key or value type.
pub(crate) struct SavedEntries<'a> {
    reader: &'a SnapshotReader,
    layers: Layers,
    kind: StateKind,
    key_groups: u16,
    /// The large collections of the current key group, which are given whole at its end.
    gathered: BTreeMap<(Vec<u8>, Option<i64>), Gathered>,
    /// The current key group has lost a block, so its collections might lack elements.
    has_gap: bool,
    /// Each part of a large collection is given as it comes instead, with a value that is only that part.
    pub(super) gives_parts: bool,
}

impl<'a> SavedEntries<'a> {
    pub(crate) fn new(
        reader: &'a SnapshotReader,
        state: &StateInfo,
        key_groups: u16,
        is_wanted: impl Fn(&Block) -> bool,
    ) -> Self {
        let (layers, gathered) = (Layers::new(state, is_wanted), BTreeMap::new());
        Self {
            reader,
            layers,
            kind: state.kind,
            key_groups,
            gathered,
            has_gap: false,
            gives_parts: false,
        }
    }

    /// Visits the entries of one more block. After an error it can go on, with what is unharmed.
    pub(crate) fn next_block(
        &mut self,
        mut visit: impl FnMut(Entry<'_>) -> Result<(), Problem>,
    ) -> Option<Result<(), Problem>> {
        let layer = self.layers.next(&self.reader.read)?;
        let mut visited = layer.map_err(Problem::Read).and_then(|layer| {
            let (block, file) = (&layer.block, self.reader.file(&layer.block));
            let damaged = |error: FormatError| Problem::Read(error.into());
            for entry in self.layers.entries(&layer, &file).map_err(damaged)? {
                self.check(&entry, block)
                    .map_err(|problem| damaged(block.damaged(&file, problem)))?;
                match entry.element {
                    _ if entry.is_deletion() => {}
                    Some(element) if self.gives_parts && element != HEAD => {
                        let mut part = Vec::new();
                        put_element(&mut part, element, &entry);
                        visit(Entry { value: Some(&part), timers: Cow::Borrowed(&[]), ..entry })?;
                    }
                    Some(_) if self.gives_parts => visit(entry)?,
                    Some(element) => self.gather(entry, element),
                    None => visit(entry)?,
                }
            }
            let is_headless = |it: &Gathered| it.timers.is_none();
            if self.layers.has_ended_group()
                && !self.has_gap
                && self.gathered.values().any(is_headless)
            {
                return Err(damaged(block.damaged(&file, "a collection lacks its head")));
            }
            Ok(())
        });
        self.has_gap |= visited.is_err();
        if self.layers.has_ended_group() {
            let (gathered, has_gap) =
                (std::mem::take(&mut self.gathered), std::mem::take(&mut self.has_gap));
            for ((key, window), Gathered { timers, value }) in
                gathered.into_iter().filter(|_| !has_gap)
            {
                let (value, timers) = (Some(&value[..]), Cow::Owned(timers.unwrap_or_default()));
                visited = visited.and_then(|()| {
                    visit(Entry { key: &key, window, value, timers, element: None })
                });
            }
        }
        Some(visited)
    }

    fn check(&self, entry: &Entry<'_>, block: &Block) -> Result<(), &'static str> {
        if Some(key_group(entry.key, self.key_groups)) != block.key_group {
            Err("a key is of another key group")
        } else if entry.window.is_some() != (self.kind == StateKind::Windowed) {
            Err("a window is amiss")
        } else {
            check_stored(&entry.timers)
        }
    }

    fn gather(&mut self, entry: Entry<'_>, element: &[u8]) {
        let gathered = self.gathered.entry((entry.key.to_vec(), entry.window)).or_default();
        if element == HEAD {
            gathered.timers = Some(entry.timers.into_owned());
        } else {
            put_element(&mut gathered.value, element, &entry);
        }
    }

    pub(super) fn has_ended_group(&self) -> bool {
        self.layers.has_ended_group()
    }
}

fn put_element(collection: &mut Vec<u8>, element: &[u8], entry: &Entry<'_>) {
    put_bin(collection, element);
    put_bin(collection, entry.value.unwrap_or_default());
}

/// Turns the keys and values of one saved table back into their types.
pub(crate) struct EntryDecoder<K, V> {
    value: Decoder<V>,
    scratch: Vec<u8>,
    key: PhantomData<fn() -> K>,
}

impl<K: Key, V: 'static> EntryDecoder<K, V> {
    /// Fails unless the table was saved with keys like `K`, and values that `schema` reads.
    pub(crate) fn new(saved: &StateInfo, schema: &Schema<V>) -> Result<Self, Problem> {
        let (saved_type, found) = (saved.key_type.clone().unwrap_or_default(), shape_of::<K>());
        if saved_type != found {
            return Err(Problem::LayoutChanged { what: "keys of type", saved: saved_type, found });
        }
        Ok(Self { value: schema.decoder(saved)?, scratch: Vec::new(), key: PhantomData })
    }

    /// Fails on a key that would now be encoded, and so be routed, differently.
    #[inline]
    pub(crate) fn decode(&mut self, entry: &Entry<'_>) -> Result<(K, Option<V>), Problem> {
        let key = read_key(entry.key)?;
        self.scratch.clear();
        if encode_key(&key, &mut self.scratch).is_err() || self.scratch != entry.key {
            return Err(Problem::KeyChanged);
        }
        Ok((key, entry.value.map(&self.value).transpose().map_err(Problem::Decode)?))
    }
}
