//! The data thread's side of the lock.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use postroom::host::{Driver, DriverBuilder};
use postroom::{Chain, Element, TaskError, Timestamp};

use crate::bell::Bell;
use crate::shared::{Guarded, Shared};
use crate::{Checkpointer, Lock, timer};

/// A chain behind a lock. The thread that owns this is the data thread.
///
/// While an operator is not ready, the data thread waits with the lock released. An operator that
/// blocks keeps the lock, and so stops all three threads. Dropping the task cancels it.
pub struct LockedTask<L: Lock, C: Chain<Infallible> + Send> {
    shared: Arc<Shared<L, C>>,
    timer_thread: Option<JoinHandle<()>>,
}

impl<L: Lock, C: Chain<Infallible> + Send + 'static> LockedTask<L, C> {
    /// Opens a chain that ends in a sink, and starts its timer thread, which sleeps in real time.
    /// With a two-phase sink, the driver must be [`checkpointed`](DriverBuilder::checkpointed).
    ///
    /// # Errors
    /// As for [`DriverBuilder::open`].
    ///
    /// # Panics
    /// If no thread can be started.
    pub fn start(
        _: L,
        chain: DriverBuilder<Infallible, C>,
    ) -> Result<(Self, Checkpointer<L, C>), TaskError> {
        let timer = Arc::new(Bell::default());
        let driver = chain.waker(Arc::clone(&timer).into()).open()?;
        let shared = Arc::new(Shared {
            lock: Guarded { driver, position: 0, running: true, failure: None }.into(),
            data: Bell::default(),
            timer,
            checkpoint: Bell::default(),
        });
        let timer_thread = thread::Builder::new().name("lock-timer".to_owned()).spawn({
            let shared = Arc::clone(&shared);
            move || timer::run(&shared)
        });
        let timer_thread = Some(timer_thread.expect("the timer thread should start"));
        Ok((Self { shared: Arc::clone(&shared), timer_thread }, Checkpointer { shared }))
    }

    /// Runs a record through the chain: one lock, one push, one unlock.
    ///
    /// # Errors
    /// If an operator has failed, on any of the three threads, or the input has ended.
    #[inline(always)]
    pub fn record(&mut self, record: C::In, time: Option<Timestamp>) -> Result<(), TaskError> {
        self.push(Element::Record(record, time))
    }

    /// Runs a watermark through the chain, with the event timers that it fires.
    ///
    /// # Errors
    /// As for [`record`](Self::record).
    #[inline]
    pub fn watermark(&mut self, time: Timestamp) -> Result<(), TaskError> {
        self.push(Element::Watermark(time))
    }

    #[inline(always)]
    fn push(&mut self, element: Element<C::In>) -> Result<(), TaskError> {
        let pushed = L::with(
            &self.shared.lock,
            #[inline(always)]
            |task| {
                // A driver that has failed is never ready, so this is the only check.
                if !task.driver.is_ready() {
                    return Err(element);
                }
                task.position += 1;
                Ok(task.driver.push(element))
            },
        );
        match pushed {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) => Err(self.fail(error)),
            Err(element) => self.push_when_ready(element),
        }
    }

    #[cold]
    fn push_when_ready(&mut self, element: Element<C::In>) -> Result<(), TaskError> {
        self.when(is_ready_or_finished, |task| {
            task.position += 1;
            task.driver.push(element)
        })
    }

    /// Sleeps, with the lock released, until `condition` holds. Then runs `section` in that hold.
    fn when(
        &mut self,
        condition: fn(&Driver<Infallible, C>) -> bool,
        section: impl FnOnce(&mut Guarded<C>) -> Result<(), TaskError>,
    ) -> Result<(), TaskError> {
        let mut section = Some(section);
        loop {
            let outcome = L::with(&self.shared.lock, |task| match &task.failure {
                Some(failure) => Some(Err(failure.clone())),
                None => section.take_if(|_| condition(&task.driver)).map(|section| section(task)),
            });
            match outcome {
                Some(outcome) => return outcome.map_err(|error| self.fail(error)),
                None => self.shared.data.wait(None),
            }
        }
    }

    /// Stops the other two threads, and keeps the error for later calls.
    #[cold]
    fn fail(&self, error: TaskError) -> TaskError {
        self.shared.while_running(|_| Err::<(), _>(error.clone()));
        error
    }

    /// Ends the input, and waits for every operator to finish. A last checkpoint may follow.
    ///
    /// # Errors
    /// If an operator has failed, on any of the three threads.
    pub fn end_input(&mut self) -> Result<(), TaskError> {
        self.when(is_ready_or_finished, |task| task.driver.end_input())?;
        self.when(Driver::has_finished, |_| Ok(()))
    }

    /// Ends the input, unless that has been done, and closes every operator.
    ///
    /// # Errors
    /// As for [`end_input`](Self::end_input).
    pub fn finish(mut self) -> Result<(), TaskError> {
        self.end_input()?;
        self.when(Driver::has_finished, |task| {
            task.running = false;
            task.driver.close()
        })
    }
}

fn is_ready_or_finished<C: Chain<Infallible>>(driver: &Driver<Infallible, C>) -> bool {
    driver.is_ready() || driver.has_finished()
}

impl<L: Lock, C: Chain<Infallible> + Send> Drop for LockedTask<L, C> {
    /// The operators are closed once the [`Checkpointer`] has been dropped too.
    fn drop(&mut self) {
        L::with(&self.shared.lock, |task| task.running = false);
        self.shared.ring_all();
        drop(self.timer_thread.take().map(JoinHandle::join));
    }
}

impl<L: Lock, C: Chain<Infallible> + Send> fmt::Debug for LockedTask<L, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LockedTask").finish_non_exhaustive()
    }
}
