//! Operators joined into chains, and the path that records take through them.
//!
//! Records take a statically typed path, which the compiler inlines into one loop. Lifecycle, timers
//! and barriers go through the type-erased [`Stage`], so the executor that decides them is written once.

mod applied;
mod boxed;
mod divert;
mod hooks;
mod merge;
mod node;
mod overflow;
mod run;
mod stage;
mod traits;

pub use applied::Applied;
pub(crate) use applied::inlet;
pub(crate) use boxed::Terminal;
pub use boxed::{Boxed, SendBoxed};
pub use divert::Divert;
pub(crate) use merge::{Merge, Precedence};
pub(crate) use node::{Link, Node, Then};
pub(crate) use stage::{Notice, PolledHook, Stage};
pub use traits::{Chain, Pushed};
pub(crate) use traits::{Read, ReadRequest, Visit};
