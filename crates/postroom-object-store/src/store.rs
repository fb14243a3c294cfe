//! The checkpoint store.

use std::sync::Arc;
use std::{fmt, io};

use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use postroom::{CheckpointStore, StoreWriter};

use crate::client::{Settings, connect};
use crate::error::SetupError;
use crate::location::Location;
use crate::read::read_ranges;
use crate::retry::retry;
use crate::runtime::Runtime;
use crate::upload::Upload;

/// Keeps checkpoints under a path in a bucket, which must exist.
///
/// There is no lock: a task that starts takes the location over, and any other that was using it is
/// [fenced](postroom::CheckpointError::Fenced). Clones share one thread and its connections. The
/// methods block, and may be called inside an async runtime or outside any.
#[derive(Clone)]
pub struct BucketStore {
    runtime: Arc<Runtime>,
    client: Arc<dyn ObjectStore>,
    path: Path,
    location: String,
}

impl BucketStore {
    /// The location `s3://bucket/path`, `gs://bucket/path` or `az://container/path`, with the
    /// credentials and settings of the `AWS_*`, `GOOGLE_*` or `AZURE_*` environment variables.
    ///
    /// Unless the process has a default `rustls` provider by now, `ring` becomes it.
    ///
    /// # Errors
    /// If the URL or a setting is malformed. The server is not asked until the store is used.
    pub fn from_env(url: &str) -> Result<Self, SetupError> {
        Self::at(url, &Settings::Environment)
    }

    /// Like [`from_env`](Self::from_env), with options of those names in place of the environment.
    ///
    /// # Errors
    /// As there, and if an option is unknown.
    pub fn with_options(
        url: &str,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self, SetupError> {
        let options = options.into_iter().map(|(key, value)| (key.into(), value.into()));
        Self::at(url, &Settings::Options(options.collect()))
    }

    /// Uses a client that you have built, as for other retries or credentials. Its writes must be
    /// durable, and it must support metadata, so a `LocalFileSystem` will not do.
    ///
    /// # Errors
    /// If no thread can be started.
    pub fn with_client(
        client: impl ObjectStore,
        path: impl Into<Path>,
    ) -> Result<Self, SetupError> {
        let path = path.into();
        let location = format!("{client}/{path}");
        Self::new(Arc::new(client), path, location)
    }

    fn at(url: &str, settings: &Settings) -> Result<Self, SetupError> {
        let location = Location::parse(url)?;
        Self::new(connect(&location, settings)?, location.path, url.to_owned())
    }

    fn new(client: Arc<dyn ObjectStore>, path: Path, location: String) -> Result<Self, SetupError> {
        let runtime = Arc::new(Runtime::new().map_err(SetupError::NoThread)?);
        Ok(Self { runtime, client, path, location })
    }

    fn object(&self, name: &str) -> (Arc<dyn ObjectStore>, Path) {
        (Arc::clone(&self.client), self.path.clone().join(name))
    }
}

impl fmt::Debug for BucketStore {
    /// Leaves out the client, which holds the credentials.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BucketStore").field(&self.location).finish()
    }
}

impl CheckpointStore for BucketStore {
    fn location(&self) -> String {
        self.location.clone()
    }

    fn lock(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        let (client, path) = (Arc::clone(&self.client), self.path.clone());
        // It follows every page, and leaves out locations that are nested in this one.
        let list = async move { retry(|| client.list_with_delimiter(Some(&path))).await };
        let objects = self.runtime.start(list).wait()?.objects;
        // A console makes a "folder" as an object with the name of the path itself.
        let files = objects.iter().filter(|it| it.location != self.path);
        Ok(files.filter_map(|it| Some(it.location.filename()?.to_owned())).collect())
    }

    fn read(&mut self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        Ok(self.read_ranges(name, &[(offset, length)])?.pop().unwrap_or_default())
    }

    fn read_ranges(&mut self, name: &str, ranges: &[(u64, u64)]) -> io::Result<Vec<Vec<u8>>> {
        let (client, path) = self.object(name);
        self.runtime.start(read_ranges(client, path, ranges.to_vec())).wait()
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn StoreWriter>> {
        let (client, path) = self.object(name);
        Ok(Box::new(Upload::new(Arc::clone(&self.runtime), client, path)))
    }

    fn delete(&mut self, name: &str) -> io::Result<()> {
        let (client, path) = self.object(name);
        let delete = async move { retry(|| client.delete(&path)).await };
        match self.runtime.start(delete).wait() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            deleted => deleted,
        }
    }
}
