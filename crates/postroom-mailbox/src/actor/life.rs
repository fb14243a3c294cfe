//! An actor from its start, through any restarts, to its end.
//!
//! Invariant: each state that was built has `on_stop` run once, and an actor's children have all ended
//! before its own end is reported. A restart does not wait for them, since one may be blocked on its
//! parent's mailbox.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::address::Address;
use super::context::{Actor, ActorContext, Envelope};
use super::exit::{ActorError, ActorExit, Exit, Fault, StopReason, guarded};
use super::family::Family;
use super::futures::Kind;
use super::inbox::{Batch, Inbox, NextTurn, Notice};
use super::options::ActorOptions;
use super::scheduler::{Run, Scheduler};
use super::shared::{Control, Shared};
use super::supervisor::{Built, Supervisor};
use super::turn::{run_messages, run_notices};
use crate::failure::{BoxError, Panicked};
use crate::reply::{Responder, reply_from_actor};
use crate::time::Sleep;

enum Phase {
    Starting,
    Running,
    /// Waiting out the backoff.
    Restarting,
    /// Waiting for the children.
    Ending(Exit),
}

pub(super) struct Life<A: Actor> {
    /// `None` once it has stopped, until a restart.
    actor: Option<A>,
    phase: Phase,
    cx: ActorContext<A>,
    batch: Batch<Envelope<A>>,
    supervisor: Option<Box<Supervisor<A>>>,
    /// The backoff of a restart, or the grace of a stop.
    delay: Option<Box<Sleep>>,
    on_exit: Option<Responder<Exit>>,
}

impl<A: Actor> Life<A> {
    /// Gives `actor` a mailbox, and a first turn in the scheduler's next round.
    pub(super) fn begin(
        scheduler: &Rc<Scheduler>,
        options: ActorOptions,
        (actor, supervisor): Built<A>,
        parent: Option<Arc<Family>>,
    ) -> Address<A> {
        let ActorOptions { name, capacity, clock, max_futures, grace } = options;
        let (on_exit, exit) = reply_from_actor(scheduler.run_queue.thread);
        let shared = Arc::new(Shared {
            inbox: Inbox::new(capacity, Arc::clone(&scheduler.run_queue), scheduler.next_key()),
            name: name.into(),
            clock: clock.unwrap_or_default(),
            max_futures,
            grace,
            exit,
            addresses: 0.into(),
            cancelled: false.into(),
        });
        let cx = ActorContext {
            shared,
            scheduler: Rc::clone(scheduler),
            parent,
            work: OnceCell::new(),
            spawns: Kind::Work,
            is_quiesced: false,
            stop_reason: None,
        };
        let address = cx.address();
        scheduler.add(Box::new(Self {
            actor: Some(actor),
            phase: Phase::Starting,
            cx,
            batch: Batch::new(),
            supervisor,
            delay: None,
            on_exit: Some(on_exit),
        }));
        address
    }

    /// Runs the actor's own code for a turn. Returns why it stops, if it now does.
    fn serve(&mut self) -> Result<Option<StopReason>, Fault> {
        let Self { actor: Some(actor), phase, cx, batch, supervisor, .. } = self else {
            return Ok(None);
        };
        if matches!(phase, Phase::Starting) {
            *phase = Phase::Running;
            actor.on_start(cx)?;
            supervisor.iter_mut().for_each(|it| it.on_started(cx.clock().monotonic()));
        }
        let closed = cx.shared.inbox.take(batch);
        if closed.is_none() || batch.has_values() {
            if !batch.notices.is_empty() {
                run_notices(actor, batch, cx)?;
            }
            if cx.shared.is_cancelled() {
                return Ok(Some(StopReason::Cancelled));
            }
            run_messages(actor, batch, cx)?;
        }
        match closed {
            Some(reason) if !batch.has_values() => Ok(self.finish(reason)?),
            _ => Ok(None),
        }
    }

    /// Runs what is left after the last message. Returns why the actor stops, if it now does.
    #[inline(never)]
    fn finish(&mut self, reason: StopReason) -> Result<Option<StopReason>, BoxError> {
        let Self { actor: Some(actor), cx, batch, .. } = self else { return Ok(None) };
        cx.wind_down();
        if cx.work.get().is_some() {
            // Timers that are due still fire, and their notice may have come only now.
            cx.shared.inbox.take(batch);
            run_notices(actor, batch, cx)?;
            if cx.is_quiesced {
                #[cfg(feature = "io")]
                cx.work_mut().sockets.take();
            } else if !cx.has_work_from_mail() {
                cx.shared.inbox.wake();
            }
        }
        let (grace, futures) = (cx.shared.grace, cx.working_futures());
        if cx.shared.is_cancelled() {
            return Ok(Some(StopReason::Cancelled));
        }
        if futures == 0 {
            return Ok(cx.is_quiesced.then_some(reason));
        }
        let is_over = self.has_waited(grace)?;
        if is_over {
            // Nobody may be left to join it, and learn of the loss.
            let actor = &*self.cx.shared.name;
            tracing::warn!(actor, futures, ?grace, "a stopping actor gives up its futures");
        }
        Ok(is_over.then_some(StopReason::Cancelled))
    }

    /// Whether the delay is over. If none is under way, one of `length` begins.
    fn has_waited(&mut self, length: Duration) -> Result<bool, BoxError> {
        let delay = self.delay.get_or_insert_with(|| Box::new(self.cx.clock().sleep(length)));
        let waker = Waker::from(Arc::clone(&self.cx.shared));
        Ok(delay.poll_elapsed(&waker)? == Poll::Ready(()))
    }

    #[inline(never)]
    fn stop(&mut self, reason: StopReason) {
        let is_cancelled = matches!(reason, StopReason::Cancelled);
        let dropped = if is_cancelled { self.drop_messages() } else { 0 } + self.drop_work();
        self.phase = Phase::Ending(match self.retire(reason) {
            Ok(()) if is_cancelled => Ok(ActorExit::Cancelled { dropped }),
            Ok(()) => Ok(ActorExit::Stopped),
            Err(cause) => Err(ActorError::with(&self.cx.shared.name, cause.into(), dropped, 0)),
        });
    }

    #[cold]
    fn fail(&mut self, fault: Fault) {
        let now = self.cx.clock().monotonic();
        let (restarts, backoff) =
            self.supervisor.as_mut().map_or((0, None), |it| it.on_failure(now));
        let backoff = backoff.filter(|_| !self.cx.shared.is_cancelled());
        let dropped = if backoff.is_some() { 0 } else { self.drop_messages() } + self.drop_work();
        let error = ActorError::with(&self.cx.shared.name, fault, dropped, restarts);
        // The first failure is the one to report, so that of `on_stop` is passed over.
        if let Some(backoff) = backoff {
            tracing::warn!(%error, ?backoff, "restarting an actor");
            let _ = self.retire(StopReason::Restarting(error));
            self.delay = Some(Box::new(self.cx.clock().sleep(backoff)));
            self.phase = Phase::Restarting;
        } else {
            let _ = self.retire(StopReason::Failed(error.clone()));
            self.phase = Phase::Ending(Err(error));
        }
    }

    fn drop_messages(&mut self) -> usize {
        let unread = self.cx.shared.inbox.discard(&mut self.batch);
        let count = unread[0].len() + unread[1].len();
        drop_quietly(unread);
        count
    }

    fn drop_work(&mut self) -> usize {
        let (count, unfinished) = self.cx.take_unfinished();
        drop_quietly(unfinished);
        self.delay = None;
        count
    }

    /// Runs `on_stop`, drops the state, and then stops the children, which could take its last words.
    fn retire(&mut self, reason: StopReason) -> Result<(), BoxError> {
        self.cx.stop_reason = Some(reason);
        let actor = self.actor.take();
        let stopped = guarded(|| actor.map_or(Ok(()), |mut actor| actor.on_stop(&mut self.cx)));
        if let Some(work) = self.cx.work.get_mut() {
            if self.cx.shared.is_cancelled() {
                work.children.cancel();
            }
            work.children.stop();
        }
        stopped
    }

    /// Takes note of the children that have ended since the state did. Returns whether all have.
    fn reap_children(&mut self) -> bool {
        self.cx.shared.inbox.take(&mut self.batch);
        let is_cancelled = self.cx.shared.is_cancelled();
        if is_cancelled && matches!(self.phase, Phase::Restarting) {
            self.stop(StopReason::Cancelled);
        }
        let notices = self.batch.notices.drain(..);
        let Some(work) = self.cx.work.get_mut() else { return true };
        if is_cancelled {
            work.children.cancel();
        }
        for notice in notices {
            if let Notice::Child(key) = notice
                && let Some(error) = work.children.reap(key)
                && let Phase::Ending(exit @ Ok(_)) = &mut self.phase
            {
                *exit = Err(ActorError::new(&self.cx.shared.name, error));
            }
        }
        work.children.is_empty()
    }

    #[cold]
    fn restart_if_due(&mut self) {
        let built = match (self.has_waited(Duration::ZERO), &mut self.supervisor) {
            (Ok(true), Some(supervisor)) => guarded(|| supervisor.restart()),
            (Ok(_), _) => return,
            (Err(no_timer), _) => {
                // Without a timer there can be no backoff, so this failure is final.
                drop_quietly(self.supervisor.take());
                Err(no_timer)
            }
        };
        match built {
            Ok(actor) => {
                (self.actor, self.phase, self.delay) = (Some(actor), Phase::Starting, None);
                self.cx.reopen();
            }
            Err(cause) => self.fail(cause.into()),
        }
        self.cx.shared.inbox.wake();
    }

    fn report(&mut self) {
        let (Phase::Ending(exit), Some(on_exit)) = (&self.phase, self.on_exit.take()) else {
            return;
        };
        drop_quietly(self.supervisor.take());
        // A child's failure goes to its parent, and not to the group.
        if let (Err(error), None) = (exit, &self.cx.parent) {
            self.cx.scheduler.failure.borrow_mut().get_or_insert_with(|| error.clone());
        }
        announce(on_exit, exit.clone());
    }
}

fn announce(on_exit: Responder<Exit>, exit: Exit) {
    if let Err(error) = &exit {
        tracing::error!(%error, "an actor has failed");
    }
    on_exit.send(exit);
}

impl<A: Actor> Run for Life<A> {
    fn turn(&mut self, one_of_many: bool) -> Option<NextTurn> {
        match guarded(|| self.serve()) {
            Ok(None) => {}
            Ok(Some(reason)) => self.stop(reason),
            Err(fault) => self.fail(fault),
        }
        if self.actor.is_none() {
            let is_childless = self.reap_children();
            match self.phase {
                Phase::Restarting => self.restart_if_due(),
                _ if is_childless => {
                    self.report();
                    return None;
                }
                _ => {}
            }
        }
        Some(self.cx.shared.inbox.rest(&mut self.batch, self.actor.is_some(), one_of_many))
    }

    fn abort(&mut self) {
        self.cx.shared.cancel();
        if !matches!(self.phase, Phase::Ending(_)) {
            self.stop(StopReason::Cancelled);
        }
        drop_quietly(self.supervisor.take());
        if self.reap_children() {
            self.report();
        }
    }

    fn leave(self: Box<Self>) {
        let Self { phase: Phase::Ending(exit), on_exit: Some(on_exit), cx, .. } = *self else {
            return;
        };
        let (children, name) = (&cx.work().children, cx.shared.name.clone());
        let failure = children.first_failure();
        on_exit.detach();
        children.family.as_ref().expect("only children put off a report").leave(move || {
            let failure = failure().map(|error| ActorError::new(&name, error));
            announce(on_exit, exit.and_then(|exit| failure.map_or(Ok(exit), Err)));
        });
    }
}

/// A panic in a destructor of one actor's must not unwind through the others.
fn drop_quietly<T>(value: T) {
    let _ = Panicked::catch(|| drop(value));
}
