//! A whole chain, and the settings of the task that will run it.

use std::convert::Infallible;
use std::fmt;
use std::num::NonZeroU16;

use postroom_mailbox::{BoxError, Clock};

use crate::checkpoint::Snapshot;
use crate::operator::{Boxed, Chain, DriverBuilder, Plan, Restore, Settings, TaskError};
use crate::task::{OnSnapshot, Task};

/// A stream that has ended in a sink, ready to be built into a [`Task`].
#[must_use = "a pipeline does nothing until it is built and run"]
pub struct Pipeline<C> {
    chain: C,
    plan: Plan,
    settings: Settings,
    snapshot: Option<Vec<u8>>,
    on_snapshot: Option<OnSnapshot>,
}

impl<C: Chain<Infallible>> Pipeline<C> {
    pub(super) fn new(chain: C, plan: Plan) -> Self {
        Self { chain, plan, settings: Settings::default(), snapshot: None, on_snapshot: None }
    }

    /// Lets the sink restore state that was saved under another name.
    pub fn formerly(mut self, name: &str) -> Self {
        self.plan.add_former_name(name);
        self
    }

    /// Sets up a [`Driver`](crate::Driver) for a chain that started as
    /// [`Stream::pushed`](crate::Stream::pushed). It has no outputs.
    pub fn driver(self) -> DriverBuilder<Infallible, C> {
        DriverBuilder::new(self.chain, self.plan, false)
    }
}

impl<C: Chain<Infallible, In = Infallible>> Pipeline<C> {
    /// The task's name, which its errors carry.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.plan.task = name.into();
        self
    }

    /// The source of processing time. The default is the system's clock.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.settings.clock = clock;
        self
    }

    /// How many groups keyed state is saved in, which is the most tasks that could ever share it.
    /// The default is 128, and a restore must use the number that its snapshot has.
    pub fn key_groups(mut self, groups: NonZeroU16) -> Self {
        self.settings.key_groups = groups.get();
        self
    }

    /// Hands each finished snapshot to `store`, on the task thread. Its error fails the task.
    ///
    /// The host starts snapshots, with [`Handle::barrier`](crate::Handle::barrier) or through the
    /// inputs, and says when they are [durable](crate::Handle::checkpoint_complete). A task that
    /// finishes or suspends takes one more, with the next id, and does not wait to hear of it.
    pub fn on_snapshot(
        self,
        store: impl FnMut(Snapshot) -> Result<(), BoxError> + 'static,
    ) -> Self {
        Self { on_snapshot: Some(Box::new(store)), ..self }
    }

    /// Starts from the bytes of a [`Snapshot`].
    pub fn restore(self, snapshot: Vec<u8>) -> Self {
        Self { snapshot: Some(snapshot), ..self }
    }

    /// Makes the task. Its operators are restored and opened when it first runs.
    ///
    /// # Errors
    /// If a name is used twice, a setting is out of range, or the snapshot cannot be read.
    pub fn build(self) -> Result<Task, TaskError> {
        let Self { chain, plan, mut settings, snapshot, on_snapshot } = self;
        plan.check()?;
        settings.restore =
            snapshot.map(Restore::from_bytes).transpose().map_err(|it| plan.error(None, it))?;
        Ok(Task::new(Boxed::new(chain), plan, settings, on_snapshot))
    }
}

impl<C> fmt::Debug for Pipeline<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pipeline").field(&self.plan.names()).finish()
    }
}
