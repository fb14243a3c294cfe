//! Carries one task's snapshot to the store's thread as it is encoded, with backpressure.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::TaskExecutor;
use crate::checkpoint::StoreClient;
use crate::checkpoint::format::Manifest;

/// Data goes to the store's thread in pieces of at least this size.
const PIECE: usize = 256 << 10;
/// With this much queued for the store, the sweep waits.
const SWEEP_LIMIT: usize = 4 << 20;
/// With this much queued, input and timers wait too, since an access to a key encodes its entry.
const INPUT_LIMIT: usize = 16 << 20;

pub(crate) struct Upload {
    client: StoreClient,
    part: u64,
    queued_bytes: Arc<AtomicUsize>,
}

impl Upload {
    pub(crate) fn new(client: StoreClient, part: usize) -> Self {
        Self { client, part: part as u64, queued_bytes: Arc::default() }
    }

    pub(super) fn has_base(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.client.has_base)
    }

    /// Whether a sweep must wait for the store.
    pub(super) fn is_backed_up(&self) -> bool {
        self.queued_bytes.load(Acquire) >= SWEEP_LIMIT
    }

    /// Does at most one slice of a sweep. Returns the manifest once all its data is on its way.
    pub(super) fn advance(&self, executor: &mut TaskExecutor) -> Option<Manifest> {
        if !executor.is_sweeping() {
            return None;
        }
        let (mut whole, waker) = (executor.sweep(!self.is_backed_up()), executor.waker().clone());
        let least = if whole.is_some() { 0 } else { PIECE };
        if let Some(writer) = whole.as_mut().or(executor.snapshot_writer())
            && let Some(data) = writer.take_data(least)
        {
            let (queued_bytes, length) = (Arc::clone(&self.queued_bytes), data.len());
            queued_bytes.fetch_add(length, AcqRel);
            self.client.write(writer.manifest.id, self.part, data, move || {
                queued_bytes.fetch_sub(length, AcqRel);
                waker.wake();
            });
        }
        whole.map(|writer| writer.manifest)
    }

    /// Holds input back while too much is queued. Call it whenever a sweep may have changed.
    pub(super) fn push_back(&self, executor: &mut TaskExecutor) {
        executor.set_held(executor.is_sweeping() && self.queued_bytes.load(Acquire) >= INPUT_LIMIT);
    }
}
