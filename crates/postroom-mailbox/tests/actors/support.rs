//! An actor that logs what happens to it, and a group on a manual clock to run it in.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use postroom_mailbox::{
    Actor, ActorContext, ActorGroup, ActorOptions, Address, BoxError, ManualClock, StopReason,
};

/// How long another thread is waited for. It only turns a hang into a failure.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub(crate) fn factory(
        &self,
        name: &'static str,
    ) -> impl Fn() -> Result<Diary, BoxError> + Send + use<> {
        let log = self.clone();
        move || Ok(Diary { name, log: log.clone() })
    }
}

/// Fails on the messages `error` and `panic`.
pub(crate) struct Diary {
    name: &'static str,
    log: Log,
}

impl Diary {
    pub(crate) fn note(&self, entry: impl Display) -> Result<(), BoxError> {
        self.log.0.lock().map_err(|_| "poisoned")?.push(format!("{} {entry}", self.name));
        Ok(())
    }
}

impl Actor for Diary {
    type Message = &'static str;

    fn on_message(&mut self, entry: &str, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        match entry {
            "error" => Err("boom".into()),
            "panic" => panic!("boom"),
            _ => self.note(entry),
        }
    }

    fn on_stop(&mut self, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
        let on =
            |error: &postroom_mailbox::ActorError| error.failed_message().unwrap_or("-").to_owned();
        match cx.stop_reason().unwrap() {
            StopReason::Restarting(error) => self.note(format!("Restarting {}", on(error))),
            StopReason::Failed(error) => self.note(format!("Failed {}", on(error))),
            reason => self.note(format!("{reason:?}")),
        }
    }

    fn describe(entry: &&'static str) -> impl Display + 'static {
        *entry
    }
}

pub(crate) struct Stage {
    pub(crate) group: ActorGroup,
    pub(crate) clock: ManualClock,
    pub(crate) log: Log,
}

impl Stage {
    pub(crate) fn new() -> Self {
        let clock = ManualClock::new();
        Self { group: ActorGroup::with_clock(clock.clock()), clock, log: Log::default() }
    }

    pub(crate) fn diary(&self, name: &'static str) -> Address<Diary> {
        self.group.spawn(ActorOptions::named(name), self.log.factory(name)).unwrap()
    }

    /// Runs all that is due now and `millis` later, and returns the log. Tests join to see failures.
    pub(crate) fn pass(&mut self, millis: u64) -> Vec<String> {
        let _ = self.group.run_until_idle();
        self.clock.advance(ms(millis));
        let _ = self.group.run_until_idle();
        self.log.take()
    }

    pub(crate) fn child_of(
        &mut self,
        parent: &Address<Diary>,
        name: &'static str,
    ) -> Address<Diary> {
        let build = self.log.factory(name);
        let child = parent.call(move |_, cx| cx.spawn(ActorOptions::named(name), build));
        self.pass(0);
        child.wait().unwrap().unwrap()
    }
}
