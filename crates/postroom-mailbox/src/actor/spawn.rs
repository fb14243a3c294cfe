//! Starting an actor on a thread of its own, or as a child.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::address::Address;
use super::context::{Actor, ActorContext};
use super::exit::ActorError;
use super::family::Family;
use super::group::{ActorGroup, spawn_on};
use super::inbox::Notice;
use super::options::ActorOptions;
use super::supervisor::Build;
use crate::reply::{ReplyError, reply};
use crate::sync::{block_on_thread, holding_up, this_thread, yield_until_blocked};

/// Starts a thread that builds an actor and runs it. Built there, the actor need not be `Send`.
///
/// # Errors
/// If the thread cannot be started, or `build` fails or panics.
pub fn spawn_actor<A: Actor>(
    options: ActorOptions,
    build: impl Build<A> + Send + 'static,
) -> Result<Address<A>, ActorError> {
    spawn_thread(options, build, None)
}

fn spawn_thread<A: Actor>(
    options: ActorOptions,
    build: impl Build<A> + Send + 'static,
    parent: Option<Arc<Family>>,
) -> Result<Address<A>, ActorError> {
    let name = options.name.clone();
    let ancestors = parent.as_deref().map(Family::exits).unwrap_or_default();
    let (built, mut address) = reply();
    let spawner = this_thread();
    let run = move || {
        // `build` may call an actor of the spawner's thread. Were that the spawner's error, the actor
        // would run although its spawn had failed.
        yield_until_blocked(spawner);
        let group = ActorGroup::new();
        built.send(spawn_on(&group.scheduler, options, build, parent));
        // The outcome goes to whoever joins.
        let _ = group.run();
    };
    let thread = std::thread::Builder::new()
        .name(name.replace('\0', ""))
        .spawn(|| holding_up(ancestors, run));
    let thread = thread.map_err(|error| ActorError::new(&name, error))?.thread().id();
    let address = block_on_thread(thread, |waker| address.poll_answer(waker));
    address.map_err(ReplyError::from).flatten().map_err(|error| ActorError::new(&name, error))?
}

impl<A: Actor> ActorContext<A> {
    /// Builds a child, which takes turns with its parent on this thread.
    ///
    /// A child runs until it is stopped, or until its parent ends or is restarted. If it fails for
    /// good, the parent [is told](Actor::on_child_failure).
    ///
    /// # Errors
    /// If `build` fails or panics, or in `on_stop`.
    pub fn spawn<B: Actor>(
        &mut self,
        options: ActorOptions,
        build: impl Build<B>,
    ) -> Result<Address<B>, ActorError> {
        let (options, family) = self.child_options(options)?;
        let child = spawn_on(&self.scheduler, options, build, Some(family))?;
        Ok(self.adopt(child))
    }

    /// Like [`spawn`](Self::spawn), for a child with a thread of its own, on which it may block.
    ///
    /// # Errors
    /// As [`spawn_actor`], or in `on_stop`.
    pub fn spawn_thread<B: Actor>(
        &mut self,
        options: ActorOptions,
        build: impl Build<B> + Send + 'static,
    ) -> Result<Address<B>, ActorError> {
        let (options, family) = self.child_options(options)?;
        let child = spawn_thread(options, build, Some(family))?;
        Ok(self.adopt(child))
    }

    fn child_options(
        &mut self,
        options: ActorOptions,
    ) -> Result<(ActorOptions, Arc<Family>), ActorError> {
        if self.stop_reason.is_some() {
            let cause = "its parent has stopped; spawn children only before `on_stop`";
            return Err(ActorError::new(&options.name, cause));
        }
        let family = self.work().children.family.clone();
        let family =
            family.unwrap_or_else(|| Family::new(self.shared.exit.id(), self.parent.clone()));
        self.work_mut().children.family = Some(Arc::clone(&family));
        Ok((options.inherit(self.clock()), family))
    }

    fn adopt<B: Actor>(&mut self, child: Address<B>) -> Address<B> {
        // The parent counts as an address, and stops the child itself.
        child.shared.addresses.fetch_add(1, Relaxed);
        let parent = Arc::clone(&self.shared);
        let notifier = |key| parent.notifier(Notice::Child(key));
        self.work_mut().children.add(child.shared.clone(), child.exit(), notifier);
        child
    }
}
