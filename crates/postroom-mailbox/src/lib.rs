//! A mailbox for one thread, so that serial execution is the mutual exclusion.
//!
//! Any thread may send. One thread, the *task thread*, takes what was sent and runs it with
//! `&mut` access to state that needs no lock and need not be `Send`.
//!
//! - [`Actor`] is the ready-made loop: typed messages, calls, timers, futures, children and, with
//!   the feature `io`, sockets. It has [a thread](spawn_actor) or [shares one](ActorGroup), and may be
//!   [`Supervised`].
//! - [`Mailbox`], [`lane()`] and [`TimerService`] are its parts, for a loop of your own.
//!
//! ```
//! use postroom_mailbox::{Actor, ActorContext, ActorOptions, BoxError, spawn_actor};
//!
//! struct Total(u64);
//!
//! impl Actor for Total {
//!     type Message = u64;
//!
//!     fn on_message(&mut self, amount: u64, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
//!         self.0 += amount;
//!         Ok(())
//!     }
//! }
//!
//! let total = spawn_actor(ActorOptions::named("total"), || Ok(Total(0)))?;
//! total.send_all([1, 2, 3])?;
//! assert_eq!(total.call(|total, _| total.0).wait()?, 6);
//! total.stop();
//! total.join()?;
//! # Ok::<(), BoxError>(())
//! ```

#![forbid(unsafe_code)]

// What is `#[doc(hidden)]` in this crate serves `postroom` and its tests, and may change in any release.

mod actor;
mod failure;
mod lane;
mod mailbox;
mod poster;
mod reply;
mod sync;
mod time;

pub use actor::{
    Actor, ActorContext, ActorError, ActorExit, ActorGroup, ActorOptions, ActorTask, Address,
    Build, Call, FutureError, FutureId, LocalResponder, StopReason, Supervised, spawn_actor,
};
#[cfg(feature = "io")]
pub use actor::{Readiness, Registered};
pub use failure::{BoxError, Panicked};
pub use lane::{
    Drain, LaneControl, Receiver, SendError, SendTimeoutError, Sender, TrySendError, lane,
};
pub use mailbox::Mailbox;
/// The version of mio whose sources an actor can [register](ActorContext::register).
#[cfg(feature = "io")]
pub use mio;
pub use poster::Poster;
pub use reply::{Reply, ReplyError, Responder, reply, reply_from, reply_needing};
pub use sync::MailFlag;
pub use time::{
    Clock, Firing, ManualClock, Schedule, Sleep, TimerError, TimerId, TimerService, Timestamp,
};
