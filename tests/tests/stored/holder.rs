//! An operator named `holder` that keeps one value of any type, in each kind of state.

use std::marker::PhantomData;

use postroom::testing::Harness;
use postroom::{
    Aggregate, BoxError, Boxed, Context, Key, KeyState, KeyedOperator, Operator, RestoreContext,
    Schema, SnapshotContext, State, Stream, TaskError, Tumbling,
};
use postroom_tests::{assert_says, at, ms};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Keyed,
    Windowed,
    Plain,
}

pub(crate) const KINDS: [Kind; 3] = [Kind::Keyed, Kind::Windowed, Kind::Plain];

impl Kind {
    /// Asserts that `error` names the holder and its state, and says `text`.
    #[track_caller]
    pub(crate) fn assert_blamed(self, error: &TaskError, text: &str) {
        let state = match self {
            Self::Keyed => "`postroom.keyed`",
            Self::Windowed => "`postroom.windows`",
            Self::Plain => "`held`",
        };
        assert_eq!(error.operator(), Some("holder"), "{error}");
        assert_says(error, state);
        assert_says(error, text);
    }
}

pub(crate) trait Value: State + Clone + Default {}

impl<V: State + Clone + Default> Value for V {}

/// A record with a value sets it. One without has the value emitted, by the end of the input.
type Command<V> = Option<V>;
type Commands<V, T> = Stream<T, Boxed<T, Command<V>>>;

/// One release of a job.
#[derive(Clone)]
pub(crate) struct Holder<V: 'static, K = u8> {
    pub(crate) kind: Kind,
    pub(crate) key: K,
    pub(crate) schema: fn() -> Schema<V>,
    pub(crate) name: &'static str,
    pub(crate) plain_name: &'static str,
    pub(crate) window_size: u64,
    /// What is said after the operator.
    pub(crate) then: fn(Commands<V, V>) -> Commands<V, V>,
}

impl Kind {
    pub(crate) fn of<V: Value>(self) -> Holder<V> {
        self.by(0)
    }

    pub(crate) fn with<V: Value>(self, schema: fn() -> Schema<V>) -> Holder<V> {
        Holder { schema, ..self.of() }
    }

    pub(crate) fn by<V: Value, K>(self, key: K) -> Holder<V, K> {
        let (name, plain_name) = ("holder", "held");
        Holder {
            kind: self,
            key,
            schema: V::schema,
            name,
            plain_name,
            window_size: 10,
            then: |it| it,
        }
    }
}

impl<V: Value, K: Key> Holder<V, K> {
    pub(crate) fn stream(self, commands: Commands<V, Command<V>>) -> Commands<V, V> {
        let Self { kind, key, schema, name, plain_name, window_size, then } = self;
        let key = move |_: &Command<V>| key.clone();
        then(match kind {
            Kind::Keyed => commands.key_by(key).process(name, Keyed(schema, PhantomData)).boxed(),
            Kind::Windowed => {
                let windows = commands.key_by(key).window(Tumbling::of(ms(window_size)));
                windows.aggregate(name, Last(schema)).map(|result| result.value).boxed()
            }
            Kind::Plain => commands.process(name, Plain(schema, plain_name, V::default())).boxed(),
        })
    }

    fn harness(self) -> Result<Harness<Command<V>, V>, TaskError> {
        Harness::new(move |commands| self.clone().stream(commands))
    }

    /// The bytes of a snapshot that holds `value`.
    pub(crate) fn try_save(self, value: V) -> Result<Vec<u8>, TaskError> {
        let mut harness = self.harness()?;
        harness.record_at(Some(value), at(0)).expect("only a snapshot can refuse a value");
        Ok(harness.snapshot()?.into_bytes())
    }

    pub(crate) fn save(self, value: V) -> Vec<u8> {
        self.try_save(value).unwrap()
    }

    /// The value held after a restore, which is the default if there is none.
    pub(crate) fn load(self, snapshot: &[u8]) -> Result<V, TaskError> {
        let mut harness = self.harness()?;
        harness.restore(snapshot.to_vec())?.record_at(None, at(0))?.finish()?;
        let [value] = harness.take_records().try_into().ok().expect("one value is emitted");
        Ok(value)
    }
}

struct Keyed<K, V>(fn() -> Schema<V>, PhantomData<K>);

impl<K: Key, V: Value> KeyedOperator for Keyed<K, V> {
    type Key = K;
    type In = Command<V>;
    type Out = V;
    type State = V;

    fn on_record(
        &mut self,
        command: Command<V>,
        held: &mut KeyState<K, V>,
        cx: &mut Context<V>,
    ) -> Result<(), BoxError> {
        obey(command, held.or_default(), cx)
    }

    fn schema(&self) -> Schema<V> {
        self.0()
    }
}

struct Plain<V>(fn() -> Schema<V>, &'static str, V);

impl<V: Value> Operator for Plain<V> {
    type In = Command<V>;
    type Out = V;

    fn on_record(&mut self, command: Command<V>, cx: &mut Context<V>) -> Result<(), BoxError> {
        obey(command, &mut self.2, cx)
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext) -> Result<(), BoxError> {
        Ok(cx.save_with(self.1, &self.2, &self.0())?)
    }

    fn restore(&mut self, cx: &mut RestoreContext) -> Result<(), BoxError> {
        self.2 = cx.load_with(self.1, &self.0())?.unwrap_or_default();
        Ok(())
    }
}

fn obey<V: Clone>(command: Command<V>, held: &mut V, cx: &mut Context<V>) -> Result<(), BoxError> {
    match command {
        Some(value) => *held = value,
        None => cx.emit(held.clone()),
    }
    Ok(())
}

struct Last<V>(fn() -> Schema<V>);

impl<V: Value> Aggregate for Last<V> {
    type In = Command<V>;
    type Accumulator = V;
    type Out = V;

    fn create(&self) -> V {
        V::default()
    }

    fn add(&self, held: &mut V, command: Command<V>) {
        command.into_iter().for_each(|value| *held = value);
    }

    fn merge(&self, held: &mut V, other: &V) {
        held.clone_from(other);
    }

    fn result(&self, held: &V) -> V {
        held.clone()
    }

    fn schema(&self) -> Schema<V> {
        self.0()
    }
}
