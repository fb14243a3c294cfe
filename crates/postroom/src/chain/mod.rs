//! Operators joined into chains, and the path that records take through them.

mod boxed;
mod divert;
mod merge;
mod node;
mod stage;
mod traits;

pub use boxed::{Boxed, SendBoxed};
pub use divert::Divert;
pub(crate) use merge::{Merge, Precedence};
pub(crate) use node::{Link, Node, PanicGuard};
pub(crate) use stage::{Stage, Tell, Wait};
pub use traits::{Chain, Pushed};
pub(crate) use traits::{Read, ReadRequest, Terminal, Then, Visit};
