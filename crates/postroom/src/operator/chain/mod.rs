//! Operators joined into chains, and the path that records take through them.

mod boxed;
mod divert;
mod head;
mod merge;
mod node;
mod stage;
mod traits;

pub use boxed::{Boxed, SendBoxed};
pub use divert::Divert;
pub(crate) use head::{Head, Outflow, Reader};
pub(crate) use merge::{Merge, Precedence};
pub(super) use node::Tripwire;
pub(super) use stage::{Stage, Tell, Wait};
pub use traits::{Chain, Pushed};
pub(crate) use traits::{Read, ReadRequest, Terminal, Then};
