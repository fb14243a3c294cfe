//! Why a run on a cluster failed.

use postroom::BoxError;

/// Why a run on a cluster failed. Its last checkpoint stands.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// The processes never got together. Nothing was read or written.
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
    /// A process died, froze or could not be reached, and this one did not rejoin: there are no
    /// checkpoints, the run was stopped or had ended, or the wait was too long.
    #[error(
        "another process of the cluster has died or cannot be reached: {detail}; once all have \
         exited, start them again"
    )]
    #[non_exhaustive]
    Lost {
        /// Which process, and how that showed.
        detail: String,
    },
}
