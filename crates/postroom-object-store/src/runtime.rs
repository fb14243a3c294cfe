//! Runs the client's futures on a thread of this crate's own.
//!
//! Callers wait on a plain channel, since tokio's ways to block panic inside another runtime.

use std::io;
use std::sync::mpsc;

use tokio::runtime::{Builder, Handle};
use tokio::task::AbortHandle;

pub(crate) struct Runtime {
    handle: Handle,
    /// Taken when this is dropped.
    runtime: Option<tokio::runtime::Runtime>,
}

impl Runtime {
    pub(crate) fn new() -> io::Result<Self> {
        let mut builder = Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(1).thread_name("postroom-bucket").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub(crate) fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> Running<T> {
        let (sender, result) = mpsc::channel();
        let task = self.handle.spawn(async move { drop(sender.send(work.await)) });
        Running { result, task: task.abort_handle() }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    }
}

/// Work that has been started. Dropping it cancels the work.
pub(crate) struct Running<T> {
    result: mpsc::Receiver<io::Result<T>>,
    task: AbortHandle,
}

impl<T> Running<T> {
    pub(crate) fn wait(self) -> io::Result<T> {
        self.result.recv().unwrap_or_else(|_| Err(io::Error::other("its client panicked")))
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
