//! Tests against a real broker. To run them:
//!
//! ```text
//! cargo build -p postroom-kafka --all-features --examples
//! .ci/with-kafka cargo test -p postroom-kafka --all-features --test broker -- --ignored
//! ```
//!
//! A broker keeps its own time, so these wait for what they expect instead of advancing a clock.

#![cfg(unix)]

mod connecting;
mod flights;
mod groups;
mod idleness;
mod sinks;
mod sources;
mod stored;
mod support;
mod time;
