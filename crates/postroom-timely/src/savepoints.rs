//! Asks a cluster for savepoints.

use std::sync::Weak;

use postroom::{CheckpointId, Reply};
use postroom_mailbox::reply_needing;

use crate::requests::Requests;

/// Takes savepoints of a [`Dataflow`](crate::Dataflow), from any thread of any of its processes.
#[derive(Debug, Clone)]
pub struct Savepoints(pub(crate) Weak<Requests>);

impl Savepoints {
    /// Asks for a [savepoint](postroom::Handle::savepoint) of every worker. While the cluster starts
    /// or rejoins, the request waits.
    ///
    /// The reply comes when it is durable, or says why it failed. A worker cannot wait for it.
    pub fn take(&self, name: &str) -> Reply<CheckpointId> {
        let requests = self.0.clone();
        let (responder, reply) =
            reply_needing(move |thread| requests.upgrade().is_some_and(|it| it.is_worker(thread)));
        self.0.upgrade().inspect(|requests| requests.ask_for_savepoint(name, responder));
        reply
    }
}
