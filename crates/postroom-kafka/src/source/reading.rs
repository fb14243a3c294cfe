//! The source as its task sees it.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use postroom::{
    BoxError, CheckpointId, CheckpointNotice, Next, RestoreContext, Share, SnapshotContext, Source,
    SourceContext, TaskContext,
};
use serde::{Deserialize, Serialize};

use super::decoder::Decoder;
use super::partition::{Partition, Polled, Position};
use super::partitions::{Partitions, Turn};
use super::selection::{Portion, Start, Subscription};
use super::watcher::{Watch, Watcher};
use crate::client::Cluster;
use crate::error::Error;
use crate::reader::Reader;
use crate::record;
use crate::scope::{Offsets, Unit};

const STATE: &str = "offsets";
/// How many records of one partition are read before another may have a turn.
const TURN: u32 = 256;
const IDLE_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Options {
    pub(super) cluster: Cluster,
    pub(super) unit: Option<Unit>,
    /// A mistake in it is reported when the source opens.
    pub(super) subscription: Result<Subscription, Error>,
    pub(super) start: Start,
    pub(super) until_end: bool,
    pub(super) skips_deleted: bool,
    pub(super) is_repartitioned: bool,
}

impl Options {
    pub(super) fn new(
        cluster: &Cluster,
        unit: Option<Unit>,
        subscription: Result<Subscription, Error>,
    ) -> Self {
        let (cluster, start) = (cluster.clone(), Start::default());
        Self {
            cluster,
            unit,
            subscription,
            start,
            until_end: false,
            skips_deleted: false,
            is_repartitioned: false,
        }
    }

    fn reader(&self, name: &str) -> Result<Arc<Reader>, Error> {
        let make = || Reader::new(&self.cluster, self.skips_deleted).map(Arc::new);
        let Some(unit) = &self.unit else { return make() };
        let mut readers = unit.readers.lock();
        let reader = readers.get(name).and_then(Weak::upgrade).map_or_else(make, Ok)?;
        readers.insert(name.to_owned(), Arc::downgrade(&reader));
        Ok(reader)
    }
}

/// What one task saves.
#[derive(Serialize, Deserialize)]
struct Saved {
    /// It has chosen where to start, so any partition that it does not list is a new one.
    has_started: bool,
    /// In a group, how many partitions each topic has.
    partitions: Option<i32>,
    positions: Vec<Position>,
}

/// Reads Kafka topics. Made from [`Topics`](crate::Topics).
///
/// Its offsets are state, and are committed to the application's consumer group after each checkpoint.
/// The tasks of a job share its partitions, and there may be another number of them at the next start.
///
/// Each partition has its own watermark, and the one that is furthest behind is read first. One that the
/// brokers confirm to be caught up goes idle after 5 seconds, or [`idle_after`](postroom::EventTime::idle_after).
#[derive(derive_more::Debug)]
#[debug("KafkaSource({:?})", options.subscription)]
#[must_use]
pub struct KafkaSource<T> {
    pub(super) options: Options,
    pub(super) decoder: Decoder<T>,
    /// What each task saved, and this task's place, until the source opens.
    restored: (Vec<Saved>, Share),
    has_started: bool,
    /// While it is open.
    partitions: Option<Partitions>,
    /// How many more records the current partition may give.
    turn: u32,
    /// The offsets in each snapshot that is not known to be complete, unless they are not to be committed.
    uncommitted: Option<VecDeque<(CheckpointId, Offsets)>>,
    has_committed: bool,
}

impl<T> KafkaSource<T> {
    pub(super) fn new(options: Options, decoder: Decoder<T>) -> Self {
        Self {
            options,
            decoder,
            restored: (Vec::new(), Share::WHOLE),
            has_started: false,
            partitions: None,
            turn: 0,
            uncommitted: None,
            has_committed: false,
        }
    }

    /// This task's part of what was restored.
    fn take_restored(
        &mut self,
        subscription: &Subscription,
        portion: Portion,
        is_broadcast: bool,
    ) -> Result<Vec<Position>, Error> {
        let (mut saved, share) = std::mem::take(&mut self.restored);
        if is_broadcast && !saved.is_empty() {
            // It must match the broadcast's state, which is taken from that task.
            saved = vec![saved.swap_remove(share.index() % saved.len())];
        }
        self.has_started = !saved.is_empty() && saved.iter().all(|it| it.has_started);
        let mut own = Vec::new();
        for Saved { partitions, positions, .. } in saved {
            if let (Some(expected), Portion::One { partitions: found, .. }, Some(first)) =
                (partitions, portion, positions.first())
                && found != expected
            {
                return Err(Error::Partitions { topic: first.topic.clone(), found, expected });
            }
            let is_own = |it: &Position| subscription.has(&it.topic) && portion.has(&it.place());
            own.extend(positions.into_iter().filter(is_own));
        }
        Ok(own)
    }
}

impl<T: 'static> Source for KafkaSource<T> {
    type Out = T;

    fn reads_its_share(&self) -> bool {
        true
    }

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<T>, BoxError> {
        // Records that give nothing must not keep the task from its mail.
        for _ in 0..TURN {
            let Some(partitions) = &mut self.partitions else { break };
            if self.turn == 0 {
                let turn = partitions.next_turn(cx)?;
                self.has_started |= partitions.is_surveyed;
                partitions.current = match turn {
                    Turn::Of(index) => index,
                    Turn::Fetching => return Ok(Next::Fetching),
                    Turn::Again => break,
                    Turn::CaughtUp => return Ok(Next::Pending),
                    Turn::Ended => return Ok(Next::End),
                };
                partitions.select(cx);
                self.turn = TURN;
            }
            self.turn -= 1;
            match partitions.all[partitions.current].poll(
                &partitions.reader,
                &mut self.decoder,
                cx,
            )? {
                Polled::Next(next) => {
                    if cx.is_idle() {
                        partitions.wake(cx);
                    }
                    return Ok(next);
                }
                Polled::PassedOver => {}
                Polled::Dry => self.turn = 0,
            }
        }
        cx.waker().wake_by_ref();
        // What is passed over is silence, but a broadcast side has not caught up by that.
        Ok(if cx.is_broadcast() { Next::Fetching } else { Next::Pending })
    }

    fn has_end(&self) -> bool {
        self.options.until_end
    }

    fn idle_after(&self) -> Option<Duration> {
        Some(IDLE_AFTER)
    }

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        let subscription = self.options.subscription.clone()?;
        if cx.skips_by_number() {
            let cause = "partitions interleave differently in each run".to_owned();
            let remedy = "have `Topics::decode` pass over the record's offset instead";
            return Err(Error::Refused { action: "skip records by number", cause, remedy }.into());
        }
        if cx.is_broadcast() {
            self.options.unit = None;
        } else {
            self.uncommitted = Some(VecDeque::new());
        }
        let portion = match &self.options.unit {
            Some(Unit { partition, partitions, .. }) => {
                Portion::One { partition: *partition, partitions: *partitions }
            }
            None => Portion::Share(cx.share()),
        };
        let mut positions = self.take_restored(&subscription, portion, cx.is_broadcast())?;
        let (reader, until_end) =
            (self.options.reader(cx.name())?, self.options.until_end || cx.suspends_at_end());
        let watcher = Watcher::spawn(Watch {
            reader: Arc::clone(&reader),
            subscription,
            portion,
            start: if self.has_started { Start::Earliest } else { self.options.start },
            discovers: !until_end,
            restored: positions.iter().map(|it| (it.place(), (it.next, it.at_end))).collect(),
            waker: cx.waker().clone(),
        })?;
        // A task that has finished could not read on, so it must stop where its last owner did.
        let unit = self.options.unit.as_ref().filter(|_| !cx.suspends_at_end());
        if unit.is_none_or(|unit| unit.had_ended) {
            positions.iter_mut().for_each(|it| it.last_end = None);
        }
        let was_idle = cx.is_idle() && !positions.is_empty();
        let partitions = self.partitions.insert(Partitions {
            all: positions
                .into_iter()
                .map(|position| Partition::open(position, until_end, cx))
                .collect(),
            reader,
            watcher,
            is_surveyed: false,
            until_end,
            keeps_stops: unit.is_some(),
            is_repartitioned: self.options.is_repartitioned,
            pause: None,
            current: 0,
        });
        // A partition that was idle may have gained records since.
        if was_idle {
            partitions.wake(cx)
        } else {
            cx.resume_splits()
        }
        Ok(())
    }

    fn last_position(&self) -> Option<String> {
        let Partitions { all, current, .. } = self.partitions.as_ref()?;
        let Position { topic, partition, next, .. } = &all.get(*current)?.position;
        Some(record::position(topic, *partition, next - 1))
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        let Some(partitions) = &mut self.partitions else { return Ok(()) };
        partitions.check_topics()?;
        let positions = Vec::from_iter(partitions.all.iter().map(|it| it.position.clone()));
        if let Some(uncommitted) = &mut self.uncommitted {
            uncommitted
                .push_back((cx.id(), positions.iter().map(|it| (it.place(), it.next)).collect()));
            // Savepoints are never said to be complete.
            uncommitted.drain(..uncommitted.len().saturating_sub(8));
        }
        let partitions = self.options.unit.as_ref().map(|unit| unit.partitions);
        Ok(cx.save(STATE, &Saved { has_started: self.has_started, partitions, positions })?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.restored = (cx.load_all(STATE)?, cx.share());
        Ok(())
    }

    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        let (Some(partitions), Some(uncommitted)) = (&self.partitions, &mut self.uncommitted)
        else {
            return Ok(());
        };
        let covered = std::iter::from_fn(|| uncommitted.pop_front_if(|(id, _)| *id <= notice.id()));
        if let Some((_, offsets)) = covered.last().filter(|(_, offsets)| !offsets.is_empty()) {
            self.has_committed = self.options.unit.is_none();
            _ = self
                .options
                .unit
                .as_ref()
                .map_or(&partitions.watcher.commits, |it| &it.commits)
                .send(offsets);
        }
        Ok(())
    }

    fn close(&mut self, _: &mut TaskContext<'_>) -> Result<(), BoxError> {
        if let Some(Partitions { all, reader, watcher, .. }) = self.partitions.take() {
            drop((all, reader));
            watcher.close(self.has_committed);
        }
        Ok(())
    }
}
