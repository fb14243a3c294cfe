//! The connections between processes. timely's own cannot time out, be closed or be made again.

mod gather;
mod hello;
mod link;
mod pipe;

pub(crate) use gather::{Absence, Peers};
pub(crate) use hello::Hello;
pub(crate) use link::{Ending, Link};
pub(crate) use pipe::{Pipe, PipeEvent};
