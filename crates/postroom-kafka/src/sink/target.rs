//! What both kinds of sink are told.

use postroom::BoxError;

use super::outgoing::Outgoing;
use crate::client::Cluster;
use crate::error::Error;
use crate::settings::{TOPIC, check_name};

pub(crate) struct Target<T> {
    pub(super) cluster: Cluster,
    pub(super) topic: String,
    pub(super) encode: Box<dyn FnMut(T) -> Result<Outgoing, BoxError>>,
    /// The producer's `message.max.bytes`.
    pub(super) size_limit: usize,
}

impl<T> Target<T> {
    pub(crate) fn new(
        cluster: &Cluster,
        topic: &str,
        encode: impl FnMut(T) -> Result<Outgoing, BoxError> + 'static,
    ) -> Self {
        let size_limit = cluster.settings.size_limit();
        let (cluster, topic) = (cluster.clone(), topic.to_owned());
        Self { cluster, topic, encode: Box::new(encode), size_limit }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_name(&self.topic, TOPIC)
    }
}
