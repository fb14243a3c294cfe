//! The partitions that this copy has been given, and their tasks.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use postroom::{CheckpointError, Handle, Report, TaskError};

use super::note::Note;
use crate::client::Place;
use crate::error::Error;
use crate::scope::Offsets;

/// How long a task may take to hand its partition over, before it is cancelled.
const HANDOVER: Duration = Duration::from_secs(30);
/// A copy that wakes from a freeze fails in many ways before it learns that it has lost its
/// partitions. So a failure counts only if the partition is still its own this much later.
const DOUBT: Duration = Duration::from_secs(2);
/// Such a copy can also fence the true owner, once. More than this is another application on the store.
const MOST_TAKEOVERS: u32 = 3;

enum Life {
    Waiting,
    Running(Handle),
    Failed(Error, Instant),
    /// Its input has come to an end.
    Ended,
}

struct Assignment {
    life: Life,
    takeovers: u32,
    offsets: HashMap<Place, i64>,
    /// The group has not been told of `offsets` or of the end.
    has_news: bool,
}

#[derive(Default)]
struct State {
    units: BTreeMap<i32, Assignment>,
    /// The offsets of partitions that have just been given up.
    last_offsets: Vec<(Place, i64, Note)>,
    partitions: i32,
    has_been_assigned: bool,
    reports: BTreeMap<i32, Report>,
}

pub(super) struct Units {
    state: Mutex<State>,
    pub(super) commits: Sender<Offsets>,
    offsets: Receiver<Offsets>,
}

impl Units {
    pub(super) fn new() -> Self {
        let (commits, offsets) = crossbeam_channel::unbounded();
        Self { state: Mutex::default(), commits, offsets }
    }

    pub(super) fn set_partitions(&self, partitions: i32) {
        self.state.lock().partitions = partitions;
    }

    pub(super) fn assign(&self, partitions: &[i32]) {
        tracing::info!(?partitions, "partitions are assigned");
        let mut state = self.state.lock();
        let new = || Assignment {
            life: Life::Waiting,
            takeovers: 0,
            offsets: HashMap::new(),
            has_news: false,
        };
        partitions
            .iter()
            .for_each(|partition| _ = state.units.entry(*partition).or_insert_with(new));
        state.has_been_assigned = true;
    }

    /// Stops these partitions' tasks, with a last checkpoint unless they `are_lost`. Returns the first failure.
    pub(super) fn revoke(&self, partitions: &[i32], are_lost: bool) -> Option<Error> {
        tracing::info!(?partitions, are_lost, "partitions are given up");
        let mut tasks = self.tasks();
        tasks.retain(|(partition, _)| partitions.contains(partition));
        tasks.iter().for_each(|(_, task)| if are_lost { task.cancel() } else { task.suspend() });
        let (deadline, mut failure) = (Instant::now() + HANDOVER, None);
        for (partition, task) in tasks {
            // One that is stuck is fenced by its successor.
            match task.exit().wait_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Ok(report)) => drop(self.state.lock().reports.insert(partition, report)),
                Ok(Err(error)) => failure = failure.or(Some(error.into())),
                Err(_) => {
                    task.cancel();
                    failure = failure.or(Some(Error::Refused {
                        action: "stop a task",
                        cause: format!(
                            "that of partition {partition} has not stopped in {HANDOVER:?}"
                        ),
                        remedy: "run again, which carries on from its last checkpoint",
                    }));
                }
            }
        }
        let offsets = if are_lost { Vec::new() } else { self.take_offsets() };
        let mut state = self.state.lock();
        state.last_offsets = offsets;
        state.units.retain(|partition, _| !partitions.contains(partition));
        failure
    }

    pub(super) fn assigned(&self) -> Vec<i32> {
        self.state.lock().units.keys().copied().collect()
    }

    pub(super) fn waiting(&self) -> Vec<i32> {
        let state = self.state.lock();
        state
            .units
            .iter()
            .filter(|(_, it)| matches!(it.life, Life::Waiting))
            .map(|it| *it.0)
            .collect()
    }

    pub(super) fn tasks(&self) -> Vec<(i32, Handle)> {
        let running = |(partition, unit): (&i32, &Assignment)| match &unit.life {
            Life::Running(task) => Some((*partition, task.clone())),
            _ => None,
        };
        self.state.lock().units.iter().filter_map(running).collect()
    }

    pub(super) fn start(&self, partition: i32, task: Result<Handle, Error>) {
        let life = task.map_or_else(|error| Life::Failed(error, Instant::now()), Life::Running);
        self.state.lock().units.entry(partition).and_modify(|unit| unit.life = life);
    }

    /// Notices the tasks that have ended, and returns a failure that is beyond doubt.
    pub(super) fn supervise(&self) -> Result<(), Error> {
        let State { units, reports, .. } = &mut *self.state.lock();
        for (partition, unit) in units {
            match &unit.life {
                Life::Running(task) if task.exit().is_ready() => match task.join() {
                    Ok(report) => {
                        reports.insert(*partition, report);
                        (unit.life, unit.has_news) = (Life::Ended, true);
                    }
                    Err(error) => unit.life = Life::Failed(error.into(), Instant::now()),
                },
                Life::Failed(error, at) if at.elapsed() >= DOUBT => {
                    if !is_takeover(error) || unit.takeovers == MOST_TAKEOVERS {
                        return Err(error.clone());
                    }
                    (unit.life, unit.takeovers) = (Life::Waiting, unit.takeovers + 1);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether all of this copy's partitions have ended. If so, it has their last offsets committed
    /// again, in case that had failed.
    pub(super) fn have_ended(&self, topic: &str) -> Result<bool, Error> {
        let mut state = self.state.lock();
        if !state.has_been_assigned
            || !state.units.values().all(|it| matches!(it.life, Life::Ended))
        {
            return Ok(false);
        }
        for unit in state.units.values_mut() {
            if !unit.offsets.keys().any(|place| *place.topic == *topic) {
                return Err(Error::TopicNotRead { topic: topic.to_owned() });
            }
            unit.has_news = true;
        }
        Ok(true)
    }

    /// The offsets that the group has not been told of.
    pub(super) fn take_offsets(&self) -> Vec<(Place, i64, Note)> {
        let State { units, last_offsets, partitions, .. } = &mut *self.state.lock();
        for (place, next) in self.offsets.try_iter().flatten() {
            if let Some(unit) = units.get_mut(&place.partition) {
                unit.offsets.insert(place, next);
                unit.has_news = true;
            }
        }
        let mut offsets = std::mem::take(last_offsets);
        for unit in units.values_mut().filter(|unit| unit.has_news) {
            let note =
                Note { partitions: *partitions, has_ended: matches!(unit.life, Life::Ended) };
            offsets.extend(unit.offsets.iter().map(|(place, next)| (place.clone(), *next, note)));
            unit.has_news = false;
        }
        offsets
    }

    pub(super) fn reports(&self) -> BTreeMap<i32, Report> {
        self.state.lock().reports.clone()
    }
}

fn is_takeover(error: &Error) -> bool {
    let is_fenced = |error: &TaskError| {
        matches!(error.cause().downcast_ref(), Some(CheckpointError::Fenced { .. }))
            || matches!(error.cause().downcast_ref(), Some(Error::Fenced { .. }))
    };
    matches!(error, Error::Task(error) if is_fenced(error))
}
