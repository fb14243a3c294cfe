//! Plays scenarios recorded from Apache Flink against the shipped code. The corpus's README gives
//! their format.

mod barriers;
mod corpus;
mod mailbox;
mod timers;
mod valve;

#[test]
fn mailbox() {
    corpus::play::<mailbox::Loop>("mailbox");
}

#[test]
fn valve() {
    corpus::play::<postroom::Valve>("valve");
}

#[test]
fn timers() {
    corpus::play::<timers::Timers>("timers");
}

#[test]
fn barriers() {
    corpus::play::<barriers::Barriers>("barriers");
}
