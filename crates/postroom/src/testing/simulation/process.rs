//! A simulated job from one start to its end or crash: its supervisor, tasks and store thread, as actors that take turns.
//!
//! An actor that waits gets no turn until it is woken, so a lost wake-up is a hang here too.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use postroom_mailbox::reply;

use crate::checkpoint::StoreClient;
use crate::job::{Job, JobHandle, Launch, Supervisor};
use crate::runtime::TaskError;
use crate::task::{Exit, Task};
use crate::testing::woken::Woken;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Actor {
    Supervisor,
    Store,
    Task(usize),
}

enum Thread {
    Unbuilt(Launch),
    Running(Task, Arc<Woken>),
    Ended,
}

/// Dropping it is a crash: nothing that is queued for the store is done.
pub(super) struct Process {
    threads: Vec<Thread>,
    launched: Rc<RefCell<Vec<Launch>>>,
    pub(super) supervisor: Supervisor,
    supervisor_woken: Arc<Woken>,
    pub(super) handle: JobHandle,
}

impl Process {
    pub(super) fn start(job: Job) -> Result<Self, TaskError> {
        let launched = Rc::<RefCell<Vec<Launch>>>::default();
        let queue = Rc::clone(&launched);
        let launcher = Box::new(move |_: &str, launch| {
            queue.borrow_mut().push(launch);
            Ok(())
        });
        let (supervisor, handle, _) = Supervisor::new(job, launcher, false, reply().0)?;
        Ok(Self {
            threads: Vec::new(),
            launched,
            supervisor,
            supervisor_woken: Woken::already(),
            handle,
        })
    }

    pub(super) fn tasks(&self) -> usize {
        self.threads.len()
    }

    pub(super) fn runnable(&self) -> impl Iterator<Item = Actor> {
        let tasks = self.threads.iter().enumerate().filter(|(_, thread)| match thread {
            Thread::Unbuilt(_) => true,
            Thread::Running(_, woken) => woken.is_set(),
            Thread::Ended => false,
        });
        let supervisor = self.supervisor_woken.is_set().then_some(Actor::Supervisor);
        let store =
            self.supervisor.store_client().filter(|it| !it.is_empty()).map(|_| Actor::Store);
        tasks.map(|(index, _)| Actor::Task(index)).chain(supervisor).chain(store)
    }

    /// Gives an actor one turn, of at most `budget` records. Returns how the job ended, once it has.
    pub(super) fn step(&mut self, actor: Actor, budget: u32) -> Option<Exit> {
        match actor {
            Actor::Store => _ = self.supervisor.store_client().map(StoreClient::run_next),
            Actor::Task(index) => self.step_task(index, budget),
            Actor::Supervisor => {
                self.supervisor_woken.take();
                let exit = self.supervisor.turn();
                if self.supervisor.mailbox.poll_wait(&self.supervisor_woken.waker()).is_ready() {
                    self.supervisor_woken.waker().wake();
                }
                let launched = self.launched.take();
                if !launched.is_empty() {
                    self.threads = launched.into_iter().map(Thread::Unbuilt).collect();
                }
                return exit;
            }
        }
        None
    }

    fn step_task(&mut self, index: usize, budget: u32) {
        self.threads[index] = match std::mem::replace(&mut self.threads[index], Thread::Ended) {
            Thread::Unbuilt(launch) => {
                // Those of one thread can take their turns in any order too.
                let mut tasks = launch
                    .build_tasks()
                    .into_iter()
                    .map(|it| Thread::Running(it, Woken::already()));
                let first = tasks.next().unwrap_or(Thread::Ended);
                self.threads.extend(tasks);
                first
            }
            Thread::Running(mut task, woken) => {
                woken.take();
                task.set_budget(budget);
                match task.step(&woken.waker()) {
                    Ok(step) if step.is_idle() => Thread::Running(task, woken),
                    Ok(step) if step.is_busy() => Thread::Running(task, Woken::already()),
                    _ => Thread::Ended,
                }
            }
            Thread::Ended => Thread::Ended,
        };
    }
}
