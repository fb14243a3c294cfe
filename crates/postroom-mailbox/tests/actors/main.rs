//! Supervision, futures, groups and sockets.

mod futures;
mod groups;
mod room;
#[cfg(feature = "io")]
mod sockets;
mod supervision;
mod support;
mod waits;
