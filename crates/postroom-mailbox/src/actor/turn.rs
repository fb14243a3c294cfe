//! What a running actor does in a turn: its notices, and then its messages.
//!
//! Invariant: each part is bounded when it begins, and runs at least one item if there is any. So
//! nothing that keeps itself busy starves the rest of the actor, or the other actors of its thread.

use super::context::{Actor, ActorContext, Envelope};
use super::exit::{Fault, guarded};
use super::futures::Kind;
use super::inbox::{Batch, Notice};
use crate::failure::BoxError;

/// The most messages in a turn, and the most sockets.
const BUDGET: usize = 128;

pub(super) fn run_notices<A: Actor>(
    actor: &mut A,
    batch: &mut Batch<Envelope<A>>,
    cx: &mut ActorContext<A>,
) -> Result<(), BoxError> {
    while !cx.shared.is_cancelled()
        && let Some(notice) = batch.notices.pop_front()
    {
        match notice {
            Notice::Posted => {
                let closure = cx.work().posted.borrow_mut().pop_front();
                closure.map_or(Ok(()), |closure| closure(actor, cx))?;
            }
            Notice::Timers => fire_timers(actor, cx)?,
            Notice::Future(key) => poll_future(actor, key, cx)?,
            Notice::Child(key) => {
                let failure = cx.work_mut().children.reap(key);
                failure.map_or(Ok(()), |error| actor.on_child_failure(error, cx))?;
            }
            #[cfg(feature = "io")]
            Notice::Sockets => serve_sockets(actor, cx)?,
        }
    }
    Ok(())
}

#[inline]
pub(super) fn run_messages<A: Actor>(
    actor: &mut A,
    batch: &mut Batch<Envelope<A>>,
    cx: &mut ActorContext<A>,
) -> Result<(), Fault> {
    for _ in 0..BUDGET {
        match cx.shared.inbox.pop(batch) {
            Some(Envelope::Message(message)) => {
                let description = A::describe(&message);
                guarded(|| actor.on_message(message, cx))
                    .map_err(|cause| Fault { cause, message: Some(description.to_string()) })?;
            }
            Some(Envelope::Closure(closure)) => closure(actor, cx)?,
            None => break,
        }
        if cx.shared.inbox.is_interrupted() {
            break;
        }
    }
    Ok(())
}

fn poll_future<A: Actor>(
    actor: &mut A,
    key: usize,
    cx: &mut ActorContext<A>,
) -> Result<(), BoxError> {
    let Some((then, kind)) = cx.work_mut().futures.poll(key) else { return Ok(()) };
    let outer = cx.spawns;
    if kind == Kind::Work {
        cx.spawns = kind;
    }
    let result = then(actor, cx);
    cx.spawns = outer;
    result
}

#[inline(never)]
fn fire_timers<A: Actor>(actor: &mut A, cx: &mut ActorContext<A>) -> Result<(), BoxError> {
    while let Some(mut firing) = cx.timers().next_firing() {
        let time = firing.time();
        firing.payload_mut()(actor, time, cx)?;
        cx.timers().complete(firing);
    }
    Ok(())
}

#[cfg(feature = "io")]
#[inline(never)]
fn serve_sockets<A: Actor>(actor: &mut A, cx: &mut ActorContext<A>) -> Result<(), BoxError> {
    let Some(ready) = cx.work().sockets.get().cloned() else { return Ok(()) };
    ready.serve(BUDGET, |token, readiness| actor.on_ready(token, readiness, cx))
}
