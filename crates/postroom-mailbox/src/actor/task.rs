//! One actor, for a thread or a loop of the host's.

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use super::address::Address;
use super::context::{Actor, Envelope};
use super::exit::{ActorError, ActorExit};
use super::group::ActorGroup;
use super::life::Life;
use super::options::ActorOptions;
use super::shared::Shared;

/// An actor and its mailbox, to run on this thread or step by step. Dropping it cancels the actor.
///
/// ```
/// use std::task::Waker;
/// use std::time::Duration;
/// use postroom_mailbox::{Actor, ActorContext, ActorOptions, ActorTask, BoxError, ManualClock, Schedule};
///
/// /// Whether the tea is ready.
/// struct Tea(bool);
///
/// impl Actor for Tea {
///     type Message = Duration;
///
///     fn on_message(&mut self, steep: Duration, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
///         cx.set_timer(Schedule::after(steep), |tea, _, _| Ok(tea.0 = true))?;
///         Ok(())
///     }
/// }
///
/// let (clock, steep) = (ManualClock::new(), Duration::from_secs(180));
/// let (mut task, tea) = ActorTask::new(ActorOptions::named("tea").clock(clock.clock()), Tea(false));
/// tea.send(steep)?;
/// assert!(task.step(Waker::noop()).is_pending());
/// clock.advance(steep);
/// let ready = tea.call(|tea, _| tea.0);
/// assert!(task.step(Waker::noop()).is_pending());
/// assert_eq!(ready.wait(), Ok(true));
/// # Ok::<(), postroom_mailbox::BoxError>(())
/// ```
pub struct ActorTask<A: Actor> {
    /// The actor and its children.
    group: ActorGroup,
    shared: Arc<Shared<Envelope<A>>>,
}

impl<A: Actor> ActorTask<A> {
    /// Gives `actor` a mailbox. Nothing runs until [`run`](Self::run) or [`step`](Self::step).
    pub fn new(options: ActorOptions, actor: A) -> (Self, Address<A>) {
        let group = ActorGroup::new();
        let address = Life::begin(&group.scheduler, options, (actor, None), None);
        (Self { group, shared: Arc::clone(&address.shared) }, address)
    }

    /// Runs the actor on this thread until it ends.
    ///
    /// # Errors
    /// If the actor fails.
    pub fn run(self) -> Result<ActorExit, ActorError> {
        self.group.run()?;
        self.shared.join()
    }

    /// Runs one turn, as [`ActorGroup::step`] does. While the actor lives this is pending, and `waker`
    /// is woken when there is more to do, which may be at once.
    ///
    /// # Errors
    /// If the actor fails.
    pub fn step(&mut self, waker: &Waker) -> Poll<Result<ActorExit, ActorError>> {
        ready!(self.group.step(waker))?;
        Poll::Ready(self.shared.join())
    }
}

impl<A: Actor> fmt::Debug for ActorTask<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorTask").field("actor", &self.shared.name).finish_non_exhaustive()
    }
}
