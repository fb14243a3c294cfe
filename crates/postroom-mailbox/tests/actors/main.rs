//! Supervision, futures, groups and sockets.

mod futures;
mod groups;
#[cfg(feature = "io")]
mod sockets;
mod supervision;
mod support;
