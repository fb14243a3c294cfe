//! Where `--checkpoints` keeps them.

use std::fmt;
use std::path::PathBuf;

use postroom::{CheckpointStore, Checkpoints};
use postroom_object_store::{BucketStore, SetupError};

#[derive(Debug, Clone)]
pub(crate) enum Place {
    Folder(PathBuf),
    Bucket(BucketStore),
}

impl Place {
    pub(crate) fn new(path: PathBuf) -> Result<Self, SetupError> {
        match path.to_str().filter(|text| text.contains("://")) {
            Some(url) => BucketStore::from_env(url).map(Self::Bucket),
            None => Ok(Self::Folder(path)),
        }
    }

    pub(crate) fn checkpoints(&self) -> Checkpoints {
        match self {
            Self::Folder(dir) => Checkpoints::in_dir(dir),
            Self::Bucket(store) => Checkpoints::in_store(store.clone()),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(dir) => dir.display().fmt(f),
            Self::Bucket(store) => store.location().fmt(f),
        }
    }
}
