//! Plays scenarios recorded from Apache Flink against the shipped code. The corpus's README gives
//! their format.

mod barriers;
mod corpus;
mod interval_join;
mod mailbox;
mod timers;
mod valve;
mod windows;

#[test]
fn mailbox() {
    corpus::play::<mailbox::Loop>("mailbox");
}

#[test]
fn valve() {
    corpus::play::<postroom::host::Valve>("valve");
}

#[test]
fn timers() {
    corpus::play::<timers::Timers<false>>("timers");
    corpus::play::<timers::Timers<true>>("timers");
}

#[test]
fn barriers() {
    corpus::play::<barriers::Barriers>("barriers");
}

#[test]
fn windows() {
    corpus::play::<windows::Windowing<false>>("windows");
    corpus::play::<windows::Windowing<true>>("windows");
}

#[test]
fn interval_join() {
    corpus::play::<interval_join::Join>("interval_join");
}
