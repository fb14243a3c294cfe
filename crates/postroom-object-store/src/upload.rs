//! Writes an object: a small one in one request, and a large one in parts as it is written.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use object_store::path::Path;
use object_store::{
    Attribute, AttributeValue, Attributes, GetOptions, MultipartUpload, ObjectStore, ObjectStoreExt,
};
use postroom::StoreWriter;

use crate::error::describe;
use crate::retry::retry;
use crate::runtime::{Running, Runtime};

/// S3 wants at least 5 MiB, and some servers want all but the last to be equal.
const PART: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 2;
/// An upload is often abandoned because the server is away, and that should not hold up a restart.
const PATIENCE_TO_ABORT: Duration = Duration::from_secs(5);

pub(crate) struct Upload {
    runtime: Arc<Runtime>,
    client: Arc<dyn ObjectStore>,
    path: Path,
    /// Random, and stored with an object of several parts, to tell it from an older one of its name.
    mark: AttributeValue,
    buffer: Vec<u8>,
    multipart: Option<Box<dyn MultipartUpload>>,
    sending: VecDeque<Running<()>>,
    has_lost_a_part: bool,
}

fn mark_key() -> Attribute {
    Attribute::Metadata("upload".into())
}

impl Upload {
    pub(crate) fn new(runtime: Arc<Runtime>, client: Arc<dyn ObjectStore>, path: Path) -> Self {
        let mark = format!("{:016x}", RandomState::new().hash_one(SystemTime::now())).into();
        let (buffer, multipart, sending, has_lost_a_part) = Default::default();
        Self { runtime, client, path, mark, buffer, multipart, sending, has_lost_a_part }
    }

    fn send_part(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.has_lost_a_part, true) {
            return Err(io::Error::other("an earlier write to it failed"));
        }
        self.wait_for_parts(PARTS_AT_ONCE - 1)?;
        let multipart = self.multipart.take().map_or_else(|| self.begin_multipart(), Ok)?;
        let part = self.multipart.insert(multipart).put_part(take(&mut self.buffer).into());
        self.sending.push_back(self.runtime.start(async { part.await.map_err(describe) }));
        self.has_lost_a_part = false;
        Ok(())
    }

    fn begin_multipart(&self) -> io::Result<Box<dyn MultipartUpload>> {
        let (client, path) = (Arc::clone(&self.client), self.path.clone());
        let attributes = Attributes::from_iter([(mark_key(), self.mark.clone())]);
        let begin = async move {
            retry(|| client.put_multipart_opts(&path, attributes.clone().into())).await
        };
        self.runtime.start(begin).wait()
    }

    fn wait_for_parts(&mut self, left: usize) -> io::Result<()> {
        self.sending.drain(..self.sending.len().saturating_sub(left)).try_for_each(Running::wait)
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A full part waits for more, so that the last is never empty.
        if self.buffer.len() == PART && !bytes.is_empty() {
            self.send_part()?;
        }
        let taken = bytes.len().min(PART - self.buffer.len());
        let room = (self.buffer.len() + taken).next_power_of_two();
        self.buffer.reserve_exact(room - self.buffer.len());
        self.buffer.write(&bytes[..taken])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl StoreWriter for Upload {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.multipart.is_some() || self.has_lost_a_part {
            self.send_part()?;
            self.wait_for_parts(0)?;
        }
        let (client, path, mark) = (Arc::clone(&self.client), self.path.clone(), self.mark.clone());
        let (multipart, bytes) = (self.multipart.take(), take(&mut self.buffer));
        let finish = async move {
            match multipart {
                Some(multipart) => complete(multipart, &*client, &path, &mark).await,
                None => client.put(&path, bytes.into()).await.map(drop),
            }
            .map_err(describe)
        };
        self.runtime.start(finish).wait()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.sending.clear();
        if let Some(multipart) = self.multipart.take() {
            let path = self.path.clone();
            drop(
                self.runtime
                    .start(async move {
                        abort(multipart, &path).await;
                        Ok(())
                    })
                    .wait(),
            );
        }
    }
}

async fn complete(
    mut multipart: Box<dyn MultipartUpload>,
    client: &dyn ObjectStore,
    path: &Path,
    mark: &AttributeValue,
) -> object_store::Result<()> {
    let Err(error) = multipart.complete().await else { return Ok(()) };
    // If only the reply was lost, the library's retry is told that there is no such upload.
    let found = client.get_opts(path, GetOptions { head: true, ..GetOptions::default() }).await;
    if found.is_ok_and(|found| found.attributes.get(&mark_key()) == Some(mark)) {
        return Ok(());
    }
    abort(multipart, path).await;
    Err(error)
}

async fn abort(mut multipart: Box<dyn MultipartUpload>, path: &Path) {
    if !matches!(tokio::time::timeout(PATIENCE_TO_ABORT, multipart.abort()).await, Ok(Ok(()))) {
        tracing::warn!(%path, "the parts of an abandoned upload may stay in the bucket");
    }
}
