//! The sink that writes at once.

use std::convert::Infallible;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;
use std::time::{Duration, Instant};

use postroom::{Barrier, BoxError, Context, Operator, TaskContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{Producer as _, ThreadedProducer};

use super::outgoing::Parts;
use super::target::Target;
use crate::client::{self, Events};
use crate::error::{Attempt, Error, Failure};

const DEFAULTS: &[(&str, &str)] = &[
    // An absent broker is backpressure, however long it lasts.
    ("message.timeout.ms", "0"),
    ("topic.metadata.propagation.max.ms", "5000"),
];
/// How soon a record that found the queue full is tried again.
const RETRY: Duration = Duration::from_millis(5);
/// How often a sink that waits for its deliveries asks whether the brokers ever answered.
const LOOK: Duration = Duration::from_secs(1);
const LAST_FLUSH: Duration = Duration::from_secs(5);

/// Writes to a topic within milliseconds, and at least once. Made by
/// [`KafkaSink::at_least_once`](crate::KafkaSink::at_least_once).
#[derive(derive_more::Debug)]
#[debug("AtLeastOnce({:?})", target.topic)]
#[must_use]
pub struct AtLeastOnce<T> {
    target: Target<T>,
    /// With when it was made.
    producer: Option<(ThreadedProducer<Events>, Instant)>,
    /// A record for which the producer had no room.
    unsent: Option<Parts>,
}

impl<T> AtLeastOnce<T> {
    pub(super) fn new(target: Target<T>) -> Self {
        Self { target, producer: None, unsent: None }
    }

    /// Pending until the producer has every record, and with `delivered` until the brokers do.
    fn poll(&mut self, delivered: bool, cx: &mut TaskContext<'_>) -> Poll<Result<(), Error>> {
        let Some((producer, began)) = &self.producer else { return Poll::Ready(Ok(())) };
        let events = producer.context();
        if let Some(record) = &self.unsent {
            let to = (self.target.topic.as_str(), None);
            match record.send(to, events, |it| producer.send(it).map_err(|(error, _)| error)) {
                Err(KafkaError::MessageProduction(Code::QueueFull)) => cx.wake_after(RETRY),
                sent => {
                    self.unsent =
                        sent.to("write a record").map(|()| None).map_err(Failure::into_error)?
                }
            }
        }
        // Counted first, since a record that fails leaves the count after it has left its error.
        let waits = self.unsent.is_some() || delivered && events.in_flight.load(SeqCst) > 0;
        events.check().map_err(Failure::into_error)?;
        if !waits {
            return Poll::Ready(Ok(()));
        }
        self.target.cluster.check_reached(*began, || events.trouble())?;
        cx.wake_after(LOOK);
        Poll::Pending
    }
}

impl<T: 'static> Operator for AtLeastOnce<T> {
    type In = T;
    type Out = Infallible;

    fn open(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        cx.refuse_replay()?;
        self.target.check()?;
        let producer = self.target.cluster.producer(Some(cx.waker().clone()), DEFAULTS, &[])?;
        self.producer = Some((producer, Instant::now()));
        Ok(())
    }

    fn on_record(&mut self, record: T, _: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        let record = (self.target.encode)(record)?.0;
        record.check(self.target.size_limit)?;
        self.unsent = Some(record);
        Ok(())
    }

    fn poll_ready(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        self.poll(false, cx).map_err(Into::into)
    }

    fn before_barrier(
        &mut self,
        _: &Barrier,
        cx: &mut Context<'_, Infallible>,
    ) -> Poll<Result<(), BoxError>> {
        self.poll(true, cx).map_err(Into::into)
    }

    fn finish(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        self.poll(true, cx).map_err(Into::into)
    }

    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        // With no checkpoints no barrier has waited, and a task that was suspended has not finished.
        let flushed = match self
            .producer
            .as_ref()
            .filter(|it| !cx.is_checkpointed() && it.0.context().check().is_ok())
        {
            Some((producer, _)) => producer
                .flush(LAST_FLUSH)
                .to("write the last records")
                .and(producer.context().check()),
            None => Ok(()),
        };
        client::drop_within(self.producer.take(), Duration::ZERO);
        Ok(flushed.map_err(Failure::into_error)?)
    }
}
