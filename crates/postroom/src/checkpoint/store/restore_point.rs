//! A checkpoint that is being restored, by one chain or by many.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use postroom_mailbox::BoxError;

use super::{CheckpointError, CheckpointStore, Location, Storage};
use crate::checkpoint::format::{
    Block, CheckpointId, CheckpointName, DataFile, FormatError, Manifest, SnapshotReader,
    slice_within,
};
use crate::sync::lock;

/// A checkpoint for several [drivers](crate::host::DriverBuilder::restore_part_of) to start from, each
/// taking the operators that it has and the keys of its [share](crate::Share). There need not be as
/// many as saved it. Clones share the record of which operators have been restored.
///
/// ```
/// use std::task::Poll;
/// use postroom::host::RestorePoint;
/// use postroom::{Share, Stream};
///
/// let driver = |index, count| {
///     let share = Share::new(index, count).expect("the index is below the count");
///     Stream::<u32>::pushed().for_each("print", |n| Ok(println!("{n}"))).driver().share(share)
/// };
/// let mut parts = Vec::new();
/// for index in 0..2 {
///     let Poll::Ready(part) = driver(index, 2).open()?.snapshot()? else { panic!("nothing waits") };
///     parts.push(part.into_bytes());
/// }
///
/// let point = RestorePoint::from_snapshots(parts)?;
/// let held = (0..3).map(|index| driver(index, 3).restore_part_of(&point).open_held());
/// let mut drivers = held.collect::<Result<Vec<_>, _>>()?;
/// point.check_restored()?;
/// drivers.iter_mut().try_for_each(|driver| driver.release())?;
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(derive_more::Debug, Clone)]
#[debug("RestorePoint({:?})", self.id())]
pub struct RestorePoint {
    pub(crate) manifest: Arc<Manifest>,
    /// See [`Manifest::spent`]. It is found once here, for all the chains.
    pub(crate) spent: Option<String>,
    reopened: Option<Arc<Manifest>>,
    pub(crate) reader: Arc<SnapshotReader>,
    /// The names of the operators that have been restored, or whose loss is allowed.
    claimed: Arc<Mutex<BTreeSet<String>>>,
}

impl RestorePoint {
    fn new(manifest: Manifest, reader: SnapshotReader) -> Self {
        let (spent, reader) = (manifest.spent().map(str::to_owned), Arc::new(reader));
        let reopened = spent.is_none().then(|| manifest.reopened()).flatten().map(Arc::new);
        Self { manifest: Arc::new(manifest), spent, reopened, reader, claimed: Arc::default() }
    }

    /// A checkpoint in a store, whose blocks `read` gives.
    pub(crate) fn stored(
        manifest: Manifest,
        name: CheckpointName,
        location: Location,
        read: impl Fn(&CheckpointName, &[Block]) -> Result<Vec<Vec<u8>>, CheckpointError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let own = name.clone();
        let read = Box::new(move |blocks: &[Block]| Ok(read(&own, blocks)?));
        let name = Box::new(move |file: DataFile| location.of(Some(&file.name(&name))));
        Self::new(manifest, SnapshotReader { name, read })
    }

    /// Has `read` stand between a restore and the reader that it had so far.
    pub(crate) fn read_through(
        self,
        read: impl Fn(&Arc<SnapshotReader>, &[Block]) -> Result<Vec<Vec<u8>>, BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let (for_names, for_reads) = (Arc::clone(&self.reader), Arc::clone(&self.reader));
        let read = Box::new(move |blocks: &[Block]| read(&for_reads, blocks));
        let name = Box::new(move |file| (for_names.name)(file));
        Self { reader: Arc::new(SnapshotReader { name, read }), ..self }
    }

    /// Lets input that had ended be read further, unless a result took the end as final.
    pub(crate) fn reopened(mut self) -> Self {
        self.manifest = self.reopened.take().unwrap_or(self.manifest);
        self
    }

    pub(crate) fn from_snapshot(bytes: Vec<u8>) -> Result<Self, CheckpointError> {
        Self::from_snapshots([bytes])
    }

    /// Joins the [bytes](crate::Snapshot::into_bytes) of all the snapshots of one barrier.
    ///
    /// # Errors
    /// If there is none, one is damaged, or they are not of one barrier.
    pub fn from_snapshots(
        snapshots: impl IntoIterator<Item = Vec<u8>>,
    ) -> Result<Self, CheckpointError> {
        let snapshots = Vec::from_iter(snapshots);
        let is_alone = snapshots.len() == 1;
        let name =
            move |part| if is_alone { "the snapshot".into() } else { format!("snapshot {part}") };
        let (mut manifests, mut starts) = (Vec::<Manifest>::new(), Vec::new());
        for (part, bytes) in (0..).zip(&snapshots) {
            let (manifest, start) = Manifest::decode(bytes, &name(part))?;
            let first = manifests.first().unwrap_or(&manifest);
            if (first.id, first.key_groups) != (manifest.id, manifest.key_groups) {
                let problem = "it is of another checkpoint than the first";
                return Err(FormatError::damaged(&name(part), problem).into());
            }
            if manifest.blocks().any(|block| block.checkpoint.is_some()) {
                let problem = "it refers to the files of a checkpoint in a store";
                return Err(FormatError::damaged(&name(part), problem).into());
            }
            manifests.push(manifest);
            starts.push(start);
        }
        let read = move |&Block { part, offset, length, .. }: &Block| {
            let data = snapshots.get(part as usize).map(|bytes| &bytes[starts[part as usize]..]);
            slice_within(data.unwrap_or_default(), offset, length).to_vec()
        };
        let read = Box::new(move |blocks: &[Block]| Ok(blocks.iter().map(&read).collect()));
        let none = || FormatError::damaged("the list of snapshots", "it is empty");
        let manifest = Manifest::join(manifests).ok_or_else(none)?;
        Ok(Self::new(
            manifest,
            SnapshotReader { name: Box::new(move |file| name(file.part)), read },
        ))
    }

    /// Reads a checkpoint's manifest. Its blocks are read as drivers open, on their threads. It takes
    /// no lock.
    ///
    /// # Errors
    /// If the checkpoint is missing, or its manifest cannot be read.
    pub fn in_store(
        store: impl CheckpointStore,
        name: CheckpointName,
    ) -> Result<Self, CheckpointError> {
        Self::in_storage(Storage::new(Box::new(store)), name)
    }

    pub(crate) fn in_storage(
        mut storage: Storage,
        name: CheckpointName,
    ) -> Result<Self, CheckpointError> {
        let (manifest, location) = (storage.manifest(&name)?, storage.location.clone());
        let storage = Mutex::new(storage);
        let read = move |own: &_, blocks: &_| lock(&storage).read_blocks(own, blocks);
        Ok(Self::stored(manifest, name, location, read))
    }

    /// The checkpoint's number. Later barriers need higher ones.
    pub fn id(&self) -> CheckpointId {
        self.manifest.id
    }

    pub(crate) fn claim<'a>(&self, names: impl Iterator<Item = &'a String>) {
        lock(&self.claimed).extend(names.cloned());
    }

    /// Call this once a driver of each kind has opened, so that no state is lost unnoticed.
    ///
    /// # Errors
    /// If it has state for an operator that none of them has.
    pub fn check_restored(&self) -> Result<(), CheckpointError> {
        let claimed = lock(&self.claimed);
        let mut orphans = self.manifest.operators.iter().filter(|it| !claimed.contains(&it.name));
        match orphans.find(|it| it.states.iter().any(|state| !state.is_empty())) {
            Some(orphan) => Err(CheckpointError::Unclaimed { operator: orphan.name.clone() }),
            None => Ok(()),
        }
    }
}
