//! The workloads. In each, input never runs dry, a timer ticks, and checkpoints come due.

use std::time::Duration;

pub(crate) const KEYS: u64 = 1000;
pub(crate) const TICK: Duration = Duration::from_millis(1);
/// No multiple of the other periods, so that checkpoints meet every phase of them.
pub(crate) const CHECKPOINT_PERIOD: Duration = Duration::from_micros(4730);
/// How often a storm breaks, or the output fills.
pub(crate) const CYCLE: Duration = Duration::from_millis(20);
pub(crate) const OUTPUT_FULL_FOR: Duration = Duration::from_millis(5);

/// What the sink does when its output is full.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WhenFull {
    Block,
    Refuse,
    RefuseAndSave,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Scenario {
    pub(crate) name: &'static str,
    pub(crate) about: &'static str,
    pub(crate) record_cost: Duration,
    /// With this, every key has a timer in every cycle, which takes this long.
    pub(crate) storm_cost: Option<Duration>,
    /// With this, the output is full for part of every cycle.
    pub(crate) when_full: Option<WhenFull>,
}

const CHEAP: Scenario = Scenario {
    name: "Cheap records",
    about: "A record only adds to its key's sum.",
    record_cost: Duration::ZERO,
    storm_cost: None,
    when_full: None,
};

pub(crate) const COSTLY: Scenario = Scenario {
    name: "Costly records",
    about: "A record takes 100 µs, and neither design can interrupt one.",
    record_cost: Duration::from_micros(100),
    ..CHEAP
};

pub(crate) const STORM: Scenario = Scenario {
    name: "Timer storm",
    about: "Every 20 ms, 1,000 more timers of 3 µs each come due at once. The lock's timer\n\
            thread fires them in one hold; the mailbox looks for mail between any two.",
    storm_cost: Some(Duration::from_micros(3)),
    ..CHEAP
};

const BLOCKS: Scenario = Scenario {
    name: "Full output, sink blocks",
    about: "The output is full for 5 ms in every 20, and the sink sleeps until it is not.\n\
            That keeps the lock, or the mailbox's only thread, so nothing else runs in either.",
    record_cost: Duration::from_micros(1),
    when_full: Some(WhenFull::Block),
    ..CHEAP
};

const REFUSES: Scenario = Scenario {
    name: "Full output, sink is not ready",
    about: "The sink keeps the record and says \"not ready\", which frees the thread or the lock.\n\
            In both designs a barrier still waits for it, as do timers that could emit into it.",
    when_full: Some(WhenFull::Refuse),
    ..BLOCKS
};

const SAVES: Scenario = Scenario {
    name: "Full output, sink saves",
    about: "The sink is not ready, but puts the record that it holds in the snapshot.\n\
            In both designs a barrier may then pass. Timers still wait.",
    when_full: Some(WhenFull::RefuseAndSave),
    ..BLOCKS
};

pub(crate) const SCENARIOS: [Scenario; 6] = [CHEAP, COSTLY, STORM, BLOCKS, REFUSES, SAVES];
