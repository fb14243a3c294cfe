//! The thread of one copy of a group: it stays a member, and keeps a task running for each partition.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use postroom::{BoxError, CheckpointError, Checkpoints, Handle, RestoreFrom, Task};
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer as _};

use super::membership::{self, Membership};
use super::note::Note;
use super::units::Units;
use crate::client::Place;
use crate::error::{Attempt, Error, Failure};
use crate::kafka::Kafka;
use crate::reader::{self, TIMEOUT};
use crate::scope::Unit;
use crate::topics;

const POLL: Duration = Duration::from_millis(50);
/// How often a copy that has ended asks whether the others have.
const END_POLL: Duration = Duration::from_millis(250);
/// A little over the most that brokers allow by default under the newer protocol.
const LONGEST_SESSION: Duration = Duration::from_secs(70);

/// Builds one partition's task, on that task's thread.
pub(super) type Build = dyn Fn(&Kafka, Checkpoints) -> Result<Task, BoxError> + Send + Sync;
/// Makes a partition's checkpoints, given the name of their folder.
pub(super) type Store = dyn Fn(&str) -> Result<Checkpoints, BoxError> + Send + Sync;

pub(super) struct Run {
    pub(super) kafka: Kafka,
    pub(super) topic: String,
    pub(super) store: Arc<Store>,
    pub(super) build: Arc<Build>,
    pub(super) units: Arc<Units>,
    pub(super) is_stopping: Arc<AtomicBool>,
}

impl Run {
    pub(super) fn run(&self) -> Result<(), Error> {
        let began = Instant::now();
        let (membership, served) = loop {
            let membership = Membership::new(&self.kafka.cluster, Arc::clone(&self.units))?;
            let served = self.serve(&membership);
            if !membership.is_unreleased() || began.elapsed() > LONGEST_SESSION {
                break (membership, served);
            }
            crate::client::drop_within(membership, Duration::ZERO);
            std::thread::sleep(Duration::from_secs(1));
        };
        let failure = self.units.revoke(&self.units.assigned(), false);
        // Closing waits for this commit, and leaves the group.
        membership::commit(&membership.consumer, CommitMode::Async);
        crate::client::drop_within(membership, TIMEOUT);
        served.and(failure.map_or(Ok(()), Err))
    }

    fn serve(&self, membership: &Membership) -> Result<(), Error> {
        let began = Instant::now();
        let go_on = |failure| self.kafka.cluster.allow_retry(membership.explain(failure), began);
        let (template, ends) = loop {
            membership.poll(Duration::ZERO)?;
            match self.join(membership) {
                _ if self.is_stopping.load(SeqCst) => return Ok(()),
                Ok(joined) => break joined,
                Err(failure) => go_on(failure)?,
            }
            std::thread::sleep(POLL);
        };
        let mut asked_at = began;
        while !self.is_stopping.load(SeqCst) {
            membership.poll(POLL)?;
            self.start_waiting(membership, &template).or_else(go_on)?;
            self.units.supervise()?;
            membership::commit(&membership.consumer, CommitMode::Async);
            if asked_at.elapsed() >= END_POLL && self.units.have_ended(&self.topic)? {
                // It stays until then, to take over from a copy that dies.
                match self.have_all_ended(membership, &ends) {
                    Ok(true) => break,
                    Ok(false) => {}
                    Err(failure) => go_on(failure)?,
                }
                asked_at = Instant::now();
            }
        }
        Ok(())
    }

    /// Returns what this copy's partitions have in common, and the offset that each must have reached for
    /// its end to count.
    fn join(&self, membership: &Membership) -> Result<(Unit, Vec<i64>), Failure> {
        let consumer = &membership.consumer;
        let shape = topics::wait_for(consumer, &self.topic, TIMEOUT)?;
        self.kafka.cluster.note_answer();
        let partitions =
            shape.ok_or_else(|| Error::NoTopic { topic: self.topic.clone() })?.partitions;
        let places =
            (0..partitions).map(|partition| Place { topic: self.topic.as_str().into(), partition });
        let ends = reader::known(reader::offsets(consumer, &Vec::from_iter(places), Offset::End)?)?;
        // If not, other copies are under way, and have seen earlier ends.
        let had_ended = self.have_all_ended(membership, &vec![0; ends.len()])?;
        let ends = if had_ended { ends } else { vec![0; ends.len()] };
        self.units.set_partitions(partitions);
        consumer.subscribe(&[&self.topic]).to("join the group")?;
        let (topics, readers, commits) =
            (Arc::default(), Arc::default(), self.units.commits.clone());
        Ok((Unit { partition: 0, partitions, had_ended, topics, commits, readers }, ends))
    }

    fn start_waiting(&self, membership: &Membership, template: &Unit) -> Result<(), Failure> {
        let waiting = self.units.waiting();
        let Some(last) = waiting.last() else { return Ok(()) };
        let changed =
            |found, expected| Error::Partitions { topic: self.topic.clone(), found, expected };
        if *last >= template.partitions {
            return Err(changed(last + 1, template.partitions).into());
        }
        let committed = membership.committed(&self.topic, template.partitions)?;
        if let Some((_, note)) =
            committed.iter().flatten().find(|it| it.1.partitions != template.partitions)
        {
            return Err(changed(template.partitions, note.partitions).into());
        }
        for partition in waiting {
            let has_state = committed[partition.unsigned_abs() as usize].is_some();
            self.units.start(
                partition,
                self.spawn(
                    Unit { partition, topics: Arc::default(), ..template.clone() },
                    has_state,
                ),
            );
        }
        Ok(())
    }

    fn spawn(&self, unit: Unit, has_state: bool) -> Result<Handle, Error> {
        let (partition, name) = (unit.partition, format!("partition-{}", unit.partition));
        let kafka = Kafka { cluster: self.kafka.cluster.clone(), unit: Some(unit) };
        let (store, build, folder) =
            (Arc::clone(&self.store), Arc::clone(&self.build), name.clone());
        let task = postroom::spawn(&name, move || match store(&folder)? {
            checkpoints if has_state => build(&kafka, checkpoints.restore(RestoreFrom::Latest)),
            checkpoints => build(&kafka, checkpoints),
        });
        task.map_err(|cause| match cause.cause().downcast_ref() {
            Some(CheckpointError::NotFound { .. }) if has_state => {
                Error::StateMissing { partition, cause }
            }
            _ => cause.into(),
        })
    }

    fn have_all_ended(&self, membership: &Membership, ends: &[i64]) -> Result<bool, Failure> {
        let committed = membership.committed(&self.topic, ends.len() as i32)?;
        let has_ended = |(committed, end): (&Option<(i64, Note)>, &i64)| {
            committed.is_some_and(|(next, note)| note.has_ended && next >= *end)
        };
        Ok(committed.iter().zip(ends).all(has_ended))
    }
}
