//! What one thread of a job does first: it builds its tasks, and tells the job how that went.

use std::sync::Arc;

use postroom_mailbox::{BoxError, Clock, Panicked, Poster};

use super::graph::Build;
use super::wiring::Seat;
use super::{Event, Wiring};
use crate::checkpoint::{RestorePoint, StoreClient};
use crate::runtime::{Floor, Settings, TaskError};
use crate::state::Budget;
use crate::status::Timeline;
use crate::stream::Pipeline;
use crate::task::{Member, Reporter, Task, TaskEvent, Upload};
use crate::threads::Threads;

/// What all the tasks of one run have in common.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) supervisor: Poster<Event>,
    pub(super) store: Option<StoreClient>,
    pub(super) restore: Option<RestorePoint>,
    pub(super) clock: Clock,
    pub(super) key_groups: u16,
    pub(super) budget: Option<Arc<Budget>>,
    pub(super) timeline: Option<Timeline>,
    pub(super) suspends_at_end: bool,
    pub(super) threads: Threads,
    pub(super) floor: Arc<Floor>,
}

pub(crate) struct Launch {
    pub(super) run: Run,
    pub(super) wiring: Wiring,
    pub(super) build: Build,
}

impl Launch {
    /// Must be called on the thread that will run them.
    pub(crate) fn build_tasks(self) -> Vec<Task> {
        let Self { run, mut wiring, build } = self;
        // Registering the thread first turns a wait for the job inside `build` into an error.
        run.threads.add_current();
        let pieces = Panicked::catch(|| build(&mut wiring)).unwrap_or_else(|it| Err(it.into()));
        let failed = |cause: BoxError| TaskError::new(&wiring.seat.name, None, cause);
        let (seats, pipelines) = match pieces {
            Ok(pieces) => pieces.into_iter().unzip::<_, _, Vec<_>, Vec<_>>(),
            Err(cause) => {
                drop(run.supervisor.post(Event::Seated(Err(failed(cause)))));
                return Vec::new();
            }
        };
        drop(run.supervisor.post(Event::Seated(Ok(seats.clone()))));
        let checks_sharing = !wiring.knows_share.get();
        let pieces = seats.iter().zip(pipelines);
        pieces.filter_map(|(seat, pipeline)| run.join(seat, pipeline, checks_sharing)).collect()
    }
}

impl Run {
    fn join(&self, seat: &Seat, pipeline: Pipeline, checks_sharing: bool) -> Option<Task> {
        let Seat { name, share, position, .. } = seat.clone();
        let run = self.clone();
        let settings = Settings {
            clock: run.clock,
            recording_limit: None,
            key_groups: run.key_groups,
            has_base: None,
            budget: run.budget,
            checkpointed: run.store.is_some(),
            restore: run.restore,
            check_cancel: None,
            spent: None,
            share,
            key_guard: None,
            checks_sharing,
            alone: false,
            commits_alone: false,
            position,
            threads: run.threads,
            floor: run.floor,
            timeline: run.timeline,
        };
        let report: Reporter =
            Arc::new(move |event| drop(run.supervisor.post(Event::Task(position, event))));
        let member =
            Member::new(Arc::clone(&report), run.store.map(|store| Upload::new(store, position)));
        let joined =
            Panicked::catch(|| pipeline.join_job(&name, settings, member, run.suspends_at_end));
        match joined.unwrap_or_else(|panic| Err(TaskError::new(&name, None, panic))) {
            Ok((task, stages)) => {
                report(TaskEvent::Built(task.handle(), stages));
                Some(task)
            }
            Err(error) => {
                report(TaskEvent::Ended(Err(error)));
                None
            }
        }
    }
}
