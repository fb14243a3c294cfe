//! Plain actors: state that one thread owns, reached through its mailbox.
//!
//! A `Scheduler` gives turns to the actors of one thread, and `Life` is what an actor does in them.
//! An actor with a thread of its own is a group of one.

mod address;
mod call;
mod children;
mod context;
mod exit;
mod family;
mod futures;
mod group;
mod inbox;
mod life;
mod options;
#[cfg(feature = "io")]
mod reactor;
mod responder;
mod run_queue;
mod scheduler;
mod shared;
#[cfg(feature = "io")]
mod sockets;
mod spawn;
mod supervisor;
mod task;
mod turn;

pub use address::Address;
pub use call::Call;
pub use context::{Actor, ActorContext};
pub use exit::{ActorError, ActorExit, StopReason};
pub use futures::{FutureError, FutureId};
pub use group::ActorGroup;
pub use options::ActorOptions;
#[cfg(feature = "io")]
pub use reactor::Readiness;
pub use responder::LocalResponder;
#[cfg(feature = "io")]
pub use sockets::Registered;
pub use spawn::spawn_actor;
pub use supervisor::{Build, Supervised};
pub use task::ActorTask;
