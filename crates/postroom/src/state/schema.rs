//! How the values of one state become bytes, and how older bytes are read.

use std::fmt;
use std::sync::Arc;

use postroom_mailbox::BoxError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{Codec, Container, ContainerCodec, MessagePack};
use super::elements::Elements;
use super::encoding::{shape_of, weigh};
use super::error::Problem;
use crate::checkpoint::format::{StateInfo, StateKind};

/// A type that can be kept as state. It need be neither `Clone` nor `Send`.
///
/// Every type that serde can write and read is one. Any other can implement this with a
/// [`Codec`] of its own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is kept in state, so a checkpoint must be able to save it",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]` to it, and have it own what it holds"
)]
pub trait State: Sized + 'static {
    /// How it is stored unless its operator says otherwise.
    fn schema() -> Schema<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + 'static> State for T {
    fn schema() -> Schema<Self> {
        let write =
            |value: &T, out: &mut Vec<u8>| rmp_serde::encode::write_named(out, value).is_ok();
        let serde = Some(Serde { write, weigh });
        Schema { shape: shape_of::<T>(), serde, ..Schema::with_codec(MessagePack) }
    }
}

/// What the default codec can do faster than by encoding with its checks.
struct Serde<T> {
    write: fn(&T, &mut Vec<u8>) -> bool,
    weigh: fn(&T) -> usize,
}

/// The shape of whatever a user's codec stores.
const OPAQUE: &str = "opaque";

pub(crate) type Decoder<T> = Box<dyn Fn(&[u8]) -> Result<T, BoxError>>;
type Migration<T> = Arc<dyn Fn(&StateInfo) -> Result<Decoder<T>, Problem> + Send + Sync>;

/// The codec and version of one state.
///
/// With the default codec a struct may reorder its fields, and gain ones that have a
/// `#[serde(default)]`. A restore fails if any part of a value would be lost or changed. Such a
/// change needs a new version and a migration:
///
/// ```
/// use postroom::State;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Total {
///     cents: u64,
/// }
///
/// // Version 1 was a bare number of dollars.
/// let schema = Total::schema()
///     .version(2)
///     .migrate(u64::schema().version(1), |dollars| Total { cents: dollars * 100 });
/// ```
pub struct Schema<T> {
    codec: Arc<dyn Codec<T>>,
    shape: String,
    version: u32,
    migrations: Vec<Migration<T>>,
    former_names: Vec<String>,
    serde: Option<Serde<T>>,
    /// Set if its values are collections.
    pub(super) elements: Option<Box<dyn Elements<T>>>,
    /// The shape that format 1 stored it in, if that was another, and how to read it.
    format_1: Option<(&'static str, Migration<T>)>,
}

impl<T: 'static> Schema<T> {
    /// Version 1 of a state that `codec` stores.
    pub fn with_codec(codec: impl Codec<T>) -> Self {
        let (migrations, former_names) = (Vec::new(), Vec::new());
        Self {
            codec: Arc::new(codec),
            shape: OPAQUE.to_owned(),
            version: 1,
            migrations,
            former_names,
            serde: None,
            elements: None,
            format_1: None,
        }
    }

    /// Sets the version. The default is 1.
    #[must_use]
    pub fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    /// Restores what was saved under an `old` schema, or can be migrated to it, through `convert`.
    #[must_use]
    pub fn migrate<Old: 'static>(
        mut self,
        old: Schema<Old>,
        convert: impl Fn(Old) -> T + Send + Sync + 'static,
    ) -> Self {
        let convert = Arc::new(convert);
        self.migrations.push(Arc::new(move |saved| {
            let (decode, convert) = (old.decoder(saved)?, Arc::clone(&convert));
            Ok(Box::new(move |bytes| decode(bytes).map(&*convert)))
        }));
        self
    }

    /// Restores a plain state that was saved under another name. To rename an operator, see
    /// [`Stream::formerly`](crate::Stream::formerly).
    #[must_use]
    pub fn formerly(mut self, name: impl Into<String>) -> Self {
        self.former_names.push(name.into());
        self
    }

    /// The schema of a container whose values this schema stores and migrates.
    pub(crate) fn for_container<C: Container<T>>(&self) -> Schema<C> {
        let container = Schema::with_codec(ContainerCodec(Arc::clone(&self.codec)));
        let container = Schema { shape: self.shape.clone(), ..container };
        self.inside(
            container,
            |bytes, decode| C::decode(bytes, decode),
            |shape| Some(shape.to_owned()),
        )
    }

    /// The schema of a collection of this schema's values, whose shape is theirs after `opening`.
    pub(super) fn for_collection<C: Container<T>>(
        &self,
        opening: String,
        elements: impl Elements<C> + 'static,
    ) -> Schema<C> {
        Schema { elements: Some(Box::new(elements)), ..self.for_container_after(opening) }
    }

    /// Like [`for_container`](Self::for_container), with a shape that is its values' after `opening`.
    pub(crate) fn for_container_after<C: Container<T>>(&self, opening: String) -> Schema<C> {
        let container =
            Schema { shape: format!("{opening}{}>", self.shape), ..self.for_container() };
        let inner =
            move |shape: &str| Some(shape.strip_prefix(&opening)?.strip_suffix('>')?.to_owned());
        self.inside(container, |bytes, decode| C::decode(bytes, decode), inner)
    }

    /// Has `container` also read what format 1 stored under `shape`, with its values' version.
    pub(crate) fn also_from_format_1<C: 'static>(
        self,
        container: Schema<C>,
        shape: &'static str,
        read: fn(&[u8], &Decoder<T>) -> Result<C, BoxError>,
    ) -> Schema<C> {
        let migration: Migration<C> = Arc::new(move |saved| {
            let decode =
                self.decoder(&StateInfo { value_type: self.shape.clone(), ..saved.clone() })?;
            Ok(Box::new(move |bytes| read(bytes, &decode)))
        });
        Schema { format_1: Some((shape, migration)), ..container }
    }

    /// Gives this schema's version and migrations to the schema of a `container` of its values.
    /// `read` takes an older container apart, and `inner` finds its values' shape in its own.
    fn inside<C: 'static>(
        &self,
        container: Schema<C>,
        read: fn(&[u8], &Decoder<T>) -> Result<C, BoxError>,
        inner: impl Fn(&str) -> Option<String> + Clone + Send + Sync + 'static,
    ) -> Schema<C> {
        let lift = |migration: &Migration<T>| -> Migration<C> {
            let (migration, inner, found) = (Arc::clone(migration), inner.clone(), self.version);
            Arc::new(move |saved| {
                let missing = Problem::NoMigration { saved: saved.version, found };
                let value_type = inner(&saved.value_type).ok_or(missing)?;
                let decode = migration(&StateInfo { value_type, ..saved.clone() })?;
                Ok(Box::new(move |bytes| read(bytes, &decode)))
            })
        };
        let migrations = self.migrations.iter().map(lift).collect();
        Schema { version: self.version, migrations, ..container }
    }

    /// The same without its migrations, for reading back what this process has written.
    pub(super) fn current(&self) -> Self {
        let serde = self.serde.as_ref().map(|&Serde { write, weigh }| Serde { write, weigh });
        let (codec, shape, version) = (Arc::clone(&self.codec), self.shape.clone(), self.version);
        let (migrations, former_names, elements, format_1) = Default::default();
        Self { codec, shape, version, migrations, former_names, serde, elements, format_1 }
    }

    /// Whether a saved collection can be decoded an element at a time, since nothing has to migrate it.
    pub(super) fn reads_parts_of(&self, saved: &StateInfo) -> bool {
        self.elements.is_some() && saved.version == self.version
    }

    pub(super) fn codec(&self) -> &Arc<dyn Codec<T>> {
        &self.codec
    }

    /// Whether a value that was restored from `bytes` would be saved as the same again.
    pub(super) fn is_saved_as(&self, value: &T, bytes: &[u8], scratch: &mut Vec<u8>) -> bool {
        scratch.clear();
        let is_written = match &self.serde {
            Some(serde) => (serde.write)(value, scratch),
            None => self.codec.encode(value, scratch).is_ok(),
        };
        is_written && scratch == bytes
    }

    /// About how many bytes a value has allocated.
    pub(super) fn weigh(&self, value: &T) -> usize {
        let mut bytes = Vec::new();
        match &self.serde {
            _ if !std::mem::needs_drop::<T>() => 0,
            Some(serde) => (serde.weigh)(value),
            // Values mostly take more room in memory than as bytes.
            None => self.codec.encode(value, &mut bytes).map_or(0, |()| 3 * bytes.len()),
        }
    }

    pub(crate) fn current_version(&self) -> u32 {
        self.version
    }

    pub(crate) fn has_default_codec(&self) -> bool {
        self.shape != OPAQUE
    }

    pub(super) fn former_names(&self) -> &[String] {
        &self.former_names
    }

    /// The manifest's description of a state with no blocks yet.
    pub(super) fn describe(
        &self,
        name: &str,
        kind: StateKind,
        key_type: Option<String>,
    ) -> StateInfo {
        StateInfo {
            name: name.to_owned(),
            kind,
            codec: self.codec.name().to_owned(),
            version: self.version,
            key_type,
            value_type: self.shape.clone(),
            blocks: Vec::new(),
            changes: Vec::new(),
            keys: None,
            is_increment: false,
        }
    }

    #[inline]
    pub(super) fn encode(&self, value: &T, out: &mut Vec<u8>) -> Result<(), Problem> {
        self.codec.encode(value, out).map_err(Problem::Encode)
    }

    /// How to read the values of a saved state.
    pub(crate) fn decoder(&self, saved: &StateInfo) -> Result<Decoder<T>, Problem> {
        if let Some((_, read)) =
            self.format_1.as_ref().filter(|(shape, _)| *shape == saved.value_type)
        {
            return read(saved);
        }
        if saved.version != self.version {
            let mut attempts = self.migrations.iter().map(|migration| migration(saved));
            let attempt = attempts.find(|it| !matches!(it, Err(Problem::NoMigration { .. })));
            let missing = Problem::NoMigration { saved: saved.version, found: self.version };
            return attempt.unwrap_or(Err(missing));
        }
        let codec = ("the codec", &saved.codec, self.codec.name());
        for (what, saved, found) in [codec, ("values of type", &saved.value_type, &self.shape)] {
            if saved != found {
                return Err(Problem::ValueChanged {
                    what,
                    saved: saved.clone(),
                    found: found.into(),
                });
            }
        }
        let codec = Arc::clone(&self.codec);
        Ok(Box::new(move |bytes| codec.decode(bytes)))
    }
}

impl<T: 'static> fmt::Debug for Schema<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema")
            .field("codec", &self.codec.name())
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}
