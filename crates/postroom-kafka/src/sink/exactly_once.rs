//! The sink that commits with checkpoints, as its task sees it.

use std::task::{Poll, ready};
use std::time::Duration;

use postroom::{
    BoxError, Commit, Firing, Prepare, RestoreContext, Schedule, SnapshotContext, TaskContext,
    Timestamp, TwoPhaseSink,
};
use serde_bytes::ByteBuf;

use super::at_least_once::AtLeastOnce;
use super::committer::Committer;
use super::ledger::Writer;
use super::session::Transaction;
use super::target::Target;
use crate::error::Error;
use crate::watermarks::{Mark, REPEAT, TIME};

const STATE: &str = "transactions";
/// With this many bytes of output, a task takes a checkpoint before it reads more.
const FULL: usize = 8 << 20;

/// Writes to a topic exactly once, for readers with `isolation.level=read_committed`. Made by
/// [`Kafka::sink`](crate::Kafka::sink).
///
/// Output waits inside the next checkpoint, and is written in one transaction when that is complete.
/// The task reads no input meanwhile, so a slow or absent broker is backpressure.
#[derive(derive_more::Debug)]
#[debug("KafkaSink({:?})", target.topic)]
#[must_use]
pub struct KafkaSink<T> {
    target: Target<T>,
    /// In a group: this task's partition, and how many there are.
    unit: Option<(i32, i32)>,
    is_repartition: bool,
    /// How many transactions each writer has prepared. Once open, the first is this task's own, and the
    /// others are of tasks that a rescaling has removed and may bring back.
    prepared: Vec<(Writer, u64)>,
    /// The number of this writer's first restored transaction.
    first_restored: Option<u64>,
    committer: Option<Committer>,
    is_connected: bool,
    is_committing: bool,
    records: Vec<u8>,
    /// For a repartition topic, the watermark and idleness that were last written, unless it is time to repeat them.
    marked: Option<(Timestamp, bool)>,
}

impl<T> KafkaSink<T> {
    pub(crate) fn new(target: Target<T>, unit: Option<(i32, i32)>, is_repartition: bool) -> Self {
        Self {
            target,
            unit,
            is_repartition,
            prepared: Vec::new(),
            first_restored: None,
            committer: None,
            is_connected: false,
            is_committing: false,
            records: Vec::new(),
            marked: None,
        }
    }

    /// Writes each record at once instead, and has a checkpoint wait until they are stored. After a
    /// crash, those since the last checkpoint are written again.
    pub fn at_least_once(self) -> AtLeastOnce<T> {
        AtLeastOnce::new(self.target)
    }

    /// This task's place among the sink's writers.
    fn place(&self, cx: &TaskContext<'_>) -> (u32, u32) {
        let share = cx.share();
        let alone = (share.index() as u32, share.count() as u32);
        self.unit.map_or(alone, |(index, count)| (index.unsigned_abs(), count.unsigned_abs()))
    }

    /// Starts the thread, once all restored transactions have been seen, and waits for it to connect.
    #[cold]
    fn poll_connected(&mut self, cx: &TaskContext<'_>) -> Poll<Result<(), Error>> {
        let committer = match &mut self.committer {
            Some(committer) => committer,
            none @ None => {
                let (writer, prepared) = self.prepared[0].clone();
                let counts = (self.first_restored.map_or(prepared, |first| first - 1), prepared);
                let to = (self.target.cluster.clone(), self.target.topic.clone());
                none.insert(Committer::spawn(to, writer, counts, cx.waker().clone())?)
            }
        };
        ready!(committer.poll())?;
        self.is_connected = true;
        Poll::Ready(Ok(()))
    }
}

impl<T: 'static> TwoPhaseSink for KafkaSink<T> {
    type In = T;
    type Transaction = Transaction;

    fn open(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.target.check()?;
        if !cx.is_checkpointed() {
            return Err(Error::NoCheckpoints.into());
        }
        let application = self.target.cluster.settings.application.clone();
        let own = Writer {
            application,
            sink: cx.name().to_owned(),
            index: self.place(cx).0,
            in_group: self.unit.is_some(),
        };
        let count = self.prepared.iter().find(|(writer, _)| *writer == own).map_or(0, |it| it.1);
        let is_kept = |it: &Writer| {
            (&it.application, &it.sink) == (&own.application, &own.sink) && *it != own
        };
        self.prepared.retain(|(writer, _)| is_kept(writer));
        self.prepared.insert(0, (own, count));
        if self.is_repartition {
            cx.set_timer(Schedule::fixed_delay(Duration::ZERO, REPEAT), 0)?;
        }
        Ok(())
    }

    fn check(
        &mut self,
        transaction: &Transaction,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        if transaction.writer == self.prepared[0].0 {
            self.first_restored.get_or_insert(transaction.number);
        }
        Ok(())
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        if self.is_connected {
            Poll::Ready(Ok(()))
        } else {
            self.poll_connected(cx).map_err(Into::into)
        }
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.records.len() >= FULL
    }

    fn write(
        &mut self,
        record: T,
        time: Option<Timestamp>,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        let mut record = (self.target.encode)(record)?.0;
        if self.is_repartition {
            record =
                record.with_header(TIME, time.map(|it| it.as_millis().to_string().into_bytes()));
        }
        record.check(self.target.size_limit)?;
        Ok(rmp_serde::encode::write(&mut self.records, &record)?)
    }

    fn prepare(
        &mut self,
        out: &mut Prepare<'_, Transaction>,
        cx: &mut TaskContext<'_>,
    ) -> Poll<Result<(), BoxError>> {
        let (index, count) = self.place(cx);
        let (writer, prepared) = &mut self.prepared[0];
        let state = Some((out.watermark(), out.is_idle())).filter(|_| self.is_repartition);
        let mark = state.map(|(watermark, idle)| Mark {
            application: writer.application.clone(),
            writer: index,
            writers: count,
            millis: watermark.as_millis(),
            idle,
            at: cx.now(),
        });
        if std::mem::replace(&mut self.marked, state) != state || !self.records.is_empty() {
            *prepared += 1;
            let records = ByteBuf::from(std::mem::take(&mut self.records));
            out.add(Transaction { writer: writer.clone(), number: *prepared, records, mark });
        }
        Poll::Ready(Ok(()))
    }

    fn commit(
        &mut self,
        transaction: &Transaction,
        cx: &mut TaskContext<'_>,
    ) -> Result<Commit, BoxError> {
        let (true, Some(committer)) = (self.poll_ready(cx)?.is_ready(), &self.committer) else {
            return Ok(Commit::Pending);
        };
        if !std::mem::replace(&mut self.is_committing, true) {
            committer.begin(transaction.clone());
        }
        self.is_committing = committer.poll()?.is_pending();
        Ok(if self.is_committing { Commit::Pending } else { Commit::Done })
    }

    fn on_timer(&mut self, _: &Firing<u64>, _: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.marked = None;
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save(STATE, &self.prepared)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let all = cx.load_all::<Vec<(Writer, u64)>>(STATE)?.into_iter().flatten();
        self.prepared =
            all.filter(|(writer, _)| cx.share().is_dealt(writer.index as usize)).collect();
        Ok(())
    }

    fn close(&mut self, _: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.committer = None;
        Ok(())
    }
}
