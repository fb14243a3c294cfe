//! The host's loop: it steps the tasks that have been woken, each in its turn.

use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};

use postroom::{Task, TaskError};

pub(crate) struct Scheduler {
    tasks: Vec<(Task, Waker)>,
    woken: mpsc::Receiver<usize>,
}

struct Enqueue(usize, mpsc::Sender<usize>);

impl Wake for Enqueue {
    fn wake(self: Arc<Self>) {
        // Once the scheduler is gone there is nothing left to step.
        _ = self.1.send(self.0);
    }
}

impl Scheduler {
    pub(crate) fn new(tasks: Vec<Task>) -> Self {
        let (queue, woken) = mpsc::channel();
        let wakers = (0..).map(|index| Waker::from(Arc::new(Enqueue(index, queue.clone()))));
        let tasks: Vec<_> = tasks.into_iter().zip(wakers).collect();
        // The first step opens a task.
        tasks.iter().for_each(|(_, waker)| waker.wake_by_ref());
        Self { tasks, woken }
    }

    pub(crate) fn run_until_idle(&mut self) -> Result<(), TaskError> {
        for index in self.woken.try_iter() {
            let (task, waker) = &mut self.tasks[index];
            if task.step(waker)?.is_busy() {
                waker.wake_by_ref();
            }
        }
        Ok(())
    }
}
