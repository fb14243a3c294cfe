//! A compacted topic that says how many transactions each writer has committed, and which run owns it.
//!
//! A group's offsets could say the first too, but they expire after a week in which nothing runs.
//! `docs/checkpoint-format.md` has its records.

use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::{Message as _, Offset};
use serde::{Deserialize, Serialize};

use super::outgoing::{Outgoing, Parts};
use crate::client::{self, Cluster, Consumer, Place};
use crate::error::{Attempt, Error, Failure};
use crate::reader;
use crate::topics::{self, LEDGER_SUFFIX, Shape};

/// How long one call may wait for the brokers.
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// Every start reads the whole topic. Only closed segments are compacted, and by default each
/// transaction's marker stays for a day.
const CONFIG: &[(&str, &str)] = &[
    ("cleanup.policy", "compact"),
    ("segment.bytes", "1048576"),
    ("delete.retention.ms", "600000"),
    ("unclean.leader.election.enable", "false"),
];

/// One task's sink, across its runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Writer {
    pub(super) application: String,
    pub(super) sink: String,
    /// That of its task, or in a group that of its partition.
    pub(super) index: u32,
    pub(super) in_group: bool,
}

impl Writer {
    /// Its transactional id, and its key. An application id has no colon.
    pub(super) fn id(&self) -> String {
        format!("{}{}", self.prefix(self.in_group), self.index)
    }

    fn prefix(&self, in_group: bool) -> String {
        let kind = if in_group { "partition" } else { "task" };
        format!("{}:{}:{kind}-", self.application, self.sink.escape_default())
    }

    pub(super) fn ledger(&self) -> String {
        format!("{}{}", self.application, LEDGER_SUFFIX)
    }

    pub(super) fn count(&self, committed: u64) -> Parts {
        Outgoing::new(committed.to_string()).key(self.id()).0
    }

    pub(super) fn claim(&self, Claim { run, number }: Claim, committed: u64) -> Parts {
        Outgoing::new(format!("{run}.{number} {committed}")).key(self.id() + " owner").0
    }
}

/// One connection of one run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Claim {
    pub(super) run: u64,
    pub(super) number: u64,
}

/// Reads what the topic says of one writer.
pub(super) struct Ledger {
    pub(super) consumer: Consumer,
    keys: [String; 2],
    /// How the same sink's keys would begin in a group if the writer is in none, or the other way round.
    rival: String,
    /// Such a writer has committed something.
    pub(super) has_rival: bool,
    /// `None` until the writer has been seen.
    pub(super) committed: Option<u64>,
    /// The latest that has been read.
    pub(super) claim: Option<Claim>,
}

impl Ledger {
    pub(super) fn new(cluster: &Cluster, writer: &Writer) -> Result<Self, Error> {
        let fixed = [
            ("isolation.level", "read_committed"),
            ("fetch.wait.max.ms", "10"),
            ("fetch.min.bytes", "1"),
        ];
        // It reads from wherever the topic begins.
        let consumer =
            cluster.consumer(&[], &[&fixed[..], &[("auto.offset.reset", "earliest")]].concat())?;
        Ok(Self {
            consumer,
            keys: [writer.id(), writer.id() + " owner"],
            rival: writer.prefix(!writer.in_group),
            has_rival: false,
            committed: None,
            claim: None,
        })
    }

    /// Creates the topic if need be, and reads it up to its first open transaction.
    pub(super) fn open(
        &mut self,
        cluster: &Cluster,
        topic: &str,
        replicas: i32,
    ) -> Result<(), Failure> {
        if topics::look_up(&self.consumer, topic, TIMEOUT)?.is_none() {
            let in_sync = [("min.insync.replicas", if replicas > 2 { "2" } else { "1" })];
            topics::create(
                cluster,
                topic,
                Shape { partitions: 1, replicas },
                &[CONFIG, &in_sync].concat(),
            )?;
            topics::wait_for(&self.consumer, topic, TIMEOUT)?;
        }
        let place = Place { topic: topic.into(), partition: 0 };
        let end = reader::known(reader::offsets(
            &self.consumer,
            std::slice::from_ref(&place),
            Offset::End,
        )?)?[0];
        let start = client::list([(&place, Offset::Offset(0))]);
        start.and_then(|start| self.consumer.assign(&start)).to("read what was committed")?;
        // While many writers are busy, no fetch finds the end.
        while self.next()?.is_some_and(|offset| offset < end) {}
        Ok(())
    }

    /// Reads on to a claim that has been committed, and returns the one before it.
    pub(super) fn read_to(
        &mut self,
        claim: Claim,
        go_on: impl Fn() -> Result<(), Failure>,
    ) -> Result<Option<Claim>, Failure> {
        // Another writer's open transaction may hold it back, until that times out.
        loop {
            let before = self.claim;
            match self.next() {
                Ok(_) if self.claim == Some(claim) => return Ok(before),
                Ok(_) => {}
                Err(Failure::Passing(_)) => go_on()?,
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Takes one record. Returns its offset, or `None` at the end.
    fn next(&mut self) -> Result<Option<i64>, Failure> {
        let deadline = Instant::now() + TIMEOUT;
        let message = loop {
            match self.consumer.poll(deadline.saturating_duration_since(Instant::now())) {
                Some(Err(KafkaError::PartitionEOF(_))) => return Ok(None),
                Some(Ok(message)) => break message,
                Some(Err(error)) => {
                    if let failure @ Failure::Final(_) =
                        Failure::of("read what was committed", &error)
                    {
                        return Err(failure);
                    }
                }
                None => {}
            }
            if Instant::now() >= deadline {
                return Err(Failure::Passing("cannot read what was committed".to_owned()));
            }
        };
        let is_rival =
            |key: &[u8]| key.starts_with(self.rival.as_bytes()) && !key.ends_with(b" owner");
        self.has_rival |= message.key().is_some_and(is_rival);
        let Some(key) = self.keys.iter().find(|key| message.key() == Some(key.as_bytes())) else {
            return Ok(Some(message.offset()));
        };
        let value = String::from_utf8_lossy(message.payload().unwrap_or_default());
        let Some((claim, committed)) = parse(value.trim()) else {
            let cause =
                format!("the record of `{key}` at offset {} is not postroom's", message.offset());
            let remedy = "delete the topic's records up to there, and write the right count";
            return Err(Error::Refused { action: "read what was committed", cause, remedy }.into());
        };
        (self.claim, self.committed) = (claim.or(self.claim), self.committed.max(Some(committed)));
        Ok(Some(message.offset()))
    }
}

fn parse(value: &str) -> Option<(Option<Claim>, u64)> {
    let Some((claim, committed)) = value.split_once(' ') else {
        return Some((None, value.parse().ok()?));
    };
    let (run, number) = claim.split_once('.')?;
    Some((
        Some(Claim { run: run.parse().ok()?, number: number.parse().ok()? }),
        committed.parse().ok()?,
    ))
}
