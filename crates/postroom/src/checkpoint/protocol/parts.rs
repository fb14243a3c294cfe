//! One process's side of a checkpoint that several write: its drivers' snapshots, stored as parts.

use serde::{Deserialize, Serialize};

use super::Checkpoints;
use crate::checkpoint::format::{CheckpointName, Manifest, Snapshot};
use crate::checkpoint::store::{CheckpointError, RestorePoint, Storage};

/// Writes snapshots into a store that a [`Publisher`](crate::host::Publisher) has locked, perhaps in
/// another process. Its methods block.
#[derive(derive_more::Debug)]
#[debug("PartStore({:?})", self.0.location.of(None))]
pub struct PartStore(Storage);

/// Says what a durable part holds, for the [`Publisher`](crate::host::Publisher). Any serde format can
/// carry it.
#[derive(derive_more::Debug, Clone, Serialize, Deserialize)]
#[debug("StoredPart({:?})", self.number)]
pub struct StoredPart {
    number: u64,
    pub(super) manifest: Vec<u8>,
}

impl PartStore {
    /// Uses the store of `checkpoints`, and none of its settings.
    pub fn new(checkpoints: Checkpoints) -> Self {
        Self(checkpoints.storage)
    }

    /// Reads the manifest of the checkpoint that the publisher [chose](crate::host::Publisher::restored).
    ///
    /// # Errors
    /// As [`RestorePoint::in_store`].
    pub fn into_restore_point(self, name: CheckpointName) -> Result<RestorePoint, CheckpointError> {
        RestorePoint::in_storage(self.0, name)
    }

    /// Makes a snapshot durable. The drivers of a checkpoint are numbered from zero.
    ///
    /// # Errors
    /// If the store fails.
    pub fn store(
        &mut self,
        number: usize,
        snapshot: Snapshot,
    ) -> Result<StoredPart, CheckpointError> {
        self.store_as(&CheckpointName::Id(snapshot.id()), number, snapshot)
    }

    /// Like [`store`](Self::store), for what was [under way](crate::host::Publisher::under_way) at the
    /// snapshot's barrier, which may be a savepoint.
    ///
    /// # Errors
    /// If the store fails.
    pub fn store_as(
        &mut self,
        name: &CheckpointName,
        number: usize,
        snapshot: Snapshot,
    ) -> Result<StoredPart, CheckpointError> {
        let (bytes, number) = (snapshot.into_bytes(), number as u64);
        let (manifest, data) = bytes.split_at(Manifest::decode(&bytes, "the snapshot")?.1);
        // As in a job, only the first part has a file even when it is empty.
        if number == 0 || !data.is_empty() {
            self.0.put(&name.data_file(number), data)?;
        }
        Ok(StoredPart { number, manifest: manifest.to_vec() })
    }
}

impl StoredPart {
    /// The number that it was stored under.
    pub fn number(&self) -> usize {
        self.number as usize
    }
}
