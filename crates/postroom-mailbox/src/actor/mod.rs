//! A plain actor: state that one thread owns, reached through its mailbox.

mod address;
mod context;
mod exit;
mod task;

pub use address::Address;
pub use context::{Actor, ActorContext};
pub use exit::{ActorError, ActorExit};
pub use task::{ActorOptions, ActorTask, spawn_actor};
