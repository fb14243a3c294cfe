//! Commits one writer's transactions, each exactly once. Every call blocks.
//!
//! librdkafka cannot resume a transaction, so none is open across a checkpoint. A checkpoint holds
//! the output itself, which is then written together with its number in the ledger. After any
//! failure the producer is dropped. The next one fences it, which settles its transaction, and then
//! reads in the ledger which way that went.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, Producer as _, PurgeConfig};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::ledger::{Claim, Ledger, TIMEOUT, Writer};
use super::outgoing::Parts;
use crate::client::{self, Cluster, Events};
use crate::error::{Attempt, Error, Failure};
use crate::topics;
use crate::watermarks::{MARK, Mark};

/// The binding's own wait for deliveries sleeps 100 ms at a time.
const POLL: Duration = Duration::from_millis(2);

/// The output of one checkpoint interval, as a checkpoint holds it.
#[derive(derive_more::Debug, Clone, Serialize, Deserialize)]
#[debug("Transaction({}, {number})", writer.id())]
pub struct Transaction {
    pub(super) writer: Writer,
    /// Counted from 1 for each writer.
    pub(super) number: u64,
    /// [`Parts`], one after another.
    pub(super) records: ByteBuf,
    /// For every partition of a repartition topic.
    pub(super) mark: Option<Mark>,
}

pub(super) struct Session<'a> {
    cluster: &'a Cluster,
    topic: &'a str,
    pub(super) writer: Writer,
    /// Fails once the sink has closed.
    go_on: &'a dyn Fn() -> Result<(), Failure>,
    /// How many transactions are known to be committed.
    committed: u64,
    /// How many the checkpoints of this history have held.
    prepared: u64,
    /// The latest that this session has tried to make.
    claim: Claim,
    is_owner: bool,
    /// With how many partitions the topic has.
    producer: Option<(BaseProducer<Events>, i32)>,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        (cluster, topic): (&'a Cluster, &'a str),
        writer: Writer,
        (committed, prepared): (u64, u64),
        go_on: &'a dyn Fn() -> Result<(), Failure>,
    ) -> Self {
        let claim = Claim { run: fastrand::u64(..), number: 0 };
        Self {
            cluster,
            topic,
            writer,
            go_on,
            committed,
            prepared,
            claim,
            is_owner: false,
            producer: None,
        }
    }

    /// Fences earlier producers, unless the ledger already shows transaction `wanted`.
    pub(super) fn connect(&mut self, wanted: u64) -> Result<(), Failure> {
        let mut ledger = Ledger::new(self.cluster, &self.writer)?;
        let connected = self.connect_with(&mut ledger, wanted).map_err(|failure| {
            client::hear(&ledger.consumer);
            ledger.consumer.context().explain(failure)
        });
        client::drop_within(ledger, Duration::ZERO);
        connected
    }

    fn connect_with(&mut self, ledger: &mut Ledger, wanted: u64) -> Result<(), Failure> {
        let shape = topics::wait_for(&ledger.consumer, self.topic, TIMEOUT)?;
        self.cluster.note_answer();
        let shape = shape.ok_or_else(|| Error::NoTopic { topic: self.topic.to_owned() })?;
        // Before fencing too, so that a run which must not write does not disturb one that may.
        ledger.open(self.cluster, &self.writer.ledger(), shape.replicas)?;
        if ledger.has_rival {
            return Err(Error::ModeChanged { application: self.writer.application.clone() }.into());
        }
        self.take(ledger.committed, ledger.claim, false)?;
        if self.committed >= wanted {
            return Ok(());
        }

        let id = self.writer.id();
        let producer: BaseProducer<Events> =
            self.cluster.producer(None, &[], &[("transactional.id", &id)])?;
        producer.init_transactions(TIMEOUT).to("begin to write")?;
        self.claim.number += 1;
        // While output is in doubt, the claim must not hide that the ledger has lost something.
        let is_in_doubt = self.committed < self.prepared;
        let count = ledger.committed.filter(|_| is_in_doubt).unwrap_or(self.committed);
        self.transact(&producer, self.writer.claim(self.claim, count), |_| Ok(()))?;
        let before = ledger.read_to(self.claim, self.go_on)?;
        self.take(ledger.committed, before, true)?;
        (self.is_owner, self.producer) = (true, Some((producer, shape.partitions)));
        Ok(())
    }

    /// Takes what the ledger says. Unless it `is_whole`, another writer's open transaction may hide its
    /// latest records, though never a claim that a run has read back.
    fn take(
        &mut self,
        committed: Option<u64>,
        claim: Option<Claim>,
        is_whole: bool,
    ) -> Result<(), Error> {
        let writer = self.writer.id();
        match committed {
            _ if self.is_owner && claim.is_some_and(|it| it.run != self.claim.run) => {
                Err(Error::Fenced { writer })
            }
            Some(committed) if committed > self.prepared => {
                Err(Error::OutputAhead { writer, committed, known: self.prepared })
            }
            // Every run claims before it prepares anything, so only a loss explains this.
            found
                if found.is_none_or(|it| is_whole && it < self.committed)
                    && self.committed < self.prepared =>
            {
                Err(Error::CommitUnknown {
                    topic: self.writer.ledger(),
                    writer,
                    committed: self.committed,
                })
            }
            _ => {
                self.committed = self.committed.max(committed.unwrap_or(0));
                Ok(())
            }
        }
    }

    pub(super) fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        let Transaction { number, records, mark, .. } = transaction;
        self.prepared = self.prepared.max(*number);
        if self.producer.is_none() && self.committed < *number {
            self.connect(*number)?;
        }
        let Some((producer, partitions)) = self.producer.take_if(|_| self.committed < *number)
        else {
            return Ok(());
        };
        self.transact(&producer, self.writer.count(*number), |send| {
            let mut rest = records.as_slice();
            while !rest.is_empty() {
                send(&rmp_serde::from_read(&mut rest).map_err(damaged)?, None)?;
            }
            if let Some(mark) = mark {
                let mark = Parts::default()
                    .with_header(MARK, Some(serde_json::to_vec(mark).map_err(damaged)?));
                // librdkafka may give records their partitions later, and they must come first.
                self.flush(&producer)?;
                (0..partitions).try_for_each(|partition| send(&mark, Some(partition)))?;
            }
            Ok(())
        })?;
        (self.committed, self.producer) = (*number, Some((producer, partitions)));
        Ok(())
    }

    /// Writes what `output` sends and an entry of the ledger, all or none.
    fn transact(
        &self,
        producer: &BaseProducer<Events>,
        entry: Parts,
        output: impl FnOnce(&dyn Fn(&Parts, Option<i32>) -> Result<(), Failure>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        producer.begin_transaction().to("begin a transaction")?;
        // The entry goes last, so that it is never there without all of the output.
        let written =
            output(&|record, partition| self.send(producer, record, (self.topic, partition)))
                .and_then(|()| self.flush(producer))
                .and_then(|()| self.send(producer, &entry, (&self.writer.ledger(), Some(0))))
                .and_then(|()| self.flush(producer));
        if let Err(failure) = written {
            // Readers would otherwise wait behind it until it timed out.
            producer.poll(Duration::ZERO);
            producer.purge(PurgeConfig::default().queue().inflight());
            _ = producer
                .flush(POLL)
                .and_then(|()| producer.abort_transaction(Duration::from_secs(1)));
            return Err(failure);
        }
        let errors = || producer.context().errors.load(SeqCst);
        let before = errors();
        producer.commit_transaction(TIMEOUT).to("commit a transaction")?;
        producer.poll(POLL);
        // A request to commit that was sent twice could still arrive, and end the next transaction
        // half-way. A new producer has a new epoch.
        let cut = || Failure::Passing("a connection failed during a commit".to_owned());
        if errors() == before { Ok(()) } else { Err(cut()) }
    }

    fn send(
        &self,
        producer: &BaseProducer<Events>,
        record: &Parts,
        to: (&str, Option<i32>),
    ) -> Result<(), Failure> {
        loop {
            match record
                .send(to, producer.context(), |it| producer.send(it).map_err(|(error, _)| error))
            {
                Err(KafkaError::MessageProduction(Code::QueueFull)) => self.wait(producer)?,
                // A failed delivery ends the transaction, and is the better explanation.
                Err(error) => return self.wait(producer).and(Err(error).to("write a record")),
                Ok(()) => return Ok(()),
            }
        }
    }

    fn flush(&self, producer: &BaseProducer<Events>) -> Result<(), Failure> {
        while producer.context().in_flight.load(SeqCst) > 0 {
            self.wait(producer)?;
        }
        Ok(())
    }

    /// A record that cannot be delivered fails within `transaction.timeout.ms`.
    fn wait(&self, producer: &BaseProducer<Events>) -> Result<(), Failure> {
        producer.poll(POLL);
        match producer.context().check() {
            // One broker may be out of date. The next connection looks with more patience.
            Err(Failure::Final(error @ Error::NoTopic { .. })) => {
                Err(Failure::Passing(error.to_string()))
            }
            checked => checked.and_then(|()| (self.go_on)()),
        }
    }

    /// Runs the producer's reports, which would otherwise pile up while there is no output.
    pub(super) fn hear(&self) {
        self.producer.iter().for_each(|(producer, _)| producer.poll(POLL));
    }
}

fn damaged(error: impl std::error::Error) -> Error {
    let (action, remedy) =
        ("read the output that a checkpoint holds", "restore it with the release that wrote it");
    Error::Refused { action, cause: error.to_string(), remedy }
}
