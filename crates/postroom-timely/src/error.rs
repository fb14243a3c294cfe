//! Why a run on a cluster failed.

use postroom::BoxError;

/// Why a run on a cluster failed. Its last checkpoint stands.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// The processes never got together. Nothing was read or written. Exit afterwards: timely may
    /// still hold the port and a thread that waits for the others.
    #[error("cannot form the cluster: {problem}")]
    #[non_exhaustive]
    NotFormed {
        /// What is wrong, and what to do.
        problem: String,
    },
    /// A chain or a checkpoint failed, and so every worker stopped.
    #[error("worker {worker} failed: {cause}")]
    #[non_exhaustive]
    Failed {
        /// Its index, counted across the processes.
        worker: usize,
        /// The error itself in that worker's process, and its message in the others.
        cause: BoxError,
    },
    /// A connection broke. The process should exit, since timely cannot be shut down after this.
    #[error(
        "another process of the cluster has died or cannot be reached; once all have exited, start \
         them again (timely says: {detail})"
    )]
    #[non_exhaustive]
    Lost {
        /// The message of timely's panic.
        detail: String,
    },
}
