//! A task whose keys are changed by closures, and what its store holds.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::time::Duration;

use postroom::{
    BoxError, CheckpointStore, Checkpoints, Context, EventTime, InputSender, Key, KeyState,
    KeyedAddress, KeyedOperator, MemoryStore, Schema, State, StateMemory, Stream,
};
use postroom_tests::*;

pub(crate) type Edit<K, V> = Box<dyn FnOnce(&mut KeyState<'_, K, V>) + Send>;

/// Runs the closure in each record on its key's state.
pub(crate) struct Editor<K, V> {
    schema: fn() -> Schema<V>,
    time_to_live: Option<Duration>,
    key: PhantomData<K>,
}

impl<K: Key, V: State> KeyedOperator for Editor<K, V> {
    type Key = K;
    type In = (K, Edit<K, V>);
    type Out = Infallible;
    type State = V;

    fn on_record(
        &mut self,
        (_, edit): Self::In,
        state: &mut KeyState<'_, K, V>,
        _: &mut Context<'_, Infallible>,
    ) -> Result<(), BoxError> {
        edit(state);
        Ok(())
    }

    fn schema(&self) -> Schema<V> {
        (self.schema)()
    }

    fn time_to_live(&self) -> Option<Duration> {
        self.time_to_live
    }
}

pub(crate) struct Plan<V> {
    pub(crate) checkpoints: Option<Checkpoints>,
    pub(crate) memory: Option<StateMemory>,
    pub(crate) schema: fn() -> Schema<V>,
    pub(crate) time_to_live: Option<Duration>,
}

impl<V: State> Plan<V> {
    pub(crate) fn on(store: &MemoryStore) -> Self {
        let checkpoints = Some(Checkpoints::in_store(store.clone()).every(Duration::MAX));
        Self { checkpoints, ..Self::default() }
    }

    pub(crate) fn memory(self, bytes: usize) -> Self {
        Self { memory: Some(bytes.into()), ..self }
    }

    pub(crate) fn checkpoints(self, change: impl FnOnce(Checkpoints) -> Checkpoints) -> Self {
        Self { checkpoints: self.checkpoints.map(change), ..self }
    }

    pub(crate) fn start<K: Key + Send>(self) -> Running<K, V> {
        let Self { checkpoints, memory, schema, time_to_live } = self;
        let (edits, input) = postroom::input::<(K, Edit<K, V>)>(1 << 10);
        let pipeline = Stream::from_inputs([input], EventTime::given())
            .key_by_ref(|(key, _)| key)
            .process("editor", Editor { schema, time_to_live, key: PhantomData })
            .for_each("out", |_| Ok(()));
        let pipeline = memory.into_iter().fold(pipeline, |it, memory| it.state_memory(memory));
        let setup = checkpoints.into_iter().fold(Setup::default(), Setup::checkpoints);
        Running { rig: setup.pipeline(pipeline), edits }
    }
}

impl<V: State> Default for Plan<V> {
    fn default() -> Self {
        Self { checkpoints: None, memory: None, schema: V::schema, time_to_live: None }
    }
}

pub(crate) struct Running<K: 'static, V: 'static> {
    pub(crate) rig: Rig,
    edits: InputSender<(K, Edit<K, V>)>,
}

impl<K: Key + Send, V: State> Running<K, V> {
    /// Queues an edit, without running the task.
    pub(crate) fn send(&self, key: K, edit: impl FnOnce(&mut KeyState<'_, K, V>) + Send + 'static) {
        assert!(self.edits.try_send((key, Box::new(edit))).is_ok());
    }

    pub(crate) fn edit(
        &mut self,
        keys: impl IntoIterator<Item = K>,
        edit: impl Fn(&mut KeyState<'_, K, V>) + Clone + Send + 'static,
    ) -> &mut Self {
        for (count, key) in (1..).zip(keys) {
            self.send(key, edit.clone());
            if count % 1000 == 0 {
                self.rig.run();
            }
        }
        self.rig.run();
        self
    }

    pub(crate) fn address(&self) -> KeyedAddress<Editor<K, V>> {
        self.rig.handle.keyed("editor").unwrap()
    }

    pub(crate) fn query<R: Send + 'static>(
        &mut self,
        key: K,
        read: impl FnOnce(&V) -> R + Send + 'static,
    ) -> Option<R> {
        let reply = self.address().query(key, |state| state.map(read));
        self.rig.wait(reply).unwrap()
    }

    /// Takes a checkpoint, and returns the bytes that the task wrote for it.
    pub(crate) fn checkpoint(&mut self) -> u64 {
        self.rig.checkpoint().unwrap();
        let status = self.rig.run().handle.status();
        status.checkpoints.and_then(|all| all.last).unwrap().written
    }

    pub(crate) fn suspend(mut self) {
        self.rig.handle.suspend();
        self.rig.end().unwrap();
    }
}

/// The names and lengths of its data files.
pub(crate) fn data_files(store: &MemoryStore) -> Vec<(String, usize)> {
    let mut store = store.clone();
    let names = store.list().unwrap().into_iter().filter(|name| name.contains(".data"));
    // A file may be deleted in between.
    names
        .filter_map(|name| Some((name.clone(), store.read(&name, 0, u64::MAX).ok()?.len())))
        .collect()
}

impl Plan<String> {
    pub(crate) fn texts(self) -> Running<u32, String> {
        self.start()
    }
}

pub(crate) fn text(key: u32, version: u32) -> String {
    format!("{key:032} {version:032}")
}
