//! The three ways to run a task's loop: on this thread, step by step, and as a future.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use postroom_mailbox::{Mailbox, Responder, reply_from};

use super::restore::Canceller;
use super::turn::{Loop, Turn};
use super::turn_clock::TurnClock;
use super::{Exit, Handle, Mail, Outcome, Report, Snapshots, TaskEvent, Upload};
use crate::chain::Boxed;
use crate::executor::Executor;
use crate::runtime::{Directory, Host, Nowhere, Plan, Settings, TaskError};

/// A chain of operators and its mailbox, ready to run. Made by
/// [`Pipeline::build`](crate::Pipeline::build).
///
/// A task stays on the thread that built it, so its operators need not be `Send`. To give it a
/// thread of its own, build it inside [`spawn`](crate::spawn). Dropping a task cancels it.
///
/// ```
/// use postroom::{EventTime, IterSource, Stream};
///
/// let report = Stream::from_source(IterSource::new(1..=3), EventTime::given())
///     .for_each("print", |n| Ok(println!("{n}")))
///     .build()?
///     .run()?;
/// assert_eq!(report.records(), 3);
/// # Ok::<(), postroom::TaskError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("Task({:?})", self.handle.name)]
#[must_use = "a task does nothing until it is run"]
pub struct Task {
    /// Until the task ends.
    live: Option<(Box<Loop>, Responder<Exit>)>,
    handle: Handle,
}

impl Task {
    pub(crate) fn new(
        chain: Boxed<Infallible>,
        plan: Plan,
        mut settings: Settings,
        snapshots: Snapshots,
    ) -> Self {
        let (mailbox, thread) = (Mailbox::new(), Some(std::thread::current().id()));
        settings.threads.add_current();
        settings.has_base = snapshots.upload().map(Upload::has_base);
        plan.readers.iter().for_each(|readers| readers.set(&settings.threads));
        let poster = mailbox.poster();
        let route = {
            let poster = poster.clone();
            move |call| drop(poster.post(Mail::Call(call)))
        };
        let directory = Arc::new(Directory::new(&plan, Arc::new(route), thread));
        let host = Host {
            waker: mailbox.waker(),
            timer_waker: Some(poster.waker(|| Mail::Timers)),
            mail: mailbox.flag(),
            directory: Arc::clone(&directory),
        };
        let (on_exit, exit) = reply_from(thread);
        let (name, timeline) = (plan.task.as_str().into(), settings.timeline.clone());
        let limit = settings.recording_limit;
        let clock = limit.map(|_| Box::new(TurnClock::replace(&mut settings.clock, &host.waker)));
        let mut executor = Executor::new(chain, Nowhere, plan, settings, host);
        let recording = limit.map(|limit| executor.record(limit));
        let canceller = Arc::new(Canceller::default());
        let live = Box::new(Loop::new(executor, mailbox, snapshots, timeline, clock, &canceller));
        let shared = Arc::clone(&live.metrics.shared);
        let handle = Handle { name, poster, directory, exit, shared, canceller, recording };
        Self { live: Some((live, on_exit)), handle }
    }

    pub(super) fn rename(&mut self, name: &str) {
        self.handle.name = name.into();
        name.clone_into(&mut self.handle.shared.posted().status.name);
        if let Some((live, _)) = &mut self.live {
            live.executor.rename(name);
        }
    }

    pub(crate) fn set_budget(&mut self, steps: u32) {
        self.live.iter_mut().for_each(|(live, _)| live.executor.set_budget(steps));
    }

    /// A handle, for other threads to reach the task by.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Runs the task on this thread until it ends. It sleeps when it has nothing to do.
    ///
    /// # Errors
    /// If the task fails.
    pub fn run(mut self) -> Result<Report, TaskError> {
        while let Some((live, _)) = &mut self.live {
            match live.turn() {
                Ok(Turn::Busy) => {}
                Ok(Turn::Waiting) => live.sleep(),
                Ok(Turn::Ended(outcome)) => self.end(Ok(outcome)),
                Err(error) => self.end(Err(error)),
            }
        }
        self.handle.join()
    }

    /// Runs one turn, for a host with a loop of its own. It does bounded work, and never waits
    /// for input or for room. If it leaves the task idle, `waker` is woken when there is more to do.
    ///
    /// With [`checkpoints`](crate::Pipeline::checkpoints) two steps do wait for the store: the
    /// first, to restore, and the last, for at most 30 s, to let go of its lock.
    ///
    /// # Errors
    /// If the task fails, and on every step after that.
    pub fn step(&mut self, waker: &Waker) -> Result<Step, TaskError> {
        if let Some((live, _)) = &mut self.live {
            match live.turn() {
                Ok(Turn::Busy) => return Ok(Step { idle: false, report: None }),
                Ok(Turn::Waiting) => {
                    return Ok(Step {
                        idle: live.mailbox.poll_wait(waker).is_pending(),
                        report: None,
                    });
                }
                Ok(Turn::Ended(outcome)) => self.end(Ok(outcome)),
                Err(error) => self.end(Err(error)),
            }
        }
        Ok(Step { idle: false, report: Some(self.handle.join()?) })
    }

    fn end(&mut self, ended: Result<Outcome, TaskError>) {
        if let Some((mut live, on_exit)) = self.live.take() {
            let job = live.snapshots.member().map(|member| Arc::clone(&member.report));
            let exit = live.close(ended);
            job.into_iter().for_each(|report| report(TaskEvent::Ended(exit.clone())));
            on_exit.send(exit);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.end(Ok(Outcome::Cancelled));
    }
}

/// Where one [step](Task::step) left a task: busy, idle or ended.
#[derive(Debug, Clone)]
pub struct Step {
    idle: bool,
    report: Option<Report>,
}

impl Step {
    /// Whether the task has more to do at once. Its waker is not woken for that.
    pub fn is_busy(&self) -> bool {
        !self.idle && self.report.is_none()
    }

    /// Whether the task has nothing to do until its waker is woken.
    pub fn is_idle(&self) -> bool {
        self.idle
    }

    /// What the task did, once it has ended.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_ref()
    }
}

/// A [`Task`] as a future, for any executor that can run one that is not `Send`.
#[derive(Debug)]
#[must_use = "a future does nothing until it is awaited"]
pub struct TaskFuture(Task);

impl IntoFuture for Task {
    type Output = Result<Report, TaskError>;
    type IntoFuture = TaskFuture;

    fn into_future(self) -> TaskFuture {
        TaskFuture(self)
    }
}

impl Future for TaskFuture {
    type Output = Result<Report, TaskError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let step = self.get_mut().0.step(cx.waker())?;
        if step.is_busy() {
            cx.waker().wake_by_ref();
        }
        step.report.map_or(Poll::Pending, |report| Poll::Ready(Ok(report)))
    }
}
