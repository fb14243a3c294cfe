//! The source as its task sees it.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use postroom::{
    BoxError, CheckpointId, CheckpointNotice, Next, RestoreContext, Share, SnapshotContext, Source,
    SourceContext, TaskContext,
};
use rdkafka::Message as _;
use serde::{Deserialize, Serialize};

use super::partition::{Partition, Position};
use super::partitions::{Partitions, Turn};
use super::selection::{Portion, Start, Subscription};
use super::watcher::{Watch, Watcher};
use crate::client::Cluster;
use crate::error::Error;
use crate::reader::Reader;
use crate::record::{self, BadRecord, Message};
use crate::scope::{Offsets, Unit};
use crate::watermarks::Carried;

const STATE: &str = "offsets";
/// How many records of one partition are read before another may have a turn.
const TURN: u32 = 256;
const IDLE_AFTER: Duration = Duration::from_secs(5);

type Decode<T> = Box<dyn FnMut(&Message<'_>) -> Result<Option<T>, BoxError>>;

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
    pub(super) decode: Decode<T>,
    set_aside: Option<fn(BadRecord) -> T>,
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
    pub(super) fn new(
        options: Options,
        decode: Decode<T>,
        set_aside: Option<fn(BadRecord) -> T>,
    ) -> Self {
        Self {
            options,
            decode,
            set_aside,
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

    /// Takes one thing from the current partition's queue. Returns `None` if that gives the task nothing.
    #[inline]
    fn read(&mut self, cx: &mut SourceContext<'_>) -> Result<Option<Next<T>>, BoxError> {
        let Some(Partitions { all, current, until_end, reader, .. }) = &mut self.partitions else {
            return Ok(None);
        };
        let partition = &mut all[*current];
        // Taken out, so that its records can be borrowed while the partition changes.
        let Some(feed) = partition.feed.take() else { return Ok(None) };
        let next = match feed.poll() {
            Some(Ok(raw)) if *until_end && raw.offset() >= partition.first_end => {
                (partition.position.next, self.turn) = (partition.first_end, 0);
                Ok(None)
            }
            // Where it may skip, librdkafka also goes back in a log that was cut short.
            Some(Ok(raw)) if raw.offset() < partition.position.next => {
                Err(partition.position.gone())
            }
            Some(Ok(raw)) => {
                if !partition.has_given || partition.position.at_end || cx.is_idle() {
                    resume(partition, reader, cx)?;
                }
                partition.position.next = raw.offset() + 1;
                let Position { topic, writers, .. } = &mut partition.position;
                let message = Message { topic, raw: &raw };
                let carried = match writers {
                    Some(_) => Carried::by(&message),
                    None => Some(Carried::Time(message.time())),
                };
                let foreign = || Error::NotRepartitioned { topic: topic.clone() };
                match carried.ok_or_else(foreign)? {
                    Carried::Mark(mark) => {
                        cx.note_change();
                        let watermark = writers.as_mut().and_then(|it| it.take(mark));
                        Ok(Some(Next::Watermark(watermark.ok_or_else(foreign)?)))
                    }
                    Carried::Time(time) => match ((self.decode)(&message), time) {
                        (Ok(Some(record)), Some(time)) => Ok(Some(Next::RecordAt(record, time))),
                        (Ok(Some(record)), None) => Ok(Some(Next::Record(record))),
                        (Ok(None), _) => {
                            cx.note_change();
                            Ok(None)
                        }
                        (Err(reason), _) => {
                            set_aside(self.set_aside, &message, &reason, cx).map(Some)
                        }
                    },
                }
            }
            Some(Err(error)) => {
                let was = (partition.position.next, partition.position.at_end);
                // A new topic of the same name is the better explanation of a lost offset.
                let taken = partition
                    .take_error(&error)
                    .or_else(|error| partition.check_topic(reader.events()).and(Err(error)));
                if was != (partition.position.next, partition.position.at_end) {
                    cx.note_change();
                }
                self.turn = 0;
                taken.map(|()| None)
            }
            None => {
                self.turn = 0;
                Ok(None)
            }
        };
        partition.feed = Some(feed);
        Ok(next?)
    }
}

/// Comes before the first record of a partition, and the first after a pause.
#[cold]
fn resume(
    partition: &mut Partition,
    reader: &Reader,
    cx: &mut SourceContext<'_>,
) -> Result<(), Error> {
    if !std::mem::replace(&mut partition.has_given, true) {
        partition.check_topic(reader.events())?;
    }
    partition.set_at_end(false);
    // After a silence on all partitions, the others' records are likely just behind this one.
    if cx.is_idle() {
        cx.resume_splits();
    }
    Ok(())
}

#[cold]
fn set_aside<T>(
    wrap: Option<fn(BadRecord) -> T>,
    message: &Message<'_>,
    reason: &BoxError,
    cx: &mut SourceContext<'_>,
) -> Result<Next<T>, Error> {
    let reason = reason.to_string();
    let Some(wrap) = wrap else {
        return Err(Error::BadRecord { place: message.to_string(), reason });
    };
    cx.count_bad_record();
    Ok(Next::Record(wrap(BadRecord::new(message, reason))))
}

impl<T: 'static> Source for KafkaSource<T> {
    type Out = T;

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
                    Turn::CaughtUp => return Ok(Next::Pending),
                    Turn::Ended => return Ok(Next::End),
                };
                partitions.all[partitions.current].split.into_iter().for_each(|it| cx.select(it));
                self.turn = TURN;
            }
            self.turn -= 1;
            if let Some(next) = self.read(cx)? {
                return Ok(next);
            }
        }
        cx.waker().wake_by_ref();
        Ok(Next::Fetching)
    }

    fn has_end(&self) -> bool {
        self.options.until_end
    }

    fn idle_after(&self) -> Option<Duration> {
        Some(IDLE_AFTER)
    }

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        let subscription = self.options.subscription.clone()?;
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
        let positions = self.take_restored(&subscription, portion, cx.is_broadcast())?;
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
        self.partitions = Some(Partitions {
            all: positions.into_iter().map(|position| Partition::open(position, cx)).collect(),
            reader,
            watcher,
            is_surveyed: false,
            until_end,
            is_repartitioned: self.options.is_repartitioned,
            current: 0,
        });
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
